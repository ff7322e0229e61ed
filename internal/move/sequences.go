package move

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/store"
)

// step takes a sequence as From has it.
type step func(ctx context.Context, old store.Sequence) (Range, error)

// rereadSequences finds those made since the survey, once From's plan lets no more be made.
func (m *Move) rereadSequences(ctx context.Context, from *site) (err error) {
	if !m.NoSequences {
		from.sequences, from.hasHash, err = from.SequenceNames(ctx, from.servers)
	}
	return err
}

// eachSequence makes a step for each of From's sequences.
func (m *Move) eachSequence(ctx context.Context, from *site, step step) ([]Range, error) {
	ranges := make([]Range, len(from.sequences))
	err := store.Each(ctx, from.sequences, func(ctx context.Context, i int, name string) error {
		old, err := from.Sequence(name).Show(ctx)
		if admin.IsNoSequence(err) && !from.hasHash[name] { // it is some other program's key
			return nil
		}
		if err == nil {
			err = m.checkMovable(old)
		}
		if err == nil {
			ranges[i], err = step(ctx, old)
		}
		return aboutSequence(name, err)
	})
	return slices.DeleteFunc(ranges, func(r Range) bool { return r.Name == "" }), err
}

func aboutSequence(name string, err error) error {
	if err != nil {
		return fmt.Errorf("sequence %q: %w", name, err)
	}
	return nil
}

func (m *Move) checkMovable(old store.Sequence) error {
	switch {
	case old.Move == store.Abandoned:
		return fmt.Errorf("%w: it was in a move that was abandoned: run `redisid sequence restore` with --max first", errs.Refused)
	case old.Move != "" && old.Move != m.id:
		return errOtherMove
	case old.Move == "":
		return checkSkipFits(old)
	}
	return nil
}

func checkSkipFits(q store.Sequence) error {
	if q.HasLoss && q.Move == "" && q.SkipsPastMax() {
		return fmt.Errorf("%w: it must skip, and that would pass its maximum: run `redisid sequence restore` first", errs.Exhausted)
	}
	return nil
}

// position returns where a sequence is, once it has made any skip that is due.
func position(q store.Sequence) int64 {
	if q.HasLoss && !q.IsRetired {
		return q.Highest + q.Skip
	}
	return q.Highest
}

// arrival reads the sequence on To, or returns nil if it is not there yet. If it has been, it was above least.
func (m *Move) arrival(ctx context.Context, old store.Sequence, least int64) (*store.Sequence, error) {
	there, err := m.To.Show(ctx, old.Name)
	switch {
	case err == nil:
		return &there, checkSkipFits(there)
	case !errors.Is(err, errs.NoSequence):
		return nil, err
	case old.Move != "": // to create it again would repeat what it has given
		return nil, fmt.Errorf("%w: the new Redis has lost it: run `redisid sequence restore` there, with --after %d "+
			"or the highest value in use, whichever is higher", errs.NoSequence, least)
	}
	return nil, nil
}

// handOver retires the sequence on From, and sees that To is past it.
func (m *Move) handOver(ctx context.Context, old store.Sequence) (r Range, err error) {
	if !m.DryRun {
		old, err = m.From.Sequence(old.Name).Retire(ctx, "")
		if err != nil {
			return r, err
		}
	}
	r = Range{Name: old.Name, At: position(old), After: position(old)}
	there, err := m.arrival(ctx, old, r.At)
	if err != nil {
		return r, err
	}
	if there != nil {
		r.After = max(r.At, position(*there))
	}
	if m.DryRun {
		return r, nil
	}
	if _, err := m.To.Sequence(old.Name).Inherit(ctx, m.id, r.At, old.Limits()); err != nil {
		return r, err
	}
	_, err = m.From.Sequence(old.Name).Retire(ctx, m.id)
	return r, err
}

func (m *Move) abandonSequences(ctx context.Context, from *site) ([]string, error) {
	capped := make([]string, len(from.sequences))
	err := store.Each(ctx, from.sequences, func(ctx context.Context, i int, name string) error {
		q, err := from.Sequence(name).Show(ctx)
		if admin.IsNoSequence(err) {
			return nil
		}
		isInMove := q.Move == from.plan.ID || q.Move == store.Abandoned || (q.IsRetired && from.plan.Role == store.Left)
		if err != nil || !isInMove {
			return err
		}
		capped[i] = name
		if !m.DryRun {
			_, err = from.Sequence(name).Abandon(ctx)
		}
		return err
	})
	return slices.DeleteFunc(capped, func(name string) bool { return name == "" }), err
}
