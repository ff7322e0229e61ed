package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/keys"
)

// RetiredNote is what a retired deployment leaves for new state hashes. Hosts of every release refuse it.
const RetiredNote = "retired by redisid move"

// Role is how far a deployment is in a move.
type Role string

// The old side goes through the first three, and the new through the other two.
const (
	Planned  Role = "planned" // and not yet bound to a new side
	Leaving  Role = "leaving"
	Left     Role = "retired"
	Arriving Role = "arriving"
	Arrived  Role = "arrived"
)

// Plan is a deployment's part in a move. The two sides of one move share its ID.
type Plan struct {
	Role Role
	ID   string
}

func (p Plan) String() string { return strings.TrimSpace(string(p.Role) + " " + p.ID) }

// IsFree reports whether the deployment is in no move.
func (p Plan) IsFree() bool { return p.Role == "" || p.Role == Planned || p.Role == Arrived }

// IsOld reports whether the deployment is the old side of a move.
func (p Plan) IsOld() bool { return p.Role == Leaving || p.Role == Left }

// AreSequencesLeaving reports whether this is the old side of a move, of any prefix, that takes the sequences.
func (s *Store) AreSequencesLeaving(ctx context.Context) (bool, error) {
	for _, key := range []string{keys.SequencesMove, s.Layout.Move()} { // a move of format 1 has left only the latter
		plan, err := s.readPlan(ctx, key)
		if err != nil || plan.IsOld() {
			return plan.IsOld(), err
		}
	}
	return false, nil
}

// ExplainMissing turns ErrNoSequence into ErrMoved on a move's old side, where a sequence that was
// made or restored would have no share.
func (s *Store) ExplainMissing(ctx context.Context, name string, err error) error {
	if !errors.Is(err, errs.NoSequence) {
		return err
	}
	areLeaving, failure := s.AreSequencesLeaving(ctx)
	if areLeaving {
		return fmt.Errorf("%w: sequence %q is not on this Redis, which `redisid move` is leaving: use it, or make it, on the new one", errs.Moved, name)
	}
	return cmp.Or(failure, err)
}

// ReadPlan returns the prefix's, which is the zero Plan if it has never moved.
func (s *Store) ReadPlan(ctx context.Context) (Plan, error) { return s.readPlan(ctx, s.Layout.Move()) }

// ReadSequencesPlan returns that of the last move to take the sequences.
func (s *Store) ReadSequencesPlan(ctx context.Context) (Plan, error) {
	return s.readPlan(ctx, keys.SequencesMove)
}

func (s *Store) readPlan(ctx context.Context, key string) (Plan, error) {
	fields, err := s.Fields(ctx, key, "plan")
	if err != nil {
		return Plan{}, err
	}
	role, id, _ := strings.Cut(fields[0], " ")
	return Plan{Role(role), id}, nil
}

// SetSequencesPlan notes a prefix's Plan where hosts of every prefix find it.
func (s *Store) SetSequencesPlan(ctx context.Context, plan Plan) error {
	key := keys.SequencesMove
	return s.Write(ctx, on(key).Add("HSET", key, "format", Format, "plan", plan.String()))
}

// ReplacePlan fails with ErrChanged if the Plan is neither old nor next.
func (s *Store) ReplacePlan(ctx context.Context, old, next Plan) error {
	key := s.Layout.Move()
	err := s.Write(ctx, on(key).Given("plan", old.String()).Add("HSET", key, "format", Format, "plan", next.String()))
	if errors.Is(err, ErrChanged) {
		if found, _ := s.ReadPlan(ctx); found == next { // an earlier try got through
			return nil
		}
	}
	return err
}

// LeaveSide leaves a side in each slot of a tagged layout, for the state hashes that are yet to be made.
func (s *Store) LeaveSide(ctx context.Context, side Side) error {
	return Each(ctx, make([]struct{}, redisc.HashSlots), func(ctx context.Context, slot int, _ struct{}) error {
		key := s.Layout.Side(keys.TagForSlot(slot))
		var err error
		switch side {
		case Both:
			_, err = s.command(ctx, "EXPIREAT", key, "1")
		case Retired:
			_, err = s.command(ctx, "SET", key, RetiredNote)
		default:
			_, err = s.command(ctx, "SET", key, string(side))
		}
		return err
	})
}
