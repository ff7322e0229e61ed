package move

import (
	"context"
	"errors"
	"fmt"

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
}

func surveyOne(ctx context.Context, d *admin.Deployment) (_ *site, err error) {
	s := &site{Deployment: d}
	s.plan, err = d.ReadPlan(ctx)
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

func (s *site) namesInUse() (names []string) {
	for _, name := range s.names {
		isRecent := name.State.Calls > 0 && name.State.Second > s.Clock.Now()-60
		if isRecent && name.Date >= name.Epoch.DateAt(name.State.Second-60) {
			names = append(names, name.Text)
		}
	}
	return names
}

// survey reads both sides, and sees that To could mint each of From's names.
func (m *Move) survey(ctx context.Context) (from, to *site, err error) {
	from, err = surveyOne(ctx, m.From)
	if err != nil {
		return nil, nil, fmt.Errorf("the old Redis: %w", err)
	}
	err = m.To.Retry(ctx, m.To.Direct.Ping)
	if err == nil {
		to, err = surveyOne(ctx, m.To)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the new Redis: %w", err)
	}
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
