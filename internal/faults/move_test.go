package faults

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/move"
	"github.com/redisid/redisid/internal/redistest"
)

// site is a deployment, with the servers whose clocks can be moved.
type site struct {
	url     string
	servers []*redistest.Server
}

func singleSite(t *testing.T) site {
	s := redistest.StartAt(t, noon)
	return site{s.URL(), []*redistest.Server{s}}
}

// clusterSite is for long runs, since each step of a move visits all of its slots.
func clusterSite(t *testing.T) site {
	redistest.Long(t)
	c := redistest.StartClusterAt(t, noon)
	return site{c.URL, c.Primaries}
}

func (s site) open(t *testing.T, opts ...redisid.Option) *redisid.Generator {
	g, err := redisid.Open(ctx, s.url, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// newMove returns a Move that waits for no host.
func newMove(t *testing.T, from, to site) *move.Move {
	lazy := redisid.WithLazyConnect()
	return &move.Move{From: admin.Of(from.open(t, lazy)), To: admin.Of(to.open(t, lazy)), Pause: time.Millisecond, Confirmed: true}
}

// newPatientMove returns a Move that waits for hosts as the command does.
func newPatientMove(t *testing.T, from, to site) *move.Move {
	m := newMove(t, from, to)
	m.Pause = 0
	return m
}

func succeeds(t *testing.T) func(move.Summary, error) move.Summary {
	return func(sum move.Summary, err error) move.Summary {
		t.Helper()
		require.NoError(t, err)
		return sum
	}
}

func total(t *testing.T, g *redisid.Generator, name string) int64 {
	counts, err := g.Count(ctx, name, redisid.Year(noon.Year()))
	require.NoError(t, err)
	return counts.Total
}

// crew is one host's workers. Any error fails the test, so there is no downtime.
type crew struct {
	*load
	g *redisid.Generator
}

func startCrew(t *testing.T, s site, names ...string) crew {
	c := crew{newLoad(t, scene{}), s.open(t, redisid.WithTimeout(redistest.Patience))}
	add := func(name string, take func(context.Context) (span, error)) {
		// A call is never cancelled, so that each ID that Redis counts is one that a worker has.
		c.start(&worker{name: name, pause: 2 * time.Millisecond, quota: 10, take: func(context.Context) (span, error) {
			got, err := take(ctx)
			if err != nil {
				err = errors.New(err.Error()) // not even ErrUnavailable is let pass
			}
			return got, err
		}})
	}
	for _, name := range names {
		add(name, takeNext(c.g, name, 1))
		add(name, takeNext(c.g, name, 7))
		add(name, func(ctx context.Context) (span, error) { return one(c.g.Buffer(name).Next(ctx)) })
		add(name, func(ctx context.Context) (span, error) {
			return one(c.g.Buffer(name, redisid.WithBlockSize(4)).Next(ctx))
		})
	}
	add("sequence", func(ctx context.Context) (span, error) { return one(c.g.Sequence("ticket").Next(ctx)) })
	add("sequence", func(ctx context.Context) (span, error) {
		return one(c.g.Sequence("ticket", redisid.WithBlockSize(4)).Next(ctx))
	})
	return c
}

func (c crew) end() {
	c.stop()
	require.NoError(c.t, c.g.Close())
}

// rollOver deploys hosts on both sides across three midnights, between start and finish, and returns each name's values.
func rollOver(t *testing.T, from, to site, start, finish func()) map[string][]span {
	now := noon
	setClocks := func(at time.Time) {
		now = at
		for _, s := range slices.Concat(from.servers, to.servers) {
			s.SetClock(now)
		}
	}
	setClocks(now)
	require.NoError(t, from.open(t).CreateSequence(ctx, "ticket", 0))
	crews := []crew{startCrew(t, from, "order"), startCrew(t, from, "order")}
	flow := func() {
		for _, c := range crews {
			if c.ctx.Err() == nil {
				c.flow()
			}
		}
	}
	flow()

	start()
	crews = append(crews, startCrew(t, to, "order"))
	flow()
	// A name that neither side had heard of at the start.
	crews = append(crews, startCrew(t, from, "late"), startCrew(t, to, "order", "late"))
	for range 3 {
		flow()
		midnight := now.Truncate(day).Add(day)
		setClocks(midnight.Add(-300 * time.Millisecond))
		for from.servers[0].Now().Before(midnight.Add(1200 * time.Millisecond)) {
			flow()
		}
		now = midnight
	}
	for _, i := range []int{0, 1, 3} {
		crews[i].end()
	}
	finish()
	flow()

	taken := map[string][]span{}
	for _, c := range crews {
		c.end()
		for _, w := range c.workers {
			taken[w.name] = append(taken[w.name], w.spans...)
		}
	}
	return taken
}

func TestMoveUnderLoad(t *testing.T) {
	t.Parallel()
	for name, sites := range map[string][2]func(*testing.T) site{
		"single to single": {singleSite, singleSite}, "single to Cluster": {singleSite, clusterSite},
		"Cluster to single": {clusterSite, singleSite}, "Cluster to Cluster": {clusterSite, clusterSite},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from, to := sites[0](t), sites[1](t)
			m, must := newPatientMove(t, from, to), succeeds(t)
			taken := rollOver(t, from, to, func() { must(m.Start(ctx)) }, func() { must(m.Finish(ctx)) })
			for name, spans := range taken {
				var n int64
				for _, s := range spans {
					n += s.n
				}
				t.Logf("%s: %d values", name, n)
				if assert.Zero(t, overlap(spans), "repeats of %s", name); name != "sequence" {
					assert.Equal(t, n, total(t, to.open(t), name), "count of %s", name)
				}
			}
			_, err := redisid.Open(ctx, from.url)
			assert.ErrorIs(t, err, redisid.ErrMoved)
		})
	}
}

