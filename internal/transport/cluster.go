package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/flight"
)

const (
	clusterPoll  = 10 * time.Second
	maxRedirects = 5
)

var errUnsettled = errors.New("no Cluster node serves the key's slot yet")

// cluster sends each command to the node that owns its key.
type cluster struct {
	*discovery
	target target
	owners [redisc.HashSlots]atomic.Pointer[node]

	mu    sync.Mutex
	nodes map[string]*node
}

func newCluster(scope *flight.Scope, t target) *cluster {
	c := &cluster{target: t, nodes: map[string]*node{}}
	c.discovery = newDiscovery(scope, clusterPoll, c.findOwners)
	for _, addr := range t.addrs {
		c.node(addr)
	}
	return c
}

func (c *cluster) Tagged() bool { return true }

func (c *cluster) Do(ctx context.Context, cmd Command) (any, error) {
	if err := c.start(ctx); err != nil {
		return nil, err
	}
	if cmd.Key == "" {
		reply, _, err := c.ask(ctx, c.known(), cmd)
		return reply, err
	}
	owner := &c.owners[redisc.Slot(cmd.Key)]
	n, cmds := owner.Load(), []Command{cmd}
	for hop := 0; n != nil && hop < maxRedirects; hop++ {
		reply, err := n.do(ctx, cmds...)
		c.observe(ctx, err)
		redirect := redisc.ParseRedir(err)
		if redirect == nil {
			return reply, discovered(err)
		}
		colon := strings.LastIndexByte(redirect.Addr, ':') // IPv6 comes without brackets
		n = c.node(n.resolve(redirect.Addr[:max(colon, 0)], redirect.Addr[colon+1:]))
		if redirect.Type == "ASK" {
			cmds = []Command{{Name: "ASKING"}, cmd}
		} else {
			cmds = []Command{cmd}
			owner.Store(n)
		}
	}
	c.observe(ctx, errUnsettled)
	return nil, errUnsettled
}

// resolve completes an address that n announced: an empty host means n's own.
func (n *node) resolve(host, port string) string {
	own, _, _ := net.SplitHostPort(n.addr)
	return net.JoinHostPort(cmp.Or(host, own), port)
}

func (c *cluster) node(addr string) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodes[addr] == nil {
		c.nodes[addr] = newNode(c.scope, c.target.dialer, addr)
	}
	return c.nodes[addr]
}

func (c *cluster) known() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.nodes), func(a, b *node) int { return cmp.Compare(a.addr, b.addr) })
}

func (c *cluster) findOwners(ctx context.Context) error {
	reply, informant, err := c.ask(ctx, c.known(), Command{Name: "CLUSTER", Args: []any{"SLOTS"}})
	if errors.Is(err, redis.ErrNil) {
		return errUnsettled
	} else if err != nil {
		return fmt.Errorf("cluster node %w", err)
	}
	ranges, err := ParseSlots(reply)
	if err != nil {
		return Misconfigured{fmt.Errorf("reading CLUSTER SLOTS: %w", err)}
	}

	keep := append([]string{informant.addr}, c.target.addrs...)
	for _, r := range ranges {
		// Replicas are kept too: one of them may be all that is left to ask.
		for _, server := range r.Servers {
			keep = append(keep, c.node(informant.resolve(server.Host, server.Port)).addr)
		}
		owner := c.node(keep[len(keep)-len(r.Servers)])
		for slot := r.First; slot <= r.Last; slot++ {
			c.owners[slot].Store(owner)
		}
	}
	c.closeAllBut(keep)
	return nil
}

func (c *cluster) closeAllBut(keep []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for addr, n := range c.nodes {
		if !slices.Contains(keep, addr) {
			n.Close()
			delete(c.nodes, addr)
		}
	}
}

func (c *cluster) Close() { c.closeAllBut(nil) }
