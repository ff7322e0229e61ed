package move

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/store"
)

// setSide gives a side to every state hash of a deployment, those yet to be made too.
func (m *Move) setSide(ctx context.Context, s *site, side store.Side) error {
	if s.Layout.Tagged {
		if err := s.LeaveSide(ctx, side); err != nil {
			return err
		}
		flight.Sleep(ctx, cmp.Or(m.Pause, hostsNotice))
	}
	states, err := s.StateKeys(ctx, s.servers)
	if err != nil {
		return err
	}
	return store.Each(ctx, states, func(ctx context.Context, _ int, state string) error {
		return s.SetSide(ctx, state, side, store.State{})
	})
}

// retire makes every name refuse to mint. It returns by when hosts will have reported what they handed out.
func (m *Move) retire(ctx context.Context, s *site) (reported time.Time, err error) {
	busySince := s.Clock.Now() - mostSilence
	if err := s.setPlan(ctx, m.as(store.Left)); err != nil {
		return reported, err
	}
	if err := m.setSide(ctx, s, store.Retired); err != nil {
		return reported, err
	}
	retired := time.Now()
	if err := s.readNames(ctx); err != nil {
		return reported, err
	}
	wasBusy := slices.ContainsFunc(s.names, func(name admin.Name) bool { return name.State.Used >= busySince })
	if !wasBusy {
		return retired, nil
	}
	return retired.Add(cmp.Or(m.Pause, hostsNotice)), nil
}

// putPast reads From's names afresh, and has each go on after its last second on To, on the given side.
func (m *Move) putPast(ctx context.Context, from, to *site, side store.Side) error {
	if err := from.readNames(ctx); err != nil {
		return err
	}
	used := map[string]store.State{} // by To's state hash
	for _, name := range from.names {
		key := to.Layout.Name(spell(name.Text, from, to)).State
		used[key] = store.State{Second: max(used[key].Second, name.State.Second), Floor: max(used[key].Floor, name.State.Floor)}
	}
	err := store.Each(ctx, slices.Collect(maps.Keys(used)), func(ctx context.Context, _ int, key string) error {
		return to.SetSide(ctx, key, side, used[key])
	})
	if err != nil {
		return err
	}
	return store.Each(ctx, from.names, func(ctx context.Context, _ int, name admin.Name) error {
		return introduce(ctx, name, from, to)
	})
}

// introduce gives To a name's epoch, and has it keep the counts for ever if From does.
func introduce(ctx context.Context, name admin.Name, from, to *site) error {
	there := to.Layout.Name(spell(name.Text, from, to))
	if err := to.AddRecord(ctx, there, name.Record); err != nil {
		return err
	}
	isForEver, err := from.IsKeptForEver(ctx, from.Layout.Name(name.Text))
	if err != nil || !isForEver {
		return err
	}
	return to.KeepForEver(ctx, there)
}