func TestRollingOverWithoutAMoveRepeats(t *testing.T) {
	t.Parallel()
	redistest.Long(t)
	from, to := singleSite(t), singleSite(t)
	taken := rollOver(t, from, to, func() { require.NoError(t, to.open(t).CreateSequence(ctx, "ticket", 0)) }, func() {})
	assert.Positive(t, overlap(taken["order"])+overlap(taken["late"]))
	assert.Positive(t, overlap(taken["sequence"]))
}

func TestStragglersStopAndAreCounted(t *testing.T) {
	t.Parallel()
	from, to := singleSite(t), singleSite(t)
	g, m, must := from.open(t), newPatientMove(t, from, to), succeeds(t)
	require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
	must(m.Start(ctx))
	require.ErrorIs(t, g.CreateSequence(ctx, "ticket", 0), redisid.ErrSequenceExists)
	require.ErrorIs(t, g.CreateSequence(ctx, "other", 0), redisid.ErrMoved)

	var served atomic.Int64
	ended := make(chan error)
	for _, take := range []func() error{
		func() error { _, err := g.Next(ctx, "order"); return counted(&served, err) },
		func() error { _, err := g.Buffer("order").Next(ctx); return counted(&served, err) },
		func() error { _, err := g.Sequence("ticket").Next(ctx); return err },
	} {
		go func() {
			err := take()
			for ; err == nil; err = take() {
				time.Sleep(time.Millisecond)
			}
			ended <- err
		}()
	}
	redistest.Await(t, "service", func() bool { return served.Load() > 100 })
	assert.Contains(t, must(m.Finish(ctx)).InUse, "order")
	for range 3 {
		assert.ErrorIs(t, <-ended, redisid.ErrMoved)
	}
	m.Pause = time.Millisecond
	fresh := to.open(t)
	redistest.Await(t, "the count", func() bool {
		must(m.Finish(ctx)) // on a busy machine the Buffer may have reported late
		return total(t, fresh, "order") >= served.Load()
	})
	assert.Equal(t, served.Load(), total(t, fresh, "order"))
}

func counted(n *atomic.Int64, err error) error {
	if err == nil {
		n.Add(1)
	}
	return err
}

