// Package sequence keeps what a host remembers of each sequence, and supplies its Sequences.
package sequence

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/store"
)

// Client reaches the sequences of one deployment.
type Client struct {
	store  *store.Store
	states sync.Map // name → *state
}

// NewClient returns a Client that remembers nothing.
func NewClient(s *store.Store) *Client { return &Client{store: s} }

// state is one sequence. All of a Client's users of it share what it remembers.
type state struct {
	mu   sync.Mutex
	call store.SequenceCall // as the next one starts
	// rewinds is how often the counter was found lowered, so that others may have had our blocks.
	rewinds int64
}

func (c *Client) state(name string) *state {
	found, ok := c.states.Load(name)
	if !ok {
		found, _ = c.states.LoadOrStore(name, &state{call: c.store.Sequence(name)})
	}
	return found.(*state)
}

// generation changes when the blocks from before must be dropped.
type generation struct{ restored, rewinds int64 }

// run makes one attempt at a script, with what the host remembers, and learns from the reply.
func (c *Client) run(ctx context.Context, name string, script func(store.SequenceCall) (store.Sequence, error)) (store.Sequence, generation, error) {
	s := c.state(name)
	s.mu.Lock()
	call, rewinds := s.call, s.rewinds
	s.mu.Unlock()

	q, err := script(call)
	err = c.store.ExplainMissing(ctx, name, err)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.call.Shunning.Failed(err)
		return q, generation{}, err
	}
	s.call.Shunning.Answered(q.Replaced)
	s.call.Memory.Learn(q.Memory)
	if q.HasLoss || q.Skip > 0 { // a restore skips too
		c.store.Report.Recovered(report.SequenceSkip, name, q.Skip)
	}
	if q.HasRewind {
		s.rewinds++
		rewinds = s.rewinds
	}
	return q, generation{q.Restored, rewinds}, nil
}

// Attempt is one attempt at a change.
type Attempt = func(context.Context) error

func (c *Client) change(name string, script func(context.Context, store.SequenceCall) (store.Sequence, error)) Attempt {
	return func(ctx context.Context) error {
		_, _, err := c.run(ctx, name, func(call store.SequenceCall) (store.Sequence, error) { return script(ctx, call) })
		return err
	}
}

// Create returns what creates a sequence. Another attempt knows the first one's work.
func (c *Client) Create(name string, after int64, limits store.Limits) Attempt {
	nonce := rand.Text()
	return c.change(name, func(ctx context.Context, call store.SequenceCall) (store.Sequence, error) {
		return call.Create(ctx, after, limits, nonce)
	})
}

// Alter returns what changes a sequence's limits.
func (c *Client) Alter(name string, limits store.Limits) Attempt {
	return c.change(name, func(ctx context.Context, call store.SequenceCall) (store.Sequence, error) {
		return call.Alter(ctx, limits)
	})
}

// Restore returns what restores a sequence.
func (c *Client) Restore(name string, after int64, limits store.Limits) Attempt {
	return c.change(name, func(ctx context.Context, call store.SequenceCall) (store.Sequence, error) {
		return call.Restore(ctx, after, limits)
	})
}
