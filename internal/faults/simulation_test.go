package faults

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/move"
	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/internal/simredis"
	"github.com/redisid/redisid/internal/store"
)

const faultsPerWorld = 50

// simulate puts the nth world of the seed through its faults, and returns what went wrong.
func simulate(t *testing.T, n uint64, prepare func(*simredis.Server)) (problems []string, values int64) {
	synctest.Test(t, func(*testing.T) {
		w := newWorld(*seed<<32+n, prepare)
		for range faultsPerWorld {
			choices := mishaps
			if w.oneIn(5) {
				choices = ordeals
			}
			w.suffer(choices[w.random.IntN(len(choices))])
		}
		w.witness.touch()
		problems = w.end()
		values = w.valuesTaken()
	})
	return problems, values
}

func (w *world) suffer(fault mishap) {
	w.work(nil)
	if w.oneIn(3) {
		w.idle(1500 * time.Millisecond)
	}
	w.locked(func() { w.story = append(w.story, fault.name) })
	fault.inject(w)
}

func skipRepeatedRun(t *testing.T) {
	if redistest.HideInfo {
		t.Skip("a world chooses for itself whether its servers have INFO")
	}
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	skipRepeatedRun(t)
	var begun, values atomic.Int64
	worlds := int64(*simulated / faultsPerWorld)
	t.Cleanup(func() { t.Logf("seed %d: %d faults, %d values", *seed, worlds*faultsPerWorld, values.Load()) })
	if worlds >= 100 {
		// A world is small, so by default the collector would run all the time.
		percent := debug.SetGCPercent(1000)
		t.Cleanup(func() { debug.SetGCPercent(percent) })
	}
	for part := range 2 {
		t.Run(strconv.Itoa(part), func(t *testing.T) {
			t.Parallel()
			for n := begun.Add(1); n <= worlds; n = begun.Add(1) {
				problems, taken := simulate(t, uint64(n), nil)
				values.Add(taken)
				if len(problems) > 0 {
					t.Log("world", n, problems)
					t.Cleanup(t.Fail) // later, since a failed test can start no more worlds
				}
			}
		})
	}
}

// guardsAgainstRepeats each stand between one of the simulated faults and a repeat.
var guardsAgainstRepeats = []string{
	// Of IDs.
	"new-primary", "restart", "promotion", "address", "usual-server", "lost-calls", "usual-calls", "calls-counted",
	"first-term-waits", "wait", "copies-differ", "day-key-low", "receipt",
	// Of sequences.
	"sequence-new-primary", "sequence-rollback", "hash-lost", "caller-ceiling", "skip-room", "skip-time", "skip-uses-room",
	"rate", "room-is-spent", "margin", "restore-skips", "raise-waits", "rate-announced", "raise-announced",
}

// TestSimulationFindsRepeats cuts out each of those in turn.
func TestSimulationFindsRepeats(t *testing.T) {
	t.Parallel()
	redistest.Long(t)
	skipRepeatedRun(t)
	isRepeat := func(problem string) bool { return strings.Contains(problem, " repeats ") }
	for _, guard := range guardsAgainstRepeats {
		t.Run(guard, func(t *testing.T) {
			t.Parallel()
			cutOut := without(guard)
			for n := range uint64(*searched) {
				problems, _ := simulate(t, n, func(s *simredis.Server) { s.Rewrite(cutOut) })
				if slices.ContainsFunc(problems, isRepeat) {
					control, _ := simulate(t, n, nil)
					require.Empty(t, control, "with the guard")
					t.Log("found in world", n)
					return
				}
			}
			require.Fail(t, "no repeat")
		})
	}
}

// TestScriptsUnderLua54 runs every script under the Lua of Dragonfly, and every fault of the simulation.
func TestScriptsUnderLua54(t *testing.T) {
	t.Parallel()
	skipRepeatedRun(t)
	program := redistest.Need(t, "lua5.4")
	var loaded sync.Map
	prepare := func(s *simredis.Server) {
		t.Cleanup(s.UseLua54(program))
		s.Rewrite(func(source string) string {
			loaded.Store(source, true)
			return source
		})
	}

	const single, cluster, noInfo = 0, 3, 12
	all := slices.Concat(mishaps, ordeals)
	for i, seed := range []uint64{single, cluster, noInfo} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(seed, prepare)
			defer func() { assert.Empty(t, w.end()) }()
			w.countAcrossMidnightAndWrap(t)
			for j := i; j < len(all); j += 3 {
				w.suffer(all[j])
			}
			w.suffer(mishap{"failover", func(w *world) { w.moveTo(w.promote(0)) }})
			w.touchAll()
			if seed == single {
				w.operate(t)
			}
		})
	}

	for _, pattern := range []string{"*.lua", "operator/*.lua", "sequence/*.lua"} {
		names, err := fs.Glob(os.DirFS("../../scripts"), pattern)
		require.NoError(t, err)
		for _, name := range names {
			_, hasRun := loaded.Load(admin.Script(strings.TrimSuffix(name, ".lua")).Source())
			assert.True(t, hasRun, "%s has not run", name)
		}
	}
}

