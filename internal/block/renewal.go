package block

import (
	"errors"
	"slices"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
)

// renewal is a Dispenser's place in a call to its Source.
type renewal struct {
	dispenser           *Dispenser
	isQueued, isAwaited bool // guarded by Group.mu

	err  error // written before done is closed
	done chan struct{}

	hasLeft bool // guarded by Dispenser.mu
}

// renew returns the renewal that is queued or under way, queueing one if there is none.
func (d *Dispenser) renew() *renewal {
	d.wake(flight.Now())
	if d.claim() {
		d.group.enqueue(d.renewal)
	}
	return d.renewal
}

// claim starts a renewal, and reports whether there was none. It must go on to request and finish.
func (d *Dispenser) claim() bool {
	if d.renewal != nil {
		return false
	}
	d.renewal = &renewal{dispenser: d, done: make(chan struct{})}
	d.setLow(0)
	return true
}

// request returns what d needs now, and hands over its use.
func (d *Dispenser) request(now time.Duration, mayRefill bool) *Request {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.measure(now)
	r := &Request{Name: d.name, Holder: &d.holder, Used: d.used, dispenser: d}
	d.used = nil
	if !d.isClosed && (mayRefill || d.wanted > 0) {
		r.N, r.IsSpare = d.toReserve()
		r.Waiting = min(d.wanted, r.N)
	}
	return r
}

// finish takes in the outcome of a request, and ends the renewal.
func (d *Dispenser) finish(r *Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.takeBack(r.Used)
	switch {
	case d.isClosed:
	case r.Err == nil:
		d.keep(r)
		d.placeWaiters()
		d.isWarned = false
		d.excusedUntil.Store(0)
		d.setLow(d.lowAfterRenewal())
	case errors.Is(r.Err, errs.Moved):
		d.startLease(noLease)
	case errs.Lasting(r.Err):
		d.excusedUntil.Store(int64(flight.Now() + fresh)) // no wait would mend it
	}
	if isFailure(r.Err) && !d.isClosed {
		d.warn(r.Err)
	}
	d.endRenewal(errors.Join(r.Err, r.Short))
}

// leaveUnlessClosed notes that a renewal leaves now. After Close it would only keep that from its turn,
// and is abandoned.
func (d *Dispenser) leaveUnlessClosed() (isAbandoned bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isClosed {
		d.endRenewal(errs.Closed)
		return true
	}
	d.renewal.hasLeft = true
	return false
}

func (d *Dispenser) endRenewal(err error) {
	d.renewal.err = err
	close(d.renewal.done)
	d.renewal = nil
	d.line = slices.DeleteFunc(d.line, func(w *waiter) bool { return !w.isInLine })
	if len(d.line) == 0 {
		d.line = nil
	}
}

// refillIfShort returns how many refills it has started.
func (d *Dispenser) refillIfShort() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isClosed || !d.isShort() {
		return 0
	}
	d.renew()
	return 1
}

// placeWaiters serves those who have waited longest, before a caller who has just come can take their numbers.
func (d *Dispenser) placeWaiters() {
	for _, w := range d.line {
		if !w.isInLine {
			continue
		}
		isPlaced := d.place(w.ticket)
		if !isPlaced {
			return
		}
		w.isInLine = false
		d.want(w, 0)
	}
}

func (d *Dispenser) takeBack(used Usage) {
	for _, use := range used {
		d.used = d.used.Add(use.Day, use.N)
	}
}

func isFailure(err error) bool { return err != nil && !errors.As(err, new(errs.NextSecond)) }

func (d *Dispenser) warn(err error) {
	report := d.group.heartbeat.report
	report.RefillErrors.Add(1)
	if !d.isWarned {
		report.Warn("could not refill; what is in memory still serves", "name", d.name, "left", d.stock(), "error", err)
	}
	d.isWarned = true
}
