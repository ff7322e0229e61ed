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

// route leads to one of To's names from From's, with their dates. On Cluster two names may become one.
type route struct {
	there   keys.Name
	sources map[string][]store.Date
}

// findRoutes scans From for its days.
func findRoutes(ctx context.Context, from, to *site) ([]route, error) {
	found, err := from.FindDays(ctx, from.servers, from.Layout.Prefix+":")
	for _, name := range from.names { // whose keys may all have been evicted
		found.Dates[name.Text] = append(found.Dates[name.Text], name.Date)
	}
	routes := map[keys.Name]route{}
	for name, dates := range found.Dates {
		if !isOurs(name, from, found) {
			continue
		}
		there := to.Layout.Name(spell(name, from, to))
		if _, ok := routes[there]; !ok {
			routes[there] = route{there, map[string][]store.Date{}}
		}
		routes[there].sources[name] = dates
	}
	return slices.Collect(maps.Values(routes)), err
}

// carry loads each route's cargo, and has unload write it.
func (m *Move) carry(ctx context.Context, from *site, routes []route, unload func(context.Context, cargo, keys.Name) error) error {
	return store.Each(ctx, routes, func(ctx context.Context, _ int, r route) error {
		var c cargo
		for name, dates := range r.sources {
			if err := m.load(ctx, &c, from.Layout.Name(name), dates); err != nil {
				return err
			}
		}
		return store.UntilUnchanged(func() error { return unload(ctx, c, r.there) })
	})
}

// addCounts adds each of From's days to To's, and returns how many days and IDs that came to.
func (m *Move) addCounts(ctx context.Context, from *site, routes []route) (days, ids int64, err error) {
	var allDays, allIDs atomic.Int64
	err = m.carry(ctx, from, routes, func(ctx context.Context, c cargo, there keys.Name) error {
		days, ids, err := m.unload(ctx, c, there)
		if err == nil {
			allDays.Add(days)
			allIDs.Add(ids)
		}
		return err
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

func (m *Move) load(ctx context.Context, c *cargo, name keys.Name, dates []store.Date) error {
	h, err := m.From.ReadHistory(ctx, name, dates)
	if err != nil {
		return err
	}
	expiries, err := m.From.KeyExpiries(ctx, h)
	if c.days == nil {
		c.days = make(map[store.Date]store.Moved, len(dates))
	}
	for _, date := range h.Dates() {
		day := h.Day(date)
		if !day.Recorded {
			continue
		}
		moved := store.Moved{Reserved: day.Reserved, Unused: day.Reserved - day.Count, Expiry: h.LastExpiry(date, expiries)}
		// When a move to a copy is called off, what came from the other side does not go back.
		brought, _ := h.Moved(date, m.id)
		moved.Reserved -= brought.Reserved
		moved.Unused -= brought.Unused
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