// countAcrossMidnightAndWrap needs a world that has had no fault, so that its counts are exact.
func (w *world) countAcrossMidnightAndWrap(t *testing.T) {
	h := w.open()
	for range 2 {
		h.insist(next, "order", 3)
		h.insist(buffered, "order", 4)
		time.Sleep(day)
	}
	h.insist(buffered, "order", 2)
	require.NoError(t, h.Close())
	w.evict("icr:*:2???:??:??")
	counts, err := w.witness.Count(ctx, "order", redisid.Year(noon.Year()))
	require.NoError(t, err)
	assert.EqualValues(t, 16, counts.Total)

	time.Sleep(time.Second)
	w.nearWrap()
	w.witness.insist(next, "order", wrapDistance)
	assert.NotZero(t, w.lastAtWrap)
	w.witness.insist(next, "order", wrapDistance)
}

// operate lists, repairs, abandons one move and finishes another.
func (w *world) operate(t *testing.T) {
	from := admin.Of(w.witness.Generator)
	require.NoError(t, w.witness.Ping(ctx))
	listing, err := w.witness.List(ctx)
	require.NoError(t, err)
	assert.Empty(t, listing.Damaged)
	assert.GreaterOrEqual(t, len(listing.Names), len(worldNames))
	assert.Len(t, listing.Sequences, 1)

	apply := func(repair admin.Repair, err error) {
		require.NoError(t, err)
		require.NotNil(t, repair.Apply, repair.Says)
		require.NoError(t, repair.Apply(ctx))
	}
	w.witness.insist(next, "spare", 1)
	apply(from.SetEpoch(ctx, "spare", store.EpochAt(utc.Time(0).Add(-day)), true))
	apply(from.SetRetention(ctx, "order", 0))
	apply(from.CopyCounts(ctx))

	startMove := func() (*move.Move, *citizen) {
		arrival := w.openOn(w.newNode(w.primary.ahead))
		t.Cleanup(func() { assert.NoError(t, arrival.Close()) })
		m := &move.Move{From: from, To: admin.Of(arrival.Generator), Confirmed: true}
		_, err := m.Start(ctx)
		require.NoError(t, err)
		arrival.touch()
		w.touchAll()
		return m, arrival
	}
	m, _ := startMove()
	_, err = m.Abandon(ctx)
	require.NoError(t, err)
	require.NoError(t, w.witness.RestoreSequence(ctx, worldSequence, w.highestValue, redisid.WithMax(math.MaxInt64)))

	m, arrival := startMove()
	summary, err := m.Finish(ctx)
	require.NoError(t, err)
	assert.Positive(t, summary.IDs)
	arrival.touch()
	_, err = w.witness.Next(ctx, "order")
	assert.ErrorIs(t, err, redisid.ErrMoved)
}

type mishap struct {
	name   string
	inject func(*world)
}

// mishaps is part of the fault table of docs/guarantees.md. Where that page says a mixture is
// covered only if a host remembers, the witness is that host.
var mishaps = []mishap{
	{"histories evicted", func(w *world) { w.work(func() { w.evict("*:history") }) }},
	{"sequence's counter evicted", func(w *world) { w.work(func() { w.evict("ids_*") }) }},
	{"day keys evicted", func(w *world) { w.work(func() { w.evict("icr:*:2???:??:??") }) }},
	{"receipts evicted", func(w *world) { w.work(func() { w.evict("*:receipt") }) }},
	{"day key lowered", func(w *world) { w.work(func() { w.do("DECRBY", w.dayKey(), "3") }) }},
	{"counter near 2^32", (*world).nearWrap},
	{"SCRIPT FLUSH", func(w *world) { w.work(func() { w.do("SCRIPT", "FLUSH") }) }},
	{"out of memory", func(w *world) {
		w.primary.Refuse("OOM command not allowed when used memory > 'maxmemory'.")
		w.work(nil)
		w.primary.Refuse("")
	}},
	{"backup", func(w *world) { w.work(w.primary.ChangeReplID) }},
	{"snapshot", (*world).save},
	{"restart or slot migration", func(w *world) { w.work(func() { w.primary.Restart(w.primary.Snapshot()) }) }},
	{"crash to the snapshot", (*world).crash},
	{"crash loop", func(w *world) {
		w.save()
		for range 3 {
			w.work(nil)
			w.crash()
		}
	}},
	{"lagging replica promoted", func(w *world) { w.moveTo(w.promote(0)) }},
	{"clock steps", func(w *world) { w.stepClock(w.someTime() * time.Duration(1-2*w.random.IntN(2))) }},
	{"clock jumps and returns", (*world).jumpAndReturn},
	{"clock jumps, returns and is reset", func(w *world) {
		w.jumpAndReturn()
		w.work(nil)
		w.work(w.reset)
	}},
	{"long idle", func(w *world) { w.idle(w.someTime()) }},
	{"replies lost", func(w *world) {
		h := w.someHost()
		w.locked(func() { h.lose = 3 })
	}},
	{"host replaced", func(w *world) { w.replaceHost() }},
	{"sequence raised", func(w *world) {
		w.witness.touchSequence()
		w.restore(w.random.Int64N(1000 * worldRate))
	}},
	{"sequence altered", func(w *world) { w.setRate(worldRate + w.random.Int64N(worldRate)) }},
}

