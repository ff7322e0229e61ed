package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/sequence"
	"github.com/redisid/redisid/internal/stored"
)

// A sequence's hash has a field `move`, which holds the move's id once the other side has gone past it.
// After Abandon it holds this, and sequence.lua lets only a restore lift the maximum.
const abandoned = "abandoned"

// departure is a sequence on From.
type departure struct {
	name, counter, hash string
	passed, retired     bool
}

func (m *Move) eachSequence(ctx context.Context, from *holdings, step func(context.Context, departure) (Range, error)) ([]Range, error) {
	ranges := make([]Range, len(from.sequences))
	err := each(ctx, from.sequences, func(ctx context.Context, i int, name string) error {
		counter, hash := m.From.Layout.Sequence(name)
		fields, err := m.From.fields(ctx, hash, "move", "format")
		if err != nil {
			return err
		}
		d := departure{name, counter, hash, fields[0] != "", fields[1] == stored.Retired}
		switch fields[0] {
		case "", m.id:
			if ranges[i], err = step(ctx, d); errors.Is(err, errNotOurs) && fields[1] == "" {
				err = nil
			}
		case abandoned:
			err = fmt.Errorf("%w: it was in a move that was abandoned: run `redisid sequence restore` with --max first", errs.Refused)
		default:
			err = fmt.Errorf("%w: it is in the move of another prefix: pass --no-sequences", errs.Refused)
		}
		if err != nil {
			return fmt.Errorf("sequence %q: %w", name, err)
		}
		return nil
	})
	return slices.DeleteFunc(ranges, func(r Range) bool { return r.Name == "" }), err
}

var errNotOurs = errors.New("on the old Redis")

// current reads a sequence on From. Unless this is a dry run, any skip that is due is made first.
func (m *Move) current(ctx context.Context, name string) (s sequence.State, err error) {
	if s, err = m.From.Show(ctx, name); isNoSequence(err) {
		return s, fmt.Errorf("%w: %w", errNotOurs, err)
	} else if err != nil || m.DryRun {
		return s, err
	}
	return m.From.touch(ctx, name)
}

// touch makes any skip that is due, has the hash take note of the counter, and returns the result.
func (s *Store) touch(ctx context.Context, name string) (sequence.State, error) {
	if err := s.Retry(ctx, s.Sequences.Stranger(name).Change(sequence.Alter, 0, sequence.Limits{})); err != nil {
		return sequence.State{}, err
	}
	return s.Show(ctx, name)
}

// arrival reads the sequence on To, or returns nil if it is not there yet.
func (m *Move) arrival(ctx context.Context, d departure) (*sequence.State, error) {
	if s, err := m.To.Show(ctx, d.name); !errors.Is(err, errs.NoSequence) {
		return &s, err
	} else if d.passed { // to create it again would repeat what it has given
		return nil, fmt.Errorf("%w: the new Redis has lost it: run `redisid sequence restore` there", errs.NoSequence)
	}
	return nil, nil
}

// goPast sees that To has the sequence at `least` or above, and then passes over so many more values. It returns the last.
func (m *Move) goPast(ctx context.Context, old sequence.State, exists bool, least, more int64) (int64, error) {
	if !exists {
		// The maximum is always given, or a host that came from the old side would bring its own.
		limits := sequence.Limits{Rate: strconv.FormatInt(old.Rate, 10), Max: strconv.FormatInt(old.Max, 10)}
		return least + more, m.To.Retry(ctx, m.To.Sequences.Stranger(old.Name).Change(sequence.Create, least+more, limits))
	}
	now, err := m.To.touch(ctx, old.Name)
	if err != nil {
		return 0, err
	}
	counter, _ := m.To.Layout.Sequence(old.Name)
	replies, err := m.To.run(ctx, on(counter).add("INCRBY", counter, max(least-now.Counter, 0)+more))
	if err == nil {
		_, err = m.To.touch(ctx, old.Name)
	}
	if err != nil {
		return 0, err
	}
	return redis.Int64(replies[0], nil)
}

// share returns how many more values From may give: a week of the rate, and at most half of what is
// left. A sequence that may be in an INT column stays within one, if that leaves an hour of the rate.
func (m *Move) share(s sequence.State) (int64, error) {
	half := int64((uint64(s.Max) - uint64(min(s.Counter, s.Max))) / 2)
	if m.Share/2 > half {
		return 0, fmt.Errorf("%w share of %d: it would pass the maximum, %d", errs.Invalid, m.Share, s.Max)
	}
	share := min(7*24*3600*s.Rate, half)
	if small := (math.MaxInt32 - max(s.Counter, 0)) / 2; small >= 3600*s.Rate {
		share = min(share, small)
	}
	return cmp.Or(m.Share, share), nil
}

