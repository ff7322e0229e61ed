package redisid_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func TestLazyConnectWaitsForALateServer(t *testing.T) {
	t.Parallel()
	s, d := redistest.Start(t), redistest.StartSentinels(t, redistest.Security{}, 1)
	for url, late := range map[string]*redistest.Server{s.URL(): s, d.URL: d.Watchers[0]} {
		late.Kill()
		g := open(t, url, redisid.WithLazyConnect())
		assert.Zero(t, g.Stats().RoundTrips)
		err := g.Ping(ctx)
		require.ErrorIs(t, err, redisid.ErrUnavailable)
		assert.ErrorContains(t, err, late.Addr)

		before := g.Stats().Retries
		waiting := inBackground(func() error {
			requireDistinct(t, gather(t, 100, 2, func(i int) (redisid.ID, error) {
				if i%2 == 0 {
					return g.Buffer("order").Next(ctx)
				}
				return g.Next(ctx, "order")
			}))
			return g.Ping(ctx)
		})
		redistest.Await(t, "a retry", func() bool { return g.Stats().Retries > before })
		late.Restart()
		require.NoError(t, waiting())
	}
}

func TestLazyConnectMakesEveryCheck(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Do("ACL", "SETUSER", "noinfo", "on", ">pw", "~*", "+@all", "-info")
	g := open(t, "noinfo:pw@"+s.Addr, redisid.WithLazyConnect())
	_, err := g.Next(ctx, "order")
	require.ErrorIs(t, err, redisid.ErrRefused)
	s.Do("ACL", "SETUSER", "noinfo", "+info")
	assert.EqualValues(t, 1, next(t, g, "order").Sequence())

	_, err = redisid.Open(ctx, "http://h", redisid.WithLazyConnect())
	assert.ErrorIs(t, err, redisid.ErrInvalid)
}

func TestPingFailsWheneverMintingWould(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	s.Do("ACL", "SETUSER", "app", "on", ">pw", "~icr:*", "+@all")
	g := open(t, "app:pw@"+s.Addr)
	type fault struct{ cause, cure, says string }
	faults := []fault{
		{"CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "OOM"},
		{fmt.Sprint("REPLICAOF 127.0.0.1 ", redistest.FreePort(t)), "REPLICAOF NO ONE", "replica"},
		{"HSET icr:state format 3", "HSET icr:state format 2", "upgrade"},
	}
	if !strings.HasPrefix(s.Info("redis_version"), "6.") { // where scripts write regardless
		faults = append(faults, fault{"CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0", "NOREPLICAS"})
	}
	for _, command := range strings.Fields("evalsha time info hmget hgetall hset hincrby hdel incrby ttl expireat get set") {
		faults = append(faults, fault{"ACL SETUSER app -" + command, "ACL SETUSER app +" + command, "grant"})
	}
	for _, f := range faults {
		for i, command := range []string{f.cause, f.cure} {
			words := strings.Fields(command)
			s.Do(words[0], redis.Args{}.AddFlat(words[1:])...)
			if err := g.Ping(ctx); i == 0 {
				assert.ErrorContains(t, err, f.says, command)
				assert.NotErrorIs(t, err, context.DeadlineExceeded)
			} else {
				require.NoError(t, err, command)
			}
		}
	}
	assert.Equal(t, []string{"icr:state"}, s.Keys("*"))
	assert.Zero(t, g.Stats().IDs)
	s.SetClock(utc.Time(0).Add(-day))
	assert.ErrorIs(t, g.Ping(ctx), redisid.ErrClock)
}

func TestPingTriesEveryPrimary(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, redistest.Security{})
	g := open(t, c.URL)
	for _, s := range c.Primaries {
		require.NoError(t, g.Ping(ctx))
		s.Do("CONFIG", "SET", "maxmemory", 1)
		assert.ErrorContains(t, g.Ping(ctx), "OOM")
		open(t, c.URL)
		s.Do("CONFIG", "SET", "maxmemory", 0)
		assert.Empty(t, s.Keys("*"))
	}
}

func TestObserverAndStats(t *testing.T) {
	onFakeTime(t, 3*time.Millisecond, func(t *testing.T, s *simulated) {
		var mu sync.Mutex
		var events []redisid.Event
		g := s.open(t, redisid.WithObserver(func(e redisid.Event) {
			mu.Lock()
			defer mu.Unlock()
			events = append(events, e)
		}))
		during := func(f func()) []redisid.Event {
			synctest.Wait()
			before := len(events)
			f()
			synctest.Wait()
			return events[before:]
		}
		roundTrip := func(size int64) redisid.Event { return redisid.Event{Size: size, Duration: 3 * time.Millisecond} }

		next(t, g, "user") // which loads the script
		assert.Equal(t, []redisid.Event{roundTrip(7)}, during(func() { _, _ = g.NextN(ctx, "order", 7) }))
		_, _ = s.Do(ctx, "", []string{"DEL", noonKey})
		assert.Equal(t, []redisid.Event{roundTrip(1), {Recovery: "DayKeyLost", Name: "order", Size: 7}}, during(func() { next(t, g, "order") }))

		require.NoError(t, g.CreateSequence(ctx, "ticket", 0, redisid.WithRate(1)))
		s.Restart(s.Snapshot())
		assert.Contains(t, during(func() { _ = g.AlterSequence(ctx, "ticket") }), redisid.Event{Recovery: "SequenceSkip", Name: "ticket", Size: 120})

		time.Sleep(time.Minute)
		nextValue(t, g.Sequence("ticket"))
		_, err := g.Buffer("order").Next(ctx)
		require.NoError(t, err)
		s.kill()
		time.Sleep(time.Second)
		assert.Equal(t, []redisid.Stock{{Name: "order", Left: 19}, {Name: "ticket", Sequence: true, Left: 19}}, withoutDemand(t, g.Stats().Stocks))
		assert.Equal(t, time.Second, g.Stats().SinceAnswer)
		time.Sleep(time.Minute)
		assert.ErrorContains(t, during(func() { _ = g.Ping(ctx) })[0].Err, "connection refused")
	})
}

func withoutDemand(t *testing.T, stocks []redisid.Stock) []redisid.Stock {
	for i := range stocks {
		assert.InDelta(t, 0.2, stocks[i].PerSecond, 0.05, "one call in five seconds")
		stocks[i].PerSecond = 0
	}
	return stocks
}