// ordeals are the rest of it. Each takes about ten times the calls, so they are drawn less often.
var ordeals = []mishap{
	{"FLUSHALL", func(w *world) { w.empty(func() { w.do("FLUSHALL") }) }},
	{"crash with no data", func(w *world) { w.empty(func() { w.primary.Restart(simredis.Data{}) }) }},
	{"state hashes evicted", func(w *world) { w.empty(func() { w.evict("*:state") }) }},
	{"sequence's hash evicted", func(w *world) { w.empty(func() { w.evict("*:seq") }) }},
	{"rollback on the running server", (*world).rollback},
	{"rollback that only receipts show", (*world).hiddenRollback},
	{"failover and back", func(w *world) {
		other := w.promote(0)
		if !w.noInfo {
			w.primary.Promote(other.Server, other.Snapshot())
			w.newcomer()
		}
	}},
	{"two primaries", func(w *world) {
		w.moveTo(w.serveOnBoth())
		w.save()
	}},
	{"two primaries for days", (*world).serveOnBothForDays},
	{"failover called off", func(w *world) {
		w.serveOnBoth()
		w.moveTo(w.primary)
		w.touchAll()
	}},
	{"old primary restarts and is reached", func(w *world) {
		old := w.primary
		w.moveTo(w.promote(0))
		w.witness.touch()
		time.Sleep(30 * time.Second) // for a margin that lasts until the stray host is back
		old.Restart(old.Snapshot())
		h := w.someHost()
		w.locked(func() { h.server = old })
		h.touch()
		w.moveTo(w.primary)
		w.touchAll()
	}},
	{"midnight", (*world).nearMidnight},
	{"burst", (*world).burst},
	{"outage", func(w *world) {
		w.cutOff(true)
		w.work(func() { w.idle(3 * time.Second) })
		w.work(nil)
		w.cutOff(false)
	}},
	{"sequence raised, used and lost", func(w *world) {
		w.raiseAndLose(50*worldRate, func() { w.restore(w.random.Int64N(200 * worldRate)) })
	}},
	{"rate raised a lot, used and lost", func(w *world) {
		w.raiseAndLose(250*worldRate, func() { w.setRate(100 * worldRate) })
		w.setRate(worldRate)
	}},
}

func (w *world) do(args ...string) any {
	reply, err := w.primary.Do(ctx, "", args)
	w.check(err)
	return reply
}

func (w *world) evict(pattern string) {
	for _, key := range w.do("KEYS", pattern).([]any) {
		w.do("DEL", key.(string))
	}
}

func (w *world) dayKey() string { return w.layout.Name("order").Day(w.now(w.primary).UTC()) }

// nearWrap has another program count on the day key, until the low bits have all but run out.
func (w *world) nearWrap() {
	h := w.someHost()
	h.insist(next, "order", 1)
	id := h.streams[streamKey{"order", next}].last
	// Aimed twice in one second, as a reset allows, two unrelated offsets would be sure to meet.
	if id>>32 > w.lastAtWrap>>32 {
		w.do("INCRBY", w.dayKey(), fmt.Sprint(max(^uint32(id), wrapDistance)-wrapDistance))
	}
}

// nearMidnight has the hosts work in a day's last seconds, and ends a millisecond before the next.
func (w *world) nearMidnight() {
	now := w.now(w.primary)
	time.Sleep(now.Truncate(day).Add(day - 12*time.Second).Sub(now))
	w.work(func() { w.idle(12 * time.Second) })
	now = w.now(w.primary)
	time.Sleep(now.Round(day).Sub(now) - time.Millisecond)
}

