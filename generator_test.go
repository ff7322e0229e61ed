package redisid_test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func TestThreeHundredGoroutines(t *testing.T) {
	t.Parallel()
	for how, connect := range map[string]func(*testing.T, *redistest.Server) *redisid.Generator{
		"Open": func(t *testing.T, s *redistest.Server) *redisid.Generator { return open(t, s.URL(), middayEpoch()) },
		"New": func(t *testing.T, s *redistest.Server) *redisid.Generator {
			return keep(t)(redisid.New(ctx, newPool(t, s.Addr), middayEpoch()))
		},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			s := redistest.Any(t)
			g := connect(t, s)
			ids := gather(t, 300, 100, func(int) (redisid.ID, error) { return g.Next(ctx, "order") })
			for i, id := range ids {
				require.EqualValues(t, i+1, id.Sequence())
			}
			key := "icr:order:" + g.Epoch().Time(ids[0]).Format("2006:01:02")
			assert.EqualValues(t, 30000, s.Int("GET", key))
			assert.InDelta(t, 800.5*86400, s.Int("TTL", key), 43200)
			assert.EqualValues(t, -1, s.Int("TTL", "icr:state"))
			assert.Less(t, g.Stats().RoundTrips, int64(15000), "callers share round trips")
		})
	}
}

// middayEpoch keeps a test that runs on the host's clock away from midnight.
func middayEpoch() redisid.Option {
	return redisid.WithEpoch(time.Date(2022, 1, 1, 0, 0, 0, 0, time.FixedZone("", (12-time.Now().UTC().Hour())*60*60)))
}

func TestScriptComposesExactly(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	g := open(t, s.URL())
	random := rand.New(rand.NewPCG(1, 2))
	cases := [][2]int64{{0, 1}, {1, 1}, {1 << 21, 1}, {math.MaxInt32 - 1, math.MaxUint32}, {0, math.MaxUint32}}
	for range 500 {
		cases = append(cases, [2]int64{random.Int64N(1 << (1 + random.IntN(31))), 1 + random.Int64N(1<<(1+random.IntN(32))-1)})
	}
	slices.SortFunc(cases, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) }) // the second never goes back
	for i, c := range cases {
		name, at := strconv.Itoa(i), time.Unix(1640995200+c[0], 0)
		s.StopClock(at.Add(time.Second / 2))
		s.Do("SET", "icr:"+name+at.UTC().Format(":2006:01:02"), c[1]-1)
		require.EqualValues(t, c[0]<<32|c[1], next(t, g, name))
	}
}

func TestServerClockDecidesTheTime(t *testing.T) {
	t.Parallel()
	for _, year := range []int{2023, 2077} {
		at := time.Date(year, 7, 1, 10, 0, 0, 0, time.UTC)
		s := redistest.StartAt(t, at)
		g := open(t, s.URL())
		before := g.Stats().RoundTrips
		id := next(t, g, "order")
		assert.WithinRange(t, utc.Time(id), at, s.Now())
		assert.EqualValues(t, 1, id.Sequence())
		assert.EqualValues(t, 1, g.Stats().RoundTrips-before)
		assert.InDelta(t, 800*86400+14*3600, s.Int("TTL", fmt.Sprintf("icr:order:%d:07:01", year)), 100)
	}
}

func TestMidnightStartsANewCount(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		midnight      time.Time
		before, after string
	}{
		{time.Date(2031, 5, 18, 0, 0, 0, 0, time.UTC), "2031:05:17", "2031:05:18"},
		{time.Date(2032, 1, 1, 0, 0, 0, 0, time.UTC), "2031:12:31", "2032:01:01"},
		{time.Date(2032, 2, 29, 0, 0, 0, 0, time.UTC), "2032:02:28", "2032:02:29"},
		{time.Date(2032, 3, 1, 0, 0, 0, 0, time.UTC), "2032:02:29", "2032:03:01"},
		{time.Date(2031, 3, 1, 0, 0, 0, 0, utc8.Location()), "2031:02:28", "2031:03:01"},
	} {
		t.Run(c.after, func(t *testing.T) {
			t.Parallel()
			s := redistest.StartAt(t, c.midnight.Add(-23*time.Hour))
			g := open(t, s.URL(), redisid.WithEpoch(time.Date(2022, 1, 1, 0, 0, 0, 0, c.midnight.Location())))
			first := next(t, g, "order")
			s.SetClock(c.midnight)
			second := next(t, g, "order")
			assert.Greater(t, second, first)
			assert.EqualValues(t, 1, second.Sequence())
			assert.ElementsMatch(t, []string{"icr:order:" + c.before, "icr:order:" + c.after}, s.Keys("icr:order:2*"))
		})
	}
}

