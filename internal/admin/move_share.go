package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/sequence"
)

// share is the values after floor, up to top. To has passed over them, and only From may give them.
type share struct{ floor, top int64 }

// split leaves From a share of the sequence, which its maximum enforces, and starts To above it.
func (m *Move) split(ctx context.Context, d departure) (Range, error) {
	old, err := m.current(ctx, d)
	if err != nil {
		return Range{}, err
	}
	there, err := m.arrival(ctx, d, old.Max)
	if err != nil {
		return Range{}, err
	}
	s, err := m.setAside(ctx, d, old, there)
	if err != nil || m.DryRun {
		return Range{d.name, old.Counter, s.top}, err
	}
	if err := m.goPast(ctx, old, s.top); err != nil {
		return Range{}, err
	}
	if err := m.confine(ctx, d, s); err != nil {
		return Range{}, err
	}
	// Hosts have gone on meanwhile, and with a small share may have passed it.
	now, err := m.From.Show(ctx, d.name)
	if err == nil && now.Counter > s.top {
		err = m.goPast(ctx, old, now.Counter)
	}
	return Range{d.name, old.Counter, max(s.top, now.Counter)}, err
}

// setAside returns From's share. To's hash notes it, so that another try takes no more.
func (m *Move) setAside(ctx context.Context, d departure, old sequence.State, there *sequence.State) (s share, err error) {
	_, hash := m.To.Layout.Sequence(d.name)
	noted, err := m.To.fields(ctx, hash, "aside")
	if err != nil {
		return s, err
	}
	_, err = fmt.Sscanf(noted[0], m.id+" %d %d", &s.floor, &s.top)
	if err != nil {
		s = share{old.Counter, old.Counter}
	}
	if d.passed && s.top < old.Max { // To has lost the note
		s.top = old.Max
	}
	// A share that From is still below may be one that it has used, and then lost.
	if (err == nil || d.passed) && old.Counter >= s.floor && !m.isShort(old, s) {
		return s, nil
	}

	both, b := old, on(hash).given("aside", noted[0])
	if there != nil {
		if *there, err = m.To.upToDate(ctx, *there, m.DryRun); err != nil {
			return s, err
		}
		if both.Counter = max(old.Counter, there.Counter, s.top); !d.passed {
			there.Max = min(there.Max, old.Max)
		}
		both.Max = there.Max
	}
	size, err := m.sizeOfShare(both)
	if s = (share{both.Counter, both.Counter + size}); err != nil || m.DryRun {
		return s, err
	}
	if there != nil { // its hosts must not have taken any of these
		m.To.jump(b, *there, s.top)
	}
	// The nonce tells a lost reply from another operator's work.
	note := fmt.Sprint(m.id, " ", s.floor, " ", s.top, " ", rand.Text())
	return s, m.To.writeOnce(ctx, b.add("HSET", hash, "aside", note), "aside", note)
}

// isShort reports whether From needs another share: it cannot make a skip that is due, it
// has used over half, or the operator asks for a larger one.
func (m *Move) isShort(old sequence.State, s share) bool {
	return (old.Pending && old.SkipsPastMax()) || old.Counter-s.floor > (s.top-s.floor)/2 || m.Share > s.top-s.floor
}

// sizeOfShare is a week of the rate, and at most half of what is left. A sequence that
// may be in an INT column stays within one, if that leaves an hour of the rate.
func (m *Move) sizeOfShare(s sequence.State) (int64, error) {
	left := uint64(s.Max) - uint64(min(s.Counter, s.Max))
	if uint64(m.Share) > left {
		return 0, fmt.Errorf("%w share of %d: it would pass the maximum, %d", errs.Invalid, m.Share, s.Max)
	}
	size := min(7*24*3600*s.Rate, int64(left/2))
	if small := (math.MaxInt32 - max(s.Counter, 0)) / 2; small >= 3600*s.Rate {
		size = min(size, small)
	}
	return cmp.Or(m.Share, size), nil
}

// confine puts From in its share, unless it is there or in a later one.
func (m *Move) confine(ctx context.Context, d departure, s share) error {
	for {
		fields, err := m.From.fields(ctx, d.hash, "move", "max")
		if err != nil {
			return err
		}
		old, err := m.From.Show(ctx, d.name)
		passed := fields[0] == m.id
		if err != nil || (passed && old.Max >= s.top) {
			return err
		}
		b := on(d.hash).given("move", fields[0]).given("max", fields[1])
		if old.Counter < s.floor {
			m.From.jump(b, old, s.floor)
		}
		if passed && old.Max <= s.floor {
			m.From.shortenSkip(b, old)
		}
		if err := m.From.write(ctx, b.add("HSET", d.hash, "move", m.id, "max", s.top)); !errors.Is(err, errChanged) {
			return err
		}
	}
}

// shortenSkip is for a sequence that b takes past its share, and so past all that it may have lost.
func (s *Store) shortenSkip(b *batch, state sequence.State) *batch {
	if _, hash := s.Layout.Sequence(state.Name); state.Pending {
		b.add("HSET", hash, "room", "0", "at", s.Now())
	}
	return b
}

// goPast sees that To has the sequence, at `least` or above.
func (m *Move) goPast(ctx context.Context, old sequence.State, least int64) error {
	there, err := m.To.Show(ctx, old.Name)
	if errors.Is(err, errs.NoSequence) {
		// The maximum is always given, or a host that came from the old side would bring its own.
		limits := sequence.Limits{Rate: fmt.Sprint(old.Rate), Max: fmt.Sprint(old.Max)}
		if err = m.To.Retry(ctx, m.To.Sequences.Stranger(old.Name).Change(sequence.Create, least, limits)); errors.Is(err, errs.SequenceExists) {
			return errChanged
		}
		return err
	}
	if err == nil && there.Counter < least {
		if there, err = m.To.upToDate(ctx, there, false); err == nil && there.Counter < least {
			_, hash := m.To.Layout.Sequence(old.Name)
			err = m.To.write(ctx, m.To.jump(on(hash), there, least))
		}
	}
	return err
}

// jump has b, a batch on a sequence's hash, raise the sequence unless a host has reserved since it was read.
func (s *Store) jump(b *batch, from sequence.State, to int64) *batch {
	counter, hash := s.Layout.Sequence(from.Name)
	if b.given("highest", fmt.Sprint(from.Highest)); from.CounterLost {
		b.add("SET", counter, to)
	} else {
		b.add("INCRBY", counter, to-from.Counter) // which a Java host cannot turn into a step back
	}
	return b.add("HSET", hash, "highest", to)
}

// upToDate has a sequence make any skip that is due, and returns it as it then is or, in a dry run, would be.
func (s *Store) upToDate(ctx context.Context, state sequence.State, dryRun bool) (sequence.State, error) {
	if state.Pending && state.SkipsPastMax() {
		return state, fmt.Errorf("%w: it must skip, and that would pass its maximum: run `redisid sequence restore` first", errs.Exhausted)
	} else if dryRun {
		if state.Pending {
			state.Counter += state.Skip
		}
		return state, nil
	}
	if err := s.Retry(ctx, s.Sequences.Stranger(state.Name).Change(sequence.Alter, 0, sequence.Limits{})); err != nil {
		return state, err
	}
	return s.Show(ctx, state.Name)
}