func (w *world) someTime() time.Duration {
	most := []time.Duration{time.Second, 3 * time.Second, time.Minute, time.Hour, 5 * day}[w.random.IntN(5)]
	return 1 + time.Duration(w.random.Int64N(int64(most)))
}

func (w *world) stepClock(by time.Duration) {
	w.witness.touch() // a skip that is still due would be sized by the wrong clock
	w.locked(func() { w.primary.ahead += by })
	w.clockMoved = true
}

func (w *world) jumpAndReturn() {
	by := w.someTime()
	w.stepClock(by)
	w.work(nil)
	w.stepClock(-by)
}

// reset is an operator who takes each name back to the clock.
func (w *world) reset() {
	operator := w.open()
	for _, name := range worldNames {
		repair, err := admin.Of(operator.Generator).Reset(ctx, name)
		w.check(err)
		if repair.Apply == nil {
			continue
		}
		stored := w.do("HGET", w.layout.Name(name).State, "second").(string)
		second, _ := strconv.ParseInt(stored, 10, 64)
		const moreTerms = 10 // than hosts can start meanwhile
		top := (second + moreTerms - utc.Time(0).Unix()) << 32
		w.locked(func() { w.resets = append(w.resets, top) })
		w.check(repair.Apply(ctx))
	}
	w.check(operator.Close())
}

func (w *world) save() {
	if w.clockMoved {
		w.witness.touch() // so that the sequence's last use is dated by the clock as it is now
	}
	w.snapshot()
}

func (w *world) snapshot() { w.saved, w.clockMoved = w.primary.Snapshot(), false }

func (w *world) burst() {
	h := w.someHost()
	h.take(buffered, "order", 200)
	timeout := 5 * time.Millisecond // in which it takes all the room
	if w.oneIn(4) {
		timeout = worldTimeout // and then goes on at the rate
	}
	for range 2 {
		_ = h.try(inOnes, "", 1+w.random.IntN(70*worldRate), timeout)
	}
}

// setRate is an operator who alters the sequence.
func (w *world) setRate(rate int64) {
	operator := w.open()
	w.rate = rate
	w.check(operator.AlterSequence(ctx, worldSequence, redisid.WithRate(rate)))
	w.check(operator.Close())
	w.snapshot()
}

// raiseAndLose has a job take n values after a raise, and exit. Then the sequence is lost, and the
// first to call are hosts that may have been idle or cut off since before the raise.
func (w *world) raiseAndLose(n int, raise func()) {
	w.witness.touchSequence()
	for _, h := range w.hosts {
		h.touchSequence()
	}
	time.Sleep(2 * time.Minute) // for the whole burst to be allowed
	w.someHost().take(value, "", 1)
	w.idle([]time.Duration{time.Second, 15 * time.Second}[w.random.IntN(2)])
	w.cutOff(w.oneIn(2))

	raise()
	job := w.open()
	job.insist(inOnes, "", n)
	w.check(job.Close())
	w.idle([]time.Duration{time.Millisecond, store.NoticeOfRaise}[w.random.IntN(2)])
	w.evict("ids[_:]*")

	w.cutOff(false)
	w.work(nil)
	w.someHost().insist(inOnes, "", 30)
	w.touchAll()
}

// newcomer has a host with no memory take a few values, in the given ways or in two usual ones.
func (w *world) newcomer(hows ...way) *citizen {
	h := w.replaceHost()
	if len(hows) == 0 {
		hows = []way{w.nextOrByScript(), inOnes}
	}
	for _, how := range hows {
		for _, name := range worldNames {
			h.take(how, name, 5)
		}
	}
	return h
}

func (w *world) nextOrByScript() way { return []way{next, byScript}[w.random.IntN(2)] }

func (w *world) rollback() {
	data := w.primary.Snapshot()
	w.witnessed(func() {
		w.newcomer()
		w.primary.Load(data)
		for _, name := range worldNames {
			w.witness.insist(next, "{"+name+"}'s neighbour", 1) // any name of the same hash will do
		}
		w.witness.touchSequence()
		w.newcomer()
	})
}

