package move

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/store"
)

// addCounts adds each of From's days to To's, and returns how many days and IDs that came to.
func (m *Move) addCounts(ctx context.Context, from, to *site) (days, ids int64, err error) {
	found, err := from.FindDays(ctx, from.servers, from.Layout.Prefix+":")
	if err != nil {
		return 0, 0, err
	}
	for _, name := range from.names { // whose keys may all have been evicted
		found.Dates[name.Text] = append(found.Dates[name.Text], name.Date)
	}
	sources := map[keys.Name][]string{} // on Cluster two names may become one
	for name := range found.Dates {
		if isOurs(name, from, found) {
			there := to.Layout.Name(spell(name, from, to))
			sources[there] = append(sources[there], name)
		}
	}

	var allDays, allIDs atomic.Int64
	err = store.Each(ctx, slices.Collect(maps.Keys(sources)), func(ctx context.Context, _ int, there keys.Name) error {
		var c cargo
		for _, name := range sources[there] {
			if err := c.load(ctx, from, name, found.Dates[name]); err != nil {
				return err
			}
		}
		return store.UntilUnchanged(func() error {
			days, ids, err := m.unload(ctx, c, there)
			if err == nil {
				allDays.Add(days)
				allIDs.Add(ids)
			}
			return err
		})
	})
	return allDays.Load(), allIDs.Load(), err
}

// isOurs reports whether a name's keys are not those of a longer prefix.
func isOurs(name string, from *site, found admin.DayKeys) bool {
	for start := range found.Nested {
		if strings.HasPrefix(name, start) {
			_, hasRecord := from.find(name)
			return hasRecord
		}
	}
	return true
}

// cargo is what From has of one of To's names.
type cargo struct {
	days    map[store.Date]store.Moved
	history *store.History // the one with the longest retention, if any has one
}

func (c *cargo) load(ctx context.Context, from *site, name string, dates []store.Date) error {
	h, err := from.ReadHistory(ctx, from.Layout.Name(name), dates)
	if err != nil {
		return err
	}
	expiries, err := from.KeyExpiries(ctx, h)
	if c.days == nil {
		c.days = make(map[store.Date]store.Moved, len(dates))
	}
	for _, date := range h.Dates() {
		day := h.Day(date)
		if !day.Recorded {
			continue
		}
		moved := store.Moved{Reserved: day.Reserved, Unused: day.Reserved - day.Count, Expiry: h.LastExpiry(date, expiries)}
		if other, ok := c.days[date]; ok {
			moved.Reserved += other.Reserved
			moved.Unused += other.Unused
			moved.Expiry = store.Later(moved.Expiry, other.Expiry)
		}
		c.days[date] = moved
	}
	isLongest := c.history == nil || store.Later(h.Retention, c.history.Retention) == h.Retention
	if h.HasRetention && isLongest {
		c.history = h
	}
	return err
}

// unload writes the move's part of each day whole, so doing it twice changes nothing. It returns how much is new.
func (m *Move) unload(ctx context.Context, c cargo, name keys.Name) (days, ids int64, err error) {
	h, err := m.To.ReadHistory(ctx, name, nil)
	if err != nil {
		return 0, 0, err
	}
	edit := h.Edit()
	for date, moved := range c.days {
		before, isKnown := h.Moved(date, m.id)
		isSame := moved.Reserved == before.Reserved && moved.Unused == before.Unused
		if isKnown && (isSame || moved.Reserved < before.Reserved) { // From may have lost data since
			continue
		}
		moved.Move = m.id
		edit.SetMoved(h, date, moved)
		days++
		ids += (moved.Reserved - moved.Unused) - (before.Reserved - before.Unused)
	}
	if c.history != nil && h.HasRetention {
		edit.SetRetention(store.Later(h.Retention, c.history.Retention))
	} else if c.history != nil {
		edit.SetRetention(c.history.Retention)
	}
	if m.DryRun {
		return days, ids, nil
	}
	return days, ids, m.To.Write(ctx, edit.Done())
}
