package transport

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/flight"
)

func TestTopologyIsLookedUpOnlyWhileInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scope := flight.NewScope(time.Minute)
		defer scope.Close()
		var lookUps atomic.Int64
		d := newDiscovery(scope, time.Second, func(context.Context) error {
			lookUps.Add(1)
			return nil
		})
		require.NoError(t, d.Ready(t.Context()))
		for range 100 {
			d.use()
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(time.Hour)
		idle := lookUps.Load()
		assert.InDelta(t, 11, idle, 1)

		d.use()
		synctest.Wait()
		assert.Equal(t, idle+1, lookUps.Load(), "the first call after a pause has the view refreshed at once")
	})
}

func TestCallersShareTheFirstLookUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scope := flight.NewScope(time.Minute)
		defer scope.Close()
		var lookUps atomic.Int64
		outcome := make(chan error)
		d := newDiscovery(scope, time.Hour, func(ctx context.Context) error {
			lookUps.Add(1)
			select {
			case err := <-outcome:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		for round, want := range []error{assert.AnError, nil} {
			impatient, cancel := context.WithTimeout(t.Context(), time.Second)
			require.ErrorIs(t, d.Ready(impatient), context.DeadlineExceeded)
			cancel()
			for range 10 {
				go func() { assert.Equal(t, want, d.Ready(t.Context())) }()
			}
			synctest.Wait()
			outcome <- want
			synctest.Wait()
			assert.EqualValues(t, round+1, lookUps.Load())
		}
		require.NoError(t, d.Ready(t.Context()))
		assert.EqualValues(t, 2, lookUps.Load())
	})
}
