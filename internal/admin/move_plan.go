package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redisid/redisid/internal/errs"
)

// plan is a deployment's part in a move. The two sides of one move share an id.
type plan struct{ role, id string }

// The roles. The old side goes through the first three, and the new through the other two.
const (
	planned  = "planned" // and not yet bound to a new side
	leaving  = "leaving"
	retired  = "retired"
	arriving = "arriving"
	arrived  = "arrived"
)

func (p plan) String() string { return strings.TrimSpace(p.role + " " + p.id) }

func (p plan) isFree() bool { return p.role == "" || p.role == planned || p.role == arrived }

func (s *Store) plan(ctx context.Context) (plan, error) {
	fields, err := s.fields(ctx, s.Layout.Move(), "plan")
	if err != nil {
		return plan{}, err
	}
	role, id, _ := strings.Cut(fields[0], " ")
	return plan{role, id}, nil
}

// Moving returns "leaving", "arriving" or "retired", or "" if the deployment is in no move.
func (s *Store) Moving(ctx context.Context) (string, error) {
	p, err := s.plan(ctx)
	if p.isFree() {
		return "", err
	}
	return p.role, err
}

// CheckNewSequence refuses to have a sequence made on a deployment that is leaving, where it would have no range.
func (s *Store) CheckNewSequence(ctx context.Context, name string) error {
	counter, isNew := s.Sequences.Stranger(name), false
	err := s.Retry(ctx, func(ctx context.Context) error {
		_, err := counter.Show(ctx)
		if isNew = errors.Is(err, errs.NoSequence); isNew {
			return nil // or Stats would count it
		}
		return err
	})
	if !isNew {
		return err
	}
	if p, err := s.plan(ctx); err != nil || (p.role != leaving && p.role != retired) {
		return err
	}
	return fmt.Errorf("%w: `redisid move` is taking it off this Redis: make sequence %q on the new one", errs.Moved, name)
}

func (s *Store) setPlan(ctx context.Context, p *plan, next plan) error {
	key := s.Layout.Move()
	err := s.writeOnce(ctx, on(key).given("plan", p.String()).add("HSET", key, "plan", next.String()), "plan", next.String())
	*p = next
	return err
}

// pair binds the two sides to each other, unless they are.
func (m *Move) pair(ctx context.Context, from, to *holdings) error {
	if to.plan != (plan{arriving, m.id}) {
		if err := m.From.setPlan(ctx, &from.plan, plan{planned, m.id}); err != nil {
			return err
		}
		if found, err := m.To.plan(ctx); err != nil {
			return err
		} else if found == from.plan {
			return fmt.Errorf("%w move: both URLs lead to the same data", errs.Invalid)
		}
		if err := m.To.setPlan(ctx, &to.plan, plan{arriving, m.id}); err != nil {
			return err
		}
	}
	return m.From.setPlan(ctx, &from.plan, plan{leaving, m.id})
}

// checkFree sees that the two sides are bound to each other, or can be.
func (m *Move) checkFree(from, to *holdings) error {
	if to.plan == (plan{arriving, m.id}) {
		return nil
	} else if !from.plan.isFree() || !to.plan.isFree() {
		return notPartners(from.plan, to.plan)
	}
	var shared []string
	for _, name := range from.names {
		if _, ok := to.byField[m.To.Layout.Name(name.Text).Field]; ok {
			shared = append(shared, name.Text)
		}
	}
	for _, name := range from.sequences {
		if _, ok := slices.BinarySearch(to.sequences, name); ok {
			shared = append(shared, name)
		}
	}
	if len(shared) > 0 && !m.Merge {
		return fmt.Errorf("%w: the new Redis already has %d of the old one's names and sequences, such as %q: if it is the same Redis or "+
			"a copy, whose counts would double, use an empty one; if hosts have minted there, pass --merge", errs.Refused, len(shared), shared[0])
	}
	return nil
}

func (m *Move) checkPaired(from, to plan) error {
	if from.isFree() && to.isFree() {
		return fmt.Errorf("%w: no move is under way: run `redisid move start` first", errs.Refused)
	}
	if m.id = from.id; from.isFree() || to.id != from.id || to.role == from.role || to.role == planned {
		return notPartners(from, to)
	}
	return nil
}

func notPartners(from, to plan) error {
	describe := func(p plan) string {
		if p.isFree() {
			return "in no move"
		}
		return fmt.Sprintf("%s in move %.6s", p.role, p.id)
	}
	return fmt.Errorf("%w: the old Redis is %s, and the new one is %s: check the URLs and their order; "+
		"if the old one has gone back to a snapshot, run start with --merge; if one is lost, see `redisid move abandon --help`", errs.Refused, describe(from), describe(to))
}
