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

// site is one side's deployment, and what it held when a step began.
type site struct {
	*admin.Deployment
	plan      store.Plan
	servers   []store.Server
	names     []admin.Name
	byHistory map[string]admin.Name // which is the same for all of a name's spellings
	sequences []string
	hasHash   map[string]bool // by sequence

	sequencesPlan  store.Plan
	movesSequences bool // with this prefix
}

func surveyOne(ctx context.Context, d *admin.Deployment) (_ *site, err error) {
	s := &site{Deployment: d}
	s.plan, err = d.ReadPlan(ctx)
	if err != nil {
		return nil, err
	}
	s.sequencesPlan, err = d.ReadSequencesPlan(ctx)
	if err != nil {
		return nil, err
	}
	s.servers, err = d.Servers(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.readNames(ctx); err != nil {
		return nil, err
	}
	s.sequences, s.hasHash, err = d.SequenceNames(ctx, s.servers)
	return s, err
}

func (s *site) readNames(ctx context.Context) error {
	names, damaged, err := s.Names(ctx, s.servers)
	s.names, s.byHistory = names, make(map[string]admin.Name, len(names))
	for _, name := range names {
		s.byHistory[s.Layout.Name(name.Text).History()] = name
	}
	return errors.Join(append(damaged, err)...)
}

func (s *site) find(name string) (_ admin.Name, ok bool) {
	found, ok := s.byHistory[s.Layout.Name(name).History()]
	return found, ok
}

// findUse returns names and sequences that hosts have used in the last minute. Redis knows that
// only by state hash, so it gives all of a hash's names of that day.
func (s *site) findUse(ctx context.Context) (inUse []string, err error) {
	if s.plan.Role == store.Left {
		return nil, nil
	}
	if _, err := s.Identify(ctx, s.Layout.Move()); err != nil {
		return nil, err
	}
	since := s.Clock.Now() - 60
	for _, name := range s.names {
		if name.State.Used >= since && name.Date >= name.Epoch.DateAt(since) {
			inUse = append(inUse, name.Text)
		}
	}
	used := make([]int64, len(s.sequences))
	err = store.Each(ctx, s.sequences, func(ctx context.Context, i int, name string) error {
		q, err := s.Sequence(name).Show(ctx)
		used[i] = q.Used
		if admin.IsNoSequence(err) {
			return nil
		}
		return err
	})
	for i, name := range s.sequences {
		if used[i] >= since-store.UseIsNotedEvery {
			inUse = append(inUse, name)
		}
	}
	return inUse, err
}

// checkPrefixes refuses to leave a prefix behind that the operator has not named.
func (m *Move) checkPrefixes(ctx context.Context, from *site) error {
	others, err := from.OtherPrefixes(ctx, from.servers)
	others = slices.DeleteFunc(others, func(prefix string) bool { return slices.Contains(m.Named, prefix) })
	if err != nil || len(others) == 0 {
		return err
	}
	return fmt.Errorf("%w: this moves the prefix %q, and would leave %q on the old Redis: give the hosts' prefix as --prefix, "+
		"and each other one as --also, or as --leave if its hosts stay", errs.Refused, from.Layout.Prefix, others)
}

// checkNotEmpty catches a wrong URL, database or prefix.
func (m *Move) checkNotEmpty(ctx context.Context, from *site) error {
	if len(from.names)+len(from.sequences) > 0 || !from.plan.IsFree() {
		return nil
	}
	if m.IsAlso { // the database is right, so it is enough that a host has opened it under this prefix
		lineage, err := from.Lineage(ctx, from.Layout.State(""))
		if err != nil || len(lineage) > 0 {
			return err
		}
	}
	found, err := from.FindDays(ctx, from.servers, from.Layout.Prefix+":")
	if err != nil || len(found.Dates) > 0 {
		return err
	}
	return fmt.Errorf("%w: the old Redis has no name of the prefix %q, and no sequence to move: check its URL, its database and --prefix",
		errs.Refused, from.Layout.Prefix)
}

// survey reads both sides, and sees that To could mint each of From's names.
func (m *Move) survey(ctx context.Context) (from, to *site, err error) {
	from, err = surveyOne(ctx, m.From)
	if err != nil {
		return nil, nil, fmt.Errorf("the old Redis: %w", err)
	}
	if err := m.checkPrefixes(ctx, from); err != nil {
		return nil, nil, err
	}
	err = m.To.Retry(ctx, m.To.Direct.Ping)
	if errors.Is(err, errs.Moved) {
		return nil, nil, fmt.Errorf("%w: the new Redis has been retired by a move: check the URLs and their order; "+
			"to move there again, first empty it or make it a fresh copy", errs.Moved)
	}
	if err == nil {
		to, err = surveyOne(ctx, m.To)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the new Redis: %w", err)
	}
	from.movesSequences, to.movesSequences = !m.NoSequences, !m.NoSequences
	if m.NoSequences {
		from.sequences = nil
	}
	for _, name := range from.names {
		if there, ok := to.find(spell(name.Text, from, to)); ok && there.Epoch != name.Epoch {
			return nil, nil, fmt.Errorf("%w: %q has epoch %s on the old Redis and %s on the new: run `redisid repair epoch` on the wrong one",
				errs.EpochMismatch, name.Text, name.Epoch, there.Epoch)
		}
	}
	return from, to, nil
}

// spell returns From's name as hosts pass it to To. Where tags are needed, order and {order} are one name.
func spell(name string, from, to *site) string {
	wrapped := "{" + name + "}"
	if _, isUsed := to.find(wrapped); isUsed && from.Layout.Name(wrapped).Unwrapped == name {
		return wrapped
	}
	return name
}
