package redisid_test

import (
	"context"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Not parallel: it weighs the whole heap. Work is counted in round trips and
// connections, which no busy machine inflates.
func TestManyNamesAndCallersStayInProportion(t *testing.T) {
	const callers, names = 10_000, 100_000
	s := redistest.Start(t)
	var dials atomic.Int64
	pooled := keep(t)(redisid.New(ctx, &redis.Pool{MaxIdle: 32, Dial: func() (redis.Conn, error) {
		dials.Add(1)
		return s.Dial()
	}}, redisid.WithTimeout(redistest.Patience)))
	g, before := open(t, s.URL()), heapInUse()

	var name atomic.Int64
	gather(t, callers, names/callers, func(int) (int64, error) {
		_, err := g.Next(ctx, strconv.FormatInt(name.Add(1), 10))
		return 0, err
	})
	assert.Less(t, g.Stats().RoundTrips, int64(names/10))
	connections, err := strconv.Atoi(s.Info("connected_clients"))
	require.NoError(t, err)
	assert.Less(t, connections, 10)
	held := heapInUse()
	t.Logf("%d bytes a name", (held-before)/names)
	assert.Less(t, (held-before)/names, int64(1500))

	s.Do("CONFIG", "RESETSTAT")
	listing, err := g.List(ctx)
	require.NoError(t, err)
	assert.Len(t, listing.Names, names)
	assert.Regexp(t, `cmdstat_hscan:calls=\d{3},`, s.Text("INFO", "commandstats"), "it goes in short steps")

	s.Kill()
	dials.Store(0)
	start := time.Now()
	gather(t, callers, 2, func(i int) (int64, error) {
		ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		_, err := []*redisid.Generator{g, pooled}[i%2].Next(ctx, strconv.Itoa(1+i))
		assert.ErrorIs(t, err, redisid.ErrUnavailable)
		return 0, nil
	})
	assert.Less(t, float64(dials.Load()), 50+250*time.Since(start).Seconds(), "a server that is down is not hammered")
	assert.Less(t, (heapInUse()-held)/callers, int64(2000))

	s.Restart()
	requireDistinct(t, gather(t, callers, 2, func(int) (redisid.ID, error) { return g.Next(ctx, "order") }))
}

// Two calls in the air cannot tell the script of each other, so a rollback between
// them gives both the same IDs, and the Generator must notice.
func TestOverlappingCallsAcrossARollback(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	ran, release := make(chan struct{}), make(chan struct{})
	var hold atomic.Bool
	g := keep(t)(redisid.Borrow(ctx, redisid.Client{Do: func(_ context.Context, _ string, args []string) (any, error) {
		time.Sleep(time.Millisecond) // a slow link, on which flights overlap
		reply, err := s.Try(args[0], redis.Args{}.AddFlat(args[1:])...)
		if hold.Swap(false) {
			close(ran)
			<-release
		}
		return reply, err
	}}, redisid.WithTimeout(redistest.Patience)))
	s.StopClock(noon.Add(time.Minute))
	next(t, g, "order")
	tally := "1640995200 0 22416 icr:order:history"
	require.EqualValues(t, 1, s.Int("HGET", "icr:state", tally))

	hold.Store(true)
	var slow redisid.ID
	done := inBackground(func() (err error) {
		slow, err = g.Next(ctx, "order")
		return err
	})
	<-ran
	s.Do("HSET", "icr:state", tally, 1)
	s.Do("SET", noonKey, 1)
	quick := next(t, g, "order")
	close(release)
	require.NoError(t, done())
	assert.NotEqual(t, quick, slow)
}
