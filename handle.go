package redisid

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redisid/redisid/internal/block"
)

// sequenceCallsAtOnce is how many batches of Sequences on one server may be in the air.
const sequenceCallsAtOnce = 32

// BlockOption changes how a [Buffer] or a [Sequence] reserves. A bad one is
// reported by the handle's Next.
type BlockOption func(*handleKey) error

// WithStock sets how long an outage of Redis the handle should ride out, from a
// second to an hour. It holds about a third more than that much of recent demand,
// up to 2^27 IDs or what a sequence's rate allows. The default is a minute.
func WithStock(d time.Duration) BlockOption {
	return func(k *handleKey) error {
		if d < time.Second || d > time.Hour {
			return fmt.Errorf("%w stock of %v: want 1s to 1h", ErrInvalid, d)
		}
		k.policy.Lasts = d
		return nil
	}
}

// WithBlockSize fixes the size of a block, from 1 to [MaxN], in place of following
// demand. A crowd of waiting callers still gets several blocks at once.
func WithBlockSize(n int) BlockOption {
	return func(k *handleKey) error {
		if n < 1 || n > MaxN {
			return fmt.Errorf("%w block size %d: want 1 to %d", ErrInvalid, n, MaxN)
		}
		k.policy.Block, k.policy.Fixed = int64(n), true
		return nil
	}
}

// WithMaxAge makes a [Buffer] wait, and then fail, rather than give an ID whose second
// Redis confirmed longer ago than d. Each call then reads the clock. The least is 10
// milliseconds. By default there is no such bound while Redis is away.
func WithMaxAge(d time.Duration) BlockOption {
	return func(k *handleKey) error {
		if k.sequence || d < 10*time.Millisecond {
			return fmt.Errorf("%w maximum age %v: want 10ms or more, and only for a Buffer", ErrInvalid, d)
		}
		k.policy.MaxAge = d
		return nil
	}
}

// handle is what Buffer and Sequence share.
type handle struct {
	blocks  block.Dispenser
	g       *Generator
	invalid error
}

// handleKey tells handles apart.
type handleKey struct {
	name     string
	sequence bool
	policy   block.Policy
}

func (k handleKey) usualPolicy() *block.Policy {
	if k.sequence {
		return &sequencePolicy
	}
	return &bufferPolicy
}

// handles finds a Generator's handles.
type handles struct {
	// Those with the usual policy go by name alone, which is smaller and quicker to hash.
	buffers, sequences sync.Map // name → *handle
	others             sync.Map // handleKey → *handle

	mu         sync.Mutex
	heartbeats map[time.Duration]*block.Heartbeat // by period, of which only a short WithMaxAge needs another
	groups     map[groupKey]*block.Group
}

// groupKey is what the handles have in common that one call can serve.
type groupKey struct {
	period   time.Duration
	sequence bool
	hash     string // the state hash or, where one call cannot read several, the sequence's
}

// handle returns the one handle with this key, once the options have changed it. Those that
// keep the usual policy are in byName.
func (g *Generator) handle(byName *sync.Map, key handleKey, opts []BlockOption) *handle {
	usual := key.usualPolicy()
	if err := cmp.Or(checkName(key.name), apply(&key, opts)); err != nil {
		h := &handle{g: g, invalid: err}
		h.blocks.Init("", usual, nil)
		return h
	}
	index, entry, policy := byName, any(key.name), usual
	if key.policy != *usual {
		index, entry, policy = &g.handles.others, key, &key.policy
	}
	shared, ok := index.Load(entry)
	if !ok {
		h := &handle{g: g}
		h.blocks.Init(key.name, policy, g.group(key))
		shared, _ = index.LoadOrStore(entry, h)
	}
	return shared.(*handle)
}

func (g *Generator) group(of handleKey) *block.Group {
	key, layout := groupKey{period: of.policy.Period(), sequence: of.sequence}, g.store.Layout
	if !of.sequence {
		key.hash = layout.Name(of.name).State
	} else if layout.Tagged {
		_, key.hash = layout.Sequence(of.name)
	}

	hs := &g.handles
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.groups == nil {
		hs.heartbeats, hs.groups = map[time.Duration]*block.Heartbeat{}, map[groupKey]*block.Group{}
	}
	if hs.heartbeats[key.period] == nil {
		hs.heartbeats[key.period] = block.NewHeartbeat(g.scope, g.report, key.period)
	}
	switch heartbeat := hs.heartbeats[key.period]; {
	case hs.groups[key] != nil:
	case of.sequence:
		hs.groups[key] = heartbeat.NewGroup(g.sequences, sequenceCallsAtOnce)
	default:
		hs.groups[key] = heartbeat.NewGroup(g.engine.Holder(key.hash), 1)
	}
	return hs.groups[key]
}

// each visits every handle.
func (hs *handles) each(visit func(name string, isSequence bool, h *handle)) {
	for name, h := range hs.buffers.Range {
		visit(name.(string), false, h.(*handle))
	}
	for name, h := range hs.sequences.Range {
		visit(name.(string), true, h.(*handle))
	}
	for key, h := range hs.others.Range {
		visit(key.(handleKey).name, key.(handleKey).sequence, h.(*handle))
	}
}

func (hs *handles) dispensers() (all []*block.Dispenser) {
	hs.each(func(_ string, _ bool, h *handle) { all = append(all, &h.blocks) })
	return all
}

// redeem is the slow path of Next.
func (h *handle) redeem(ctx context.Context, ticket block.Ticket) (int64, error) {
	n, ticket := h.blocks.Look(ticket)
	if ticket.Empty() {
		return n, nil
	}
	return h.wait(ctx, ticket)
}

func (h *handle) wait(ctx context.Context, ticket block.Ticket) (n int64, err error) {
	err = h.run(ctx, func(ctx context.Context) (err error) {
		n, err = h.blocks.Redeem(ctx, &ticket)
		return err
	})
	if err != nil { // Close may have turned the call away before its first attempt
		h.blocks.Forfeit(&ticket)
	}
	return n, err
}

func (h *handle) run(ctx context.Context, attempt func(context.Context) error) error {
	if h.invalid != nil {
		return h.invalid
	}
	ctx, cancel := withDefaultDeadline(ctx, time.Now().Add(h.g.timeout))
	defer cancel()
	return h.g.run(ctx, attempt)
}
