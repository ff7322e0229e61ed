package redisid_test

import (
	"context"
	"errors"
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
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/simredis"
)

// simulated is a server on fake time, where how long calls take can be asserted exactly.
type simulated struct {
	*simredis.Server
	now       func() time.Time
	isCluster bool // as hosts that open from now on take it
	roundTrip atomic.Int64
	refuse    atomic.Pointer[func(args []string) error]
	commands  atomic.Int64
}

// onFakeTime is for tests that are not parallel. One fills every core, which would keep a test on
// real time from its replies for so long that it sent its call again.
func onFakeTime(t *testing.T, roundTrip time.Duration, test func(*testing.T, *simulated)) {
	synctest.Test(t, func(t *testing.T) {
		ahead := time.Until(noon)
		s := &simulated{now: func() time.Time { return time.Now().Add(ahead) }}
		s.Server = simredis.New(s.now, 1)
		s.roundTrip.Store(int64(roundTrip))
		test(t, s)
	})
}

func (s *simulated) open(t *testing.T, opts ...redisid.Option) *redisid.Generator {
	return keep(t)(s.borrow(opts...))
}

func (s *simulated) borrow(opts ...redisid.Option) (*redisid.Generator, error) {
	return redisid.Borrow(ctx, redisid.Client{Cluster: s.isCluster, Do: func(ctx context.Context, key string, args []string) (any, error) {
		s.commands.Add(1)
		select {
		case <-flight.After(time.Duration(s.roundTrip.Load())):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if refuse := s.refuse.Load(); refuse != nil {
			if err := (*refuse)(args); err != nil {
				return nil, err
			}
		}
		return s.Do(ctx, key, args)
	}}, opts...)
}

func TestDeniedNameSlowsNobodyAndTimeoutIsABound(t *testing.T) {
	const roundTrip, timeout = 50 * time.Millisecond, 500 * time.Millisecond
	onFakeTime(t, roundTrip, func(t *testing.T, s *simulated) {
		g := s.open(t, redisid.WithTimeout(timeout))
		refuse := func(args []string) error {
			if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "icr:0:") }) {
				return errors.New("NOPERM this user has no permissions to access one of the keys")
			}
			return nil
		}
		s.refuse.Store(&refuse)
		var wg sync.WaitGroup
		for i := range 60 {
			wg.Go(func() {
				for round := range 20 {
					start := time.Now()
					_, err := g.Next(ctx, strconv.Itoa(i))
					if assert.LessOrEqual(t, time.Since(start), timeout); i == 0 {
						assert.ErrorIs(t, err, redisid.ErrRefused)
					} else if assert.NoError(t, err); round > 3 {
						assert.LessOrEqual(t, time.Since(start), 2*roundTrip)
					}
				}
			})
		}
		wg.Wait()
	})
}

func TestTimeoutBoundsEveryCallOnAnOverloadedServer(t *testing.T) {
	const timeout = 500 * time.Millisecond
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t, redisid.WithTimeout(timeout))
		s.roundTrip.Store(int64(190 * time.Millisecond))
		var failed atomic.Int64
		gather(t, 5000, 1, func(i int) (redisid.ID, error) {
			start := time.Now()
			if _, err := g.Next(ctx, strconv.Itoa(i)); err != nil {
				assert.ErrorIs(t, err, redisid.ErrUnavailable)
				failed.Add(1)
			}
			assert.LessOrEqual(t, time.Since(start), timeout)
			return 0, nil
		})
		require.Positive(t, failed.Load(), "the backlog was too short to show anything")
	})
}

func TestServerWithoutAStableIdentityIsRefused(t *testing.T) {
	onFakeTime(t, 0, func(t *testing.T, s *simulated) {
		s.HideInfo()
		s.open(t)
		_, err := redisid.Borrow(ctx, redisid.Client{Do: func(ctx context.Context, key string, args []string) (any, error) {
			s.Restart(s.Snapshot())
			return s.Do(ctx, key, args)
		}})
		require.ErrorIs(t, err, redisid.ErrRefused)
		assert.ErrorContains(t, err, "identity changes")
	})
}

func TestSlowClientOfOneConnectionIsWaitedFor(t *testing.T) {
	onFakeTime(t, 0, func(t *testing.T, s *simulated) {
		var connection sync.Mutex
		g := keep(t)(redisid.Borrow(ctx, redisid.Client{Do: func(ctx context.Context, key string, args []string) (any, error) {
			if !connection.TryLock() {
				return nil, errors.New("no free connection")
			}
			defer connection.Unlock()
			time.Sleep(300 * time.Millisecond)
			return s.Do(ctx, key, args)
		}}))
		assert.EqualValues(t, 1, next(t, g, "order").Sequence())
	})
}
