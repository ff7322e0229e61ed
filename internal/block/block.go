// Package block serves numbers from memory, out of blocks that a Source reserves
// ahead of demand and confirms about once a second while they are in use.
//
//  1. A number is taken by one atomic add, so no two callers get the same.
//  2. A block is replaced only once nothing more can be taken from it.
//  3. One renewal runs at a time, so blocks are served in the order reserved.
//  4. A number is served only while its lease is fresh, or Redis is known to be away.
//     Callers look at the clock for that about once in a millisecond of demand.
package block

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/report"
)

// Source reserves blocks. A Dispenser makes one call to it at a time.
type Source interface {
	// Renew makes one attempt to confirm the blocks granted so far, and to reserve up to n more numbers.
	// Those are spare if a minute of demand is already held, and should not come at other hosts' cost.
	Renew(ctx context.Context, n int64, spare bool) (Grant, error)
	// Settle is called once nothing more of the blocks granted so far will be handed out.
	Settle(ctx context.Context)
}

// Grant is a Source's answer.
type Grant struct {
	Held        Verdict // on the blocks granted before
	After, Size int64   // the new block, which may be empty
	Short       error   // why it is empty, if more was asked for
	// Stamp is added to each number of the new block, and of the earlier ones if Confirmed.
	Stamp int64
	// Meter, unless nil, counts those of the numbers that are handed out. It is brought
	// up to date before each call to the Source.
	Meter *atomic.Int64
}

// Verdict says what becomes of the blocks that a Dispenser holds.
type Verdict int

const (
	// Confirmed blocks go on under the new stamp.
	Confirmed Verdict = iota
	// Lapsed blocks keep their old stamp, and serve until there is a block to replace them.
	Lapsed
	// Void blocks must not be served.
	Void
)

// Dispenser hands out increasing numbers.
type Dispenser struct {
	current    atomic.Pointer[block] // never nil; written under mu
	validUntil atomic.Int64          // a flight.Now, until which callers need not wait for a renewal

	Config

	mu     sync.Mutex
	lease  *lease   // of the current block and the queue
	queue  []*block // to serve after the current block
	queued int64    // numbers in it
	wanted int64    // by callers who are waiting
	low    int64    // stock below which a caller starts a renewal
	closed bool
	demand demand
	pulse  pulse
}

// Config is fixed for a Dispenser's life.
type Config struct {
	Policy
	Name   string
	Source Source
	Scope  *flight.Scope
	Report *report.Reporter
}

// lease is the blocks that are confirmed together.
type lease struct {
	stamp atomic.Int64
	meter *atomic.Int64
	// Guarded by Dispenser.mu.
	lapsed, ended bool
}

type block struct {
	taken atomic.Int64 // runs on past size
	_     [56]byte     // keeps it, which is written all the time, from what is only read

	limit       atomic.Int64 // may be taken without a look at the clock
	mark        atomic.Int64 // may be taken without the lock
	after, size int64
	lease       *lease
	pace        pace
	counted     int64 // of those taken; guarded by Dispenser.mu
}

func (b *block) number(place int64) int64 { return b.lease.stamp.Load() + b.after + place }

// pace measures how many numbers are taken in a millisecond. A lost update does no harm.
type pace struct{ since, from, perMilli atomic.Int64 }

// stride returns how many numbers may be taken before the next look at the clock. It
// stays 0 for a rare caller, and through the first millisecond of a burst.
func (p *pace) stride(now time.Duration, place int64) int64 {
	if elapsed := int64(now) - p.since.Load(); elapsed >= int64(time.Millisecond) {
		p.since.Store(int64(now))
		p.perMilli.Store((place - p.from.Swap(place)) * int64(time.Millisecond) / elapsed)
	}
	return p.perMilli.Load()
}

// Init readies d, which holds nothing until it is asked.
func (d *Dispenser) Init(config Config) {
	d.Config, d.lease = config, new(lease)
	d.current.Store(&block{lease: d.lease})
}

// Ticket is a place in a block that Take could not honour by itself.
type Ticket struct {
	block *block
	place int64
}

// Empty reports whether Take returned a number.
func (t Ticket) Empty() bool { return t.block == nil }

// Take returns the next number, or a Ticket that must go to Look.
func (d *Dispenser) Take() (int64, Ticket) {
	b := d.current.Load()
	base, limit := b.lease.stamp.Load()+b.after, b.limit.Load()
	place := b.taken.Add(1)
	if place <= limit {
		return base + place, Ticket{}
	}
	return 0, Ticket{b, place}
}

