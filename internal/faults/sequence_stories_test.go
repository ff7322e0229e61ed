package faults

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/internal/store"
)

// At this rate a sequence has room for 12,000 values, of which 6,000 are the margin.
var slow = redisid.WithRate(100)

// waver is more than a Valkey's clock moves when it has been stopped.
const waver = 5 * time.Millisecond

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
		require.NoError(l, h.Close()) // or its heartbeat may come first, with a ceiling of its own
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
	"host's ceiling runs above the snapshot's": func(l *lab) {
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
	"clock set back just after a skip": func(l *lab) {
		h := l.host().create(0, slow)
		l.restart()
		h.afterSkip()
		l.step(-time.Hour)
		h.value()
		_, err := h.tryValues(1000)
		require.ErrorContains(l, err, "raise its rate")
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
	"caller's ceiling is all but reached": func(l *lab) {
		h := l.host().create(0, redisid.WithRate(1))
		rollBack := l.snapshot()
		l.server.Do("SET", "ids_s", 1000)
		l.server.Do("HSET", "ids:s:seq", "room", 0)
		require.NoError(l, h.AlterSequence(ctx, "s"))
		rollBack()
		require.NoError(l, h.AlterSequence(ctx, "s"))
		h.noValue(redisid.ErrUnavailable) // the old room lies beyond the ceiling
	},
	"spare stock leaves room": func(l *lab) {
		deep := l.host().create(0, slow).Sequence("s", redisid.WithStock(time.Hour))
		_, err := deep.NextN(ctx, 50)
		require.NoError(l, err)
		time.Sleep(2 * time.Second)
		l.host().values(2500)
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
		require.Greater(l, witness.afterSkip(), int64(120*10_000+500), "the ceiling rises from the last reply")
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
		h := l.host().restore(50)
		l.outwaitRaise()
		require.EqualValues(l, 51, h.value())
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
			if strings.HasPrefix(args[1], "-- Creates a sequence") {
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
		l.outwaitRaise()
		awaitAbove(l, held, 500_000)
	},
	"counter is no integer": func(l *lab) {
		for _, text := range []string{"007", "9223372036854775808", "mine"} {
			l.server.Do("SET", "ids_s", text)
			require.ErrorIs(l, l.host().RestoreSequence(ctx, "s", 12345), redisid.ErrBadKey)
		}
	},
	"state is no hash": func(l *lab) {
		l.server.Do("SET", "ids:s:seq", "mine")
		l.host().noValue(redisid.ErrBadKey)
	},
	"sequence of unknown format": func(l *lab) {
		h := l.host().create(0)
		l.server.Do("HSET", "ids:s:seq", "format", 3)
		h.noValue(redisid.ErrRefused)
	},
	"format changes under held values": func(l *lab) {
		h := l.host().create(0)
		held := h.holdValues()
		l.server.Do("HSET", "ids:s:seq", "format", 3)
		whileUsing(l, held, func(int64) bool { return h.Stats().RefillErrors > 0 })
	},
	"counter lowered under held values": func(l *lab) {
		held := l.host().create(0, slow).holdValues()
		l.server.Do("SET", "ids_s", 0)
		whileUsing(l, held, func(int64) bool { return l.server.Int("GET", "ids_s") > 0 })
		l.step(time.Minute)
		awaitAbove(l, held, 12_000)
	},
	"restart under held values": func(l *lab) {
		held := l.host().create(0, slow).holdValues()
		l.restart()
		whileUsing(l, held, func(int64) bool { return l.server.Int("GET", "ids_s") >= 12_000 })
	},
	"Java host counts on, and the rest is lost": func(l *lab) {
		l.host().create(0, slow)
		l.server.Do("INCRBY", "ids_s", 50_000)
		l.server.Do("SAVE")
		l.host().values(10)
		l.server.Restart()
		l.host().afterSkip()
	},
	"copied to a Cluster, the counter first": func(l *lab) {
		l.host().create(0, slow).values(100)
		l.server.Do("SET", "ids_s", 50)
		l.open(true).afterSkip()
	},

	"idle host misses a raise of the rate": func(l *lab) {
		idle := l.host().create(0, slow)
		idle.value()
		l.step(12 * time.Second)
		l.jobAtAHigherRate()
		l.server.Do("FLUSHALL")
		idle.noValue(redisid.ErrNoSequence)
		require.ErrorIs(l, idle.AlterSequence(ctx, "s", slow), redisid.ErrNoSequence)
		l.host().restore(100_001)
		idle.afterSkip()
		l.step(time.Minute)
		idle.values(300)
	},
	"idle host misses a restore": func(l *lab) {
		idle := l.host().create(0, slow)
		job := l.host().restore(20_000)
		l.outwaitRaise()
		job.values(100)
		l.server.Do("FLUSHALL")
		idle.noValue(redisid.ErrNoSequence)
	},
	"idle host meets a counter that a Java host has begun again": func(l *lab) {
		idle := l.host().create(1000, slow)
		l.jobAtAHigherRate()
		l.server.Do("FLUSHALL")
		l.server.Do("INCRBY", "ids_s", 20)
		idle.noValue(redisid.ErrNoSequence)
	},
	"slow call misses a raise": func(l *lab) {
		h := l.host().create(0, slow)
		arrived, release := h.stallCalls()
		failed := make(chan error, 1)
		go func() {
			_, err := h.tryValues(1)
			failed <- err
		}()
		<-arrived
		l.jobAtAHigherRate()
		l.server.Do("FLUSHALL")
		release()
		require.ErrorIs(l, <-failed, redisid.ErrNoSequence)
	},
	"active host rebuilds": func(l *lab) {
		h := l.host().create(0, slow)
		held := h.holdValues()
		l.jobAtAHigherRate()
		l.step(time.Minute)
		calls := h.countCalls() // one to see the raise, one to learn it, and then only reads
		whileUsing(l, held, func(int64) bool { return calls.Load() > 2 })
		l.step(time.Minute)
		before := calls.Load()
		whileUsing(l, held, func(int64) bool { return calls.Load() > before+1 })
		l.server.Do("FLUSHALL")
		require.Greater(l, h.afterSkip(), int64(120*10_000))
	},
	"rate raised just before a loss": func(l *lab) {
		witness, job := l.host().create(0, slow), l.host().alterRate(10_000)
		job.values(5000) // which the old ceiling covers
		for range 4 {
			_, err := job.tryValues(5000)
			require.ErrorContains(l, err, "has just been raised")
		}
		witness.rebuildAndTakeAll()
	},
	"restore just before a loss": func(l *lab) {
		witness := l.host().create(0, slow)
		_, _ = l.host().restore(20_000).tryValues(100)
		witness.rebuildAndTakeAll()
	},
	"restore's skip just before a loss": func(l *lab) {
		witness := l.host().create(0, slow)
		witness.values(6000)
		l.server.Do("DEL", "ids_s")
		job := l.host().restore(0)
		l.step(time.Second)
		_, _ = job.tryValues(10)
		witness.rebuildAndTakeAll()
	},
	"raise and restart just before a loss": func(l *lab) {
		witness, job := l.host().create(0, slow), l.host().alterRate(200)
		l.restart()
		_, _ = job.tryValues(10)
		l.step(time.Second)
		_, _ = job.tryValues(10)
		witness.rebuildAndTakeAll()
	},
	"clock set back just after a raise": func(l *lab) {
		h := l.host().create(0, slow).restore(20_000)
		l.step(-time.Hour)
		h.noValue(redisid.ErrUnavailable)
		l.outwaitRaise()
		h.value()
	},
	"rollback hides a restore": func(l *lab) {
		cutOff := l.host().create(0, slow)
		held, rollBack := cutOff.holdValues(), l.snapshot()
		_, release := cutOff.stallCalls()
		witness := l.host().restore(20_000)
		rollBack()
		witness.afterSkip()
		release()
		awaitAbove(l, held, 20_000)
	},
}

// TestIdleHostDoesNotRebuildTooLow is "idle host misses a raise of the rate" on running clocks, with a host that holds stock.
func TestIdleHostDoesNotRebuildTooLow(t *testing.T) {
	t.Parallel()
	redistest.Long(t)
	server := redistest.Start(t)
	open := func() *redisid.Generator {
		return site{url: server.URL()}.open(t, redisid.WithTimeout(redistest.Patience))
	}
	idle, job := open(), open()
	require.NoError(t, idle.CreateSequence(ctx, "s", 0, slow))
	taken, err := idle.Sequence("s").NextN(ctx, 1)
	require.NoError(t, err)
	time.Sleep(12 * time.Second)

	require.NoError(t, job.AlterSequence(ctx, "s", redisid.WithRate(10_000)))
	values, err := job.Sequence("s").NextN(ctx, 100_000)
	require.NoError(t, err)
	require.NoError(t, job.Close())
	server.Do("FLUSHALL")

	for range 300 {
		var value int64
		value, err = idle.Sequence("s").Next(ctx)
		if err == nil {
			taken = append(taken, value)
		}
	}
	require.Zero(t, overlap(spansOf(append(values, taken...))))
	require.ErrorIs(t, err, redisid.ErrNoSequence)
}

// outwaitRaise lets the time pass for which a raise gives nothing.
func (l *lab) outwaitRaise() { l.step(store.NoticeOfRaise + waver) }

func (h *host) alterRate(rate int64) *host {
	require.NoError(h.lab, h.AlterSequence(ctx, "s", redisid.WithRate(rate)))
	return h
}

// jobAtAHigherRate raises the rate, and takes far more than the slow one allows.
func (l *lab) jobAtAHigherRate() {
	job := l.host().alterRate(10_000)
	l.outwaitRaise()
	job.values(100_000)
	require.NoError(l, job.Close())
}

// rebuildAndTakeAll empties the host's server, and takes the next 24,000 values if it may.
func (h *host) rebuildAndTakeAll() {
	h.server.Load().Do("FLUSHALL")
	_, _ = h.tryValues(1)
	for range 8 {
		h.lab.step(time.Minute)
		_, _ = h.tryValues(3000)
	}
}

// holdValues returns a Sequence in use, which holds too many values to need more.
func (h *host) holdValues() *redisid.Sequence {
	held := h.Sequence("s", redisid.WithBlockSize(5000))
	awaitAbove(h.lab, held, 0)
	return held
}

// stallCalls keeps the host's calls on their way until they are released.
func (h *host) stallCalls() (arrived <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(first) })
	stall := func([]string) {
		arrive()
		<-released
	}
	h.intercept.Store(&stall)
	release = sync.OnceFunc(func() { close(released) })
	h.lab.Cleanup(release)
	return first, release
}

