package mint

import (
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/script"
	"github.com/redisid/redisid/internal/simredis"
	"github.com/redisid/redisid/internal/transport"
)

func load(t *testing.T, files ...string) script.Script {
	for i, file := range files {
		source, err := os.ReadFile("../../scripts/" + file + ".lua")
		require.NoError(t, err)
		files[i] = string(source)
	}
	return script.New(files...)
}

// newEngine runs on a simulated server, whose clock is fake time plus ahead.
func newEngine(t *testing.T, tagged bool, ahead *atomic.Int64) *Engine {
	server, scope := simredis.New(func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }, 1), flight.NewScope(time.Second)
	e := New(Config{
		Scripts:   Scripts{Mint: load(t, "ledger", "server", "mint"), Recover: load(t, "server", "primary", "recover")},
		Transport: transport.Client(scope, tagged, server.Do), Scope: scope, Report: report.New(nil, nil),
		Layout: keys.Layout{Prefix: "icr", Tagged: tagged}, Epoch: time.Unix(0, 0).UTC(), EpochText: "1970-01-01Z",
	})
	t.Cleanup(scope.Close)
	return e
}

func reserve(t *testing.T, e *Engine, name string) int64 {
	for range 10 {
		first, err := e.Reserve(t.Context(), name, 1)
		if wait, ok := err.(errs.NextSecond); ok { //nolint:errorlint // it is never wrapped
			time.Sleep(wait.Pause)
		} else if err == nil {
			return first
		} else {
			require.ErrorIs(t, err, errs.ErrAgain)
		}
	}
	require.FailNow(t, "too many attempts")
	return 0
}

func keysOf(entries func(func(any, any) bool)) (all []any) {
	for key := range entries {
		all = append(all, key)
	}
	return all
}

func TestIdleNamesAreForgottenUnlessAhead(t *testing.T) {
	for _, tagged := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var ahead atomic.Int64
			ahead.Store(int64(time.Hour))
			e := newEngine(t, tagged, &ahead)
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
			assert.ElementsMatch(t, []any{"ahead", "busy"}, keysOf(e.names.Range))
			assert.LessOrEqual(t, len(keysOf(e.lanes.Range)), 2)

			time.Sleep(2 * time.Hour)
			assert.Empty(t, keysOf(e.names.Range))
			e.mu.Lock()
			assert.Nil(t, e.sweeper)
			e.mu.Unlock()
			assert.Equal(t, uint32(last)+1, uint32(reserve(t, e, "busy")))
		})
	}
}

func TestTheDayIsPredictedAcrossMidnights(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, false, new(atomic.Int64))
		reserve(t, e, "order")
		before := e.Report.RoundTrips.Load()
		for range 10 {
			time.Sleep(25 * time.Hour)
			assert.Equal(t, time.Now().Unix()<<32|1, reserve(t, e, "order"))
		}
		assert.EqualValues(t, 10, e.Report.RoundTrips.Load()-before)
	})
}

func TestOverlappingCalls(t *testing.T) {
	nm := &name{flying: 2}
	require.True(t, nm.receive(span{11, 20}, 0, 0))
	require.True(t, nm.receive(span{1, 10}, 0, 0), "a reply that was overtaken")
	for i := range int64(2 * maxRecent) {
		require.True(t, nm.receive(span{30 + i, 30 + i}, 0, 0))
	}
	assert.False(t, nm.receive(span{15, 15}, 0, 0), "too old to check")
	assert.Zero(t, nm.trouble)
	assert.False(t, nm.receive(span{nm.floor, nm.floor + 5}, 0, 0), "another call got one of them")
	assert.Equal(t, report.Rollback, nm.trouble.kind)
}
