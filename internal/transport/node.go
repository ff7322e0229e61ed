package transport

import (
	"context"

	"github.com/redisid/redisid/internal/flight"
)

// node is one server, over one connection of our own.
type node struct {
	*flight.Pipe
	scope   *flight.Scope
	addr    string
	sharded bool // it is a proxy before several servers
	loader  loader
}

// onFailure decides what becomes of a call that failed on a node.
type onFailure func(n *node, call flight.Call, cmd *flight.Command, err *Error)

func land(_ *node, call flight.Call, _ *flight.Command, err *Error) { call.Land(nil, err) }

func newNode(scope *flight.Scope, d dialer, addr string, cluster bool, failed onFailure) *node {
	n := &node{scope: scope, addr: addr}
	n.Pipe = flight.NewPipe(scope, flight.Route{
		Window: 64,
		Dial:   func(ctx context.Context) (flight.Wire, error) { return d.dial(ctx, scope, addr) },
		Failed: func(f flight.Failure) {
			err := Classify(f.Err, cluster)
			if !n.loader.resend(n.Pipe, f, err) && !redial(n.Pipe, f, err) {
				failed(n, f.Call, f.Command, err)
			}
		},
	})
	return n
}

func (n *node) Ready(context.Context) error { return nil }

func (n *node) Tagged() bool { return n.sharded }

func (n *node) Shards(context.Context) ([]int, error) { return someShards(n.sharded), nil }

func (n *node) Send(_ string, call flight.Call, small bool) { n.Pipe.Send(call, small) }

func (n *node) Do(ctx context.Context, cmd flight.Command) (any, error) {
	return do(ctx, n.scope, n, cmd)
}
