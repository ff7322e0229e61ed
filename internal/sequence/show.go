package sequence

import (
	"context"

	"github.com/redisid/redisid/internal/script"
)

// State is a sequence as Redis holds it. The root package documents it.
type State struct {
	Name                     string
	Counter, Rate, Max, Skip int64
	Pending, CounterMissing  bool
}

// Show makes one attempt to read the sequence. It writes nothing.
func (c *Counter) Show(ctx context.Context) (State, error) {
	a, err := c.call(ctx, request{operation: show})
	return a.shown, err
}

func readState(r *script.Reply, name string, pending bool) State {
	s := State{Name: name, Pending: pending, CounterMissing: r.Text() == "", Counter: r.Number()}
	r.Text()
	s.Rate, s.Max = r.Number(), r.Number()
	r.Text()
	s.Skip = r.Number()
	return s
}
