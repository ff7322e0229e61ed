package faults

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/internal/simredis"
)

const faultsPerWorld = 50

// simulate puts one world through its faults, and returns what went wrong.
func simulate(t *testing.T, seed uint64, rewrite func(string) string) (problems []string, values int64) {
	synctest.Test(t, func(*testing.T) {
		w := newWorld(seed, rewrite)
		for range faultsPerWorld {
			fault := mishaps[w.random.IntN(len(mishaps))]
			if w.work(nil); w.random.IntN(3) == 0 {
				w.idle(1500 * time.Millisecond)
			}
			w.locked(func() { w.story = append(w.story, fault.name) })
			fault.inject(w)
		}
		w.witness.touch()
		if problems = w.end(); len(problems) > 0 {
			problems = append(problems, fmt.Sprintf("in world %d (Cluster %t, no INFO %t)", seed, w.cluster, w.noInfo))
		}
		for _, spans := range w.taken {
			for _, s := range spans {
				values += s.n
			}
		}
	})
	return problems, values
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
	for part := range 2 {
		t.Run(strconv.Itoa(part), func(t *testing.T) {
			t.Parallel()
			for n := begun.Add(1); n <= worlds; n = begun.Add(1) {
				problems, taken := simulate(t, *seed<<32+uint64(n), nil)
				if values.Add(taken); len(problems) > 0 {
					t.Cleanup(func() { t.Error(problems) }) // later, since a failed test can start no more worlds
				}
			}
		})
	}
}

// TestSimulationFindsRepeats cuts out, in turn, each guard that stands between one of the
// simulated faults and a repeat.
func TestSimulationFindsRepeats(t *testing.T) {
	t.Parallel()
	skipRepeatedRun(t)
	for guard, c := range cuts() {
		if !c.repeats {
			continue
		}
		t.Run(guard, func(t *testing.T) {
			t.Parallel()
			rewrite := without(guard)
			for n := range uint64(*searched) {
				problems, _ := simulate(t, *seed<<32+n, rewrite)
				if slices.ContainsFunc(problems, func(p string) bool { return strings.Contains(p, " repeats ") }) {
					control, _ := simulate(t, *seed<<32+n, nil)
					require.Empty(t, control, "with the guard")
					t.Log("found in world", n)
					return
				}
			}
			require.Fail(t, "no repeat")
		})
	}
}

// mishaps is the fault table of docs/guarantees.md. Where that page says a mixture is
// covered only if a host remembers, the witness is that host.
var mishaps = []struct {
	name   string
	inject func(*world)
}{
	{"FLUSHALL", func(w *world) { w.empty(func() { w.do("FLUSHALL") }) }},
	{"crash with no data", func(w *world) { w.empty(func() { w.primary.Restart(simredis.Data{}) }) }},
	{"state hashes evicted", func(w *world) { w.empty(func() { w.evict("*:state") }) }},
	{"sequence's hash evicted", func(w *world) { w.empty(func() { w.evict("*:seq") }) }},
	{"sequence's counter evicted", func(w *world) { w.work(func() { w.evict("ids_*") }) }},
	{"keys with a TTL evicted", func(w *world) { w.work(func() { w.evict("icr:*:2*") }) }},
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
	{"rollback on the running server", func(w *world) {
		data := w.primary.Snapshot()
		w.witnessed(func() {
			w.newcomer()
			w.primary.Load(data)
			for _, name := range worldNames {
				w.witness.take(next, "{"+name+"}'s neighbour", 1) // any name of the same hash will do
			}
			w.check(w.witness.AlterSequence(ctx, "ticket"))
			w.newcomer()
		})
	}},
	{"rollback that only receipts show", (*world).hiddenRollback},
	{"failover and back", func(w *world) {
		if other := w.promote(0); !w.noInfo {
			w.primary.Promote(other.Server, other.Snapshot())
			w.newcomer()
		}
	}},
	{"lagging replica promoted", func(w *world) { w.moveTo(w.promote(0)) }},
	{"two primaries", func(w *world) {
		w.moveTo(w.serveOnBoth())
		w.save()
	}},
	{"failover called off", func(w *world) {
		w.serveOnBoth()
		w.moveTo(w.primary)
		w.touchAll()
	}},
	{"old primary restarts and is reached", func(w *world) {
		old, start := w.primary, time.Now()
		w.moveTo(w.promote(0))
		w.witness.touch()
		time.Sleep(2 * time.Since(start))
		old.Restart(old.Snapshot())
		h := w.someHost()
		w.locked(func() { h.server = old })
		h.touch()
		w.moveTo(w.primary)
		w.touchAll()
	}},
	{"clock steps", func(w *world) { w.stepClock(w.someTime() * time.Duration(1-2*w.random.IntN(2))) }},
	{"clock jumps and returns", func(w *world) {
		by := w.someTime()
		w.stepClock(by)
		w.work(nil)
		w.stepClock(-by)
	}},
	{"midnight", func(w *world) {
		now := w.now(w.primary)
		time.Sleep(now.Truncate(day).Add(day - 12*time.Second).Sub(now))
		w.work(func() { w.idle(12 * time.Second) })
		now = w.now(w.primary)
		time.Sleep(now.Round(day).Sub(now) - time.Millisecond)
	}},
	{"long idle", func(w *world) { w.idle(w.someTime()) }},
	{"burst", (*world).burst},
	{"replies lost", func(w *world) { h := w.someHost(); w.locked(func() { h.lose = 3 }) }},
	{"outage", func(w *world) {
		w.cutOff(true)
		w.work(func() { w.idle(3 * time.Second) })
		w.work(nil)
		w.cutOff(false)
	}},
	{"host replaced", func(w *world) { w.replaceHost() }},
	{"sequence raised", func(w *world) {
		reserved, _ := strconv.ParseInt(w.do("GET", "ids_ticket"), 10, 64)
		if w.witness.touch(); reserved > 0 {
			w.check(w.witness.RestoreSequence(ctx, "ticket", reserved+w.random.Int64N(1000*worldRate)))
			w.save()
		}
	}},
	{"sequence altered", func(w *world) {
		w.check(w.witness.AlterSequence(ctx, "ticket", redisid.WithRate(worldRate+w.random.Int64N(worldRate))))
		w.save()
	}},
}