// hiddenRollback comes once the seconds in use have passed. A newcomer then makes so many
// calls that none seems to be missing, while the other hosts still hold blocks that were lost.
func (w *world) hiddenRollback() {
	w.touchAll()
	data, holder := w.primary.Snapshot(), w.open()
	holder.take(buffered, "order", 1)
	w.cutOff(true)
	w.locked(func() { holder.cutOff = true })
	w.witness.touch()
	time.Sleep(2 * time.Second)
	if w.usedSecondsHavePassed() {
		w.primary.Load(data)
		w.witness.touchSequence()
	}
	h := w.newcomer(buffered)
	for range 10 {
		h.take(next, "user", 1)
	}
	w.locked(func() { holder.cutOff = false })
	time.Sleep(2 * time.Second)
	holder.take(buffered, "order", 15)
	h.take(buffered, "order", 10)
	w.check(holder.Close())
	w.cutOff(false)
	w.touchAll()
}

func (w *world) usedSecondsHavePassed() bool {
	var used time.Time
	w.locked(func() { used = utc.Time(redisid.ID(w.highestID)) })
	return used.Add(time.Second).Before(w.now(w.primary))
}

func (w *world) replaceHost() *citizen {
	i := w.random.IntN(len(w.hosts))
	old, isKilled := w.hosts[i], w.oneIn(2)
	w.locked(func() { old.cutOff = isKilled })
	err := old.Close()
	isUncounted := isKilled && errors.Is(err, redisid.ErrUnavailable)
	if !isUncounted {
		w.check(err)
	}
	w.hosts[i] = w.open()
	return w.hosts[i]
}

func (w *world) cutOff(cut bool) {
	w.locked(func() {
		for _, h := range w.hosts {
			h.cutOff = cut
		}
	})
}

// touchAll leaves no host with a memory of data that is gone, and no snapshot either.
func (w *world) touchAll() {
	w.witness.touch()
	for _, h := range w.hosts {
		h.touch()
	}
	w.snapshot()
}

// witnessed has the witness make the last call before a loss, and the first after.
func (w *world) witnessed(lose func()) {
	w.cutOff(true)
	time.Sleep(time.Second) // for the witness's own reports to end
	w.witness.touch()
	lose()
	w.witness.touch()
	w.newcomer()
	w.cutOff(false)
	w.save()
}

func (w *world) crash() {
	restart := func() { w.primary.Restart(w.saved) }
	if w.clockMoved {
		w.witnessed(restart)
	} else {
		w.work(restart)
	}
}

// empty lets any host call first, a new one too, unless the clock is behind seconds in use.
func (w *world) empty(lose func()) {
	if w.oneIn(2) {
		w.witnessed(lose)
		return
	}
	w.touchAll()
	w.burst()
	w.work(nil)
	w.idle(3 * time.Second)
	if !w.usedSecondsHavePassed() {
		w.witnessed(lose)
		return
	}
	w.cutOff(true)
	for range 2 {
		lose()
		w.newcomer(w.nextOrByScript())
	}
	w.cutOff(false)
	w.work(nil)
	w.touchAll()
}

// promote returns a new primary that has missed some writes, and whose clock is up to skew out.
func (w *world) promote(skew time.Duration) *node {
	w.witness.touch()
	data := w.primary.Snapshot()
	w.work(nil)
	if w.oneIn(2) {
		w.burst()
	}
	n := w.newNode(w.primary.ahead + time.Duration(w.random.Int64N(int64(2*skew+1))) - skew)
	n.Promote(w.primary.Server, data)
	return n
}

func (w *world) moveTo(n *node) {
	w.locked(func() {
		w.primary = n
		for _, h := range w.hosts {
			h.server = nil
		}
	})
}

// split waits until the sequence has its whole margin. Then it promotes a replica, which only the first host reaches.
func (w *world) split() *node {
	w.witness.touch()
	time.Sleep(2 * time.Minute)
	n := w.promote(1500 * time.Millisecond)
	w.locked(func() { w.hosts[0].server = n })
	w.hosts[0].touch()
	return n
}

// serveOnBoth uses two primaries for less than the sequence's margin.
func (w *world) serveOnBoth() *node {
	n := w.split()
	for range 3 {
		w.work(func() { w.idle(time.Second) })
	}
	w.burst()
	return n
}

// serveOnBothForDays leaves the sequence alone, which is safe only for its margin.
func (w *world) serveOnBothForDays() {
	n := w.split()
	w.onlyIDs = true
	for range 2 + w.random.IntN(2) {
		now := w.now(w.primary)
		time.Sleep(now.Truncate(day).Add(day - time.Second).Sub(now))
		for range 2 {
			// After midnight both count from 1, so only their offsets keep them apart.
			w.hosts[0].take(w.nextOrByScript(), "order", 20)
			w.hosts[1].take(w.nextOrByScript(), "order", 20)
			time.Sleep(time.Second)
		}
	}
	w.work(nil)
	w.onlyIDs = false
	w.moveTo(n)
	w.save()
}
