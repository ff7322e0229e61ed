package block

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/report"
)

const (
	// beat is how often the Leases in use are confirmed, and fresh how long that lasts.
	beat  = 700 * time.Millisecond
	fresh = 1250 * time.Millisecond
	// idleAfter is how long after its last call a Dispenser is left alone.
	idleAfter = 10 * time.Second

	// budget is the most batches that a beat sends. The least used Dispensers go without.
	budget = 400
	// mostLastReports is how many idle Dispensers go ahead of those in use, which need the rest of the budget.
	mostLastReports = budget / 4
	// fullBatch keeps a batch to about half a millisecond of Redis's time, for which a caller's own call may
	// have to wait. A Dispenser that reserves weighs refillWeight, and any other 1.
	fullBatch, refillWeight = 256, 16
	// mostRefills holds too when a batch learns only on its way that its Dispensers need new blocks, as at midnight.
	mostRefills = fullBatch / refillWeight
	// spacing is how long a batch has Redis to itself, if it is not answered sooner.
	spacing = 2 * time.Millisecond
)

// Heartbeat confirms, refills and reports for all the Dispensers in use, on one goroutine
// that lives while there are any.
type Heartbeat struct {
	scope  *flight.Scope
	report *report.Reporter
	period time.Duration

	// Times of flight.Now: its last beat, and since when it has beaten without a pause.
	beaten, runningSince atomic.Int64

	mu        sync.Mutex
	active    []*Dispenser // but for those that a beat is visiting
	isRunning bool
}

// Period returns how often the Heartbeat of a Dispenser with this Policy must beat.
func (p Policy) Period() time.Duration {
	if p.MaxAge > 0 && p.MaxAge < fresh {
		return p.MaxAge / 2
	}
	return beat
}

// NewHeartbeat returns one that beats with the given period.
func NewHeartbeat(scope *flight.Scope, reporter *report.Reporter, period time.Duration) *Heartbeat {
	return &Heartbeat{scope: scope, report: reporter, period: period}
}

// wake has the Heartbeat visit d, which is in use.
func (d *Dispenser) wake(now time.Duration) {
	if d.isActive || d.isClosed {
		return
	}
	d.isActive, d.demand.lastUsed = true, now
	d.setLow(d.low)

	h := d.group.heartbeat
	h.mu.Lock()
	defer h.mu.Unlock()
	h.active = append(h.active, d)
	if !h.isRunning {
		h.isRunning = true
		h.beaten.Store(int64(now))
		h.runningSince.Store(int64(now))
		h.scope.Go(h.run)
	}
}

func (h *Heartbeat) hasRunSince(t, now time.Duration) bool {
	return int64(t) >= h.runningSince.Load() && now-time.Duration(h.beaten.Load()) < fresh
}

func (h *Heartbeat) run() {
	for next := flight.Now() + h.period; flight.Sleep(h.scope.Context(), next-flight.Now()); {
		now := flight.Now()
		next = now + h.period
		if now-time.Duration(h.beaten.Swap(int64(now))) >= fresh {
			h.runningSince.Store(int64(now))
		}
		due, isRunning := h.visit(now)
		if !isRunning {
			return
		}
		h.send(batches(due), now)
	}
}

// need is what a Dispenser wants of a beat.
type need struct {
	dispenser *Dispenser
	weight    int
	priority  float64
	isIdle    bool // it only has its last report to make
}

// visit lets idle Dispensers rest, and returns the others' needs. If none is left, the Heartbeat stops.
func (h *Heartbeat) visit(now time.Duration) (due []need, isRunning bool) {
	h.mu.Lock()
	active := h.active
	h.active = nil
	h.mu.Unlock()

	active = slices.DeleteFunc(active, func(d *Dispenser) bool {
		n, isActive := d.visit(now)
		if n.weight > 0 {
			due = append(due, n)
		}
		return !isActive
	})

	h.mu.Lock()
	defer h.mu.Unlock()
	h.active = append(active, h.active...)
	h.isRunning = len(h.active) > 0
	if !h.isRunning {
		h.active = nil
	}
	return due, h.isRunning
}

func (d *Dispenser) visit(now time.Duration) (_ need, isActive bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Callers take the lock from here on, so none is missed below if d does go idle.
	isIdle := now-d.demand.lastUsed > idleAfter
	d.isActive = !isIdle
	d.setLow(d.low) // which also has a caller who has slowed down look at the clock
	d.measure(now)

	isIdle = now-d.demand.lastUsed > idleAfter && d.wanted == 0
	owes := len(d.used) > 0 || d.group.owes()
	d.isActive = !d.isClosed && (!isIdle || owes)
	d.setLow(d.low)
	if !d.isActive {
		d.shrink()
	}

	n := need{dispenser: d, priority: d.demand.perSecond, isIdle: isIdle}
	switch lease := d.lease(); {
	case !d.isActive:
	case isIdle:
		n.weight = 1
	case d.isShort():
		n.weight = refillWeight
	case owes || (d.stock() > 0 && lease.visited != now): // one call confirms a Lease for all who share it
		n.weight = 1
	}
	if n.weight > 0 && d.lease() != noLease {
		d.lease().visited = now
	}
	return n, d.isActive
}

// shrink frees the room that d needed while in use. Its stock stays.
func (d *Dispenser) shrink() {
	d.queue = append([]*block(nil), d.queue...)
	d.used = append(Usage(nil), d.used...)
}

// batch is Dispensers of one Group that share a call.
type batch struct {
	dispensers []*Dispenser
	weight     int
}

// rank puts the busiest Dispensers first, but for some idle ones, whose use would otherwise never be counted.
func rank(due []need) {
	ahead := 0
	for i := range due {
		if due[i].isIdle && ahead < mostLastReports {
			due[i].priority = math.Inf(1)
			ahead++
		}
	}
	slices.SortFunc(due, func(a, b need) int { return cmp.Compare(b.priority, a.priority) })
}

// batches returns those that the budget allows.
func batches(due []need) (all []*batch) {
	rank(due)
	filling := map[*Group]*batch{}
	for _, n := range due {
		b := filling[n.dispenser.group]
		if b == nil || b.weight+n.weight > fullBatch {
			if len(all) == budget {
				continue
			}
			b = new(batch)
			filling[n.dispenser.group] = b
			all = append(all, b)
		}
		b.dispensers = append(b.dispensers, n.dispenser)
		b.weight += n.weight
	}
	return all
}

// send sends batches one after another, until the next beat is due. One that is slow to be answered holds up no other.
func (h *Heartbeat) send(all []*batch, began time.Duration) {
	ctx, cancel := context.WithTimeout(h.scope.Context(), began+h.period-flight.Now())
	defer cancel()
	for _, b := range all {
		done := make(chan struct{})
		h.scope.Go(func() {
			defer close(done)
			b.dispensers[0].group.renewInBackground(ctx, b.dispensers, began)
		})
		select {
		case <-done:
		case <-time.After(spacing):
		case <-ctx.Done():
			return
		}
	}
	<-ctx.Done() // those that wait for a turn have until then
}
