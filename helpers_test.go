package redisid_test

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func TestMain(m *testing.M) {
	redistest.Parallel(12)
	m.Run()
}

var (
	ctx          = context.Background()
	noon         = time.Date(2031, 5, 17, 12, 0, 0, 0, time.UTC)
	utc          redisid.Epoch
	raceDetector bool
	utc8         = time.Date(2022, 1, 1, 0, 0, 0, 0, time.FixedZone("", 8*60*60))
)

const (
	day     = 24 * time.Hour
	noonKey = "icr:order:2031:05:17"
)

// keep closes a new Generator when the test ends.
func keep(t redistest.T) func(*redisid.Generator, error) *redisid.Generator {
	return func(g *redisid.Generator, err error) *redisid.Generator {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, g.Close()) })
		return g
	}
}

// open gives calls far longer than they need, so that a busy machine causes no retry.
func open(t redistest.T, url string, opts ...redisid.Option) *redisid.Generator {
	t.Helper()
	return keep(t)(redisid.Open(within(t, redistest.Patience), url, append([]redisid.Option{redisid.WithTimeout(redistest.Patience)}, opts...)...))
}

func newPool(t redistest.T, addr string) *redis.Pool {
	pool := &redis.Pool{MaxIdle: 300, Dial: func() (redis.Conn, error) { return redis.Dial("tcp", addr) }}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func next(t redistest.T, g *redisid.Generator, name string) redisid.ID {
	t.Helper()
	id, err := g.Next(ctx, name)
	require.NoError(t, err)
	return id
}

func within(t redistest.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(ctx, d)
	t.Cleanup(cancel)
	return ctx
}

// dayKey spells the day key of an ID as the Java recipe does.
func dayKey(name string, id redisid.ID) string {
	return "icr:" + name + ":" + utc.Time(id).Format("2006:01:02")
}

// gather has each of several goroutines take some values, which must increase
// for each. It returns them all, sorted.
func gather[T ~int64](t *testing.T, goroutines, each int, take func(goroutine int) (T, error)) []T {
	t.Helper()
	all := make([]T, goroutines*each)
	var wg sync.WaitGroup
	for i := range goroutines {
		wg.Go(func() {
			mine := all[i*each:][:each]
			for j := range mine {
				var err error
				if mine[j], err = take(i); !assert.NoError(t, err) {
					return
				}
			}
			assert.True(t, slices.IsSorted(mine), "one goroutine's values went down")
		})
	}
	wg.Wait()
	slices.Sort(all)
	return all
}

func requireDistinct[T ~int64](t redistest.T, values []T) {
	t.Helper()
	distinct := slices.Compact(slices.Sorted(slices.Values(values)))
	require.Zero(t, len(values)-len(distinct), "repeats")
}

// inBackground starts f and returns a function that waits for its error.
func inBackground(f func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return func() error { return <-done }
}

// holdReplies stops the proxy's replies. held gets a value as each is stopped.
func holdReplies(t *testing.T, p *redistest.Proxy) (held <-chan struct{}, release func()) {
	arrived, gate := make(chan struct{}, 1000), make(chan struct{})
	p.OnReply(func() {
		select {
		case arrived <- struct{}{}:
		default:
		}
		<-gate
	})
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return arrived, release
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBuffer) option() redisid.Option {
	return redisid.WithLogger(slog.New(slog.NewTextHandler(l, nil)))
}

// total returns how many IDs a name has handed out this year, and last year in case that has just ended.
func total(t redistest.T, g *redisid.Generator, name string) (sum int64) {
	t.Helper()
	today, err := g.Count(ctx, name, redisid.Period{})
	require.NoError(t, err)
	for back := range 2 {
		counts, err := g.Count(ctx, name, redisid.Year(today.Days[0].Date.Year()-back))
		require.NoError(t, err)
		sum += counts.Total
	}
	return sum
}
