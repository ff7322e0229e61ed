package admin

import (
	"context"
	"errors"

	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/mint"
	"github.com/redisid/redisid/internal/stored"
)

// hostsNotice is how long a busy host takes to hear of a new mark, or to renew its blocks.
const hostsNotice = 2 * mint.MarkLasts

// mark leaves a mark for the state hashes that are yet to be made, and returns those that there are.
func (s *Store) mark(ctx context.Context, servers []Server, mark string) ([]string, error) {
	if s.Layout.Tagged {
		err := each(ctx, make([]struct{}, redisc.HashSlots), func(ctx context.Context, slot int, _ struct{}) error {
			key := s.Layout.Mark(keys.TagForSlot(slot))
			if mark == stored.All {
				return s.write(ctx, on(key).add("EXPIREAT", key, "1"))
			}
			return s.write(ctx, on(key).add("SET", key, mark))
		})
		if err != nil || !flight.Sleep(ctx, hostsNotice) {
			return nil, errors.Join(err, ctx.Err())
		}
	}
	return s.states(ctx, servers)
}

// setSide confines every name to one half of the low 32 bits, or frees it.
func (s *Store) setSide(ctx context.Context, servers []Server, side string) error {
	states, err := s.mark(ctx, servers, side)
	if err != nil {
		return err
	}
	return each(ctx, states, func(ctx context.Context, _ int, state string) error {
		_, err := s.Do(ctx, s.SideCommand(state, side))
		return err
	})
}

// retire makes every name refuse to mint.
func (s *Store) retire(ctx context.Context, h *holdings) error {
	if err := s.setPlan(ctx, &h.plan, plan{retired, h.plan.id}); err != nil {
		return err
	}
	return s.setFormat(ctx, h.servers, stored.Retired, stored.Retired)
}

func (s *Store) setFormat(ctx context.Context, servers []Server, mark, format string) error {
	states, err := s.mark(ctx, servers, mark)
	if err != nil {
		return err
	}
	for _, server := range servers { // an earlier release reads no mark, but its Open reads these
		states = append(states, s.Layout.State(keys.TagForSlot(server.Slot)))
	}
	return each(ctx, states, func(ctx context.Context, _ int, state string) error {
		return s.write(ctx, on(state).add("HSET", state, "format", format))
	})
}

// putPast reads From's names afresh, and has each go on after its last second on To,
// with its epoch. A state hash that this makes gets the mark given.
func (m *Move) putPast(ctx context.Context, from, to *holdings, mark string) (err error) {
	if from.names, _, err = m.From.names(ctx, from.servers); err != nil {
		return err
	}
	return each(ctx, from.names, func(ctx context.Context, _ int, name Name) error {
		k := m.To.Layout.Name(m.spell(name.Text, to))
		_, err := m.To.Do(ctx, m.To.PastCommand(k, name.Record, mark))
		if err == nil && name.forever {
			err = m.To.write(ctx, on(k.State).add("HSET", k.State, stored.Kept+k.Field, "0"))
		}
		if err == nil && name.carried != "" {
			err = m.To.write(ctx, on(k.State).add("HSET", k.State, stored.Carried+k.Field, name.carried))
		}
		return err
	})
}
