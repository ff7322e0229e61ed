package redisid

import (
	"context"
	"fmt"
	"time"

	"github.com/redisid/redisid/internal/block"
)

// BlockOption changes how a [Buffer] or a [Sequence] reserves. A bad one is
// reported by the handle's Next.
type BlockOption func(*block.Policy) error

// WithBlockSize fixes the size of a block, from 1 to [MaxN], in place of following
// demand. A crowd of waiting callers still gets several blocks at once.
func WithBlockSize(n int) BlockOption {
	return func(p *block.Policy) error {
		if n < 1 || n > MaxN {
			return fmt.Errorf("%w block size %d: want 1 to %d", ErrInvalid, n, MaxN)
		}
		p.First, p.Fixed = int64(n), true
		return nil
	}
}

// WithMaxAge sets how long a [Buffer] keeps reserved IDs, and so about how old an
// ID's time may be. The default is a second, and the least 10 milliseconds.
func WithMaxAge(d time.Duration) BlockOption {
	return func(p *block.Policy) error {
		if p.MaxAge == 0 || d < 10*time.Millisecond {
			return fmt.Errorf("%w maximum age %v: want 10ms or more, and only for a Buffer", ErrInvalid, d)
		}
		p.MaxAge, p.Lasts = d, min(d/10, time.Second)
		return nil
	}
}

// handle is what Buffer and Sequence share.
type handle struct {
	blocks  block.Dispenser
	g       *Generator
	invalid error
}

// handleKey tells handles apart. A Buffer's policy is never a Sequence's.
type handleKey struct {
	name   string
	policy block.Policy
}

// handle returns the one handle with this name and these options.
func (g *Generator) handle(name string, policy block.Policy, opts []BlockOption, newFetch func() block.Fetch) *handle {
	err := checkName(name)
	if err == nil {
		err = apply(&policy, opts)
	}
	key := handleKey{name, policy}
	if h, ok := g.handles.Load(key); ok && err == nil {
		return h.(*handle)
	}
	h := &handle{g: g, invalid: err}
	if err != nil {
		h.blocks.Init(g.scope, policy, nil)
		return h
	}
	h.blocks.Init(g.scope, policy, newFetch())
	shared, _ := g.handles.LoadOrStore(key, h)
	return shared.(*handle)
}

// redeem is the slow path of Next.
func (h *handle) redeem(ctx context.Context, ticket block.Ticket) (n int64, err error) {
	if h.invalid != nil {
		return 0, h.invalid
	}
	err = h.g.run(ctx, func(ctx context.Context) (err error) {
		n, err = h.blocks.Redeem(ctx, ticket)
		return err
	})
	return n, err
}