func TestManyNamesCrossMidnightWithoutRetries(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	g := open(t, s.URL())
	crowd := func() {
		gather(t, 200, 5, func(i int) (redisid.ID, error) { return g.Next(ctx, strconv.Itoa(i)) })
	}
	before := g.Stats().Retries
	for _, later := range []time.Duration{0, 11 * time.Hour, 12 * time.Hour} {
		s.SetClock(noon.Add(later + time.Minute))
		crowd()
	}
	assert.Equal(t, before, g.Stats().Retries)
	assert.EqualValues(t, 10, s.Int("GET", "icr:199:2031:05:17"))
	assert.EqualValues(t, 5, s.Int("GET", "icr:199:2031:05:18"))
}

func TestDaysOfIdlenessTakeASecondRoundTrip(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	g := open(t, s.URL())
	next(t, g, "order")
	s.StepClock(9 * day)
	assert.Equal(t, "icr:order:2031:05:26", dayKey("order", next(t, g, "order")))
	assert.EqualValues(t, 1, s.Int("GET", "icr:order:2031:05:26"))
}

func TestFirstIDOfAFreshProcess(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	next(t, open(t, s.URL(), middayEpoch()), "order")
	for want, opts := range map[int64][]redisid.Option{1: {redisid.WithLazyConnect()}, 2: nil} {
		s.Do("CONFIG", "RESETSTAT")
		g := open(t, s.URL(), append(opts, middayEpoch())...)
		next(t, g, "order")
		assert.Equal(t, want, g.Stats().RoundTrips)
		assert.Contains(t, s.Info("cmdstat_evalsha"), fmt.Sprint("calls=", want, ","))
		assert.Empty(t, s.Info("cmdstat_eval"))
	}
}

func TestNewNamesDoNotWait(t *testing.T) {
	t.Parallel()
	g := open(t, redistest.Any(t).URL())
	before := g.Stats()
	for i := range 1000 {
		require.EqualValues(t, 1, next(t, g, "name"+strconv.Itoa(i)).Sequence())
	}
	assert.EqualValues(t, 1000, g.Stats().RoundTrips-before.RoundTrips)
	assert.Equal(t, before.Retries, g.Stats().Retries)
}

func TestNextN(t *testing.T) {
	t.Parallel()
	g := open(t, redistest.Any(t).URL(), middayEpoch())
	var total int
	for _, n := range []int{1, 7, redisid.MaxN} {
		ids, err := g.NextN(ctx, "order", n)
		require.NoError(t, err)
		require.Len(t, ids, n)
		assert.EqualValues(t, total+1, ids[0].Sequence())
		assert.Equal(t, ids[0]+redisid.ID(n-1), ids[n-1])
		total += n
	}
	for _, n := range []int{0, -1, redisid.MaxN + 1} {
		_, err := g.NextN(ctx, "order", n)
		require.ErrorIs(t, err, redisid.ErrInvalid)
		assert.ErrorContains(t, err, "4194304")
	}
	assert.EqualValues(t, total+1, next(t, g, "order").Sequence())
}

var awkwardNames = []string{
	"a", "a:b", "a:2031:05:17", "{a}b", "{", "}", "}x", "%7Dx", "{%7Dx}y", "a{}b", "a{b", " a ", "订单", "a\r\nb", "\x00\xff",
	"state", "format", "name:a", "NOSCRIPT", "%d%s", strings.Repeat("n", redisid.MaxNameLen),
}

func TestNames(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	g := open(t, s.URL())
	for _, name := range awkwardNames {
		id := next(t, g, name)
		assert.EqualValues(t, 1, id.Sequence(), "%q", name)
		assert.EqualValues(t, 1, s.Int("GET", dayKey(name, id)), "%q", name)
	}
	for _, name := range []string{"", strings.Repeat("n", redisid.MaxNameLen+1)} {
		_, err := g.Next(ctx, name)
		assert.ErrorIs(t, err, redisid.ErrInvalid)
	}
}

func TestNamesShareCallsAndFailAlone(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	s.Do("RPUSH", "icr:list:2031:05:17", "mine")
	s.Do("SET", "icr:text:2031:05:17", "mine")
	s.Do("SET", "icr:full:2031:05:17", int64(math.MaxInt64))
	g := open(t, s.URL())
	s.Do("HSET", "icr:state", "icr:damaged:history", "mine")
	s.Do("SET", "icr:taken:history", "mine")
	bad := []string{"list", "text", "full", "damaged", "taken"}
	gather(t, 400, 20, func(i int) (redisid.ID, error) {
		if i >= len(bad) {
			return g.Next(ctx, strconv.Itoa(i))
		}
		_, err := g.Next(ctx, bad[i])
		assert.ErrorIs(t, err, redisid.ErrBadKey)
		assert.ErrorContains(t, err, bad[i])
		return 0, nil
	})
	assert.Less(t, g.Stats().RoundTrips, int64(4000))
	assert.EqualValues(t, 20, s.Int("GET", "icr:399:2031:05:17"))
	assert.Equal(t, "mine", s.Text("LINDEX", "icr:list:2031:05:17", 0))
	assert.Equal(t, "mine", s.Text("GET", "icr:text:2031:05:17"))
	assert.EqualValues(t, -1, s.Int("TTL", "icr:text:2031:05:17"))
}

