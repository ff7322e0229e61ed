// Package block serves numbers from memory, out of blocks that a Source reserves
// ahead of demand and confirms about once a second while they are in use.
//
//  1. A number is taken by one atomic add, so no two callers get the same.
//  2. A block is replaced only once nothing more can be taken from it.
//  3. A Dispenser has one renewal at a time, so blocks are served in the order reserved.
//  4. A number is served only while its Lease is fresh, or Redis is not answering.
//     Callers look at the clock for that about once in a millisecond of demand.
//
// Locks are taken in the order Dispenser, then Group or Heartbeat.
package block

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/flight"
)

// Dispenser hands out increasing numbers.
type Dispenser struct {
	current      atomic.Pointer[block] // never nil; written under mu
	excusedUntil atomic.Int64          // a flight.Now, until which the Lease need not be fresh

	// Fixed by Init.
	*Policy
	name  string
	group *Group

	mu       sync.Mutex
	queue    []*block  // to serve after the current block, under the same Lease
	queued   int64     // numbers in it
	wanted   int64     // by callers who are waiting
	line     []*waiter // those of them that want one, in order of arrival
	low      int64     // stock below which a caller starts a renewal
	demand   demand
	used     Usage    // not yet reported, if the Source counts it
	renewal  *renewal // queued or under way, or nil
	isActive bool     // the Heartbeat visits it
	isClosed bool
	isWarned bool // of the present run of failures

	holder any // only the Source uses it, during a renewal
}

// block fills two cache lines exactly, so it is allocated at the start of one.
type block struct {
	taken   atomic.Int64 // runs on past size
	counted int64        // of those; guarded by Dispenser.mu
	_       [48]byte     // keeps what is written all the time from what is only read

	limit       atomic.Int64 // may be taken without a look at the clock
	mark        atomic.Int64 // may be taken without the lock
	after, size int64
	lease       *Lease
	pace        pace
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

// noLease is that of a Dispenser which holds nothing.
var noLease = new(Lease)

// Init readies d, which holds nothing until it is asked. Without a Group it must not be asked to wait.
func (d *Dispenser) Init(name string, policy *Policy, group *Group) {
	d.name, d.Policy, d.group = name, policy, group
	d.current.Store(&block{lease: noLease})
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
	now, mark := flight.Now(), t.block.mark.Load()
	if t.place <= mark && d.mayServe(t.block.lease, now) {
		if stride := t.block.pace.stride(now, t.place); stride > 0 && d.MaxAge == 0 {
			t.block.limit.Store(min(t.place+stride, mark))
		}
		return t.block.number(t.place), Ticket{}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	isCountedByClose := d.isClosed && t.place <= t.block.size
	if isCountedByClose && d.mayServe(t.block.lease, now) {
		return t.block.number(t.place), Ticket{}
	}
	if d.place(&t) && d.mayServeAtOnce(now) {
		return d.serve(t), Ticket{}
	}
	return 0, t
}

func (d *Dispenser) lease() *Lease { return d.current.Load().lease }

func (d *Dispenser) isTooOld(lease *Lease, now time.Duration) bool {
	return d.MaxAge > 0 && lease.age(now) >= d.MaxAge
}

func (d *Dispenser) mayServe(lease *Lease, now time.Duration) bool {
	isFresh := lease.age(now) < fresh
	isExcused := int64(now) < d.excusedUntil.Load()
	return (isFresh || isExcused) && !d.isTooOld(lease, now)
}

// mayServeAtOnce is mayServe, but also asks whether Redis is away. d must hold stock.
func (d *Dispenser) mayServeAtOnce(now time.Duration) bool {
	d.wake(now)
	if !d.mayServe(d.lease(), now) && d.group.isAway(now) {
		d.excusedUntil.Store(int64(now + overdue))
	}
	return d.mayServe(d.lease(), now)
}

// place sees to it that t is a place within a live block, and reports whether there was one.
func (d *Dispenser) place(t *Ticket) bool {
	if t.block != nil && t.block.lease != d.lease() {
		d.forfeit(t)
	}
	for t.block == nil || t.place > t.block.size {
		b := d.current.Load()
		*t = Ticket{b, b.taken.Add(1)}
		if t.place > b.size && !d.advance() {
			return false
		}
	}
	return true
}

// Forfeit gives up a ticket that will not be redeemed.
func (d *Dispenser) Forfeit(t *Ticket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forfeit(t)
}

func (d *Dispenser) forfeit(t *Ticket) {
	if b := t.block; b != nil && t.place <= b.size {
		d.addUse(b.lease, -1)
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
	d.queue[0] = nil
	d.queue = d.queue[1:]
	d.queued -= next.size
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

// count brings the demand and the use up to date with what was taken from b.
func (d *Dispenser) count(b *block, taken int64) {
	more := min(taken, b.size) - b.counted
	b.counted += more
	d.demand.unseen += more
	d.addUse(b.lease, more)
}

func (d *Dispenser) addUse(lease *Lease, n int64) {
	if n != 0 && d.group.counter != nil {
		d.used = d.used.Add(lease.Day, n)
	}
}

// Level returns how many numbers d holds, and its recent demand.
func (d *Dispenser) Level() (left int64, perSecond float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isActive {
		perSecond = d.demand.perSecond
	}
	return d.stock(), perSecond
}

func (d *Dispenser) stock() int64 {
	b := d.current.Load()
	return max(b.size-b.taken.Load(), 0) + d.queued
}

// setLow sets the mark, past which callers take the lock. All do while d is idle, and so wake it.
func (d *Dispenser) setLow(low int64) {
	b := d.current.Load()
	d.low = low
	if d.isActive {
		b.mark.Store(min(b.size, b.size+d.queued-low))
	} else {
		b.mark.Store(0)
	}
	b.limit.Store(0)
}

// keep takes in a Source's answer.
func (d *Dispenser) keep(r *Request) {
	if r.Lease != d.lease() {
		if r.Size == 0 && d.lease().hasLapsed.Load() {
			return
		}
		d.startLease(r.Lease)
	}
	last := len(d.queue) - 1
	if last >= 0 && d.queue[last].after+d.queue[last].size == r.After {
		d.queue[last].size += r.Size
	} else if r.Size > 0 {
		d.queue = append(d.queue, &block{after: r.After, size: r.Size, lease: r.Lease})
	}
	d.queued += r.Size
}

// startLease drops all that is held.
func (d *Dispenser) startLease(next *Lease) {
	d.current.Load().mark.Store(0)
	d.queue, d.queued = nil, 0
	d.replace(&block{lease: next})
}
