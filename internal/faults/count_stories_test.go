package faults

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
)

// countStories say how long counts are kept.
var countStories = map[string]func(*lab){
	"finished days outlive eviction": func(l *lab) {
		east := redisid.WithEpoch(time.Date(2022, 1, 1, 0, 0, 0, 0, time.FixedZone("", 8*3600)))
		for i := range 3 {
			h := l.open(false, east)
			h.mintN("order", 10*(i+1))
			h.buffered(1)
			require.NoError(l, h.Close())
			l.step(day)
		}
		l.evict()
		require.Equal(l, []int64{11, 21, 31}, l.open(false, east).days())
		first, err := l.host().Count(ctx, "order", redisid.Day(noon.Date()))
		require.NoError(l, err)
		require.Equal(l, [2]int64{11, 110}, [2]int64{first.Total, first.Reserved}, "to a reader with another epoch")
	},
	"late report outlives eviction": func(l *lab) {
		late, other := l.host(), l.host()
		late.buffered(1)
		other.buffered(1)
		l.step(day)
		l.host().buffered(1)
		l.server.Do("DEL", "icr:order:2031:unused")
		require.NoError(l, late.Close())
		require.NoError(l, other.Close())
		l.evict()
		require.EqualValues(l, 2, l.host().days()[0])
	},
	"unused hash evicted under a Buffer": func(l *lab) {
		h := l.host()
		h.buffered(1)
		l.server.Do("DEL", "icr:order:2031:unused")
		require.NoError(l, h.Close())
		require.EqualValues(l, 1, l.host().count())
	},
	"unused total stays at 0 or above": func(l *lab) {
		h := l.host()
		h.buffered(1)
		l.server.Do("HSET", "icr:order:2031:unused", noon.YearDay(), 0)
		require.NoError(l, h.Close())
		require.Zero(l, l.server.Int("HGET", "icr:order:2031:unused", noon.YearDay()))
	},
	"count of a day with no unused number": func(l *lab) {
		for range 2 {
			h := l.host()
			h.buffered(1)
			require.NoError(l, h.Close())
			l.step(day)
		}
		l.server.Do("HSET", "icr:order:2031:unused", noon.YearDay(), "x")
		require.Equal(l, []int64{1, 1}, l.host().days())
	},
	"copies expire": func(l *lab) {
		long, short := l.open(false, redisid.WithRetention(3*day)), l.open(false, redisid.WithRetention(day))
		long.mint()
		for range 10 {
			l.step(day)
			short.mint()
		}
		l.evict()
		require.Equal(l, []int64{1, 1, 1, 1}, short.days(), "today, and the longer retention")
		require.LessOrEqual(l, strings.Count(l.server.Text("HGET", "icr:state", "days:name:order"), "="), 6)
	},
	"kept for ever": func(l *lab) {
		h, keeper := l.host(), l.open(false, redisid.WithRetention(0))
		h.mint()
		keeper.mint()
		for range 4 {
			l.step(3 * day)
			h.mint()
		}
		h.buffered(1)
		require.NoError(l, h.Close())
		require.Contains(l, l.server.Text("INFO", "keyspace"), "expires=0")
		l.server.Do("DEL", noonKey)
		require.EqualValues(l, 2, keeper.days()[0])
	},
	"kept for ever by an earlier release": func(l *lab) {
		l.open(false, redisid.WithRetention(0)).mint()
		l.server.Do("HDEL", "icr:state", "kept:name:order")
		for range 2 {
			l.host().mint()
			l.step(day)
		}
		require.Contains(l, l.server.Text("INFO", "keyspace"), "expires=0")
	},
	"receipt evicted": func(l *lab) {
		h := l.host()
		h.buffered(250)
		l.evict()
		h.buffered(2)
		require.NoError(l, h.Close())
		require.EqualValues(l, 252, l.host().count())
	},
	"reset, then eviction": func(l *lab) {
		l.step(time.Hour)
		l.host().mint()
		l.step(-time.Hour)
		h := l.host()
		repair, err := admin.Of(h.Generator).Reset(ctx, "order")
		require.NoError(l, err)
		require.NoError(l, repair.Apply(ctx))
		l.evict()
		l.step(time.Hour)
		h.mint()
	},
	"stale repair": func(l *lab) {
		h := l.host()
		h.mint()
		l.step(-time.Hour)
		repair, err := admin.Of(h.Generator).Reset(ctx, "order")
		require.NoError(l, err)
		h.mint()
		require.ErrorContains(l, repair.Apply(ctx), "being minted")
	},
}

// evict deletes all that volatile-lru could.
func (l *lab) evict() {
	for _, key := range l.server.Keys("*") {
		if l.server.Int("TTL", key) >= 0 {
			l.server.Do("DEL", key)
		}
	}
}

// days returns the counts of the year's days that have a record.
func (h *host) days() (days []int64) {
	counts, err := h.Count(ctx, "order", redisid.Year(noon.Year()))
	require.NoError(h.lab, err)
	for _, day := range counts.Days {
		if day.Recorded {
			days = append(days, day.Count)
		}
	}
	return days
}
