// Package transport carries calls to Redis, whatever the topology and whoever
// owns the connections.
package transport

import (
	"context"

	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/flight"
)

// Transport makes one attempt at each call. Backing off is the caller's job.
// Every error that it lands a call with is an [*Error]. It closes with its Scope.
type Transport interface {
	// Ready finds the servers, unless that has been done. It must succeed before the
	// first Send. Do and Shards call it themselves.
	Ready(ctx context.Context) error
	// Send has call carried to the server that owns key. See [flight.Pipe.Send].
	Send(key string, call flight.Call, small bool)
	// Do is Send and the wait for a command of one caller's own.
	Do(ctx context.Context, cmd flight.Command) (any, error)
	// Shards returns a slot of each primary.
	Shards(ctx context.Context) ([]int, error)
	// Tagged reports whether the keys of one command must share a hash tag.
	Tagged() bool
}

// Open returns the Transport for a URL, and whether that is of a sharded service. It dials at first use.
func Open(scope *flight.Scope, rawURL string, options Options) (_ Transport, isSharded bool, _ error) {
	t, err := parseURL(rawURL, options)
	if err != nil {
		return nil, false, err
	}
	switch t.aliases = t.addrs; t.topology {
	case monitored:
		return newSentinel(scope, t), false, nil
	case clustered:
		return newCluster(scope, t), false, nil
	}
	n := newNode(scope, t.dialer, t.addrs[0], false, land)
	n.sharded = t.topology == sharded
	return n, n.sharded, nil
}

// someShards is Shards where the servers are out of sight: slots spread evenly over all, if there are several.
func someShards(several bool) (slots []int) {
	for slot := 0; slot == 0 || (several && slot < redisc.HashSlots); slot += redisc.HashSlots / 16 {
		slots = append(slots, slot)
	}
	return slots
}

func do(ctx context.Context, scope *flight.Scope, t Transport, cmd flight.Command) (any, error) {
	if err := t.Ready(ctx); err != nil {
		return nil, err
	}
	return flight.Do(ctx, cmd, scope.Timeout, func(call flight.Call) { t.Send(cmd.Key, call, false) })
}

// resent is a call that has departed once, and goes again with another command.
type resent struct {
	flight.Call
	cmd          flight.Command
	hops         int // redirects followed
	misses       int // NOSCRIPT answers
	hasRedialled bool
}

func (r *resent) Depart() *flight.Command { return &r.cmd }

func again(call flight.Call, cmd *flight.Command) *resent {
	if r, ok := call.(*resent); ok {
		return &resent{r.Call, *cmd, r.hops, r.misses, r.hasRedialled}
	}
	return &resent{Call: call, cmd: *cmd}
}

// redial sends a call once more if its server is retired, and reports whether it did. That answer
// has ended the connection, and the address may lead to the server's successor by now.
func redial(p *flight.Pipe, f flight.Failure, err *Error) bool {
	if err.Code != "RETIRED" {
		return false
	}
	if f.Command == nil { // it was still queued
		p.Send(f.Call, false)
		return true
	}
	r := again(f.Call, f.Command)
	if r.hasRedialled {
		return false
	}
	r.hasRedialled = true
	p.Send(r, false)
	return true
}
