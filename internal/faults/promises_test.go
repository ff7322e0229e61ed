package faults

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/redistest"
)

// inLab tells a story that needs no guard cut out.
func inLab(t *testing.T, story func(*lab)) {
	t.Parallel()
	require.Empty(t, newLab(t, whole).tell(story))
}

func TestOldPrimaryServesForWeeks(t *testing.T) {
	inLab(t, func(l *lab) {
		successor, job, fleet := l.replica(), l.host(), l.host()
		successor.Promote()
		fleet.on(successor).mint()
		job.mint()
		for days := range 60 {
			midnight := noon.Add(12*time.Hour + time.Duration(days)*day)
			for _, at := range []time.Time{midnight.Add(-time.Second), midnight, midnight.Add(time.Hour)} {
				l.at(at)
				old, promoted := job.mintN("order", 1000), fleet.mintN("order", 1000)
				require.Equal(l, utc.Time(old), utc.Time(promoted), "they share the second")
			}
		}
	})
}

func TestStateDoesNotGrowWithTheDays(t *testing.T) {
	inLab(t, func(l *lab) {
		const retention, days = 800, 810
		l.server.Do("CONFIG", "SET", "repl-backlog-ttl", 0)
		l.server.Backup() // from which on it counts what it would replicate
		replicated := func() int64 {
			offset, err := strconv.ParseInt(l.server.Info("master_repl_offset"), 10, 64)
			require.NoError(l, err)
			return offset
		}

		o := l.stranger()
		o.take(5)
		fields := l.server.Int("HLEN", "icr:state")
		for passed := 1; passed <= days; passed++ {
			l.step(day)
			o.date++
			if passed != 1 && passed != days {
				o.take(5)
				continue
			}
			before := replicated()
			o.take(5)
			bytes := replicated() - before
			l.Logf("the first mint of day %d replicates %d bytes", passed, bytes)
			require.Positive(l, bytes)
			require.Less(l, bytes, int64(1000))
		}
		require.Equal(l, fields, l.server.Int("HLEN", "icr:state"))
		require.Less(l, len(l.server.Text("DUMP", "icr:state")), 600)
		require.LessOrEqual(l, l.server.Int("HLEN", "icr:order:history"), int64(retention+3))

		l.evict()
		h := l.host()
		for age, want := range map[int]int64{0: 5, 1: 5, retention: 5, retention + 1: 0, days: 0} {
			counts, err := h.Count(ctx, "order", redisid.Day(l.now.AddDate(0, 0, -age).Date()))
			require.NoError(l, err)
			require.Equal(l, want, counts.Total, "%d days ago", age)
		}
	})
}

func TestResetUnderLoad(t *testing.T) {
	t.Parallel()
	for _, lead := range []time.Duration{time.Hour, 3 * day} {
		t.Run(lead.String(), func(t *testing.T) {
			t.Parallel()
			s := redistest.StartAt(t, noon)
			l := newLoad(t, scene{open: openURL(s.URL())})
			latest := make([]atomic.Int64, 2*hosts)
			for host := range hosts {
				g := l.longLived(host)
				buffer := g.Buffer("order")
				buffered := func(ctx context.Context) (span, error) { return one(buffer.Next(ctx)) }
				l.start(noting(&latest[2*host], takeNext(g, "order", 20)))
				l.start(noting(&latest[2*host+1], buffered))
			}
			awaitAll := func(second time.Time) {
				for i := range latest {
					redistest.Await(t, "IDs of "+second.String(), func() bool { return utc.Time(redisid.ID(latest[i].Load())).Equal(second) })
				}
			}

			l.scene.inject = func(l *load) {
				s.StopClock(noon.Add(lead))
				awaitAll(noon.Add(lead))
				s.StopClock(noon.Add(time.Minute))
				l.flow()
				repair, err := admin.Of(l.longLived(0)).Reset(ctx, "order")
				require.NoError(t, err)
				require.NoError(t, repair.Apply(ctx))
				awaitAll(noon.Add(time.Minute + time.Second))

				for _, key := range s.Keys("icr:order:2031:*") {
					s.Do("DEL", key)
				}
				s.StopClock(noon.Add(lead))
				awaitAll(noon.Add(lead))
			}
			assert.Zero(t, l.endure(), "repeats")
		})
	}
}

// noting returns a worker that keeps its latest ID where the test can see it. No call may fail.
func noting(latest *atomic.Int64, take func(context.Context) (span, error)) *worker {
	return &worker{name: "order", unordered: true, pause: 2 * time.Millisecond, quota: 10, take: func(ctx context.Context) (span, error) {
		got, err := take(ctx)
		if err == nil {
			latest.Store(got.first)
		}
		return got, err
	}}
}

func TestScriptsRefuseAnotherFormat(t *testing.T) {
	// watch.lua leaves such a hash to reserve.lua, and the others read no field.
	exempt := []string{"operator/identify", "operator/scan", "operator/ttl", "sequence/watch"}
	inLab(t, func(l *lab) {
		l.server.Do("FLUSHALL")
		l.server.Do("HSET", "hash", "format", 3, "term", "0.0.0.0.none")
		before := l.data()
		for _, name := range entryScripts(l) {
			if slices.Contains(exempt, name) {
				continue
			}
			keys := redis.Args{"hash", "second", "third", "fourth"}
			if strings.HasPrefix(name, "sequence/") {
				keys[0], keys[1] = "counter", "hash"
			}
			args := slices.Repeat([]any{"0"}, 20)
			_, err := l.server.Try("EVAL", redis.Args{l.script(name), len(keys)}.Add(keys...).Add(args...)...)
			assert.ErrorContains(l, err, "FORMAT hash has format 3", name)
			require.Equal(l, before, l.data(), name)
		}
	})
}

func entryScripts(l *lab) (names []string) {
	require.NoError(l, fs.WalkDir(os.DirFS("../../scripts"), ".", func(path string, _ fs.DirEntry, err error) error {
		if name, isScript := strings.CutSuffix(path, ".lua"); isScript && !strings.HasPrefix(name, "include/") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestShortProcessesAreCounted(t *testing.T) {
	inLab(t, func(l *lab) {
		const processes = 20
		for range processes {
			h := l.open(false)
			exit := func([]string) { h.pause() } // no later call leaves the process
			h.intercept.Store(&exit)
			for range 2 {
				id, err := h.Buffer("order").Next(ctx)
				require.NoError(l, err)
				h.took("order", span{int64(id), 1})
			}
		}
		require.EqualValues(l, processes, l.host().count(), "the ID that each waited for")
		require.Len(l, l.server.Keys("*:receipt"), processes)
		l.step(time.Hour + time.Second)
		require.Empty(l, l.server.Keys("*:receipt"))
	})
}
