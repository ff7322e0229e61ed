package redisid_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

type connector func(t *testing.T, addr string, opts ...redisid.Option) *redisid.Generator

// ownAndBorrowed runs a test on our own connections and on a borrowed pool.
func ownAndBorrowed(t *testing.T, test func(*testing.T, connector)) {
	t.Parallel()
	t.Run("Open", func(t *testing.T) {
		t.Parallel()
		test(t, func(t *testing.T, addr string, opts ...redisid.Option) *redisid.Generator {
			return open(t, addr, opts...)
		})
	})
	t.Run("New", func(t *testing.T) {
		t.Parallel()
		test(t, func(t *testing.T, addr string, opts ...redisid.Option) *redisid.Generator {
			return keep(t)(redisid.New(within(t, redistest.Patience), newPool(t, addr), append([]redisid.Option{redisid.WithTimeout(redistest.Patience)}, opts...)...))
		})
	})
}

func nextInBackground(ctx context.Context, g *redisid.Generator) func() error {
	return inBackground(func() error {
		_, err := g.Next(ctx, "order")
		return err
	})
}

func TestURLs(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "") // short: a socket's path is limited
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "redis.sock")
	s := redistest.Start(t, "--unixsocket", socket)
	s.Do("ACL", "SETUSER", "app", "on", ">p@ss/ word", "~*", "+@all")
	login := url.UserPassword("app", "p@ss/ word").String()

	for i, url := range []string{
		s.Addr, s.URL() + "/", "\ufeff " + s.URL() + "\r\n", "unix://" + socket,
		"redis://" + login + "@" + s.Addr + "/3", "unix://" + login + "@" + socket + "?db=3",
	} {
		next(t, open(t, url), fmt.Sprint(i))
	}
	assert.Contains(t, s.Info("db0"), "keys=9,")
	assert.Contains(t, s.Info("db3"), "keys=5,")
	assert.Contains(t, s.Text("CLIENT", "LIST"), "user=app")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	sec := redistest.NewSecurity(t, "hunter2")
	s := sec.Start(t)
	next(t, open(t, sec.URL(s), redisid.WithTLS(sec.TLS)), "order")
	next(t, open(t, "hunter2@"+s.Addr, redisid.WithTLS(sec.TLS)), "order")

	_, err := redisid.Open(ctx, sec.URL(s))
	require.ErrorIs(t, err, redisid.ErrRefused)
	assert.ErrorContains(t, err, "certificate")
}

