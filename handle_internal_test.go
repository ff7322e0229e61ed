package redisid

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/block"
	"github.com/redisid/redisid/internal/flight"
)

// supply runs the real policies on fake time, where minutes of demand take moments
// and what they do can be asserted exactly.
type supply struct {
	t         *testing.T
	blocks    block.Dispenser
	roundTrip time.Duration

	down              atomic.Bool
	reserved, fetches atomic.Int64
	latest            atomic.Int64 // the size of the last block
	used, waits, last int64
}

func onFakeTime(t *testing.T, policy block.Policy, roundTrip time.Duration, test func(*testing.T, *supply)) {
	synctest.Test(t, func(t *testing.T) {
		s, scope := &supply{t: t, roundTrip: roundTrip}, flight.NewScope(time.Second)
		s.blocks.Init(scope, policy, func(_ context.Context, n int64) (int64, int64, error) {
			if time.Sleep(roundTrip); s.down.Load() {
				return 0, 0, errors.New("down")
			}
			s.fetches.Add(1)
			s.latest.Store(n)
			last := s.reserved.Add(n)
			return last - n, last, nil
		})
		defer s.blocks.Close()
		defer scope.Close()
		test(t, s)
	})
}

func (s *supply) next() (int64, error) {
	n, ticket := s.blocks.Take()
	if ticket.Empty() {
		return n, nil
	}
	return s.blocks.Redeem(s.t.Context(), ticket)
}

// demand takes values at a steady rate for d, or until one fails.
func (s *supply) demand(perSecond int, d time.Duration) (lasted time.Duration) {
	tick := max(time.Second/time.Duration(perSecond), time.Millisecond)
	for start := time.Now(); lasted < d; lasted += tick {
		time.Sleep(time.Until(start.Add(lasted)))
		before := time.Now()
		for range max(perSecond/1000, 1) {
			n, err := s.next()
			if err != nil {
				return lasted
			}
			if n <= s.last {
				s.t.Fatalf("%d came after %d", n, s.last)
			}
			s.last, s.used = n, s.used+1
		}
		if time.Since(before) > 0 {
			s.waits++
		}
	}
	return lasted
}

func TestSteadyBufferNeitherWaitsNorWastes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		perSecond int
		roundTrip time.Duration
	}{{5, time.Millisecond}, {100, time.Millisecond}, {10_000, time.Millisecond}, {1_000_000, time.Millisecond}, {1000, 120 * time.Millisecond}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			onFakeTime(t, bufferPolicy, c.roundTrip, func(t *testing.T, s *supply) {
				s.demand(c.perSecond, 2*time.Second+30*c.roundTrip)
				s.waits = 0
				s.demand(c.perSecond, 2*time.Second+60*c.roundTrip)
				assert.Zero(t, s.waits)

				time.Sleep(time.Second)
				reserved := s.reserved.Load()
				assert.GreaterOrEqual(t, float64(s.used), 0.9*float64(reserved), "counting what is left at the end")
				time.Sleep(time.Hour)
				assert.Equal(t, reserved, s.reserved.Load(), "nothing is reserved while idle")
			})
		})
	}
}

func TestBufferDropsOldIDsAndShrinks(t *testing.T) {
	t.Parallel()
	onFakeTime(t, bufferPolicy, time.Millisecond, func(t *testing.T, s *supply) {
		s.demand(100_000, time.Second)
		time.Sleep(1100 * time.Millisecond)
		old := s.reserved.Load()
		s.demand(1, time.Second)
		assert.Equal(t, old+1, s.last)
		s.demand(1, 5*time.Second)
		assert.EqualValues(t, 1, s.latest.Load())
	})
}

func TestSequenceDiscardsNothingAndRidesOutAnOutage(t *testing.T) {
	t.Parallel()
	for _, perSecond := range []int{100, 10_000, 1_000_000} {
		t.Run(fmt.Sprint(perSecond), func(t *testing.T) {
			onFakeTime(t, sequencePolicy, time.Millisecond, func(t *testing.T, s *supply) {
				s.demand(perSecond, time.Second)
				s.waits = 0
				s.demand(perSecond, 4*time.Second)
				assert.Zero(t, s.waits)

				s.down.Store(true)
				assert.InDelta(t, 14, s.demand(perSecond, time.Minute).Seconds(), 6)
				s.down.Store(false)
				assert.Equal(t, time.Second, s.demand(perSecond, time.Second))
				assert.Equal(t, s.used, s.last)
			})
		})
	}
}

func TestSequenceTopsUpAfterAShortOutageAndShrinks(t *testing.T) {
	t.Parallel()
	onFakeTime(t, sequencePolicy, time.Millisecond, func(t *testing.T, s *supply) {
		s.demand(100, 5*time.Second)
		s.waits = 0
		for range 5 {
			s.down.Store(true)
			require.Equal(t, 8*time.Second, s.demand(100, 8*time.Second))
			s.down.Store(false)
			s.demand(100, time.Second)
		}
		assert.Zero(t, s.waits)
		s.demand(1, 2*time.Hour)
		assert.EqualValues(t, 20, s.latest.Load())
	})
}

func TestCrowdGetsSeveralFixedBlocksAtOnce(t *testing.T) {
	t.Parallel()
	policy := sequencePolicy
	require.NoError(t, WithBlockSize(20)(&policy))
	onFakeTime(t, policy, time.Millisecond, func(t *testing.T, s *supply) {
		var wg sync.WaitGroup
		for range 3000 {
			wg.Go(func() {
				_, err := s.next()
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		time.Sleep(time.Second)
		assert.LessOrEqual(t, s.fetches.Load(), int64(3))
		assert.InDelta(t, 3000, s.reserved.Load(), 60)
	})
}
