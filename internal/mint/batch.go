package mint

import (
	"context"
	"errors"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/store"
)

// batch is one call of mint.lua. Its fields are guarded by the lane's lock, and
// waiters may read its Reservations once the Gate has opened without an error.
type batch struct {
	flight.Gate
	store.Minting
	lane  *lane
	names []member // beside the Reservations

	// Set when it departs.
	command flight.Command
	term    string
	left    time.Duration

	// These spare a lone caller two allocations.
	oneReservation [1]store.Reservation
	oneName        [1]member
}

type member struct {
	*name
	floor int64 // when the batch left
}

func newBatch(l *lane, room int) *batch {
	b := &batch{lane: l}
	b.Reservations, b.names = b.oneReservation[:0], b.oneName[:0]
	if room > 1 {
		b.Reservations, b.names = make([]store.Reservation, 0, room), make([]member, 0, room)
	}
	b.Init()
	return b
}

func (b *batch) add(nm *name) (index int) {
	b.Reservations = append(b.Reservations, store.Reservation{Name: &nm.Name})
	b.names = append(b.names, member{name: nm})
	return len(b.names) - 1
}

// place is one caller's part of a batch.
type place struct {
	batch    *batch
	index    int   // of its reservation
	after    int64 // how many of those IDs are earlier callers'
	isOpener bool  // so it must send the batch
}

// wait returns the first of the caller's IDs.
func (p place) wait(ctx context.Context) (int64, error) {
	b := p.batch
	if p.isOpener {
		s := b.lane.engine.store
		s.Transport.Send(b.lane.state, b, true)
		b.Limit(s.Scope.Timeout)
	}
	if err := b.Wait(ctx); err != nil {
		return 0, b.lane.fetchSide(ctx, err)
	}
	r := &b.Reservations[p.index]
	return r.First + p.after, r.Err
}

// Depart implements flight.Call.
func (b *batch) Depart() *flight.Command {
	l := b.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	b.close()
	if b.Riders() == 0 {
		return nil
	}

	l.address(&b.Minting)
	b.term, b.left = l.memory.Term(), flight.Now()
	b.IsKnown = true
	for i := range b.names {
		m := &b.names[i]
		m.floor = m.received.floor(b.term)
		m.inAir++
		b.IsKnown = b.IsKnown && m.minted == b.Date
	}
	b.command = l.engine.store.MintCommand(&b.Minting, &l.memory)
	return &b.command
}

// close keeps callers from joining.
func (b *batch) close() {
	if l := b.lane; l.open == b {
		l.open, l.size = nil, len(b.names)
	}
	for _, m := range b.names {
		if m.open == b {
			m.open = nil
		}
	}
}

// Land implements flight.Call.
func (b *batch) Land(reply any, err error) {
	reporter := b.lane.engine.store.Report
	b.lane.mu.Lock()
	if b.left != 0 {
		reporter.RoundTrip(b.left, b.Size(), err)
		err = b.read(reply, err)
	} else {
		b.close()
		if !errors.Is(err, context.Canceled) {
			reporter.RoundTrip(flight.Now(), b.Size(), err)
		}
	}
	b.lane.mu.Unlock()
	b.Open(err)
}

// read takes in the outcome of a batch that has departed, and returns what all its waiters get, if that is an error.
func (b *batch) read(reply any, err error) error {
	l := b.lane
	header, err := l.engine.store.ReadMint(&b.Minting, reply, err)
	err = l.hear(header, err)
	isSuspect := store.MayBlameOneName(err)

	var minted int64
	for i, m := range b.names {
		r := &b.Reservations[i]
		l.reportRecoveries(r)
		if err == nil {
			m.isSuspect = false
			minted += b.accept(m, r)
		} else if isSuspect {
			m.isSuspect = true
		}
		m.inAir--
	}
	l.engine.store.Report.IDs.Add(minted)
	if isSuspect && len(b.names) > 1 {
		return errs.ErrAgain // each name now goes alone, until it is served
	}
	return err
}

// accept checks one name's IDs against its earlier ones, and returns how many may be used.
func (b *batch) accept(m member, r *store.Reservation) int64 {
	if r.Err != nil {
		return 0
	}
	memory := &b.lane.memory
	if memory.Term() != b.term {
		m.floor = 0 // the script has put the new term after it, unless that is a reset
	}
	switch m.received.add(memory.Term(), span{r.First, r.First + r.N - 1}, m.floor, m.inAir > 1) {
	case accepted:
		m.minted = b.Date
		return r.N
	case repeated:
		memory.Doubt()
	case tooLate:
	}
	r.Err = errs.ErrAgain
	return 0
}
