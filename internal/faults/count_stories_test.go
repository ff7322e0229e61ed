package faults

import (
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/store"
)

// countStories say how long counts are kept.
var countStories = map[string]func(*lab){
	"finished days outlive eviction": func(l *lab) {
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
		late.buffered(2)
		other.buffered(2)
		l.step(day)
		l.host().buffered(1)
		l.evict()
		require.NoError(l, late.Close())
		require.NoError(l, other.Close())
		l.evict()
		require.EqualValues(l, 4, l.host().days()[0])
	},
	"eviction under a Buffer": func(l *lab) {
		h := l.host()
		h.buffered(2)
		l.evict()
		require.NoError(l, h.Close())
		require.EqualValues(l, 2, l.host().count())
	},
	"count stays within what was reserved": func(l *lab) {
		h := l.host()
		h.buffered(1)
		l.server.Do("HSET", "icr:order:history", noonUnused, 0)
		h.buffered(1)
		require.NoError(l, h.Close())
		require.EqualValues(l, 100, l.host().count())
	},
	"count of a day with no unused number": func(l *lab) {
		for range 2 {
			h := l.host()
			h.buffered(1)
			require.NoError(l, h.Close())
			l.step(day)
		}
		l.server.Do("HSET", "icr:order:history", noonUnused, "x")
		require.Equal(l, []int64{100, 1}, l.host().days(), "all that was reserved")
	},
	"copies expire": func(l *lab) {
		long, short := l.open(false, redisid.WithRetention(3*day)), l.open(false, redisid.WithRetention(day))
		long.mint()
		fields := l.server.Int("HLEN", "icr:state")
		for range 10 {
			l.step(day)
			short.mint()
		}
		l.evict()
		require.Equal(l, []int64{1, 1, 1, 1}, short.days(), "today, and the longer retention")
		require.LessOrEqual(l, l.server.Int("HLEN", "icr:order:history"), int64(6), "four days, the retention and the oldest")
		require.Equal(l, fields, l.server.Int("HLEN", "icr:state"))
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
		l.evict()
		require.Len(l, l.server.Keys("icr:order:2031:*"), 5, "no day key has a TTL")
		l.server.Do("DEL", noonKey)
		require.EqualValues(l, 2, keeper.days()[0])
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
		l.repair(l.operator().Reset(ctx, "order"))
		l.evict()
		l.step(time.Hour)
		l.host().mint()
	},
	"finished day comes again": func(l *lab) {
		l.host().mintN("order", 10)
		l.step(day)
		l.host().mintN("order", 20)
		l.step(-day)
		l.repair(l.operator().Reset(ctx, "order"))
		l.evict()
		h := l.host()
		h.mint()
		l.step(day)
		h.mint()
		require.Equal(l, []int64{11, 21}, h.days())
	},
	"copied count outlives the day": func(l *lab) {
		h := l.host()
		h.mint()
		l.server.Do("INCRBY", noonKey, 10) // as Java hosts do
		l.repair(l.operator().CopyCounts(ctx))
		l.step(day)
		h.mint()
		l.evict()
		require.Equal(l, []int64{11, 1}, h.days())
	},
	"day begun by a call that failed part-way": func(l *lab) {
		h := l.host()
		h.mintN("order", 10)
		l.step(day)
		l.server.Do("ACL", "SETUSER", "default", "-incrby")
		h.refused(redisid.ErrRefused, "")
		l.server.Do("ACL", "SETUSER", "default", "+incrby")
		h.mintN("order", 20)
		l.evict()
		require.Equal(l, []int64{10, 21}, h.days(), "with the one that nobody got")
	},
	"repairs lose no count": func(l *lab) {
		h := l.host()
		h.mintN("order", 10)
		l.step(day)
		h.mintN("order", 100)
		l.step(-time.Hour)
		l.evict()
		for i, repair := range []func(){
			func() { l.repair(l.operator().Reset(ctx, "order")) },
			func() {
				l.server.Do("HSET", "icr:state", "icr:order:history", "damaged")
				l.repair(l.operator().Reset(ctx, "order"))
			},
			func() { l.repair(l.operator().SetRetention(ctx, "order", 900*day)) },
			func() { l.repair(l.operator().CopyCounts(ctx)) },
			func() { l.setEpoch(-day) },
			func() { l.setEpoch(day) },
		} {
			l.step(time.Second)
			repair()
			require.Equal(l, []int64{10, 100}, h.days(), "after repair %d", i)
		}
	},
	"repair under another format": func(l *lab) {
		l.host().mint()
		repair, err := l.operator().SetRetention(ctx, "order", 900*day)
		require.NoError(l, err)
		operator := l.operator()
		l.server.Do("HSET", "icr:state", "format", 3)
		before := l.data()
		require.ErrorIs(l, repair.Apply(ctx), redisid.ErrRefused)
		require.ErrorIs(l, operator.KeepForEver(ctx, operator.Layout.Name("order")), redisid.ErrRefused)
		require.Equal(l, before, l.data())
	},
	"Count under another format": func(l *lab) {
		l.server.Do("HSET", "icr:state", "format", 3)
		_, err := l.host().Count(ctx, "order", redisid.Period{})
		require.ErrorIs(l, err, redisid.ErrRefused)
	},
	"Count of a key of another type": func(l *lab) {
		l.server.Do("RPUSH", noonKey, "mine")
		_, err := l.host().Count(ctx, "order", redisid.Period{})
		require.ErrorIs(l, err, redisid.ErrBadKey)
	},
	"stale repair": func(l *lab) {
		h, operator := l.host(), l.operator()
		h.mint()
		l.server.Do("INCR", noonKey) // as Java hosts do
		history, err := operator.ReadHistory(ctx, operator.Layout.Name("order"), []store.Date{store.DateOf(noon)})
		require.NoError(l, err)
		h.mintN("order", 10)
		l.step(day)
		h.mint()

		edit := history.Edit()
		edit.CopyKeys(history)
		err = operator.Write(ctx, edit.Done())
		l.evict()
		require.Equal(l, []int64{12, 1}, h.days())
		require.ErrorIs(l, err, store.ErrChanged)
	},
}

var noonUnused = "unused:" + strconv.FormatInt(dateOf(noon), 10)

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
