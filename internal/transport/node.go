package transport

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redisid/redisid/internal/flight"
)

const maxPipeline = 256

// node is one server, over our own connections. Concurrent commands are
// pipelined, so any number of callers need only a few connections.
type node struct {
	addr    string
	dialer  dialer
	timeout time.Duration
	flights *flight.Group[[]request]

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

type request struct {
	Command
	reply any
	err   error
}

func newNode(scope *flight.Scope, d dialer, addr string) *node {
	n := &node{addr: addr, dialer: d, timeout: scope.Timeout}
	n.flights = flight.NewGroup(scope, 2, n.send) // one for Redis to work on, one on the way
	return n
}

func (n *node) Tagged() bool { return false }

func (n *node) Do(ctx context.Context, cmd Command) (any, error) {
	return n.do(ctx, cmd)
}

// do sends the commands back to back on one connection, and returns the last reply.
func (n *node) do(ctx context.Context, cmds ...Command) (any, error) {
	var seat int
	requests, err := n.flights.Ride(ctx, func(requests *[]request) bool {
		if len(*requests) >= maxPipeline {
			return false
		}
		for _, cmd := range cmds {
			*requests = append(*requests, request{Command: cmd})
		}
		seat = len(*requests) - 1
		return true
	})
	if err != nil {
		return nil, err
	}
	return (*requests)[seat].reply, (*requests)[seat].err
}

func (n *node) send(ctx context.Context, requests *[]request) error {
	c, err := n.take(ctx)
	if err != nil {
		return err
	}
	// What befell this connection has likely befallen the idle ones.
	if err := c.exchange(ctx, *requests); err != nil {
		n.dropIdle()
		return err
	}
	n.put(c)
	// The address may lead to the new primary when dialled again.
	if slices.ContainsFunc(*requests, func(r request) bool { return Demoted(r.err) }) {
		n.dropIdle()
	}
	return nil
}

func (n *node) take(ctx context.Context) (*conn, error) {
	n.mu.Lock()
	last := len(n.idle) - 1
	if last < 0 {
		n.mu.Unlock()
		return n.dialer.dial(ctx, n.addr, n.timeout)
	}
	defer n.mu.Unlock()
	c := n.idle[last]
	n.idle = n.idle[:last]
	return c, nil
}

func (n *node) put(c *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		c.abort()
	} else {
		n.idle = append(n.idle, c)
	}
}

func (n *node) dropIdle() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.idle {
		c.abort()
	}
	n.idle = nil
}

// Close lets commands under way finish, and keeps no connection after them.
func (n *node) Close() {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	n.dropIdle()
}
