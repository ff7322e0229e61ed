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

var errUnsettled = &Error{Err: errors.New("no Cluster node serves the key's slot yet")}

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

func (c *cluster) Do(ctx context.Context, cmd flight.Command) (any, error) {
	return do(ctx, c.scope, c, cmd)
}

func (c *cluster) Shards(ctx context.Context) (slots []int, err error) {
	if err := c.Ready(ctx); err != nil {
		return nil, err
	}
	var owners []*node // nil among them, if a slot has none
	for slot := range c.owners {
		if n := c.owners[slot].Load(); !slices.Contains(owners, n) {
			owners, slots = append(owners, n), append(slots, slot)
		}
	}
	return slots, nil
}

func (c *cluster) Send(key string, call flight.Call, small bool) {
	c.use()
	if n := c.owners[redisc.Slot(key)].Load(); n != nil {
		n.Pipe.Send(call, small)
		return
	}
	c.doubt()
	call.Land(nil, errUnsettled)
}

// failed follows redirects.
func (c *cluster) failed(n *node, call flight.Call, cmd *flight.Command, err *Error) {
	redirect := redisc.ParseRedir(err.Err)
	if cmd == nil || cmd.Key != "" {
		c.observe(err)
	}
	if redirect == nil || cmd == nil {
		if c.watching.Load() {
			err = err.discovered()
		}
		call.Land(nil, err)
		return
	}
	r := again(call, cmd)
	r.hops++
	if r.hops > maxRedirects || strings.HasPrefix(redirect.Addr, unknownHost) {
		call.Land(nil, errUnsettled)
		return
	}
	colon := strings.LastIndexByte(redirect.Addr, ':') // IPv6 comes without brackets
	n = c.node(n.resolve(redirect.Addr[:max(colon, 0)], redirect.Addr[colon+1:]))
	if r.cmd.Asking = redirect.Type == "ASK"; !r.cmd.Asking {
		c.owners[redisc.Slot(cmd.Key)].Store(n)
	}
	n.Pipe.Send(r, false)
}

// resolve completes an address that n announced: an empty host means n's own.
func (n *node) resolve(host, port string) string {
	return net.JoinHostPort(cmp.Or(host, hostOf(n.addr)), port)
}

func (c *cluster) node(addr string) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodes[addr] == nil {
		c.nodes[addr] = newNode(c.scope, c.target.dialer, addr, true, c.failed)
	}
	return c.nodes[addr]
}

func (c *cluster) known() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.nodes), func(a, b *node) int { return cmp.Compare(a.addr, b.addr) })
}

func (c *cluster) findOwners(ctx context.Context) error {
	answers, err := c.ask(ctx, c.known(), flight.Command{Name: "CLUSTER", Args: []any{"SLOTS"}}, false)
	if errors.Is(err, redis.ErrNil) {
		return errUnsettled
	} else if err != nil {
		return fmt.Errorf("cluster node %w", err)
	}
	informant := answers[0].from
	ranges, err := ParseSlots(answers[0].reply)
	if err != nil {
		return misconfigured(fmt.Errorf("reading CLUSTER SLOTS: %w", err))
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
	for _, n := range c.known() {
		if !slices.Contains(keep, n.addr) {
			c.mu.Lock()
			delete(c.nodes, n.addr)
			c.mu.Unlock()
			n.Close()
		}
	}
}
