package faults

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

func TestServerGuards(t *testing.T) {
	t.Parallel()
	testGuards(t, "server.lua", []guard{
		{"no TIME", "if time.err then", "if false then", func(l *lab) {
			l.server.Do("ACL", "SETUSER", "default", "-time")
			l.host().refused(redisid.ErrRefused, "TIME in scripts")
		}},
		{"INFO denied", "return redis.error_reply('NOINFO ' .. info.err)", "", func(l *lab) {
			l.server.Do("ACL", "SETUSER", "default", "-info")
			l.host().refused(redisid.ErrRefused, "+info|replication")
		}},
		{"writable replica", "not find(info, 'role:master', 1, true)", "false", func(l *lab) {
			l.host().on(l.replica("--replica-read-only", "no")).refused(redisid.ErrUnavailable, "replica")
		}},
		{"replaced primary", "server == ARGV[2]", "false", func(l *lab) {
			successor, h := l.replica(), l.host()
			successor.Promote()
			h.on(successor).mint()
			h.on(l.server).refused(redisid.ErrUnavailable, "taken over")
		}},
	})
}

func TestMintGuards(t *testing.T) {
	t.Parallel()
	testGuards(t, "mint.lua", []guard{
		{"exact arithmetic", "format('%d%06d', second * 4294 + (units - rest) / 1e6, rest)", "format('%.0f', second * WRAP + low)", func(l *lab) {
			require.Equal(l, utc.MinID(noon)+1, l.host().mint())
		}},
		{"unknown format", "stored[1] and stored[1] ~= FORMAT", "false", func(l *lab) {
			l.server.Do("HSET", "icr:state", "format", 2)
			l.host().refused(redisid.ErrRefused, "upgrade")
		}},

		{"short path: same server", "stored[2] == server and ", " ", func(l *lab) {
			h := l.host()
			h.mint()
			l.server.Do("SAVE")
			l.host().mint()
			l.server.Restart()
			h.mint()
		}},
		{"short path: same hash", " and stored[3] == ARGV[6]", "", newcomerHidesLoss},
		{"short path: same record", "find(record, recordStart, 1, true) == 1", "true", func(l *lab) {
			h := l.host()
			h.mint()
			l.step(time.Second)
			ahead := l.host().mint()
			l.step(-time.Second)
			require.Greater(l, h.mint(), ahead)
		}},
		{"short path: same caller", "find(seen, seenStart, 1, true) == 1", "true", func(l *lab) {
			h := l.host()
			h.mintN("order", 5)
			rollBack := l.snapshot()
			l.step(day)
			h.mint()
			l.step(-day)
			rollBack()
			l.server.Do("SET", "icr:order:2031:05:18", 5)
			h.mint()
		}},
		{"short path: no rollback", "lastLow >= sub(seen, #seenStart + 1) + 0", "true", silentRollback},
		{"short path: day key whole", "low > lastLow and high", "high", dayKeyLowered},
		{"short path: no wrap", " and high < WRAP", "", wrap},
		{"short path: counted once", "else\n          redis.call('DECRBY', key, n)", "", wrap},

		{"emptied server waits", "now == born and latest == 0", "false", func(l *lab) {
			l.host().mint()
			l.step(time.Second)
			l.server.Do("FLUSHALL")
			l.host().refused(redisid.ErrUnavailable, "next second")
			l.step(time.Second)
			require.Less(l, l.host().mint().Sequence(), uint32(1<<29))
		}},
		{"loss that a newcomer hid", "ARGV[6] ~= stored[3] and era == 0", "not stored[1]", newcomerHidesLoss},
		{"known loss draws", "recovered('StateLost', 0)\n  draw(0, 0)", "", func(l *lab) {
			witness := l.host()
			witness.mintN("another", 1)
			l.step(2 * time.Second)
			l.host().mint()
			l.server.Do("FLUSHALL")
			l.step(-time.Second)
			_, err := witness.tryMint("a third", 1)
			require.ErrorContains(l, err, "next second")
			l.step(time.Second)
			l.host().mint()
		}},
		{"Cluster draws", "draw(0, 0)\n  born", "born", clusterFlushed},
		{"Cluster does not wait", "born, latest = 0, now", "", clusterFlushed},
		{"new primary draws", "recovered('NewPrimary', 0)\n  draw(offset, 0)", "changed, offset, ends = true, 0, 0", func(l *lab) { twoPrimaries(l, false) }},
		{"new primary skips a second", "earliest = earliest + 1", "", func(l *lab) {
			h := l.host()
			l.server.Do("SAVE")
			l.server.Restart() // late in the second, so the offset is high
			h.mint()
			l.server.Do("SAVE")
			l.step(5*time.Second + 100*time.Millisecond)
			lost := h.mint()
			l.server.Restart()
			require.Greater(l, l.host().mint(), lost)
		}},
		{"offset avoids the last", "offset > avoid - APART", "false", func(l *lab) { twoPrimaries(l, true) }},
		{"offset avoids zero", "offset = APART + micros", "offset = micros", func(l *lab) {
			l.server.Do("SAVE")
			l.server.Restart() // late in the second, so the offset is high
			l.host().mint()
			l.server.Do("SAVE")
			l.step(5*time.Second + 100*time.Millisecond)
			l.server.Restart()
			require.Greater(l, l.host().mint().Sequence(), uint32(1<<29))
		}},
		{"offset rises with time", "micros * 2000", "0", func(l *lab) {
			l.server.Do("SAVE")
			for range 3 {
				l.server.Restart()
				l.step(10 * time.Millisecond)
				l.host().mintN("order", 1000)
			}
		}},
		{"offset outlasts the clock's highest", "now - epoch, latest - epoch)", "now - epoch)", func(l *lab) {
			h := l.host()
			l.step(5 * day)
			h.mint()
			l.step(-5 * day)
			l.server.Do("SAVE")
			h.mint()
			l.server.Restart()
			l.host().mint()
		}},
		{"offset is never cut short", "math.max(ends, epoch + second", "(epoch + second", func(l *lab) {
			h := l.host()
			rollBack := l.snapshot()
			l.step(5 * day)
			h.mintN("order", 10)
			l.step(-5 * day)
			rollBack()
			h.mint()
			l.server.Do("SAVE")
			l.server.Restart()
			require.Greater(l, l.host().mint().Sequence(), uint32(1<<29))
		}},
		{"offset ends", "epoch + second < ends and offset or 0", "offset", func(l *lab) {
			h := l.host()
			l.server.Do("SAVE")
			l.server.Restart()
			h.mint()
			l.step(day)
			require.Greater(l, h.mint().Sequence(), uint32(1<<29))
			l.step(day)
			require.EqualValues(l, 1, h.mint().Sequence())
		}},

		{"rollback draws", "draw((seenLow - lastCount) % WRAP, seenSecond)", "", silentRollback},
		{"rollback draws once", "seenEra >= era or", "true or", func(l *lab) {
			h, rollBack := l.host(), l.snapshot()
			for range 2 {
				rollBack()
				for i := range 5 {
					h.mintN(strconv.Itoa(i), 1)
				}
			}
			require.EqualValues(l, 1, h.Stats().Recoveries.Rollback)
		}},
		{"rollback draws for seconds beyond the offset", " or epoch + seenSecond + 1 >= ends", "", func(l *lab) {
			h := l.host()
			l.server.Do("SAVE")
			l.step(5 * day)
			h.mint()
			l.step(time.Second)
			l.host().mint()
			l.step(-5 * day)
			l.server.Restart()
			h.mintN("order", 1)
			h.mintN("order", 1)
		}},
		{"caller's order", "lastSecond, lastLow = seenSecond, seenLow", "", func(l *lab) {
			h, rollBack := l.host(), l.snapshot()
			h.mint()
			rollBack()
			l.step(-time.Minute)
			h.mint()
		}},
		{"clock steps back", "math.max(earliest, lastSecond)", "earliest", func(l *lab) {
			before := l.host().mint()
			l.step(-time.Minute)
			require.Greater(l, l.host().mint(), before)
		}},
		{"order takes the next second", "second > lastSecond or low > lastLow", "true", forcedTwice},
		{"forced second is counted once", "moves.\n    redis.call('DECRBY', key, n)", "", forcedTwice},
		{"one forced second a second", "if forcedAt == now then", "if false then", forcedTwice},
		{"wrap", "(count - n + shift) % WRAP + n >= WRAP", "false", wrap},

		{"day key restored", "count = redis.call('INCRBY', key, format('%d', lost))", "", dayKeyLowered},
		{"day key loss avoids Java's IDs", "if epoch + second + 1 >= ends then", "if false then", func(l *lab) {
			h := l.host()
			h.mint()
			l.host().took("order", span{int64(utc.MinID(noon)) + l.server.Int("INCR", noonKey), 1})
			l.server.Do("DEL", noonKey)
			h.mint()
		}},
		{"TTL on a Java host's key", "redis.call('EXPIREAT', key, format('%d', expiry))", "", func(l *lab) {
			l.server.Do("INCR", noonKey)
			l.host().mint()
			require.Positive(l, l.server.Int("TTL", noonKey))
		}},
		{"TTL never shortened", " and redis.call('TTL', key) < expiry - now - 1", "", func(l *lab) {
			l.server.Do("SET", noonKey, 1, "EX", 900*86400)
			l.host().mint()
			require.Greater(l, l.server.Int("TTL", noonKey), int64(899*86400))
		}},
		{"only declared keys", "day < 0 or day >= daysPerName", "false", func(l *lab) {
			l.step(-day)
			l.host().mint()
			require.EqualValues(l, 1, l.server.Int("GET", "icr:order:2031:05:16"))
		}},
		{"bad key fails one name", "return 'key ' .. count.err", "", func(l *lab) {
			l.server.Do("SET", noonKey, "mine")
			l.host().refused(redisid.ErrBadKey, noonKey)
		}},
		{"count too large to be exact", "count >= 2 ^ 53", "false", func(l *lab) {
			l.server.Do("SET", noonKey, int64(1<<60))
			l.host().refused(redisid.ErrBadKey, "too large")
			require.EqualValues(l, int64(1<<60), l.server.Int("GET", noonKey))
		}},
		{"another epoch", "itsEpoch ~= epochText", "false", func(l *lab) {
			l.host().mint()
			east := l.open(false, redisid.WithEpoch(time.Date(2022, 1, 1, 0, 0, 0, 0, time.FixedZone("", 8*3600))))
			east.refused(redisid.ErrEpochMismatch, "epoch 2022-01-01Z, and this host has 2022-01-01+08:00")
		}},
		{"before the epoch", "earliest < 0", "false", func(l *lab) {
			l.at(time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC))
			l.host().refused(redisid.ErrClock, "before the epoch")
		}},
		{"year 2090", "while second < 2 ^ 31 do", "while true do", func(l *lab) {
			h := l.host()
			l.at(utc.Time(math.MaxInt64))
			h.mint()
			l.step(time.Second)
			h.refused(redisid.ErrExhausted, "2090-01-19T03:14:07Z")
		}},
	})
}

