package transport

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/redistest"
)

const crowd = 2000

var sources = []string{"return redis.call('INCR', KEYS[1])", "return 0 + redis.call('INCR', KEYS[1])"}

func newScope(t *testing.T) *flight.Scope {
	scope := flight.NewScope(redistest.Patience)
	t.Cleanup(scope.Close)
	return scope
}

func newPool(t *testing.T, s *redistest.Server) *redis.Pool {
	pool := &redis.Pool{Dial: s.Dial, MaxIdle: 16, MaxActive: 16, Wait: true}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func doOn(pool *redis.Pool, args []string) (any, error) {
	c := pool.Get()
	defer c.Close()
	return c.Do(args[0], redis.Args{}.AddFlat(args[1:])...)
}

func openURL(t *testing.T, url string) Transport {
	transport, _, err := Open(newScope(t), url, Options{})
	require.NoError(t, err)
	return transport
}

var lastKey atomic.Int64

// runCrowd makes concurrent calls of the sources, and returns how many failed. Each of the
// others must have run exactly once.
func runCrowd(t *testing.T, transport Transport) int64 {
	var (
		callers  sync.WaitGroup
		failures atomic.Int64
	)
	for i := range crowd {
		callers.Go(func() {
			source, key := sources[i%len(sources)], strconv.FormatInt(lastKey.Add(1), 10)
			args := []any{fmt.Sprintf("%x", sha1.Sum([]byte(source))), int64(1), key}
			reply, err := transport.Do(t.Context(), flight.Command{Key: key, Name: "EVALSHA", Args: args, Source: source})
			if err != nil {
				failures.Add(1)
				return
			}
			assert.EqualValues(t, 1, reply)
		})
	}
	callers.Wait()
	return failures.Load()
}

func countEvals(s *redistest.Server) (calls int) {
	_, _ = fmt.Sscanf(s.Info("cmdstat_eval"), "calls=%d", &calls)
	return calls
}

func TestSourceIsSentOncePerScriptAndServer(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (Transport, []*redistest.Server){
		"own connection": func(t *testing.T) (Transport, []*redistest.Server) {
			s := redistest.Start(t)
			return openURL(t, s.URL()), []*redistest.Server{s}
		},
		"cluster": func(t *testing.T) (Transport, []*redistest.Server) {
			c := redistest.StartCluster(t, redistest.Security{})
			return openURL(t, c.URL), c.Primaries
		},
		"pool": func(t *testing.T) (Transport, []*redistest.Server) {
			s := redistest.Start(t)
			return Pool(newScope(t), newPool(t, s)), []*redistest.Server{s}
		},
		"lent client": func(t *testing.T) (Transport, []*redistest.Server) {
			s := redistest.Start(t)
			pool := newPool(t, s)
			do := func(_ context.Context, _ string, args []string) (any, error) { return doOn(pool, args) }
			return Client(newScope(t), false, do), []*redistest.Server{s}
		},
		"lent cluster client": func(t *testing.T) (Transport, []*redistest.Server) {
			c := redistest.StartCluster(t, redistest.Security{})
			pools := map[*redistest.Server]*redis.Pool{}
			for _, s := range c.Primaries {
				pools[s] = newPool(t, s)
			}
			do := func(_ context.Context, key string, args []string) (any, error) {
				if args[0] == "EXISTS" { // on a busy machine a probe could have a call sent twice
					return nil, errors.New("no probes")
				}
				return doOn(pools[c.Owner(key)], args)
			}
			return Client(newScope(t), true, do), c.Primaries
		},
	} {
		t.Run(name, func(t *testing.T) {
			transport, servers := start(t)
			for flushes := range 2 {
				require.Zero(t, runCrowd(t, transport))
				for _, s := range servers {
					assert.Equal(t, (flushes+1)*len(sources), countEvals(s))
					s.Do("SCRIPT", "FLUSH")
				}
			}
		})
	}
}

func TestCallsAreServedThoughLoadingDoesNotHelp(t *testing.T) {
	var evals atomic.Int64
	for name, c := range map[string]struct {
		refuse   func(pool *redis.Pool, command string) error
		failures int64
	}{
		"no script is ever kept": {refuse: func(_ *redis.Pool, command string) error {
			if command == "EVALSHA" {
				return errors.New("NOSCRIPT")
			}
			return nil
		}},
		"scripts are flushed all the time": {refuse: func(pool *redis.Pool, _ string) error {
			_, err := doOn(pool, []string{"SCRIPT", "FLUSH"})
			return err
		}},
		"the first EVAL fails": {failures: 1, refuse: func(_ *redis.Pool, command string) error {
			if command == "EVAL" && evals.Add(1) == 1 {
				return errors.New("BUSY Redis is busy running a script")
			}
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			pool := newPool(t, redistest.Start(t))
			transport := Client(newScope(t), false, func(_ context.Context, _ string, args []string) (any, error) {
				if err := c.refuse(pool, args[0]); err != nil {
					return nil, err
				}
				return doOn(pool, args)
			})
			assert.Equal(t, c.failures, runCrowd(t, transport))
		})
	}
}

func TestCallsAreServedBehindAProxy(t *testing.T) {
	assert.Zero(t, runCrowd(t, openURL(t, "redis+sharded://"+redistest.StartTwemproxy(t))))
}
