package faults

import (
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

// At this rate a sequence has room for 12,000 values, of which 6,000 are the margin.
var slow = redisid.WithRate(100)

// sequenceStories say what must hold of a sequence. Any repeat also fails one.
var sequenceStories = map[string]func(*lab){
	"missing counter": func(l *lab) { l.host().noValue(redisid.ErrNoSequence) },
	"snapshot restored again and again": func(l *lab) {
		l.host().create(0, slow).value()
		l.server.Do("SAVE")
		for range 3 {
			l.server.Restart()
			l.host().afterSkip()
		}
	},
	"burst lost": func(l *lab) {
		h := l.host().create(0, slow)
		l.server.Do("SAVE")
		h.values(5000)
		_, err := h.tryValues(10_000)
		require.ErrorContains(l, err, "raise its rate")
		require.NoError(l, h.Close()) // or its heartbeat may come first, with a line of its own
		l.server.Restart()
		l.host().afterSkip()
	},
	"restart with the clock behind": func(l *lab) {
		h := l.host().create(0, slow)
		l.server.Do("SAVE")
		h.drain(3)
		l.step(-time.Hour)
		l.server.Restart()
		l.host().afterSkip()
	},
	"host's line runs above the snapshot's": func(l *lab) {
		h := l.host().create(0, redisid.WithRate(1000))
		l.server.Do("SAVE")
		h.values(3)
		time.Sleep(100 * time.Millisecond) // which the server's clock does not see, as with a slow call
		l.server.Restart()
		_, _ = h.tryValues(1)
		l.step(50 * time.Millisecond)
		_, _ = h.tryValues(1)
		require.NoError(l, h.Close())

		l.server.Restart()
		other := l.host()
		other.afterSkip()
		l.step(time.Minute)
		other.values(20_000)
	},
	"gap is bounded": func(l *lab) {
		h := l.host().create(0, slow)
		l.step(day)
		require.EqualValues(l, 3, h.values(3))
		l.restart()
		require.Less(l, h.afterSkip(), int64(15_000))
	},
	"old primary serves on": func(l *lab) {
		old, successor := l.host().create(0, slow), l.replica()
		successor.Promote()
		l.host().on(successor).afterSkip()
		for range 2 {
			for _, n := range []int{6000, 6000, 1000, 1000} {
				_, _ = old.tryValues(n)
			}
			_, _ = old.tryValues(100)
			l.step(20 * time.Second)
		}
	},
	"serves just after a skip": func(l *lab) {
		h := l.host().create(0, slow)
		l.restart()
		h.afterSkip()
		h.values(49)
	},
	"skip uses up the room": func(l *lab) {
		l.host().create(0, slow)
		l.restart()
		h := l.host()
		h.afterSkip()
		_, _ = h.tryValues(5000)
		require.NoError(l, h.Close())
		l.server.Restart()
		l.host().afterSkip()
	},
	"caller's line is all but reached": func(l *lab) {
		h := l.host().create(0, redisid.WithRate(1))
		rollBack := l.snapshot()
		l.server.Do("SET", "ids_s", 1000)
		l.server.Do("HSET", "ids:s:seq", "room", 0)
		require.NoError(l, h.AlterSequence(ctx, "s"))
		rollBack()
		require.NoError(l, h.AlterSequence(ctx, "s"))
		h.noValue(redisid.ErrUnavailable) // the old room lies beyond the line
	},
	"spare stock leaves room": func(l *lab) {
		deep := l.host().create(0, slow).Sequence("s", redisid.WithStock(time.Hour))
		_, err := deep.NextN(ctx, 50)
		require.NoError(l, err)
		time.Sleep(2 * time.Second)
		l.host().values(2500)
	},
	"first release's skip reaches the line": func(l *lab) {
		l.host().create(0)
		require.GreaterOrEqual(l, 10*l.server.Int("HGET", "ids:s:seq", "recent"), int64(120*100_000))
	},
	"counter deleted": func(l *lab) { javaCountsOn(l, "DEL", "ids_s") },
	"counter lowered": func(l *lab) { javaCountsOn(l, "SET", "ids_s", 0) },
	"emptied under a host": func(l *lab) {
		witness := l.host().create(0, redisid.WithRate(10_000))
		l.step(time.Hour) // which no host's own clock sees
		witness.value()
		l.host().values(1000)
		l.server.Do("FLUSHALL")
		time.Sleep(100 * time.Millisecond)
		require.Greater(l, witness.afterSkip(), int64(120*10_000+500), "the line rises from the last reply")
	},
	"limits outlive a loss": func(l *lab) {
		h := l.host().create(0, slow, redisid.WithMax(1e6))
		l.server.Do("FLUSHALL")
		l.host().restore(-12_000_000) // by an operator who gives no limits
		h.afterSkip()
		require.Equal(l, "[100 1000000]", l.server.Text("HMGET", "ids:s:seq", "rate", "max"))
	},
	"rollback under a host": func(l *lab) {
		witness := l.host().create(0, slow)
		rollBack, held := l.snapshot(), witness.Sequence("s", redisid.WithBlockSize(100))
		_, err := held.Next(ctx)
		require.NoError(l, err)
		l.host().values(5)
		rollBack()
		witness.afterSkip()
		l.step(time.Minute)
		l.host().values(200)
		awaitAbove(l, held, 12_000)
	},
	"hash evicted under a host": func(l *lab) {
		l.server.Do("SET", "ids_s", 20)
		h := l.host()
		h.value()
		l.host().value()
		l.server.Do("DEL", "ids:s:seq")
		l.server.Do("DECR", "ids_s")
		h.afterSkip()
	},
	"copied to a Cluster": func(l *lab) {
		h := l.host().create(0, slow)
		rollBack := l.snapshot()
		h.values(100)
		rollBack()
		require.Less(l, l.open(true).afterSkip(), int64(15_000))
	},
	"maximum": func(l *lab) {
		h := l.host().create(0, redisid.WithMax(5))
		_, err := h.tryValues(6)
		require.ErrorIs(l, err, redisid.ErrExhausted)
		require.EqualValues(l, 5, h.values(5))
		h.noValue(redisid.ErrExhausted)
		require.ErrorContains(l, h.RestoreSequence(ctx, "s", 6), "past its maximum")
		require.NoError(l, h.AlterSequence(ctx, "s", redisid.WithMax(6)))
		require.EqualValues(l, 6, h.value())
	},
	"no skip past the maximum": func(l *lab) {
		l.host().create(0, redisid.WithMax(9999)).values(3)
		l.restart()
		l.host().noValue(redisid.ErrExhausted)
		require.EqualValues(l, 3, l.server.Int("GET", "ids_s"))
		require.EqualValues(l, 51, l.host().restore(50).value())
	},
	"one witness stops all": func(l *lab) {
		witness := l.host().create(0, redisid.WithMax(9999))
		rollBack := l.snapshot()
		witness.values(3)
		rollBack()
		witness.noValue(redisid.ErrExhausted)
		l.host().noValue(redisid.ErrExhausted)
		l.server.Do("FLUSHALL")
		l.host().restore(-12_000_000)
		require.NoError(l, l.host().AlterSequence(ctx, "s", redisid.WithMax(9999)))
		require.Less(l, witness.afterSkip(), int64(10))
	},
	"comparison is exact": func(l *lab) {
		l.host().create(1 << 62).value()
		l.server.Do("DECR", "ids_s")
		l.host().afterSkip()
	},
	"create once": func(l *lab) {
		require.ErrorIs(l, l.host().create(0).CreateSequence(ctx, "s", 5), redisid.ErrSequenceExists)
	},
	"create survives a lost reply": func(l *lab) {
		h := l.host()
		var once sync.Once
		loseIt := func(args []string) {
			if slices.Contains(args, "create") {
				once.Do(func() { h.lose.Store(true) })
			}
		}
		h.intercept.Store(&loseIt)
		require.EqualValues(l, 1, h.create(0).value())
	},
	"create does not restart": func(l *lab) {
		l.host().create(0).value()
		l.server.Do("DEL", "ids_s")
		require.ErrorIs(l, l.host().CreateSequence(ctx, "s", 0), redisid.ErrSequenceBehind)
	},
	"restore never lowers": func(l *lab) {
		l.server.Do("SET", "ids_s", int64(1e12))
		require.EqualValues(l, int64(1e12+1), l.host().restore(5).value())
	},
	"restore after a loss leaves room": func(l *lab) {
		l.host().create(0).values(1000)
		l.server.Do("FLUSHALL")
		l.host().restore(5).afterSkip()
	},
	"raise reaches held blocks": func(l *lab) {
		held := l.host().create(0).Sequence("s", redisid.WithBlockSize(100_000))
		awaitAbove(l, held, 0)
		l.host().restore(500_000)
		awaitAbove(l, held, 500_000)
	},
	"counter is no integer": func(l *lab) {
		l.server.Do("SET", "ids_s", "mine")
		require.ErrorIs(l, l.host().RestoreSequence(ctx, "s", 12345), redisid.ErrBadKey)
	},
	"state is no hash": func(l *lab) {
		l.server.Do("SET", "ids:s:seq", "mine")
		l.host().noValue(redisid.ErrBadKey)
	},
	"sequence of unknown format": func(l *lab) {
		h := l.host().create(0)
		l.server.Do("HSET", "ids:s:seq", "format", 2)
		h.noValue(redisid.ErrRefused)
	},
	"sequence of the first release": func(l *lab) {
		l.server.Do("SET", "ids_s", 41)
		l.server.Do("HSET", "ids:s:seq", "format", 1, "server", l.server.Info("master_replid"), "highest", 41, "refilled", noon.Unix(), "recent", 20)
		l.server.Do("SAVE")
		require.EqualValues(l, 3_000_041, l.host().values(3e6))
		l.server.Restart()
		l.host().afterSkip()
	},
}

// drain takes all that the slow rate allows, for so many minutes.
func (h *host) drain(minutes int) {
	for range minutes {
		h.values(6000)
		h.lab.step(time.Minute)
	}
}

// javaCountsOn has a Java host reserve values that the hash does not know of, before the counter is damaged.
func javaCountsOn(l *lab, command string, args ...any) {
	l.host().create(0, slow).value()
	l.host().took("sequence", span{l.server.Int("INCRBY", "ids_s", 20) - 19, 20})
	l.server.Do(command, args...)
	l.host().afterSkip()
}

// awaitAbove takes values slowly, until one is above floor.
func awaitAbove(l *lab, s *redisid.Sequence, floor int64) {
	require.Eventually(l, func() bool {
		value, err := s.Next(ctx)
		return err == nil && value > floor
	}, 4*time.Second, 100*time.Millisecond)
}

var sequenceCuts = map[string]cut{}