func TestUnusableStateHash(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	s.Do("SET", "icr:state", "mine")
	_, err := redisid.Open(ctx, s.URL())
	require.ErrorIs(t, err, redisid.ErrBadKey)
	assert.ErrorContains(t, err, "icr:state")
	assert.Equal(t, "mine", s.Text("GET", "icr:state"))
}

func TestPrefixAndRetention(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	ttlAfter := func(name string, retention time.Duration) int64 {
		next(t, open(t, s.URL(), redisid.WithPrefix("shop:"), redisid.WithRetention(retention)), name)
		return s.Int("TTL", "shop:"+name+":2031:05:17")
	}
	assert.EqualValues(t, -1, ttlAfter("forever", 0))
	assert.InDelta(t, 36*3600, ttlAfter("order", day), 100)
	assert.InDelta(t, 60*3600, ttlAfter("order", 2*day), 100)
	assert.InDelta(t, 60*3600, ttlAfter("order", time.Hour), 100)
	assert.Empty(t, s.Keys("icr*"))
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	for want, opt := range map[string]redisid.Option{
		"midnight":    redisid.WithEpoch(time.Date(2022, 1, 1, 8, 0, 0, 0, time.UTC)),
		"1970":        redisid.WithEpoch(time.Time{}),
		"prefix":      redisid.WithPrefix(""),
		"braces":      redisid.WithPrefix("{a}"),
		"ids_":        redisid.WithPrefix("ids_x"),
		"retention":   redisid.WithRetention(800),
		"timeout":     redisid.WithTimeout(0),
		"TLS":         redisid.WithTLS(nil),
		"logger":      redisid.WithLogger(nil),
		"option":      nil,
		"observer":    redisid.WithObserver(nil),
		"credentials": redisid.WithCredentials(nil),
		"dialler":     redisid.WithDialer(nil),
	} {
		_, err := redisid.Open(ctx, s.URL(), opt)
		require.ErrorIs(t, err, redisid.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
	for _, pool := range []*redis.Pool{nil, {}} {
		_, err := redisid.New(ctx, pool)
		assert.ErrorIs(t, err, redisid.ErrInvalid)
	}
	_, err := redisid.New(ctx, newPool(t, s.Addr), redisid.WithTLS(new(tls.Config)))
	assert.ErrorIs(t, err, redisid.ErrInvalid)
	_, err = redisid.Borrow(ctx, redisid.Client{})
	assert.ErrorIs(t, err, redisid.ErrInvalid)
	assert.Empty(t, s.Keys("*"))
}

func TestRecoveriesAreLoggedAndCounted(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	var log logBuffer
	g := open(t, s.URL(), log.option())
	next(t, g, "order")
	assert.Empty(t, log.String())

	for _, fault := range []func(){
		func() { s.StopClock(noon.Add(time.Minute)); s.Do("DEL", noonKey) },
		func() { s.Do("SET", noonKey, 1<<32-1) },
		func() { s.Do("HSET", "icr:state", "calls", 1) },
		func() { s.Do("SAVE"); s.Restart() },
		func() { s.SetClock(noon.Add(time.Hour)); s.Do("FLUSHALL") },
		func() { s.StepClock(-time.Hour) },
	} {
		fault()
		next(t, g, "order")
		next(t, g, "order")
	}
	require.NoError(t, g.Close()) // which waits for the log
	got := g.Stats().Recoveries
	for kind, n := range map[string]int64{
		"DayKeyLost": got.DayKeyLost, "CounterWrap": got.CounterWrap, "Rollback": got.Rollback,
		"NewPrimary": got.NewPrimary, "StateLost": got.StateLost,
	} {
		assert.Positive(t, n, kind)
		assert.EqualValues(t, n, strings.Count(log.String(), "kind="+kind), kind)
	}
	assert.Equal(t, 1, strings.Count(log.String(), "far ahead"))
}

func TestStoppedClockIsAnError(t *testing.T) {
	t.Parallel()
	mini := miniredis.RunT(t)
	mini.SetTime(noon)
	_, err := redisid.Open(within(t, redistest.Patience), mini.Addr())
	require.ErrorIs(t, err, redisid.ErrClock)
	assert.ErrorContains(t, err, "stands still at 2031-05-17T12:00:00Z")
}

func TestMiniredisServes(t *testing.T) {
	t.Parallel()
	mini := miniredis.RunT(t)
	g := open(t, mini.Addr())
	mini.SetTime(noon.AddDate(50, 0, 0))
	assert.Equal(t, utc.MinID(noon.AddDate(50, 0, 0))+1, next(t, g, "order"))
}
