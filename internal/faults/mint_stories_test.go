package faults

import (
	"math"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/store"
)

const (
	// apart is the least distance of an offset from zero, and from the one before.
	apart = uint32(1 << 29)
	// mostLead is how far terms can put the second ahead of the clock: four at once, and one that waits.
	mostLead = 5
)

// mintStories say what must hold of IDs. Any repeat, or any host's IDs going down, also fails one.
var mintStories = map[string]func(*lab){
	"exact arithmetic": func(l *lab) { require.Equal(l, utc.MinID(noon)+1, l.host().mint()) },
	"unknown format": func(l *lab) {
		h := l.host()
		h.mint()
		l.server.Do("HSET", "icr:state", "format", 3)
		h.refused(redisid.ErrRefused, "format 3")
	},

	"emptied server waits": func(l *lab) {
		l.host().mint()
		l.server.Do("FLUSHALL")
		newcomer := l.witness()
		newcomer.try(1)
		newcomer.try(1)
		require.ErrorContains(l, l.tryOpen(), "next second")
		l.step(time.Second)
		require.EqualValues(l, 1, l.open(false).mint().Sequence())
	},
	"loss that a newcomer hid": func(l *lab) {
		witness := l.witness()
		witness.take(1)
		l.step(2 * time.Second)
		l.host().mintN("order", 10)
		l.server.Do("FLUSHALL")
		l.step(-time.Second)
		l.stranger().try(1) // makes the hash
		l.step(time.Second)
		witness.take(10)
	},
	"known loss starts a term": func(l *lab) {
		witness := l.witness()
		witness.take(1)
		l.step(2 * time.Second)
		l.host().mintN("order", 10)
		l.server.Do("FLUSHALL")
		l.step(-time.Second)
		witness.try(1)
		l.step(time.Second)
		l.stranger().take(10)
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
	"caller changes primary within a second": func(l *lab) {
		l.restart() // so that the next offset is lower
		witness, other := l.witness(), l.stranger()
		witness.take(1)
		other.server = l.replica()
		other.server.Promote()
		for range 5 { // so that no calls seem to be missing
			other.take(1)
		}
		l.step(2 * time.Second)
		witness.take(1)
		witness.server = other.server
		witness.take(1)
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
	"new primary behind the second": func(l *lab) {
		before := l.host().mint()
		l.step(-time.Minute)
		l.restart()
		require.Greater(l, l.stranger().take(1), before)
	},
	"offset avoids zero": func(l *lab) {
		l.restart()
		l.host().mint()
		l.step(5*time.Second + 100*time.Millisecond)
		l.restart()
		require.Greater(l, l.host().mint().Sequence(), apart)
	},
	"offset avoids the caller's": func(l *lab) {
		witness := l.witness()
		l.restart()
		lost := witness.take(1)
		l.step(time.Minute)
		l.server.Restart()
		require.Greater(l, math.Abs(float64(witness.take(1).Sequence())-float64(lost.Sequence())), float64(apart))
	},
	"offset rises with time": func(l *lab) {
		l.server.Do("SAVE")
		for range 3 {
			l.server.Restart()
			l.step(10 * time.Millisecond)
			l.host().mintN("order", 1000)
		}
	},
	"Open under a wrong clock": func(l *lab) {
		l.step(1000 * day)
		l.open(false)
		l.step(-1000 * day)
		require.Equal(l, utc.MinID(noon)+1, l.host().mint())
	},
	"clock reaches lost seconds": func(l *lab) {
		h := l.host()
		l.server.Do("SAVE")
		l.step(5 * day)
		h.mint()
		l.step(-5 * day)
		l.server.Restart()
		l.host().mint()
		l.step(5 * day)
		l.host().mint()
	},
	"restarts do not outrun the clock": func(l *lab) {
		for range mostLead + 2 {
			l.restart()
			l.stranger().try(1)
		}
		require.LessOrEqual(l, l.lead(), int64(mostLead))
		l.step(time.Second)
		l.stranger().try(1) // the last restart's term has its turn
		l.step(time.Second)
		l.host().mint()
	},
	"flushes do not outrun the clock": func(l *lab) {
		witness := l.witness()
		witness.take(1)
		for range 4 * mostLead {
			l.server.Do("FLUSHALL")
			witness.try(1)
		}
		l.step(time.Second)
		witness.try(1) // the last flush's term has its turn
		l.step(time.Second)
		require.WithinDuration(l, l.now, utc.Time(witness.take(1)), mostLead*time.Second)
	},
	"late reply of a replaced primary": func(l *lab) {
		var memory store.Memory
		memory.Learn(store.Header{Term: "2.1.0.0.none", Second: 2, Calls: 1, Replaced: "old"})
		shunning := memory.Shunning
		require.False(l, memory.Learn(store.Header{Term: "1.1.0.0.none", Second: 1, Calls: 1, Replaced: "older"}))
		require.Equal(l, shunning, memory.Shunning)
	},

	"rollback of calls": func(l *lab) {
		witness := l.witness()
		witness.take(1)
		rollBack := l.snapshot()
		witness.take(1)
		rollBack()
		witness.take(1)
	},
	"rollback of seconds": func(l *lab) {
		witness, rollBack := l.witness(), l.snapshot()
		l.step(time.Minute)
		witness.take(1)
		rollBack()
		l.step(-time.Minute)
		l.stranger().take(1) // so that no calls seem to be missing
		witness.take(1)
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
	"term deleted": func(l *lab) {
		l.restart()
		before := l.host().mint()
		l.server.Do("HDEL", "icr:state", "term")
		l.step(-time.Minute)
		l.stranger().try(1)
		l.step(time.Second)
		require.Greater(l, l.stranger().take(1), before)
	},
	"one loss starts one term": func(l *lab) {
		h, rollBack := l.host(), l.snapshot()
		for range 4 {
			rollBack()
			l.step(-time.Minute)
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
		before := l.stranger().take(1)
		l.step(-time.Minute)
		require.Greater(l, l.stranger().take(1), before)
	},

	"wrap": func(l *lab) {
		h := l.host()
		l.server.Do("SET", noonKey, int64(1<<32-5))
		h.mint()
		last := l.stranger().take(10)
		require.Equal(l, noon.Add(time.Second), utc.Time(last))
		require.Equal(l, noon.Add(time.Second), utc.Time(last-9))
		require.EqualValues(l, int64(1<<32+6), h.count())
	},
	"Java passes the wrap": func(l *lab) {
		o := l.stranger()
		o.take(10)
		l.server.Do("SET", noonKey, int64(1<<32))
		o.take(1)
		o.take(1)
	},
	"wraps do not outrun the clock": func(l *lab) {
		h := l.host()
		h.mint()
		for range mostLead - 1 {
			nearWrap(l.server)
			h.mintN("order", 10)
		}
		nearWrap(l.server)
		_, err := h.tryMint("order", 10)
		require.ErrorContains(l, err, "next second")
		l.step(time.Second)
		require.Equal(l, noon.Add(mostLead*time.Second), utc.Time(h.mintN("order", 10)))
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
	"day key lost after Java's counts": func(l *lab) {
		l.stranger().take(1)
		l.server.Do("INCRBY", noonKey, 2)
		l.stranger().take(1)
		l.server.Do("DEL", noonKey)
		l.stranger().take(10)
	},
	"TTL after a flush": func(l *lab) {
		h := l.host()
		h.mint()
		l.server.Do("FLUSHALL")
		h.mint()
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
		l.server.Do("EXPIRE", noonKey, 1000*86400)
		l.host().mint()
		require.Greater(l, l.server.Int("TTL", noonKey), int64(999*86400))
	},
	"only the declared day": func(l *lab) {
		l.step(day)
		l.host().mint()
		require.Equal(l, []string{"icr:order:2031:05:18"}, l.server.Keys("icr:order:2031*"))
	},
	"bad key is named": func(l *lab) {
		h := l.host()
		h.mint()
		l.step(day)
		l.server.Do("SET", "icr:order:2031:05:18", "mine")
		h.refused(redisid.ErrBadKey, "icr:order:2031:05:18")
	},
	"bad key fails one name": func(l *lab) {
		l.server.Do("SET", noonKey, "mine")
		l.requireOnlyOrderRefused("key")
	},
	"bad history fails one name": func(l *lab) {
		h := l.host()
		h.mint()
		l.server.Do("SET", "icr:order:history", "mine")
		l.requireOnlyOrderRefused("history")
		require.EqualValues(l, 1, l.server.Int("GET", noonKey))
	},
	"each name of a call has its own record": func(l *lab) {
		l.open(false, east).mint()
		l.requireOnlyOrderRefused("epoch 1640966400 28800")
	},
	"damaged record": func(l *lab) {
		l.server.Do("HSET", "icr:state", "icr:order:history", "mine 5")
		l.host().refused(redisid.ErrBadKey, "damaged")
	},
	"count too large to be exact": func(l *lab) {
		l.server.Do("SET", noonKey, int64(1<<60))
		l.host().refused(redisid.ErrBadKey, "too large")
		require.EqualValues(l, int64(1<<60), l.server.Int("GET", noonKey))
	},
	"negative amount": func(l *lab) {
		o := l.stranger()
		o.take(10)
		const isKnown = "1"
		answers := o.answers([]string{"order"}, o.date, -5, "", "", "", "", "", isKnown)
		o.take(1)
		require.Equal(l, []string{"arguments"}, answers)
	},
	"date spelled another way": func(l *lab) {
		o := l.stranger()
		require.Equal(l, []string{"arguments"}, o.answers([]string{"order"}, "0"+strconv.FormatInt(o.date, 10), 1))
	},
	"amount spelled another way": func(l *lab) {
		o := l.stranger()
		require.Equal(l, []string{"arguments"}, o.answers([]string{"order"}, o.date, "10.0"))
	},
	"retention that is negative": func(l *lab) {
		o := l.stranger()
		lines, err := o.eval(l.server, o.keys("order"), epochArg, 0, o.date, -86400, 1)
		require.NoError(l, err)
		require.Equal(l, []string{"arguments"}, lines[1:])
	},
	"epoch that is no midnight": func(l *lab) {
		o := l.stranger()
		lines, err := o.eval(l.server, o.keys("order"), epochArg, 3600, o.date, retentionArg, 1)
		require.NoError(l, err)
		require.Equal(l, []string{"arguments"}, lines[1:])
	},
	"another epoch": func(l *lab) {
		h := l.host()
		h.mint()
		other := l.open(false, east)
		for range 2 {
			other.refused(redisid.ErrEpochMismatch, "epoch 2022-01-01Z, and this host has 2022-01-01+08:00")
		}
		require.EqualValues(l, 1, h.count())
	},
	"another epoch, after a call that failed part-way": func(l *lab) {
		l.host().mint()
		other := l.open(false, east)
		l.server.Do("ACL", "SETUSER", "default", "-incrby")
		other.refused(redisid.ErrRefused, "")
		l.server.Do("ACL", "SETUSER", "default", "+incrby")
		other.refused(redisid.ErrEpochMismatch, "epoch")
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

	"reset outranks memory": func(l *lab) {
		h := l.host()
		l.step(time.Hour)
		h.mint()
		l.step(-time.Hour)
		l.repair(l.operator().Reset(ctx, "order"))
		clear(h.last)
		require.Equal(l, noon.Add(time.Second), utc.Time(h.mint()))
	},
	"later epoch keeps order": func(l *lab) {
		before := l.host().mint()
		later := l.setEpoch(day)
		require.Greater(l, l.open(false, later).mint(), before)
	},
	"reset keeps a later epoch's order": func(l *lab) {
		before := l.host().mint()
		later := l.setEpoch(day)
		l.step(10 * day)
		l.host().mintN("user", 1)
		l.step(-10 * day)
		l.repair(l.operator().Reset(ctx, "order"))
		require.Greater(l, l.open(false, later).mint(), before)
	},
}

var east = redisid.WithEpoch(time.Date(2022, 1, 1, 0, 0, 0, 0, time.FixedZone("", 8*3600)))

// lead returns by how many seconds the state hash is ahead of the clock.
func (l *lab) lead() int64 { return l.server.Int("HGET", "icr:state", "second") - l.now.Unix() }

func (l *lab) requireOnlyOrderRefused(refusal string) {
	o := l.stranger()
	require.Equal(l, []string{refusal, (utc.MinID(noon) + 1).String()}, o.answers([]string{"order", "user"}, o.date, 1, 1))
}

func (l *lab) operator() *admin.Deployment { return admin.Of(l.open(false).Generator) }

func (l *lab) repair(repair admin.Repair, err error) {
	require.NoError(l, err)
	require.NotNil(l, repair.Apply, repair.Says)
	require.NoError(l, repair.Apply(ctx))
}

// setEpoch moves the epoch of order, and its midnight with it. It returns the option for that epoch.
func (l *lab) setEpoch(by time.Duration) redisid.Option {
	epoch := store.Epoch{Unix: epochArg + int64(by/time.Second), Zone: int64(-by % day / time.Second)}
	l.repair(l.operator().SetEpoch(ctx, "order", epoch, true))
	return redisid.WithEpoch(time.Unix(epoch.Unix, 0).In(time.FixedZone("", int(epoch.Zone))))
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
