package move

import (
	"context"
	"maps"
	"slices"

	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/store"
)

// twin is a name or a sequence that both sides have, and its hash on each.
type twin struct{ name, fromHash, toHash string }

// findTwin returns nil if the two sides have nothing in common.
func findTwin(ctx context.Context, from, to *site) (*twin, error) {
	for _, name := range from.names {
		if there, ok := to.find(name.Text); ok {
			return &twin{name.Text, name.State.Key, there.State.Key}, nil
		}
	}
	for _, name := range from.sequences {
		if _, ok := slices.BinarySearch(to.sequences, name); ok {
			_, fromHash := from.Layout.Sequence(name)
			_, toHash := to.Layout.Sequence(name)
			return &twin{name, fromHash, toHash}, nil
		}
	}
	return findTwinByDays(ctx, from, to)
}

// findTwinByDays looks among the names that have day keys and no record, as Java hosts leave them.
func findTwinByDays(ctx context.Context, from, to *site) (*twin, error) {
	found, err := to.FindDays(ctx, to.servers, to.Layout.Prefix+":")
	if err != nil || len(found.Dates) == 0 {
		return nil, err
	}
	hasDays := map[string]bool{} // by history
	for name, dates := range found.Dates {
		if len(dates) > 0 {
			hasDays[to.Layout.Name(name).History()] = true
		}
	}
	routes, err := findRoutes(ctx, from, to)
	if err != nil {
		return nil, err
	}
	for _, r := range routes {
		for name := range r.sources {
			if hasDays[r.there.History()] {
				return &twin{name, from.Layout.Name(name).State, r.there.State}, nil
			}
		}
	}
	return nil, nil
}

// isCopy reports whether one server has written both hashes, and they are now on two.
func (t twin) isCopy(ctx context.Context, from, to *site) (bool, error) {
	fromServer, fromLineage, err := trace(ctx, from, t.fromHash)
	if err != nil {
		return false, err
	}
	toServer, toLineage, err := trace(ctx, to, t.toHash)
	areRelated := slices.ContainsFunc(fromLineage, func(word string) bool { return slices.Contains(toLineage, word) })
	return areRelated && fromServer != toServer, err // two databases of one server have one lineage
}

func trace(ctx context.Context, s *site, hash string) (server string, lineage []string, err error) {
	server, err = s.Identify(ctx, hash)
	if err == nil {
		lineage, err = s.Lineage(ctx, hash)
	}
	return server, lineage, err
}

// noteCopy books the counts that To has from its copy as the move's, and takes as much off To's own.
// So no count changes, until Finish puts all of From's in place of the move's part.
func (m *Move) noteCopy(ctx context.Context, from, to *site) error {
	routes, err := findRoutes(ctx, from, to)
	if err != nil {
		return err
	}
	return m.carry(ctx, from, routes, func(ctx context.Context, c cargo, there keys.Name) error {
		h, err := to.ReadHistory(ctx, there, slices.Collect(maps.Keys(c.days)))
		if err != nil {
			return err
		}
		expiries, err := to.KeyExpiries(ctx, h)
		if err != nil {
			return err
		}
		edit := h.Edit()
		for date, copied := range c.days {
			day := h.Day(date)
			if !day.Recorded {
				continue
			}
			if day.Reserved <= copied.Reserved { // else hosts have minted on the copy
				copied.Reserved, copied.Unused = day.Reserved, day.Reserved-day.Count
			}
			copied.Move, copied.Expiry = m.id, h.LastExpiry(date, expiries)
			takenOff := store.Moved{Move: m.id + "-copy", Reserved: -copied.Reserved, Unused: -copied.Unused, Expiry: copied.Expiry}
			edit.SetMoved(h, date, copied, takenOff)
		}
		return to.Write(ctx, edit.Done())
	})
}