func (w *world) do(args ...string) string {
	reply, err := w.primary.Do(ctx, "", args)
	w.check(err)
	text, _ := reply.(string)
	return text
}

func (w *world) evict(pattern string) {
	keys, err := w.primary.Do(ctx, "", []string{"KEYS", pattern})
	w.check(err)
	for _, key := range keys.([]any) {
		w.do("DEL", key.(string))
	}
}

func (w *world) dayKey() string {
	return map[bool]string{false: "icr:order", true: "icr:{order}"}[w.cluster] + w.now(w.primary).UTC().Format(":2006:01:02")
}

func (w *world) nearWrap() {
	if h := w.someHost(); h.take(next, "order", 1) {
		low := uint32(h.last[fmt.Sprint("order", next)])
		w.do("INCRBY", w.dayKey(), fmt.Sprint(max(^low, 5)-5))
	}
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

func (w *world) save() {
	if w.clockMoved {
		w.witness.touch() // so that the sequence's last use is dated by the clock as it is now
	}
	w.saved, w.clockMoved = w.primary.Snapshot(), false
}

func (w *world) burst() {
	h := w.someHost()
	h.take(buffered, "order", 200)
	for range 2 {
		h.take(inOnes, "", 1+w.random.IntN(70*worldRate))
	}
}

// newcomer has a host with no memory take a few values, in the given ways or in two usual ones.
func (w *world) newcomer(hows ...way) *citizen {
	h := w.replaceHost()
	if len(hows) == 0 {
		hows = []way{next, inOnes}
	}
	for _, how := range hows {
		for _, name := range worldNames {
			h.take(how, name, 5)
		}
	}
	return h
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
	if time.Sleep(2 * time.Second); w.usedSecondsHavePassed() {
		w.primary.Load(data)
		w.check(w.witness.AlterSequence(ctx, "ticket"))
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
	w.locked(func() { used = utc.Time(redisid.ID(w.highest)) })
	return used.Add(time.Second).Before(w.now(w.primary))
}

func (w *world) replaceHost() *citizen {
	i := w.random.IntN(len(w.hosts))
	old, killed := w.hosts[i], w.random.IntN(2) == 0
	w.locked(func() { old.cutOff = killed })
	w.check(old.Close())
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
	for _, h := range append([]*citizen{w.witness}, w.hosts...) {
		h.touch()
	}
	w.save()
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
	if w.random.IntN(2) == 0 {
		w.witnessed(lose)
		return
	}
	w.touchAll()
	w.burst()
	w.work(nil)
	if w.idle(3 * time.Second); !w.usedSecondsHavePassed() {
		w.witnessed(lose)
		return
	}
	w.cutOff(true)
	for range 2 {
		lose()
		w.newcomer(next)
	}
	w.cutOff(false)
	w.work(nil)
	w.touchAll()
}

// promote returns a new primary that has missed some writes, and whose clock is up to skew out.
func (w *world) promote(skew time.Duration) *node {
	w.witness.touch()
	data := w.primary.Snapshot()
	if w.work(nil); w.random.IntN(2) == 0 {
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

// serveOnBoth waits until the sequence has its whole margin, and then uses two primaries for less than that.
func (w *world) serveOnBoth() *node {
	w.witness.touch()
	time.Sleep(2 * time.Minute)
	n := w.promote(1500 * time.Millisecond)
	w.locked(func() { w.hosts[0].server = n })
	w.hosts[0].touch()
	for range 3 {
		w.work(func() { w.idle(time.Second) })
	}
	w.burst()
	return n
}