func (h *host) countCalls() *atomic.Int64 {
	calls := new(atomic.Int64)
	count := func([]string) { calls.Add(1) }
	h.intercept.Store(&count)
	return calls
}

// drain takes all that the slow rate allows, for so many minutes.
func (h *host) drain(minutes int) {
	for range minutes {
		h.values(6000)
		h.lab.step(time.Minute + waver)
	}
}

// javaCountsOn has a Java host reserve values that the hash does not know of, before the counter is damaged.
func javaCountsOn(l *lab, command string, args ...any) {
	l.host().create(0, slow).value()
	l.host().took("sequence", span{l.server.Int("INCRBY", "ids_s", 20) - 19, 20})
	l.server.Do(command, args...)
	l.host().afterSkip()
}

// whileUsing takes values slowly, until done says so. It gives done 0 where none came at once.
func whileUsing(l *lab, s *redisid.Sequence, done func(value int64) bool) {
	for range 150 {
		soon, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		value, _ := s.Next(soon)
		cancel()
		if done(value) {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	require.Fail(l, "the host never came to it")
}

func awaitAbove(l *lab, s *redisid.Sequence, floor int64) {
	whileUsing(l, s, func(value int64) bool { return value > floor })
}

var sequenceCuts = map[string]cut{
	"create-again":         {story: "create survives a lost reply"},
	"exists":               {story: "create once"},
	"behind":               {story: "create does not restart"},
	"maximum":              {story: "maximum", value: "wanted"},
	"rate":                 {story: "burst lost"},
	"room-is-spent":        {story: "old primary serves on"},
	"allowance-is-spent":   {story: "rate raised just before a loss"},
	"restore-skips":        {story: "restore after a loss leaves room"},
	"restore-announced":    {story: "restore's skip just before a loss"},
	"restored":             {story: "raise reaches held blocks"},
	"watch-format":         {story: "format changes under held values"},
	"watch-server":         {story: "restart under held values"},
	"skip-room":            {story: "burst lost"},
	"skip-time":            {story: "snapshot restored again and again"},
	"caller-ceiling":       {story: "emptied under a host"},
	"restore-outranks":     {story: "one witness stops all"},
	"owed":                 {story: "host's ceiling runs above the snapshot's"},
	"margin":               {story: "old primary serves on", value: "0"},
	"margin-grows":         {story: "serves just after a skip"},
	"spare":                {story: "spare stock leaves room"},
	"raise-waits":          {story: "restore just before a loss"},
	"rate-announced":       {story: "rate raised just before a loss"},
	"never-lowers":         {story: "restore never lowers"},
	"raise-announced":      {story: "restore just before a loss"},
	"counter-is-integer":   {story: "counter is no integer"},
	"sequence-format":      {story: "sequence of unknown format"},
	"limits-from-caller":   {story: "limits outlive a loss"},
	"sequence-new-primary": {story: "snapshot restored again and again"},
	"counter-low":          {story: "counter lowered"},
	"hash-lost":            {story: "hash evicted under a host"},
	"sequence-rollback":    {story: "rollback under a host"},
	"rewind":               {story: "counter lowered under held values"},
	"notice-starts-again":  {story: "clock set back just after a raise"},
	"margin-starts-again":  {story: "clock set back just after a skip"},
	"room-never-falls":     {story: "clock set back just after a skip", value: "sequence.elapsed"},
	"counter-begun-again":  {story: "idle host meets a counter that a Java host has begun again"},
	"java-values":          {story: "Java host counts on, and the rest is lost", value: "fields.highest"},
	"clock-set-back":       {story: "restart with the clock behind", value: "sequence.elapsed"},
	"memory-outdated":      {story: "slow call misses a raise", value: "not trusted"},
	"bare":                 {story: "copied to a Cluster"},
	"missing":              {story: "idle host misses a restore"},
	"revision":             {story: "raise reaches held blocks"},
	"skip-uses-room":       {story: "caller's ceiling is all but reached"},
	"skip-ends-allowance":  {story: "raise and restart just before a loss"},
	"skip-revises":         {story: "rollback hides a restore"},
	"over":                 {story: "maximum"},
	"room-is-bounded":      {story: "gap is bounded"},
	"full":                 {story: "no skip past the maximum"},
	"caller-stops-all":     {story: "one witness stops all"},
}