func silentRollback(l *lab) {
	witness, other := l.host(), l.host()
	witness.mint()
	rollBack := l.snapshot()
	witness.mint()
	other.mintN("user", 1)
	rollBack()
	witness.mint()
	l.host().mintN("user", 1)
}

func newcomerHidesLoss(l *lab) {
	witness := l.host()
	witness.mint()
	l.host().mintN("order", 10)
	l.server.Do("FLUSHALL")
	l.step(-5 * time.Second)
	newcomer := l.host()
	newcomer.refused(redisid.ErrUnavailable, "next second")
	l.step(5 * time.Second)
	_, err := newcomer.NextN(ctx, "order", 2) // these do repeat: it has no history, and the clock was behind
	require.NoError(l, err)
	witness.mint()
}

func dayKeyLowered(l *lab) {
	h := l.host()
	h.mint()
	l.host().mintN("order", 9)
	l.server.Do("DECRBY", noonKey, 3)
	h.mint()
	require.EqualValues(l, 11, l.server.Int("GET", noonKey))
}

func wrap(l *lab) {
	h := l.host()
	l.server.Do("SET", noonKey, int64(1<<32-5))
	h.mint()
	last := h.mintN("order", 10)
	require.Equal(l, noon.Add(time.Second), utc.Time(last))
	require.Equal(l, noon.Add(time.Second), utc.Time(last-9))
	require.EqualValues(l, int64(1<<32+6), l.server.Int("GET", noonKey))
}

