package block

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
)

// A lease is renewed at the first tick after a beat. If the answer has not come by
// the next tick, Redis counts as away: both happen while the lease is still fresh.
const (
	tick  = 250 * time.Millisecond
	beat  = 650 * time.Millisecond
	fresh = beat + 2*tick + 100*time.Millisecond
	// idleAfter is how long after the last call the ticks stop.
	idleAfter = 10 * time.Second
	// maxSteps is how many round trips a renewal may spend on recoveries.
	maxSteps = 8
)

// pulse is the timing of a Dispenser's renewals. Times are of flight.Now.
type pulse struct {
	timer   *time.Timer // nil while idle
	ticked  time.Duration
	renewal *renewal // under way, or nil

	asked, confirmed time.Duration // when the last renewal began, and the last that succeeded
	doubted          time.Duration // when a caller first found the lease run out, or 0
	failing          bool
}

type renewal struct {
	err  error // written before done is closed
	done chan struct{}
}

// scaled shortens one of the times above to suit a MaxAge.
func (d *Dispenser) scaled(t time.Duration) time.Duration {
	if d.MaxAge > 0 && d.MaxAge < fresh {
		return time.Duration(float64(t) * float64(d.MaxAge) / float64(fresh))
	}
	return t
}

// nextTick varies, so that Dispensers that began together drift apart.
func (d *Dispenser) nextTick() time.Duration { return d.scaled(tick - rand.N(tick/5)) }

func (d *Dispenser) onTick() {
	d.mu.Lock()
	defer d.mu.Unlock()
	p, now := &d.pulse, flight.Now()
	if p.timer == nil {
		return
	}
	d.measure(now)
	d.current.Load().limit.Store(0) // so that a caller who has slowed down looks at the clock
	// Only a lease that is still valid is excused: one that has run out shows that this
	// process was not running, which says nothing of Redis.
	if d.valid(now) && (p.failing || (p.renewal != nil && p.asked <= p.ticked)) {
		d.excuse(now)
	}
	unreported := d.lease.meter != nil && p.confirmed < d.demand.lastUsed
	if p.ticked = now; now-d.demand.lastUsed > idleAfter && d.wanted == 0 && !unreported {
		d.rest()
		return
	}
	if now-p.asked >= d.scaled(beat) && (d.lease.meter != nil || d.stock() > 0 || d.isShort()) {
		d.renew()
	}
	p.timer.Reset(d.nextTick())
}

// excuse lets the lease serve for a few more ticks though it is not confirmed.
func (d *Dispenser) excuse(now time.Duration) {
	d.pulse.doubted = 0
	d.validUntil.Store(max(d.validUntil.Load(), int64(d.withinMaxAge(now+3*tick))))
}

// withinMaxAge returns t, or the time at which the lease gets too old if that is sooner.
func (d *Dispenser) withinMaxAge(t time.Duration) time.Duration {
	if d.MaxAge > 0 {
		return min(t, d.pulse.confirmed+d.MaxAge)
	}
	return t
}

// rest stops the ticks. The next caller will wait for a renewal, which starts them again.
func (d *Dispenser) rest() {
	if d.pulse.timer != nil {
		d.pulse.timer.Stop()
	}
	d.pulse.timer, d.pulse.failing, d.pulse.doubted = nil, false, 0
	d.validUntil.Store(0)
	d.setLow(d.low)
}

// renew returns the renewal under way, starting one if there is none.
func (d *Dispenser) renew() *renewal {
	p, now := &d.pulse, flight.Now()
	if p.renewal != nil || d.closed {
		return p.renewal
	}
	if p.timer == nil {
		p.timer, p.ticked, d.demand.lastUsed = time.AfterFunc(d.nextTick(), d.onTick), now, now
	}
	r := &renewal{done: make(chan struct{})}
	p.renewal, p.asked = r, now
	d.setLow(0)
	d.Scope.Go(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		defer close(r.done)
		short, err := d.ask(d.Scope.Context())
		p.renewal, r.err = nil, errors.Join(short, err)
		if err != nil && !d.closed && !errors.As(err, new(errs.NextSecond)) {
			d.Report.RefillErrors.Add(1)
			if !p.failing {
				d.Report.Warn("could not refill; what is in memory still serves", "name", d.Name, "left", d.stock(), "error", err)
			}
		}
		p.failing = err != nil
	})
	return r
}

// ask has the Source confirm and top up the stock. It unlocks meanwhile.
func (d *Dispenser) ask(ctx context.Context) (short, err error) {
	retried := false // an idle connection may simply have died, or lead to a retired server
	for range maxSteps {
		start := flight.Now()
		d.measure(start)
		n, spare := d.toReserve()
		d.mu.Unlock()
		var grant Grant
		grant, err = d.Source.Renew(ctx, n, spare)
		d.mu.Lock()
		switch {
		case d.closed:
			return nil, errs.Closed
		case err == nil && d.keep(grant):
			d.confirm(start)
			if grant.Held == Confirmed || n > 0 || !d.isShort() {
				return grant.Short, nil
			}
		case err == nil, errors.Is(err, errs.ErrAgain):
		case errors.Is(err, errs.Moved) && retried:
			d.giveUp(ctx)
			return nil, err
		case errors.Is(err, errs.Moved):
			retried = true
		case retried || errs.Lasting(err) || flight.Now()-start > patience:
			return nil, err
		default:
			retried = true
		}
	}
	return nil, errs.ErrAgain
}

// giveUp drops what is held and has the Source settle. It unlocks meanwhile.
func (d *Dispenser) giveUp(ctx context.Context) {
	d.startLease(new(lease))
	d.mu.Unlock()
	defer d.mu.Lock()
	d.Source.Settle(ctx)
}

func (d *Dispenser) confirm(start time.Duration) {
	if d.pulse.confirmed, d.pulse.doubted = start, 0; d.pulse.timer != nil {
		d.validUntil.Store(int64(d.withinMaxAge(start + fresh)))
	}
	d.setLow(d.lowAfterRenewal())
}
