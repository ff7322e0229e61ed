package sequence

import (
	"context"
	"fmt"
	"sync"

	"github.com/redisid/redisid/internal/block"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/store"
)

// holding is a Client's note on one Sequence.
type holding struct {
	lease      *block.Lease // nil until the first answer
	generation generation   // of the lease
	revision   int64        // of the sequence when the lease was last checked in full
	highest    int64        // of the values granted under the lease, if isHolding
	isHolding  bool
}

func holdingOf(r *block.Request) *holding {
	if *r.Holder == nil {
		*r.Holder = new(holding)
	}
	return (*r.Holder).(*holding)
}

// Renew implements block.Source. One read confirms all the Sequences that want no values and whose
// sequence is unchanged. Each of the others needs a call of its own.
func (c *Client) Renew(ctx context.Context, requests []*block.Request) {
	var calls sync.WaitGroup
	defer calls.Wait()
	var watched []*block.Request
	for _, r := range requests {
		switch {
		case r.N == 0 && holdingOf(r).lease != nil:
			watched = append(watched, r)
		case len(requests) == 1:
			c.reserve(ctx, r)
		default:
			calls.Go(func() { c.reserve(ctx, r) })
		}
	}
	for _, r := range c.watch(ctx, watched) {
		calls.Go(func() { c.reserve(ctx, r) })
	}
}

// watch returns the requests that it could not confirm or fail.
func (c *Client) watch(ctx context.Context, requests []*block.Request) (changed []*block.Request) {
	if len(requests) == 0 {
		return nil
	}
	names := make([]string, len(requests))
	for i, r := range requests {
		names[i] = r.Name
	}
	asked := flight.Now()
	sights, err := c.store.Watch(ctx, names, c.shunning(names[0]))
	if errs.Lasting(err) || store.IsReplaced(err) { // a full call tells which sequence is to blame, and ends a shunning
		return requests
	}
	for i, r := range requests {
		r.Err = err
		if err != nil {
			continue
		}
		if h := holdingOf(r); c.confirm(r.Name, h, sights[i]) {
			h.lease.Confirm(asked, 0)
			r.Lease = h.lease
		} else {
			changed = append(changed, r)
		}
	}
	return changed
}

func (c *Client) shunning(name string) store.Shunning {
	s := c.state(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.call.Shunning
}

// confirm reports whether a Sight leaves both the host's memory and one Sequence's blocks as they are.
func (c *Client) confirm(name string, h *holding, sight store.Sight) bool {
	s := c.state(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	isConfirmed := s.call.Memory.Confirm(sight)
	return isConfirmed && sight.Revision == h.revision && s.rewinds == h.generation.rewinds
}

func (c *Client) reserve(ctx context.Context, r *block.Request) {
	asked := flight.Now()
	q, now, err := c.run(r.Name, func(call store.SequenceCall) (store.Sequence, error) {
		return call.Reserve(ctx, r.N, r.IsSpare)
	})
	h := holdingOf(r)
	if err == nil && h.isHolding && q.After < h.highest {
		err = fmt.Errorf("%w: sequence %q went back from %d to %d", errs.BadReply, r.Name, h.highest, q.After)
	}
	r.Err = err
	if err != nil {
		return
	}

	if h.lease == nil || now != h.generation {
		*h = holding{lease: new(block.Lease), generation: now}
	}
	h.revision = q.Memory.Revision
	h.lease.Confirm(asked, 0)
	r.Lease, r.After, r.Size = h.lease, q.After, q.Highest-q.After
	if r.Size > 0 {
		h.highest, h.isHolding = q.Highest, true
		c.store.Report.SequenceValues.Add(r.Size)
	} else if r.N > 0 {
		r.Short = whyShort(q)
	}
}

func whyShort(q store.Sequence) error {
	switch {
	case q.Highest >= q.Max && q.Move != "":
		return fmt.Errorf("%w: sequence %q has used up what a move left it on this Redis: point this host at the new one, "+
			"or run `redisid move start` again; if the move was abandoned, call RestoreSequence", errs.Exhausted, q.Name)
	case q.Highest >= q.Max:
		return fmt.Errorf("%w: sequence %q has reached its maximum, %d: raise it with AlterSequence", errs.Exhausted, q.Name, q.Max)
	case q.IsRaiseUnheard:
		return fmt.Errorf("sequence %q has just been raised, and waits %v for all hosts to hear of it", q.Name, store.NoticeOfRaise)
	}
	return fmt.Errorf("sequence %q gives %d values a second, and more are wanted: raise its rate with AlterSequence", q.Name, q.Rate)
}