func clusterFlushed(l *lab) {
	for range 3 {
		l.open(true).mintN("order", 100)
		l.server.Do("FLUSHALL")
		l.step(10 * time.Millisecond)
	}
}

func twoPrimaries(l *lab, underOffset bool) {
	successor := l.replica()
	if h := l.host(); underOffset {
		h.mint()
		l.server.Do("DEL", noonKey)
		h.mint()
	} else {
		// Attaching the replica changed the replid, which drew an offset. Let it end.
		l.step(-3 * day)
		h.mint()
		l.step(3 * day)
	}
	successor.CatchUp(l.server)
	successor.Promote()
	old, promoted := l.host(), l.host().on(successor)
	for range 3 {
		old.mintN("order", redisid.MaxN)
		promoted.mintN("order", redisid.MaxN)
		l.step(time.Second)
	}
}

// forcedTwice lowers the offset twice within a second, as repeated draws may.
func forcedTwice(l *lab) {
	under := func(offset int64) *host {
		l.server.Do("HSET", "icr:state", "offset", offset, "ends", noon.Add(day).Unix())
		return l.host()
	}
	first := under(3 << 30).mint()
	require.Greater(l, under(2<<30).mint(), first)
	require.EqualValues(l, 2, l.server.Int("GET", noonKey))
	h := under(1 << 30)
	h.refused(redisid.ErrUnavailable, "next second")
	l.step(time.Second)
	require.Equal(l, noon.Add(2*time.Second), utc.Time(h.mint()))
}