func TestLastingErrorsReturnAtOnce(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Do("ACL", "SETUSER", "noinfo", "on", ">hunter2", "~*", "+@all", "-info")
	s.Do("ACL", "SETUSER", "notime", "on", ">hunter2", "~*", "+@all", "-time")
	s.Do("ACL", "SETUSER", "noeval", "on", ">hunter2", "~*", "+@all", "-@scripting")
	s.Do("ACL", "SETUSER", "nohash", "on", ">hunter2", "~*", "+@all", "-@hash")
	for url, want := range map[string]string{
		"noinfo:hunter2@" + s.Addr:                              "+info",
		"notime:hunter2@" + s.Addr:                              "TIME in scripts",
		"noeval:hunter2@" + s.Addr:                              "NOPERM",
		"nohash:hunter2@" + s.Addr:                              "ACL rule",
		"nobody:hunter2@" + s.Addr:                              "check the user and password",
		s.Addr + "/99":                                          "DB index",
		redistest.Start(t, "--rename-command", "TIME", "").Addr: "TIME in scripts",
		":hunter2@" + redistest.Start(t, "--rename-command", "AUTH", "").Addr: "does not know AUTH",
		redistest.Security{Password: "hunter2"}.Start(t).Addr:                 "put the password",
	} {
		_, err := redisid.Open(ctx, url)
		require.ErrorIs(t, err, redisid.ErrRefused, url)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	assert.Empty(t, s.Keys("*"))
}

func TestAPoolsPasswordStaysOutOfErrors(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, "--rename-command", "AUTH", "")
	for _, login := range []string{":hunter2", ":hunter2%zz"} {
		_, err := redisid.New(ctx, &redis.Pool{Dial: func() (redis.Conn, error) { return redis.DialURL("redis://" + login + "@" + s.Addr) }})
		require.ErrorIs(t, err, redisid.ErrRefused)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOpenFailsAtOnceWhereNothingListens(t *testing.T) {
	t.Parallel()
	addr := fmt.Sprint("127.0.0.1:", redistest.FreePort(t))
	for _, url := range []string{addr, "redis+cluster://" + addr, "redis+sentinel://" + addr + "?master_name=main"} {
		_, err := redisid.Open(ctx, url)
		require.ErrorIs(t, err, redisid.ErrUnavailable)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, addr)
	}
}

func TestDeniedNameFailsAlone(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Do("ACL", "SETUSER", "app", "on", ">pw", "~icr:state", "~icr:ping", "~icr:*:receipt", "~icr:order*", "+@all")
	g := open(t, "app:pw@"+s.Addr)
	gather(t, 20, 50, func(i int) (redisid.ID, error) {
		name, take := fmt.Sprint("order", i), g.Next
		if i%2 == 0 {
			take = func(ctx context.Context, name string) (redisid.ID, error) {
				return g.Buffer(name, redisid.WithBlockSize(1)).Next(ctx)
			}
		}
		if i > 1 {
			return take(ctx, name)
		}
		_, err := take(ctx, "secret")
		assert.ErrorIs(t, err, redisid.ErrRefused)
		return 0, nil
	})
	require.NoError(t, g.Close())
	assert.EqualValues(t, 50, total(t, open(t, s.URL()), "order2"))
}

func TestLostScriptAndDeadConnectionsGoUnnoticed(t *testing.T) {
	ownAndBorrowed(t, func(t *testing.T, connect connector) {
		s := redistest.Any(t)
		p := redistest.NewProxy(t, s.Addr)
		g := connect(t, p.Addr, middayEpoch())
		next(t, g, "order")
		s.Do("SCRIPT", "FLUSH")
		assert.EqualValues(t, 2, next(t, g, "order").Sequence())
		p.Reset()
		assert.EqualValues(t, 3, next(t, g, "order").Sequence())
	})
}

func TestPoolFullOfDeadConnections(t *testing.T) {
	t.Parallel()
	p := redistest.NewProxy(t, redistest.Any(t).Addr)
	pool := newPool(t, p.Addr)
	g := keep(t)(redisid.New(ctx, pool))
	var held []redis.Conn
	for range 100 {
		held = append(held, pool.Get())
		_, err := held[len(held)-1].Do("PING")
		require.NoError(t, err)
	}
	for _, c := range held {
		require.NoError(t, c.Close())
	}
	p.Reset()
	before := g.Stats().Retries
	next(t, g, "order")
	assert.Equal(t, before, g.Stats().Retries)
}

func TestCancellationFailsNobodyElse(t *testing.T) {
	ownAndBorrowed(t, func(t *testing.T, connect connector) {
		p := redistest.NewProxy(t, redistest.Any(t).Addr)
		g := connect(t, p.Addr)
		held, release := holdReplies(t, p)

		impatient, cancel := context.WithCancel(ctx)
		alone := nextInBackground(impatient, g)
		<-held
		patient, sharing := nextInBackground(ctx, g), nextInBackground(impatient, g)
		assert.ErrorIs(t, nextInBackground(within(t, 50*time.Millisecond), g)(), context.DeadlineExceeded)
		cancel()
		assert.Equal(t, context.Canceled, alone())
		assert.Equal(t, context.Canceled, sharing())
		assert.Equal(t, context.Canceled, nextInBackground(impatient, g)())
		release()
		assert.NoError(t, patient())
	})
}

func TestCallWithoutDeadlineEnds(t *testing.T) {
	ownAndBorrowed(t, func(t *testing.T, connect connector) {
		p := redistest.NewProxy(t, redistest.Any(t).Addr)
		g := connect(t, p.Addr, redisid.WithTimeout(time.Second))
		_, release := holdReplies(t, p)
		longer := nextInBackground(within(t, redistest.Patience), g)
		err := nextInBackground(ctx, g)()
		assert.ErrorIs(t, err, redisid.ErrUnavailable)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		release()
		assert.NoError(t, longer(), "a deadline outranks the timeout")
	})
}

func TestPoolWhoseDialHangs(t *testing.T) {
	t.Parallel()
	s, gate := redistest.Any(t), make(chan struct{})
	var hang atomic.Bool
	g := keep(t)(redisid.New(ctx, &redis.Pool{Dial: func() (redis.Conn, error) {
		if hang.Load() {
			<-gate
		}
		return s.Dial()
	}}))
	defer close(gate)
	hang.Store(true)
	assert.ErrorIs(t, nextInBackground(within(t, 20*time.Millisecond), g)(), context.DeadlineExceeded)
}

func TestCloseLetsCallsFinish(t *testing.T) {
	ownAndBorrowed(t, func(t *testing.T, connect connector) {
		p := redistest.NewProxy(t, redistest.Any(t).Addr)
		g := connect(t, p.Addr)
		held, release := holdReplies(t, p)
		inFlight := nextInBackground(ctx, g)
		<-held
		closed := inBackground(g.Close)
		redistest.Await(t, "Close to begin", func() bool {
			return errors.Is(nextInBackground(within(t, time.Millisecond), g)(), redisid.ErrClosed)
		})
		release()
		assert.NoError(t, inFlight())
		assert.NoError(t, closed())
	})
}

func TestCloseDoesNotWaitForRedisToReturn(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	g := open(t, s.URL())
	s.Kill()
	before := g.Stats().Retries
	waiting := nextInBackground(within(t, time.Hour), g)
	redistest.Await(t, "a retry", func() bool { return g.Stats().Retries > before })
	require.NoError(t, g.Close())
	assert.ErrorIs(t, waiting(), redisid.ErrClosed)
}

// Not parallel: it looks at every goroutine.
func TestCloseLeavesNothingBehind(t *testing.T) {
	s := redistest.Start(t)
	urls := []string{s.URL(), redistest.StartSentinels(t, redistest.Security{}, 1).URL, redistest.StartCluster(t, redistest.Security{}).URL}
	pool := newPool(t, s.Addr)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	generators := []*redisid.Generator{keep(t)(redisid.New(ctx, pool))}
	for _, url := range urls {
		generators = append(generators, open(t, url))
	}
	for _, g := range generators {
		gather(t, 50, 20, func(int) (redisid.ID, error) { return g.Next(ctx, "order") })
		_, err := g.Buffer("order").Next(ctx)
		require.NoError(t, err)
		require.NoError(t, g.Close())
		assert.ErrorIs(t, nextInBackground(ctx, g)(), redisid.ErrClosed)
	}
	c := pool.Get()
	_, err := c.Do("PING")
	require.NoError(t, errors.Join(err, c.Close(), pool.Close()), "the pool stays open")
	redistest.Await(t, "the connections to close", func() bool { return s.Info("connected_clients") == "1" })
}

func TestImpatientCallersCostNoConnection(t *testing.T) {
	ownAndBorrowed(t, func(t *testing.T, connect connector) {
		p := redistest.NewProxy(t, redistest.Any(t).Addr)
		g := connect(t, p.Addr)
		p.OnReply(func() { time.Sleep(5 * time.Millisecond) })
		gather(t, 32, 100, func(int) (redisid.ID, error) {
			_, err := g.Next(within(t, time.Millisecond), "order")
			if err != nil { // a busy machine may notice the reply before the deadline
				assert.ErrorIs(t, err, context.DeadlineExceeded)
			}
			return 0, nil
		})
		next(t, g, "order")
		assert.Less(t, p.Dials(), int64(20), "a pool grows to the number of calls that overlap, and no more")
	})
}

func TestSilentlyDroppedConnectionIsReplaced(t *testing.T) {
	ownAndBorrowed(t, func(t *testing.T, connect connector) {
		var p *redistest.Proxy
		var g *redisid.Generator
		// A slow start is probed, which would leave a pool with more dead connections than redisid steps around.
		redistest.Await(t, "a start on one connection", func() bool {
			p = redistest.NewProxy(t, redistest.Any(t).Addr)
			g = connect(t, p.Addr, redisid.WithTimeout(time.Hour)) // so that no timeout can be the remedy
			return p.Dials() == 1
		})
		p.Silence()
		assert.NoError(t, nextInBackground(within(t, redistest.Patience), g)())
	})
}

func TestOneConnectionServesAllCallersOnASlowLink(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	p := redistest.NewProxy(t, s.Addr)
	p.OnReply(func() { time.Sleep(time.Millisecond) })
	g := open(t, p.Addr)
	gather(t, 200, 20, func(i int) (redisid.ID, error) { return g.Next(ctx, fmt.Sprint(i)) })
	assert.Contains(t, []string{"2", "3"}, s.Info("connected_clients"), "ours, perhaps a probe, and this one")
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestLoggerMayBlockOrCallTheGenerator(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	var g *redisid.Generator
	called, stuck := make(chan error, 1), make(chan struct{})
	defer close(stuck)
	g = open(t, s.URL(), redisid.WithLogger(slog.New(slog.NewTextHandler(writerFunc(sync.OnceFunc(func() {
		called <- nextInBackground(ctx, g)()
		<-stuck
	})), nil))))
	for range 3 {
		next(t, g, "order")
		s.Do("DEL", noonKey)
	}
	require.NoError(t, <-called)
	next(t, g, "order")
	assert.NoError(t, g.Close())
}

func TestPoolOfOneServesOverlappingCalls(t *testing.T) {
	t.Parallel()
	p := redistest.NewProxy(t, redistest.Any(t).Addr)
	p.OnReply(func() { time.Sleep(2 * time.Millisecond) })
	pool := newPool(t, p.Addr)
	pool.MaxActive = 1
	g := keep(t)(redisid.New(ctx, pool, redisid.WithTimeout(redistest.Patience)))
	before := g.Stats().Retries
	requireDistinct(t, gather(t, 20, 10, func(int) (redisid.ID, error) { return g.Next(ctx, "order") }))
	assert.Less(t, g.Stats().Retries-before, int64(100), "calls that find no connection fail those that have one")
}

func TestPingOutlastsConnectionsThatGoSilent(t *testing.T) {
	t.Parallel()
	p := redistest.NewProxy(t, redistest.Any(t).Addr)
	g := open(t, p.URL())
	require.NoError(t, g.Ping(ctx))
	var replies atomic.Int64
	p.OnReply(func() {
		// Each reply that is held back is followed by that of a probe on a new connection.
		if n := replies.Add(1); n == 1 || n == 3 {
			<-t.Context().Done()
		}
	})
	require.NoError(t, g.Ping(ctx))
	assert.GreaterOrEqual(t, p.Dials(), int64(3))
}
