package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/redisid/redisid/internal/stored"
)

// addCounts adds each of From's days to To's, and returns how many days and IDs that came to.
func (m *Move) addCounts(ctx context.Context, from, to *holdings) (days, ids int64, err error) {
	dates, nested, err := m.From.dates(ctx, from.servers, escapeGlob(m.From.Layout.Prefix)+":*")
	if err != nil {
		return 0, 0, err
	}
	for start := range nested {
		maps.DeleteFunc(dates, func(name string, _ []stored.Date) bool {
			_, isOurs := from.byField[m.From.Layout.Name(name).Field]
			return !isOurs && strings.HasPrefix(name, start)
		})
	}
	for _, name := range from.names { // whose keys may all have been evicted
		dates[name.Text] = append(dates[name.Text], stored.DateOf(name.Time()))
	}
	var allDays, allIDs atomic.Int64
	err = each(ctx, slices.Collect(maps.Keys(dates)), func(ctx context.Context, _ int, name string) error {
		source, err := m.From.wholeHistory(ctx, name, dates[name])
		for again := err == nil; again; again = errors.Is(err, errChanged) {
			var days, ids int64
			if days, ids, err = m.addHistory(ctx, source, m.spell(name, to)); err == nil {
				allDays.Add(days)
				allIDs.Add(ids)
			}
		}
		return err
	})
	return allDays.Load(), allIDs.Load(), err
}

// addHistory adds what is not in the name's receipt, 'MOVE|RESERVED|UNUSED', and renews that in the same step.
func (m *Move) addHistory(ctx context.Context, source *history, name string) (days, ids int64, err error) {
	h, err := m.To.history(ctx, name, source.keys.Field)
	if err != nil {
		return 0, 0, err
	}
	reserved, unused := stored.Ledger{}, stored.Ledger{}
	if parts := strings.Split(h.receipt, "|"); len(parts) == 3 && parts[0] == m.id {
		reserved, unused = stored.ParseLedger(parts[1]), stored.ParseLedger(parts[2])
	}
	dates := slices.DeleteFunc(slices.Sorted(maps.Keys(source.days)), func(date stored.Date) bool {
		d := source.days[date]
		return d.reserved < reserved[date] || (d.reserved == reserved[date] && d.unused == unused[date])
	})
	if len(dates) == 0 {
		return 0, 0, nil
	} else if err := m.To.readDays(ctx, h, dates); err != nil {
		return 0, 0, err
	}

	b := h.change().given(stored.Moved+source.keys.Field, h.receipt)
	for _, date := range dates {
		there, d, lasts := source.days[date], h.days[date], source.lasts(date, m.From.Now())
		moreReserved, moreUnused := there.reserved-reserved[date], there.unused-unused[date]
		d.reserved, d.unused, ids = d.reserved+moreReserved, d.unused+moreUnused, ids+moreReserved-moreUnused
		key, hash := h.keys.Day(date.Time()), h.keys.Unused(date.Time())
		m.To.extend(b.add("INCRBY", key, d.reserved-d.inKey), key, d.ttl, lasts)
		if moreUnused != 0 { // dates are in order, so the hash ends up with the TTL of its last
			m.To.extend(b.add("HINCRBY", hash, int64(date.Time().YearDay()), d.unused-d.inHash), hash, d.hashTTL, lasts)
			unused[date] = there.unused
		}
		h.days[date], reserved[date] = d, there.reserved
	}
	if h.kept == "" {
		h.copy.Retention = source.copy.Retention
	}
	h.writeRetention(b, longer(h.copy.Retention, source.copy.Retention, 0))
	h.writeCopy(b).add("HSET", h.keys.State, stored.Moved+source.keys.Field, m.id+"|"+reserved.String()+"|"+unused.String())
	if !m.DryRun {
		err = m.To.write(ctx, b)
	}
	return int64(len(dates)), ids, err
}
