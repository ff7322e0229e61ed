package faults

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

// apart is the least distance of an offset from zero, and from the one before.
const apart = uint32(1 << 29)

// mintStories say what must hold of IDs. Any repeat, or any host's IDs going down, also fails one.
var mintStories = map[string]func(*lab){
	"exact arithmetic": func(l *lab) { require.Equal(l, utc.MinID(noon)+1, l.host().mint()) },
	"unknown format": func(l *lab) {
		l.server.Do("HSET", "icr:state", "format", 2)
		l.host().refused(redisid.ErrRefused, "upgrade")
	},

	"emptied server waits": func(l *lab) {
		l.server.Do("FLUSHALL")
		require.ErrorContains(l, l.tryOpen(), "next second")
		l.step(time.Second)
		require.EqualValues(l, 1, l.open(false).mint().Sequence())
	},
	"loss that a newcomer hid": func(l *lab) {
		witness := l.host()
		l.host().mintN("order", 10)
		l.server.Do("FLUSHALL")
		l.step(-5 * time.Second)
		_ = l.tryOpen() // makes the hash
		l.step(5 * time.Second)
		l.open(false)
		witness.mint()
	},
	"known loss draws": func(l *lab) {
		witness := l.host()
		l.step(2 * time.Second)
		l.host().mint()
		l.server.Do("FLUSHALL")
		l.step(-time.Second)
		witness.refused(redisid.ErrUnavailable, "next second")
		l.step(time.Second)
		l.open(false).mint()
	},
	"Cluster flushed": func(l *lab) {
		for range 3 {
			l.open(true).mintN("order", 100)
			l.server.Do("FLUSHALL")
			l.step(10 * time.Millisecond)
		}
	},

	"two primaries": twoPrimaries,
	"two primaries under an offset": func(l *lab) {
		l.restart()
		twoPrimaries(l)
	},
	"new primary skips a second": func(l *lab) {
		h := l.host()
		l.restart() // late in the second, so the offset is high
		h.mint()
		l.server.Do("SAVE")
		l.step(5*time.Second + 100*time.Millisecond)
		lost := h.mint()
		l.server.Restart()
		require.Greater(l, l.host().mint(), lost)
	},
	"offset avoids zero": func(l *lab) {
		l.restart()
		l.host().mint()
		l.step(5*time.Second + 100*time.Millisecond)
		l.restart()
		require.Greater(l, l.host().mint().Sequence(), apart)
	},
	"offset avoids the caller's": func(l *lab) {
		h := l.host()
		l.restart()
		lost := h.mint()
		l.step(time.Minute)
		l.server.Restart()
		require.Greater(l, math.Abs(float64(h.mint().Sequence())-float64(lost.Sequence())), float64(apart))
	},
	"offset rises with time": func(l *lab) {
		l.server.Do("SAVE")
		for range 3 {
			l.server.Restart()
			l.step(10 * time.Millisecond)
			l.host().mintN("order", 1000)
		}
	},
	"offset ends": func(l *lab) {
		l.restart()
		l.offsetLastsTwoDays()
	},
	"Open under a wrong clock": func(l *lab) {
		l.step(1000 * day)
		l.open(false)
		l.step(-1000 * day)
		l.restart()
		l.offsetLastsTwoDays()
	},
	"restart under a wrong clock": func(l *lab) {
		h := l.host()
		l.step(1000 * day)
		l.restart()
		h.mintN("user", 1)
		l.step(-1000 * day)
		require.Greater(l, h.mint().Sequence(), apart)
		l.step(2 * day)
		require.EqualValues(l, 1, h.mint().Sequence())
	},
	"clock reaches lost seconds": func(l *lab) {
		h := l.host()
		l.step(5 * day)
		h.mintN("user", 1)
		l.server.Do("SAVE")
		h.mint()
		l.step(-5 * day)
		l.server.Restart()
		l.host().mint()
		l.step(5 * day)
		l.host().mint()
	},
	"name ahead keeps the offset": func(l *lab) {
		h := l.host()
		for _, step := range []time.Duration{5 * day, 5 * day} {
			l.step(step)
			h.mintN("user", 1)
		}
		l.step(-5 * day)
		h.mint()
		l.step(-5 * day)
		l.server.Do("SAVE")
		h.mint()
		l.server.Restart()
		l.host().mintN("user", 1)
		l.step(3 * day)
		l.host().mint()
	},

	"silent rollback": func(l *lab) {
		witness := l.host()
		witness.mint()
		rollBack := l.snapshot()
		witness.mint()
		l.host().mintN("user", 1)
		rollBack()
		l.host().mintN("a third", 1) // so that no calls seem to be missing
		witness.mint()
		l.open(false).mintN("user", 1)
	},
	"rollback noticed by any name": func(l *lab) {
		witness, rollBack := l.host(), l.snapshot()
		l.host().mintN("user", 1)
		witness.mint()
		rollBack()
		witness.lose.Store(true)
		witness.mintN("a third", 1)
		l.host().mintN("user", 1)
	},
	"draw by the first release": func(l *lab) {
		l.step(5 * day)
		l.server.Do("HSET", "icr:state", "era", 1, "offset", 1<<30, "ends", noon.Add(1000*day).Unix())
		require.Greater(l, l.host().mint().Sequence(), apart)
	},
	"ended offset stays ended": func(l *lab) {
		h := l.host()
		l.restart()
		h.mint()
		l.step(3 * day)
		before := h.mint()
		l.step(-time.Second)
		require.Equal(l, before+1, h.mint(), "as hosts of the first release would have it")
	},
	"field of the hash deleted": func(l *lab) {
		l.server.Do("HDEL", "icr:state", "born")
		l.host().mint()
	},
	"one loss draws once": func(l *lab) {
		h, rollBack := l.host(), l.snapshot()
		for range 4 {
			rollBack()
			l.step(-time.Second)
			for i := range 5 {
				h.mintN(strconv.Itoa(i), 1)
			}
		}
		require.EqualValues(l, 3, h.Stats().Recoveries.Rollback+h.Stats().Recoveries.StateLost)
	},
	"caller's order": func(l *lab) {
		h, rollBack := l.host(), l.snapshot()
		h.mint()
		rollBack()
		l.step(-time.Minute)
		h.mint()
	},
	"caller knows of later seconds": func(l *lab) {
		h := l.host()
		l.server.Do("SAVE")
		l.step(5 * day)
		h.mint()
		l.step(time.Minute)
		l.host().mintN("user", 1)
		l.step(-5 * day)
		l.server.Restart()
		h.mint()
		l.step(5 * day)
		l.host().mintN("user", 1)
	},
	"clock steps back": func(l *lab) {
		before := l.host().mint()
		l.step(-time.Minute)
		require.Greater(l, l.host().mint(), before)
	},

	"wrap": func(l *lab) {
		h := l.host()
		l.server.Do("SET", noonKey, int64(1<<32-5))
		h.mint()
		last := l.host().mintN("order", 10)
		require.Equal(l, noon.Add(time.Second), utc.Time(last))
		require.Equal(l, noon.Add(time.Second), utc.Time(last-9))
		require.EqualValues(l, int64(1<<32+6), l.server.Int("GET", noonKey))
	},
	"Java passes the wrap": func(l *lab) {
		l.host().mint()
		l.server.Do("SET", noonKey, int64(1<<32))
		l.host().mint()
	},
	"wraps do not outrun the clock": func(l *lab) {
		h := l.host()
		h.mint()
		nearWrap(l.server)
		h.mintN("order", 10)
		nearWrap(l.server)
		_, err := h.tryMint("order", 10)
		require.ErrorContains(l, err, "next second")
		h.mintN("user", 1)
		l.step(time.Second + 50*time.Millisecond)
		require.Equal(l, noon.Add(2*time.Second), utc.Time(h.mintN("order", 10)))
	},

	"day key lowered": func(l *lab) {
		h := l.host()
		h.mint()
		l.host().mintN("order", 9)
		l.server.Do("SET", noonKey, 7)
		h.mint()
		require.EqualValues(l, 11, l.server.Int("GET", noonKey))
		require.Positive(l, l.server.Int("TTL", noonKey))
	},
	"TTL on a Java host's key": func(l *lab) {
		l.server.Do("INCR", noonKey)
		l.host().mint()
		require.Positive(l, l.server.Int("TTL", noonKey))
	},
	"TTL lengthened, never shortened": func(l *lab) {
		l.host().mint()
		l.open(false, redisid.WithRetention(900*day)).mint()
		l.host().mint()
		require.Greater(l, l.server.Int("TTL", noonKey), int64(899*86400))
	},
	"only the declared day": func(l *lab) {
		l.step(day)
		l.host().mint()
		require.Equal(l, []string{"icr:order:2031:05:18"}, l.server.Keys("icr:order:*"))
	},
	"bad key fails one name": func(l *lab) {
		h := l.host()
		h.mint()
		l.step(day)
		l.server.Do("SET", "icr:order:2031:05:18", "mine")
		h.refused(redisid.ErrBadKey, "icr:order:2031:05:18")
	},
	"damaged record": func(l *lab) {
		l.server.Do("HSET", "icr:state", "name:order", "mine 5")
		l.host().refused(redisid.ErrBadKey, "damaged")
	},
	"count too large to be exact": func(l *lab) {
		l.server.Do("SET", noonKey, int64(1<<60))
		l.host().refused(redisid.ErrBadKey, "too large")
		require.EqualValues(l, int64(1<<60), l.server.Int("GET", noonKey))
	},
	"each name of a call has its own record": func(l *lab) {
		h := l.host()
		var last atomic.Pointer[[]string]
		keep := func(args []string) { last.Store(&args) }
		h.intercept.Store(&keep)
		h.mint()
		record := l.server.Text("HGET", "icr:state", "name:order")
		l.server.Do("HSET", "icr:state", "name:user", strings.Replace(record, "2022", "2021", 1))

		// The same call again, with a second name.
		call := *last.Load()
		both := slices.Concat([]string{call[1], "3"}, call[3:5], []string{"icr:user:2031:05:17"}, call[5:13], []string{"name:user"})
		require.Regexp(l, `\n\d+\nepoch 2021-01-01Z$`, l.server.Text("EVAL", redis.Args{}.AddFlat(both)...))
	},
	"another epoch": func(l *lab) {
		l.host().mint()
		east := l.open(false, redisid.WithEpoch(time.Date(2022, 1, 1, 0, 0, 0, 0, time.FixedZone("", 8*3600))))
		east.refused(redisid.ErrEpochMismatch, "epoch 2022-01-01Z, and this host has 2022-01-01+08:00")
	},
	"before the epoch": func(l *lab) {
		l.at(time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC))
		l.host().refused(redisid.ErrClock, "before the epoch")
	},
	"year 2090": func(l *lab) {
		h := l.host()
		l.at(utc.Time(math.MaxInt64))
		h.mint()
		l.step(time.Second)
		h.refused(redisid.ErrExhausted, "2090-01-19T03:14:07Z")
	},
}

func (l *lab) offsetLastsTwoDays() {
	h := l.host()
	h.mint()
	l.step(day)
	require.Greater(l, h.mint().Sequence(), apart)
	l.step(day)
	require.EqualValues(l, 1, h.mint().Sequence())
}

func twoPrimaries(l *lab) {
	successor, old, promoted := l.replica(), l.host(), l.host()
	old.mint()
	successor.CatchUp(l.server)
	successor.Promote()
	for range 3 {
		old.mintN("order", redisid.MaxN)
		promoted.on(successor).mintN("order", redisid.MaxN)
		l.step(time.Second)
	}
}

var idCuts = map[string]cut{}