// setAside has To pass over the values after floor, up to top. Its hash notes them, so that a second try takes no more.
func (m *Move) setAside(ctx context.Context, old sequence.State, there *sequence.State) (floor, top int64, err error) {
	_, hash := m.To.Layout.Sequence(old.Name)
	noted, err := m.To.fields(ctx, hash, "aside")
	if err != nil {
		return 0, 0, err
	}
	if _, err := fmt.Sscanf(noted[0], m.id+" %d %d", &floor, &top); err == nil && there != nil {
		return floor, top, nil
	}
	both := old
	if there != nil {
		both.Counter, both.Max = max(old.Counter, there.Counter), min(old.Max, there.Max)
	}
	share, err := m.share(both)
	if top = both.Counter + share; err != nil || m.DryRun {
		return both.Counter, top, err
	}
	note := func() error {
		return m.To.write(ctx, on(hash).add("HSET", hash, "aside", fmt.Sprint(m.id, " ", top-share, " ", top)))
	}
	if there == nil { // nobody can take a value yet, so the note may come first
		err = note()
	}
	if err == nil {
		top, err = m.goPast(ctx, old, there != nil, old.Counter, share)
	}
	if err == nil && there != nil {
		err = note()
	}
	return top - share, top, err
}

// split leaves From a range of the sequence, which its maximum enforces, and starts To above it.
func (m *Move) split(ctx context.Context, d departure) (Range, error) {
	there, err := m.arrival(ctx, d)
	if err != nil {
		return Range{}, err
	} else if d.passed {
		old, err := m.From.Show(ctx, d.name)
		return Range{d.name, old.Counter, old.Max}, err
	}
	old, err := m.current(ctx, d.name)
	if err != nil {
		return Range{}, err
	}
	floor, top, err := m.setAside(ctx, old, there)
	if err != nil || m.DryRun {
		return Range{d.name, old.Counter, top}, err
	}
	b := on(d.hash).given("move", "").add("HSET", d.hash, "move", m.id, "max", top).add("INCRBY", d.counter, max(floor-old.Counter, 0))
	if err = m.From.write(ctx, b); err != nil && !errors.Is(err, errChanged) {
		return Range{}, err
	}
	// Hosts have gone on meanwhile, and with a small share may have passed it.
	now, err := m.From.Show(ctx, d.name)
	if err == nil && now.Counter > top {
		top, err = m.goPast(ctx, old, true, now.Counter, 0)
	}
	return Range{d.name, old.Counter, top}, err
}

// handOver retires the sequence on From, and sees that To is past it.
func (m *Move) handOver(ctx context.Context, d departure) (Range, error) {
	there, err := m.arrival(ctx, d)
	if err == nil && !d.passed && !d.retired {
		_, err = m.current(ctx, d.name)
	}
	if err != nil {
		return Range{}, err
	}
	old, err := m.retireSequence(ctx, d)
	r := Range{d.name, old.Counter, old.Counter}
	if there != nil {
		r.After = max(old.Counter, there.Counter)
	}
	if err != nil || m.DryRun {
		return r, err
	}
	if there != nil {
		// Where a move is called off, To is the side that had the range: it leaves that and gets its maximum back in one step.
		counter, hash := m.To.Layout.Sequence(d.name)
		b := on(hash).given("move", m.id).add("INCRBY", counter, r.After-there.Counter).add("HSET", hash, "move", "", "max", old.Max)
		if err := m.To.write(ctx, b); err != nil && !errors.Is(err, errChanged) {
			return r, err
		}
	}
	if _, err = m.goPast(ctx, old, there != nil, old.Counter, 0); err != nil {
		return r, err
	}
	return r, m.From.write(ctx, on(d.hash).add("HSET", d.hash, "move", m.id))
}

// retireSequence makes the sequence refuse every call, unless this is a dry run, and returns where it stopped.
func (m *Move) retireSequence(ctx context.Context, d departure) (sequence.State, error) {
	b := on(d.hash).add("GET", d.counter).add("HMGET", d.hash, "highest", "rate", "max")
	if !m.DryRun {
		b.add("HSET", d.hash, "format", stored.Retired)
	}
	replies, err := m.From.run(ctx, b)
	if err != nil {
		return sequence.State{}, err
	}
	fields, _ := redis.Strings(replies[1], nil)
	counter, _ := redis.String(replies[0], nil)
	number := func(text string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		return otherwise
	}
	return sequence.State{
		Name: d.name, Counter: max(number(counter, math.MinInt64), number(fields[0], math.MinInt64)),
		Rate: number(fields[1], sequence.DefaultRate), Max: number(fields[2], math.MaxInt64),
	}, nil
}

func (s *Store) abandonSequences(ctx context.Context, h *holdings, dryRun bool) ([]string, error) {
	capped := make([]string, len(h.sequences))
	err := each(ctx, h.sequences, func(ctx context.Context, i int, name string) error {
		_, hash := s.Layout.Sequence(name)
		fields, err := s.fields(ctx, hash, "move")
		if err != nil || (fields[0] != h.plan.id && fields[0] != abandoned) {
			return err
		}
		if capped[i] = name; dryRun {
			return nil
		}
		return s.write(ctx, on(hash).add("HSET", hash, "move", abandoned))
	})
	return slices.DeleteFunc(capped, func(name string) bool { return name == "" }), err
}
