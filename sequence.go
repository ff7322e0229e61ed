package redisid

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redisid/redisid/internal/block"
	"github.com/redisid/redisid/internal/sequence"
	"github.com/redisid/redisid/internal/store"
)

// Sequence serves plain integers, 1, 2, 3, from memory, out of a minute or more of
// recent demand that it reserves from the counter ids_NAME. They are unique across
// hosts and increase within the Sequence. There are gaps: what a process holds when it
// ends, and at each restart or failover of Redis, the sequence's rate (see [WithRate])
// for two minutes plus the time since its last refill. It is safe for concurrent use.
type Sequence handle

var sequencePolicy = block.Policy{Block: 20, Lasts: time.Minute, Most: 1 << 40}

// Sequence returns the Sequence of name, which [Generator.CreateSequence] or a
// Java host must have created. The same name and options give the same Sequence,
// which lasts until the Generator is closed and sends nothing while idle.
func (g *Generator) Sequence(name string, opts ...BlockOption) *Sequence {
	if h, ok := g.handles.sequences.Load(name); ok && len(opts) == 0 {
		return (*Sequence)(h.(*handle))
	}
	return (*Sequence)(g.handle(&g.handles.sequences, handleKey{name, true, sequencePolicy}, opts))
}

// Next returns the next value. It waits for Redis as [Buffer.Next] does, and also while
// demand is above the sequence's rate.
func (s *Sequence) Next(ctx context.Context) (int64, error) {
	n, ticket := s.blocks.Take()
	if ticket.Empty() {
		return n, nil
	}
	return (*handle)(s).redeem(ctx, ticket)
}

// NextN is like [Sequence.Next] for n values, from 1 to [MaxN]. They increase, but
// need not be consecutive.
func (s *Sequence) NextN(ctx context.Context, n int) ([]int64, error) {
	if err := checkN(n); err != nil {
		return nil, err
	}
	values := make([]int64, n)
	if err := (*handle)(s).run(ctx, func(ctx context.Context) error { return s.blocks.TakeN(ctx, values) }); err != nil {
		return nil, err
	}
	return values, nil
}

// SequenceOption sets a limit of a sequence. It is stored in Redis, and holds for all hosts.
type SequenceOption func(*sequenceLimits) error

type sequenceLimits store.Limits

// WithRate sets the most values that all hosts together may reserve in a second, from
// 1 to 10 billion. The default is 100,000. Because it is enforced, a skip after a
// restart is sure to clear all that was lost; the lower it is, the smaller the skip.
// Give twice the highest steady demand, so that hosts can keep a stock.
func WithRate(perSecond int64) SequenceOption {
	return func(l *sequenceLimits) error {
		if perSecond < 1 || perSecond > 1e10 {
			return fmt.Errorf("%w rate %d: want 1 to 10,000,000,000 values a second", ErrInvalid, perSecond)
		}
		l.Rate = strconv.FormatInt(perSecond, 10)
		return nil
	}
}

// WithMax sets the highest value, such as math.MaxInt32 for an INT column. Rather than
// pass it, or skip past it, the sequence gives [ErrExhausted]. The default is math.MaxInt64.
func WithMax(highest int64) SequenceOption {
	return func(l *sequenceLimits) error {
		l.Max = strconv.FormatInt(highest, 10)
		return nil
	}
}

// CreateSequence creates a sequence whose first value is after+1, or fails with
// [ErrSequenceExists]. Run it once, as you would a migration. In start-up code it
// would begin the sequence again whenever Redis had lost it.
func (g *Generator) CreateSequence(ctx context.Context, name string, after int64, opts ...SequenceOption) error {
	return g.setSequence(ctx, name, after, opts, g.sequences.Create)
}

// AlterSequence sets the limits given, and leaves the others. A higher rate holds after
// three seconds, once all hosts have heard of it. After raising the rate, have Redis
// save a snapshot: an older one would skip by the old rate.
func (g *Generator) AlterSequence(ctx context.Context, name string, opts ...SequenceOption) error {
	limits, err := limitsOf(name, opts)
	if err != nil {
		return err
	}
	return g.run(ctx, g.sequences.Alter(name, limits))
}

// RestoreSequence raises a sequence, or brings back one that Redis has lost or that
// could not skip. Pass the highest value in use. The counter goes to that or to the
// highest value known to be reserved, and running hosts drop the blocks they hold within
// seconds. A raise gives no value for three seconds, until all have heard of it. After a loss it also skips two minutes of the rate, if the maximum allows.
// Give the limits again if they were lost too. Have Redis save a snapshot afterwards: an
// older one knows nothing of the raise.
func (g *Generator) RestoreSequence(ctx context.Context, name string, after int64, opts ...SequenceOption) error {
	return g.setSequence(ctx, name, after, opts, g.sequences.Restore)
}

// setSequence makes a change that may bring a sequence into being.
func (g *Generator) setSequence(ctx context.Context, name string, after int64, opts []SequenceOption,
	change func(name string, after int64, limits store.Limits) sequence.Attempt,
) error {
	limits, err := limitsOf(name, opts)
	if err != nil {
		return err
	}
	ctx, cancel := withDefaultDeadline(ctx, time.Now().Add(g.timeout))
	defer cancel()
	if err := g.deployment.CheckNewSequence(ctx, name); err != nil {
		return err
	}
	return g.run(ctx, change(name, after, limits))
}

func limitsOf(name string, opts []SequenceOption) (store.Limits, error) {
	var limits sequenceLimits
	err := cmp.Or(checkName(name), apply(&limits, opts))
	return store.Limits(limits), err
}