// Look returns the ticket's number or, past the end of its block, a later one. If
// that takes waiting, it returns a Ticket that must go to Redeem.
func (d *Dispenser) Look(t Ticket) (int64, Ticket) {
	now := flight.Now()
	if mark := t.block.mark.Load(); t.place <= mark && int64(now) < d.validUntil.Load() {
		if stride := t.block.pace.stride(now, t.place); stride > 0 && d.MaxAge == 0 {
			t.block.limit.Store(min(t.place+stride, mark))
		}
		return t.block.number(t.place), Ticket{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.place(&t) && d.valid(now) {
		return d.serve(t), Ticket{}
	}
	return 0, t
}

func (d *Dispenser) valid(now time.Duration) bool { return int64(now) < d.validUntil.Load() }

// place sees to it that t is a place within a live block, and reports whether there was one.
func (d *Dispenser) place(t *Ticket) bool {
	if t.block != nil && t.block.lease.ended {
		d.forfeit(t)
	}
	for t.block == nil || t.place > t.block.size {
		b := d.current.Load()
		if *t = (Ticket{b, b.taken.Add(1)}); t.place > b.size && !d.advance() {
			return false
		}
	}
	return true
}

// forfeit gives up a place that will not be handed out.
func (d *Dispenser) forfeit(t *Ticket) {
	if b := t.block; b != nil && t.place <= b.size && b.lease.meter != nil {
		b.lease.meter.Add(-1)
	}
	*t = Ticket{}
}

// serve returns a ticket's number, and starts a renewal if the stock has run low.
func (d *Dispenser) serve(t Ticket) int64 {
	if d.stock() < d.low {
		d.renew()
	}
	return t.block.number(t.place)
}

// advance makes the next block current, and reports whether there was one.
func (d *Dispenser) advance() bool {
	if len(d.queue) == 0 {
		return false
	}
	next := d.queue[0]
	d.queue[0], d.queue, d.queued = nil, d.queue[1:], d.queued-next.size
	d.replace(next)
	return true
}

// replace ends the current block, used up or not.
func (d *Dispenser) replace(next *block) {
	b := d.current.Load()
	d.count(b, b.taken.Swap(b.size))
	d.current.Store(next)
	d.setLow(d.low)
}

// count brings the demand and the meter up to date with what was taken from b.
func (d *Dispenser) count(b *block, taken int64) {
	more := min(taken, b.size) - b.counted
	b.counted, d.demand.unseen = b.counted+more, d.demand.unseen+more
	if b.lease.meter != nil {
		b.lease.meter.Add(more)
	}
}

// Level returns how many numbers d holds, and its recent demand.
func (d *Dispenser) Level() (left int64, perSecond float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pulse.timer != nil {
		perSecond = d.demand.perSecond
	}
	return d.stock(), perSecond
}

func (d *Dispenser) stock() int64 {
	b := d.current.Load()
	return max(b.size-b.taken.Load(), 0) + d.queued
}

func (d *Dispenser) setLow(low int64) {
	b := d.current.Load()
	d.low = low
	b.mark.Store(min(b.size, b.size+d.queued-low))
	b.limit.Store(0)
}

// keep takes in a Grant, and reports whether what d now holds is confirmed.
func (d *Dispenser) keep(g Grant) bool {
	if g.Held == Lapsed && g.Size == 0 {
		d.lease.lapsed = true
		return false
	} else if g.Held != Confirmed {
		d.startLease(&lease{meter: g.Meter})
		if g.Meter != nil {
			d.demand.lastUsed = flight.Now() // so that a further renewal reports the last of the old lease
		}
	}
	d.lease.lapsed = false
	d.lease.stamp.Store(g.Stamp)
	if last := len(d.queue) - 1; last >= 0 && d.queue[last].after+d.queue[last].size == g.After {
		d.queue[last].size += g.Size
	} else if g.Size > 0 {
		d.queue = append(d.queue, &block{after: g.After, size: g.Size, lease: d.lease})
	}
	d.queued += g.Size
	return true
}

// startLease drops all that is held.
func (d *Dispenser) startLease(next *lease) {
	d.current.Load().mark.Store(0)
	d.lease.ended, d.lease, d.queue, d.queued = true, next, nil, 0
	d.replace(&block{lease: next})
}

// Close drops what is held, and lets the Source settle. No Redeem may be under way, or follow.
func (d *Dispenser) Close(ctx context.Context) {
	d.mu.Lock()
	r := d.pulse.renewal
	d.closed = true
	d.startLease(new(lease))
	d.rest()
	d.mu.Unlock()
	if r != nil {
		select {
		case <-r.done:
		case <-ctx.Done():
			return
		}
	}
	d.Source.Settle(ctx)
}
