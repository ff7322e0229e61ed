package flight

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// onFakeTime runs a test with a Group whose flights carry up to two riders.
func onFakeTime(t *testing.T, send func(context.Context, *int) error, test func(t *testing.T, ride func() error)) {
	synctest.Test(t, func(t *testing.T) {
		scope := NewScope(time.Second)
		defer scope.Close()
		g := NewGroup(scope, 1, send)
		test(t, func() error {
			_, err := g.Ride(t.Context(), func(riders *int) bool {
				*riders++
				return *riders <= 2
			})
			return err
		})
	})
}

func takes(d time.Duration, err error) func(context.Context, *int) error {
	return func(context.Context, *int) error {
		time.Sleep(d)
		return err
	}
}

// rideApart starts n riders a gap apart, and returns the longest ride.
func rideApart(n int, gap time.Duration, ride func()) (longest time.Duration) {
	var wg sync.WaitGroup
	var mu sync.Mutex
	for range n {
		wg.Go(func() {
			start := time.Now()
			ride()
			mu.Lock()
			defer mu.Unlock()
			longest = max(longest, time.Since(start))
		})
		time.Sleep(gap)
	}
	wg.Wait()
	return longest
}

func TestOnASlowLinkNobodyWaitsTwoRoundTrips(t *testing.T) {
	onFakeTime(t, takes(time.Millisecond, nil), func(t *testing.T, ride func() error) {
		assert.NoError(t, ride())
		assert.Equal(t, time.Millisecond, rideApart(100, 200*time.Microsecond, func() { assert.NoError(t, ride()) }))
	})
}

func TestOneTimeoutFailsTheWholeQueue(t *testing.T) {
	hung := errors.New("hung")
	onFakeTime(t, takes(time.Second, hung), func(t *testing.T, ride func() error) {
		assert.Equal(t, time.Second, rideApart(100, time.Microsecond, func() { assert.Equal(t, hung, ride()) }))
	})
}

func TestASlowServerHoldsNobodyForLong(t *testing.T) {
	onFakeTime(t, takes(900*time.Millisecond, nil), func(t *testing.T, ride func() error) {
		assert.LessOrEqual(t, rideApart(100, time.Microsecond, func() { _ = ride() }), 2*time.Second)
	})
}

func TestAFailingServerIsGivenRest(t *testing.T) {
	onFakeTime(t, takes(0, errors.New("down")), func(t *testing.T, ride func() error) {
		start := time.Now()
		for range 12 {
			assert.Error(t, ride())
			synctest.Wait()
		}
		assert.GreaterOrEqual(t, time.Since(start), 10*rest)
	})
}

// Riders that leave, or dawdle after their turn, must not break a relay for the rest.
func TestEveryRiderIsWoken(t *testing.T) {
	scope := NewScope(time.Minute)
	defer scope.Close()
	g := NewGroup(scope, 1, func(_ context.Context, sent *bool) error {
		runtime.Gosched()
		*sent = true
		return nil
	})
	var wg sync.WaitGroup
	for i := range 60 {
		wg.Go(func() {
			for n := range 500 {
				ctx, cancel := context.WithCancel(t.Context())
				impatient := i%3 == 0
				sent, err := g.Ride(ctx, func(*bool) bool {
					if impatient {
						go cancel()
					}
					return true
				})
				cancel()
				assert.True(t, (err == nil && *sent) || (impatient && errors.Is(err, context.Canceled)))
				for start := time.Now(); i == 1 && n%50 == 0 && time.Since(start) < time.Millisecond; {
					continue
				}
			}
		})
	}
	wg.Wait()
}

func TestAPanicStrandsNobody(t *testing.T) {
	calls := 0
	onFakeTime(t, func(context.Context, *int) error {
		if calls++; calls == 2 {
			time.Sleep(time.Millisecond)
			panic("in the user's logger")
		}
		return nil
	}, func(t *testing.T, ride func() error) {
		assert.NoError(t, ride())
		go assert.Panics(t, func() { _ = ride() })
		synctest.Wait()
		assert.NoError(t, ride())
	})
}