func TestSequenceGuards(t *testing.T) {
	t.Parallel()
	testGuards(t, "sequence.lua", []guard{
		{"missing counter", "return refuse('missing')", "counter = '0'", func(l *lab) {
			l.host().noValue(redisid.ErrNoSequence)
		}},
		{"new primary skips", "lastServer ~= server", "false", restoredTwice},
		{"skip grows with time", "1e5 * math.sqrt(elapsed) + 10 * recent * (1 + elapsed)", "0", restoredTwice},
		{"skip grows with demand", " + 10 * recent * (1 + elapsed)", "", func(l *lab) {
			_, err := l.host().create(0).tryValue(redisid.MaxN)
			require.NoError(l, err)
			l.server.Do("SAVE")
			lost := l.server.Int("INCRBY", "ids_s", redisid.MaxN)
			l.server.Restart()
			require.Greater(l, l.host().value(), lost)
		}},
		{"skip has a limit", "(1 + elapsed), 1e15)", "(1 + elapsed), math.huge)", func(l *lab) {
			l.host().create(0)
			l.server.Do("HSET", "ids:s:seq", "recent", int64(1e10))
			l.server.Do("SAVE")
			l.step(5000 * day)
			l.server.Restart()
			require.EqualValues(l, int64(1e15+1), l.host().value())
		}},
		{"primary that came between", "skip = 2 * skip", "", func(l *lab) {
			l.host().create(0).value()
			successor := l.replica() // which changes the primary's replid
			successor.Promote()
			old := l.host().value()
			require.Greater(l, l.host().on(successor).value(), old+500_000)
		}},
		{"caller knows of the failover", "(seen ~= '' and ARGV[1]) or ", "", func(l *lab) {
			l.server.Do("SET", "ids_s", 20)
			l.server.Do("SAVE")
			h := l.host()
			h.value()
			l.server.Restart()
			require.Greater(l, h.value(), int64(1e6))
		}},
		{"counter behind", "highest ~= '' and below(counter, highest)", "false", counterBehind},
		{"one witness stops all", "highest ~= (stored[3] or '')", "false", counterBehind},
		{"comparison is exact", "return #a < #b or (#a == #b and a < b)", "return a + 0 < b + 0", func(l *lab) {
			l.host().create(1 << 62).value()
			l.server.Do("DECR", "ids_s")
			l.host().noValue(redisid.ErrSequenceBehind)
		}},
		{"create once", "elseif counter then", "elseif false then", func(l *lab) {
			require.ErrorIs(l, l.host().create(0).CreateSequence(ctx, "s", 5), redisid.ErrSequenceExists)
		}},
		{"create survives a lost reply", "stored[6] == nonce and counter", "false", func(l *lab) {
			h := l.host()
			h.lose.Store(true)
			h.create(0)
		}},
		{"create does not restart", "highest ~= '' and below(amount, highest)", "false", func(l *lab) {
			l.host().create(0).value()
			l.server.Do("DEL", "ids_s")
			require.ErrorIs(l, l.host().CreateSequence(ctx, "s", 0), redisid.ErrSequenceBehind)
		}},
		{"restore never lowers", "higher(higher(counter or '', highest), amount)", "amount", func(l *lab) {
			l.server.Do("SET", "ids_s", int64(1e12))
			require.Greater(l, l.host().restore(5).value(), int64(1e12))
		}},
		{"restore skips", "counter = advance(skip)\n  after", "counter = advance(0)\n  after", func(l *lab) {
			l.at(noon)
			require.Greater(l, l.host().restore(5).value(), int64(1e6))
		}},
		{"restore clears large blocks", "math.min(16 * math.abs(tonumber(amount)), 2 ^ 33)", "0", func(l *lab) {
			h, served := l.host().create(0), int64(5e6)
			gulp := h.Sequence("s")
			for range served {
				_, _ = gulp.Next(ctx)
			}
			require.NoError(l, h.Close())
			held := l.server.Int("GET", "ids_s")
			l.server.Do("FLUSHALL")
			l.at(noon)
			require.Greater(l, l.host().restore(served).value(), held)
		}},
		{"restores land apart", " + clock % 60 * 1e6", "", func(l *lab) {
			for range 2 {
				l.server.Do("FLUSHALL")
				l.step(10 * time.Millisecond)
				l.host().restore(5).value()
			}
		}},
		{"end of int64", "redis.call('SET', KEYS[1], HIGHEST)", "", func(l *lab) {
			h := l.host().create(math.MaxInt64 - 1)
			value, err := h.tryValue(20)
			require.NoError(l, err)
			require.EqualValues(l, int64(math.MaxInt64), value)
			h.noValue(redisid.ErrExhausted)
		}},
		{"counter is no integer", "kinds[1] ~= 'none' and not (counter and isInt64(counter))", "false", func(l *lab) {
			l.server.Do("SET", "ids_s", "mine")
			require.ErrorIs(l, l.host().RestoreSequence(ctx, "s", 12345), redisid.ErrBadKey)
		}},
		{"state is no hash", "kinds[2] ~= 'none' and kinds[2] ~= 'hash'", "false", func(l *lab) {
			l.server.Do("SET", "ids:s:seq", "mine")
			l.host().noValue(redisid.ErrBadKey)
		}},
		{"unknown format", "stored[1] and stored[1] ~= FORMAT", "false", func(l *lab) {
			h := l.host().create(0)
			l.server.Do("HSET", "ids:s:seq", "format", 2)
			h.noValue(redisid.ErrRefused)
		}},
	})
}

func restoredTwice(l *lab) {
	l.host().create(0).value()
	l.server.Do("SAVE")
	for range 3 {
		l.step(100 * time.Millisecond)
		l.server.Restart()
		l.host().value()
	}
}

func counterBehind(l *lab) {
	witness := l.host().create(0)
	rollBack := l.snapshot()
	witness.value()
	rollBack()
	witness.noValue(redisid.ErrSequenceBehind)
	l.host().noValue(redisid.ErrSequenceBehind)
}