// TestMoveSurvivesInterruption ends each step after one more of its commands, until it gets through.
func TestMoveSurvivesInterruption(t *testing.T) {
	t.Parallel()
	for _, stride := range []int64{1, 2, 3} {
		t.Run(fmt.Sprint("every ", stride), func(t *testing.T) {
			t.Parallel()
			if stride > 1 {
				redistest.Long(t)
			}
			from, to := singleSite(t), singleSite(t)
			old, values := from.open(t), []span{}
			take := func(g *redisid.Generator) {
				got, err := one(g.Sequence("ticket", redisid.WithBlockSize(1)).Next(ctx))
				require.NoError(t, err)
				values = append(values, got)
			}
			require.NoError(t, old.CreateSequence(ctx, "ticket", 0))
			from.servers[0].Do("SET", "icr:order:2031:01:01", 1000)
			_, err := old.NextN(ctx, "order", 5)
			require.NoError(t, err)

			persist := func(step func(*move.Move, context.Context) (move.Summary, error), between func()) {
				for limit := stride; ; limit += stride {
					m := newMove(t, from, to)
					var left atomic.Int64
					left.Store(limit)
					for _, store := range []*admin.Deployment{m.From, m.To} {
						retry := store.Retry
						store.Retry = func(ctx context.Context, attempt func(context.Context) error) error {
							if err := retry(ctx, attempt); err != nil || left.Add(-1) > 0 {
								return err
							}
							return errKilled
						}
					}
					if _, err := step(m, ctx); !errors.Is(err, errKilled) {
						require.NoError(t, err)
						require.Greater(t, limit, int64(10))
						return
					}
					between()
				}
			}
			persist((*move.Move).Start, func() { take(old) })
			fresh := to.open(t)
			take(old)
			persist((*move.Move).Finish, func() { take(fresh) })
			assert.Zero(t, overlap(values))
			assert.EqualValues(t, 1005, total(t, fresh, "order"))
			assert.Less(t, values[len(values)-1].first, int64(math.MaxInt32))
		})
	}
}

var errKilled = errors.New("killed")

func TestMoveCalledOff(t *testing.T) {
	t.Parallel()
	for name, newSite := range map[string]func(*testing.T) site{"to single": singleSite, "to Cluster": clusterSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			callOff(t, singleSite(t), newSite(t))
		})
	}
}

func callOff(t *testing.T, from, to site) {
	old, must := from.open(t), succeeds(t)
	require.NoError(t, old.CreateSequence(ctx, "ticket", 0, redisid.WithMax(1e6)))
	must(newMove(t, from, to).Start(ctx))
	fresh := to.open(t)
	require.NoError(t, fresh.CreateSequence(ctx, "born there", 7))
	var highest redisid.ID
	for _, g := range []*redisid.Generator{old, fresh} {
		ids, err := g.NextN(ctx, "order", 3)
		require.NoError(t, err)
		highest = max(highest, ids[2])
	}
	value, err := fresh.Sequence("ticket").Next(ctx)
	require.NoError(t, err)

	back := newPatientMove(t, to, from)
	back.Confirmed = false
	_, err = back.Finish(ctx)
	require.ErrorContains(t, err, "--yes")
	back.Confirmed = true
	must(back.Finish(ctx))
	_, err = fresh.Next(ctx, "brand new")
	require.ErrorIs(t, err, redisid.ErrMoved)
	id, err := old.Next(ctx, "order")
	require.NoError(t, err)
	assert.Greater(t, id, highest)
	assert.EqualValues(t, 7, total(t, old, "order"))
	l, err := old.List(ctx)
	require.NoError(t, err)
	require.Len(t, l.Sequences, 2)
	assert.EqualValues(t, 7, l.Sequences[0].Counter)
	assert.GreaterOrEqual(t, l.Sequences[1].Counter, value)
	assert.EqualValues(t, 1e6, l.Sequences[1].Max)

	// The Redis that is left can move again, but not to the retired one.
	_, err = newMove(t, from, to).Start(ctx)
	require.ErrorIs(t, err, redisid.ErrMoved)
	third := singleSite(t)
	must(newMove(t, from, third).Start(ctx))
	must(newMove(t, from, third).Finish(ctx))
	assert.EqualValues(t, 7, total(t, third.open(t), "order"))
}

