package sequence

import (
	"context"
	"strconv"

	"github.com/redisid/redisid/internal/script"
)

// State is a sequence as Redis holds it. The root package documents it.
type State struct {
	Name                     string
	Counter, Rate, Max, Skip int64
	Highest                  int64 // as its hash has it, which a Java host does not raise
	Pending, CounterLost     bool
}

// SkipsPastMax reports whether the sequence would have no value left after its skip.
func (s State) SkipsPastMax() bool {
	return s.Counter >= s.Max || uint64(s.Skip) >= uint64(s.Max)-uint64(s.Counter)
}

// Show makes one attempt to read the sequence. It writes nothing.
func (c *Counter) Show(ctx context.Context) (State, error) {
	a, err := c.call(ctx, request{operation: show})
	return a.shown, err
}

func readState(r *script.Reply, name string, pending bool) State {
	inKey, s := r.Text(), State{Name: name, Pending: pending}
	s.Counter = r.Number()
	s.CounterLost = inKey != strconv.FormatInt(s.Counter, 10)
	s.Highest = r.Number()
	s.Rate, s.Max = r.Number(), r.Number()
	r.Text()
	s.Skip = r.Number()
	return s
}
