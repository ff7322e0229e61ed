package block

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
)

const (
	// mostUrgent is how many Dispensers that cannot wait for a beat share a call.
	mostUrgent = 64
	// maxSteps is how many attempts a renewal may spend on what Redis asks it to try again.
	maxSteps = 8
)

// Group is the Dispensers that one call can serve.
type Group struct {
	heartbeat *Heartbeat
	source    Source
	counter   Counter       // the source, or nil
	turns     chan struct{} // holds one item for each call under way

	mu       sync.Mutex
	urgent   []*renewal // that cannot wait for a beat
	awaited  []*renewal // those of them that a caller is waiting for, which go first
	workers  int
	hasDebts bool // the counter has something to deliver
	silence  silence
}

// NewGroup returns a Group that makes up to so many calls at once.
func (h *Heartbeat) NewGroup(source Source, atOnce int) *Group {
	counter, _ := source.(Counter)
	return &Group{heartbeat: h, source: source, counter: counter, turns: make(chan struct{}, atOnce)}
}

// hurry moves a renewal ahead of those that no caller is waiting for, unless it has left.
func (g *Group) hurry(r *renewal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.isQueued && !r.isAwaited {
		r.isAwaited = true
		g.awaited = append(g.awaited, r)
	}
}

// enqueue has a renewal leave without waiting for a beat.
func (g *Group) enqueue(r *renewal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.isQueued = true
	g.urgent = append(g.urgent, r)
	if g.workers < cap(g.turns) {
		g.workers++
		g.heartbeat.scope.Go(g.work)
	}
}

func (g *Group) work() {
	for !g.endWorkerIfIdle() {
		g.turns <- struct{}{}
		g.renew(g.dequeue(), mostUrgent)
		<-g.turns
	}
}

func (g *Group) endWorkerIfIdle() (hasEnded bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.urgent) > 0 {
		return false
	}
	g.urgent, g.awaited = nil, nil
	g.workers--
	return true
}

func (g *Group) dequeue() (batch []*Dispenser) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, queue := range [...]*[]*renewal{&g.awaited, &g.urgent} {
		for len(*queue) > 0 && len(batch) < mostUrgent {
			r := (*queue)[0]
			*queue = (*queue)[1:]
			if r.isQueued {
				r.isQueued = false
				batch = append(batch, r.dispenser)
			}
		}
	}
	return batch
}

// renewInBackground serves those of the Dispensers that have no renewal yet, unless it gets
// no turn before ctx ends, or a call has failed since the beat began.
func (g *Group) renewInBackground(ctx context.Context, batch []*Dispenser, began time.Duration) {
	select {
	case g.turns <- struct{}{}:
	case <-ctx.Done():
		return
	}
	defer func() { <-g.turns }()
	g.renew(g.dequeue(), mostUrgent) // their worker may be in line behind all of the beat's batches
	if g.hasFailedSince(began) {
		return
	}
	g.renew(slices.DeleteFunc(batch, func(d *Dispenser) bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return !d.claim()
	}), mostRefills)
}

// renew makes one call for Dispensers that are claimed, and more for those that may do better at once.
// It starts no more than so many refills, beside those that callers are waiting for.
func (g *Group) renew(batch []*Dispenser, refills int) {
	batch = slices.DeleteFunc(batch, (*Dispenser).leaveUnlessClosed)
	if len(batch) == 0 {
		return
	}
	start := flight.Now()
	requests := make([]*Request, len(batch))
	for i, d := range batch {
		requests[i] = d.request(start, refills > 0)
		if requests[i].N > 0 {
			refills--
		}
	}
	g.begin(start)
	for step, left := 0, requests; step < maxSteps && len(left) > 0; step++ {
		g.source.Renew(g.heartbeat.scope.Context(), left)
		mayHaveDied := step == 0 && flight.Now()-start < patience // an idle connection may have
		left = slices.DeleteFunc(slices.Clone(left), func(r *Request) bool {
			return !errors.Is(r.Err, errs.ErrAgain) && (isAnswer(r.Err) || !mayHaveDied)
		})
	}
	g.end(slices.ContainsFunc(requests, func(r *Request) bool { return isAnswer(r.Err) }))
	for _, r := range requests {
		r.dispenser.finish(r)
		// It may have learned that it must drop or replace its blocks.
		if r.Err == nil && r.N == 0 && refills > 0 {
			refills -= r.dispenser.refillIfShort()
		}
	}
}

func isAnswer(err error) bool {
	return !isFailure(err) || errs.Lasting(err) || errors.Is(err, errs.ErrAgain)
}

func (g *Group) owes() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.hasDebts
}