func TestMoveLosesNothing(t *testing.T) {
	t.Parallel()
	redistest.Long(t)
	from, to, must := singleSite(t), site{url: "redis+sharded://" + redistest.StartTwemproxy(t)}, succeeds(t)
	from.servers[0].SetClock(time.Now()) // which is what the proxy's servers read
	redistest.Await(t, "midnight to pass", func() bool { return time.Until(time.Now().Truncate(day).Add(day)) > 30*time.Second })
	today := time.Now().UTC().Truncate(day)
	old, s := from.open(t, redisid.WithRetention(30*day)), from.servers[0]
	names := []string{"order", "a b\r\n", "{a}b", "}x", "*", "a:2020:01:01"}
	for i, name := range names {
		_, err := old.NextN(ctx, name, i+1)
		require.NoError(t, err)
		require.NoError(t, old.CreateSequence(ctx, name, int64(i), redisid.WithRate(10)))
	}
	kept := from.open(t, redisid.WithRetention(0), redisid.WithEpoch(time.Date(2020, 1, 1, 0, 0, 0, 0, time.FixedZone("", -5*3600))))
	_, err := kept.Next(ctx, "kept")
	require.NoError(t, err)
	s.Do("MSET", "icr:java:2020:02:29", 9, "ids_java", 40, "ids_not ours", "text")

	// There and back, by way of a proxy that cannot scan.
	back := singleSite(t)
	back.servers[0].SetClock(time.Now())
	for _, m := range []*move.Move{newMove(t, from, to), newMove(t, to, back)} {
		must(m.Start(ctx))
		must(m.Finish(ctx))
	}
	g, there := back.open(t), back.servers[0]
	for i, name := range names {
		info, err := g.DescribeSequence(ctx, name)
		require.NoError(t, err)
		assert.Equal(t, [3]int64{int64(i) + 2*7*86400*10, 10, math.MaxInt64}, [3]int64{info.Counter, info.Rate, info.Max})
	}
	value, err := g.Sequence("java").Next(ctx)
	require.NoError(t, err)
	assert.Greater(t, value, int64(40))
	_, err = g.Next(ctx, "kept")
	require.ErrorIs(t, err, redisid.ErrEpochMismatch)
	assert.Equal(t, "0", there.Text("HGET", "icr:kept:history", "retention"))

	// Each count lasts just as long as on the first server.
	countAt := func(at time.Time, name string) int64 {
		s.SetClock(at)
		there.SetClock(at)
		var totals [2]int64
		for i, g := range []*redisid.Generator{old, g} {
			for _, year := range []int{2020, today.Year() - 1, today.Year(), today.Year() + 1} {
				counts, err := g.Count(ctx, name, redisid.Year(year))
				require.NoError(t, err)
				totals[i] += counts.Total
			}
		}
		assert.Equal(t, totals[0], totals[1], name)
		return totals[1]
	}
	expiry := today.Add(31 * day)
	for i, name := range names {
		assert.EqualValues(t, i+1, countAt(expiry.Add(-10*time.Minute), name), name)
	}
	for _, name := range names {
		assert.Zero(t, countAt(expiry.Add(10*time.Minute), name), name)
	}
	assert.EqualValues(t, 1, countAt(expiry.Add(2000*day), "kept"))
	assert.EqualValues(t, 9, countAt(expiry.Add(2000*day), "java"))
}

func TestFinishWaitsOnlyForBusyHosts(t *testing.T) {
	t.Parallel()
	for _, isBusy := range []bool{true, false} {
		from, to := singleSite(t), singleSite(t)
		m := newMove(t, from, to)
		_, err := from.open(t).Next(ctx, "order")
		require.NoError(t, err)
		succeeds(t)(m.Start(ctx))
		now := from.servers[0].Now().Add(10 * time.Second)
		from.servers[0].StopClock(now)
		_, err = from.open(t).Next(ctx, "order")
		require.NoError(t, err)

		m.Pause = 300 * time.Millisecond
		if !isBusy {
			from.servers[0].StopClock(now.Add(30 * time.Second))
			m.Pause = time.Hour
		}
		patient, cancel := context.WithTimeout(ctx, redistest.Patience)
		start := time.Now()
		succeeds(t)(m.Finish(patient))
		cancel()
		assert.Equal(t, isBusy, time.Since(start) >= m.Pause)
	}
}
