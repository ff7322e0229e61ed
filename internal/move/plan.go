package move

import (
	"context"
	"fmt"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/store"
)

// setPlan sets the prefix's plan and the sequences'. Theirs is never bound while the prefix's is free,
// so that after an interruption one command can end both.
func (s *site) setPlan(ctx context.Context, next store.Plan) error {
	if next.IsFree() {
		if err := s.setSequencesPlan(ctx, next); err != nil {
			return err
		}
		return s.setOwnPlan(ctx, next)
	}
	if err := s.setOwnPlan(ctx, next); err != nil {
		return err
	}
	return s.setSequencesPlan(ctx, next)
}

func (s *site) setOwnPlan(ctx context.Context, next store.Plan) error {
	old := s.plan
	s.plan = next
	return s.ReplacePlan(ctx, old, next)
}

func (s *site) setSequencesPlan(ctx context.Context, next store.Plan) error {
	if !s.movesSequences {
		return nil
	}
	return s.SetSequencesPlan(ctx, next)
}

var errOtherMove = fmt.Errorf("%w: the sequences are in the move of another prefix: give that one as --prefix, or pass --no-sequences", errs.Refused)

// checkSequencesPlan sees that the sequences are in one move at most, and stay in it to its end.
func (m *Move) checkSequencesPlan(sites ...*site) error {
	for _, s := range sites {
		isOurs := s.sequencesPlan.ID == m.id
		switch {
		case s.sequencesPlan.IsFree():
		case isOurs && m.NoSequences:
			return fmt.Errorf("%w: the sequences are in the move of the prefix %q: give that as --prefix, without --no-sequences", errs.Refused, s.Layout.Prefix)
		case !isOurs && !m.NoSequences:
			return errOtherMove
		}
	}
	return nil
}

// sideOf returns the side that a deployment with this plan mints on.
func sideOf(plan store.Plan) store.Side {
	switch plan.Role {
	case store.Leaving:
		return store.Low
	case store.Arriving:
		return store.High
	default:
		return store.Both
	}
}

func (m *Move) as(role store.Role) store.Plan { return store.Plan{Role: role, ID: m.id} }

// pair binds the two sides to each other, unless they are.
func (m *Move) pair(ctx context.Context, from, to *site, isCopy bool) error {
	if to.plan != m.as(store.Arriving) {
		if err := from.setPlan(ctx, m.as(store.Planned)); err != nil {
			return err
		}
		found, err := to.ReadPlan(ctx)
		if err != nil {
			return err
		}
		if found == from.plan {
			return fmt.Errorf("%w move: both URLs lead to the same data", errs.Invalid)
		}
		if isCopy {
			if err := m.noteCopy(ctx, from, to); err != nil {
				return err
			}
		}
		if err := to.setPlan(ctx, m.as(store.Arriving)); err != nil {
			return err
		}
	}
	return from.setPlan(ctx, m.as(store.Leaving))
}

// checkFree sees that the two sides are bound to each other, or can be.
func (m *Move) checkFree(ctx context.Context, from, to *site) (isCopy bool, err error) {
	if to.plan == m.as(store.Arriving) {
		return false, nil
	}
	if !from.plan.IsFree() || !to.plan.IsFree() {
		return false, notPartners(from.plan, to.plan)
	}
	if m.Copy {
		return true, nil
	}
	twin, err := findTwin(ctx, from, to)
	if err != nil || twin == nil {
		return false, err
	}
	isCopy, err = twin.isCopy(ctx, from, to)
	if err == nil && !isCopy && !m.Merge {
		err = fmt.Errorf("%w: the new Redis already has %q, and does not look like a copy of the old one: check the URL; "+
			"if it is a copy, pass --copy; if it began empty and hosts have minted there, pass --merge", errs.Refused, twin.name)
	}
	return isCopy, err
}

func checkPaired(prefix string, from, to store.Plan) error {
	if from.IsFree() && to.IsFree() {
		return fmt.Errorf("%w: no move of the prefix %q is under way: run `redisid move start` first", errs.Refused, prefix)
	}
	if from.IsFree() || to.ID != from.ID || to.Role == from.Role || to.Role == store.Planned {
		return notPartners(from, to)
	}
	return nil
}

func notPartners(from, to store.Plan) error {
	if from == to {
		return fmt.Errorf("%w: both URLs lead to the same side of move %.6s, or one to a copy taken since it began: "+
			"check the URLs; to move to another Redis, first finish that move or call it off, and then take the copy", errs.Refused, from.ID)
	}
	describe := func(p store.Plan) string {
		if p.IsFree() {
			return "in no move"
		}
		return fmt.Sprintf("%s in move %.6s", p.Role, p.ID)
	}
	return fmt.Errorf("%w: the old Redis is %s, and the new one is %s: check the URLs and their order; "+
		"if the old one has gone back to a snapshot, run start with --merge; if one is lost, see `redisid move abandon --help`",
		errs.Refused, describe(from), describe(to))
}
