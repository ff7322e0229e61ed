package mint_test

import (
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/mint"
	"github.com/redisid/redisid/internal/simredis"
)

// newEngine runs on a simulated server, whose clock is fake time plus ahead.
func newEngine(t *testing.T, isCluster bool, ahead *atomic.Int64) (*mint.Engine, *redisid.Generator) {
	server := simredis.New(func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }, 1)
	g, err := redisid.Borrow(t.Context(), redisid.Client{Do: server.Do, Cluster: isCluster}, redisid.WithEpoch(time.Unix(0, 0).UTC()))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.Close()) })
	return mint.New(admin.Of(g).Direct), g
}

func reserve(t *testing.T, e *mint.Engine, name string) int64 {
	for range 10 {
		first, err := e.Reserve(t.Context(), name, 1)
		if !errors.Is(err, errs.ErrAgain) {
			require.NoError(t, err)
			return first
		}
	}
	require.FailNow(t, "too many attempts")
	return 0
}

func TestIdleNamesAreForgottenUnlessAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ahead atomic.Int64
		ahead.Store(int64(time.Hour))
		e, _ := newEngine(t, true, &ahead)
		reserve(t, e, "ahead")
		ahead.Store(0)
		reserve(t, e, "ahead")
		for i := range 100 {
			reserve(t, e, strconv.Itoa(i))
			reserve(t, e, "{"+strconv.Itoa(i)+"}")
		}
		var last int64
		for range 20 {
			time.Sleep(time.Minute)
			last = reserve(t, e, "busy")
		}
		names, lanes, _ := e.Remembered()
		assert.ElementsMatch(t, []any{"ahead", "busy"}, names)
		assert.Equal(t, 2, lanes)

		time.Sleep(2 * time.Hour)
		names, lanes, hasTimer := e.Remembered()
		assert.Empty(t, names)
		assert.Zero(t, lanes)
		assert.False(t, hasTimer)
		assert.Equal(t, uint32(last)+1, uint32(reserve(t, e, "busy")))
	})
}

func TestTheDayIsPredictedAcrossMidnights(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, g := newEngine(t, false, new(atomic.Int64))
		before := g.Stats().RoundTrips
		for range 10 {
			time.Sleep(25 * time.Hour)
			assert.Equal(t, time.Now().Unix()<<32|1, reserve(t, e, "order"))
		}
		assert.EqualValues(t, 10, g.Stats().RoundTrips-before)
	})
}
