package admin

import (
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

var errNotOurs = errors.New("on the old Redis")

// eachSequence makes a step for each of From's sequences, again if a host or another operator gets in its way.
func (m *Move) eachSequence(ctx context.Context, from *holdings, step func(context.Context, departure) (Range, error)) ([]Range, error) {
	ranges := make([]Range, len(from.sequences))
	err := each(ctx, from.sequences, func(ctx context.Context, i int, name string) error {
		err := errChanged
		for errors.Is(err, errChanged) {
			ranges[i], err = m.depart(ctx, name, step)
		}
		if err != nil {
			return fmt.Errorf("sequence %q: %w", name, err)
		}
		return nil
	})
	return slices.DeleteFunc(ranges, func(r Range) bool { return r.Name == "" }), err
}

func (m *Move) depart(ctx context.Context, name string, step func(context.Context, departure) (Range, error)) (Range, error) {
	counter, hash := m.From.Layout.Sequence(name)
	fields, err := m.From.fields(ctx, hash, "move", "format")
	switch {
	case err != nil:
		return Range{}, err
	case fields[0] == abandoned:
		return Range{}, fmt.Errorf("%w: it was in a move that was abandoned: run `redisid sequence restore` with --max first", errs.Refused)
	case fields[0] != "" && fields[0] != m.id:
		return Range{}, fmt.Errorf("%w: it is in the move of another prefix: pass --no-sequences", errs.Refused)
	}
	r, err := step(ctx, departure{name, counter, hash, fields[0] != "", fields[1] == stored.Retired})
	if errors.Is(err, errNotOurs) && fields[1] == "" {
		return Range{}, nil
	}
	return r, err
}

// current reads a sequence on From. If To is not past it yet, any skip that is due is made first.
func (m *Move) current(ctx context.Context, d departure) (s sequence.State, err error) {
	if s, err = m.From.Show(ctx, d.name); isNoSequence(err) {
		return s, fmt.Errorf("%w: %w", errNotOurs, err)
	} else if err != nil || d.passed {
		return s, err
	}
	return m.From.upToDate(ctx, s, m.DryRun)
}

// arrival reads the sequence on To, or returns nil if it is not there yet. If it has been, it was above `least`.
func (m *Move) arrival(ctx context.Context, d departure, least int64) (*sequence.State, error) {
	if s, err := m.To.Show(ctx, d.name); !errors.Is(err, errs.NoSequence) {
		return &s, err
	} else if d.passed { // to create it again would repeat what it has given
		return nil, fmt.Errorf("%w: the new Redis has lost it: run `redisid sequence restore` there, with --after %d "+
			"or the highest value in use, whichever is higher", errs.NoSequence, least)
	}
	return nil, nil
}

// handOver retires the sequence on From, and sees that To is past it.
func (m *Move) handOver(ctx context.Context, d departure) (Range, error) {
	if !d.passed && !d.retired {
		if _, err := m.current(ctx, d); err != nil {
			return Range{}, err
		}
	}
	old, err := m.retireSequence(ctx, d)
	if err != nil {
		return Range{}, err
	}
	there, err := m.arrival(ctx, d, old.Counter)
	r := Range{d.name, old.Counter, old.Counter}
	if err == nil && there != nil {
		r.After = max(old.Counter, there.Counter)
	}
	if err != nil || m.DryRun {
		return r, err
	}

	// Where a move is called off, To is the side that had the share: it leaves that and gets its maximum back in one step.
	_, hash := m.To.Layout.Sequence(d.name)
	fields, err := m.To.fields(ctx, hash, "move")
	if err == nil && there != nil && fields[0] == m.id {
		b := m.To.jump(on(hash), *there, r.After).add("HSET", hash, "move", "", "max", old.Max)
		err = m.To.write(ctx, m.To.shortenSkip(b, *there))
	}
	if err == nil {
		err = m.goPast(ctx, old, old.Counter)
	}
	if err != nil {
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
		fields, err := s.fields(ctx, hash, "move", "format", "highest")
		isRetired := err == nil && fields[1] == stored.Retired && h.plan.role == retired
		if err != nil || (fields[0] != h.plan.id && fields[0] != abandoned && !isRetired) {
			return err
		}
		if capped[i] = name; dryRun {
			return nil
		}
		b := on(hash).add("HSET", hash, "move", abandoned)
		if isRetired { // the other side may have gone on from its very last value
			b.add("HSET", hash, "max", fields[2], "format", stored.Format)
		}
		return s.write(ctx, b)
	})
	return slices.DeleteFunc(capped, func(name string) bool { return name == "" }), err
}
