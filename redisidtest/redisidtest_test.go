package redisidtest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/redisidtest"
)

var noon = time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)

func TestTheTestSetsTheClock(t *testing.T) {
	g, server := redisidtest.New(t)
	server.SetTime(noon)
	for want := range redisid.ID(3) {
		id, err := g.Next(t.Context(), "order")
		require.NoError(t, err)
		assert.Equal(t, g.Epoch().MinID(noon)+want+1, id)
	}

	server.Advance(24 * time.Hour)
	id, err := server.Open(t).Buffer("order").Next(t.Context())
	require.NoError(t, err)
	assert.Equal(t, g.Epoch().MinID(noon.Add(24*time.Hour))+1, id)
	counts, err := g.Count(t.Context(), "order", redisid.Month(2024, 2))
	require.NoError(t, err)
	assert.EqualValues(t, 3, counts.Total)
}

// On fake time, any wait would show.
func TestNothingWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, epoch := time.Now(), redisid.WithEpoch(time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC))
		g, server := redisidtest.New(t, epoch)
		other := server.Open(t, epoch, redisid.WithPrefix("other"), redisid.WithLazyConnect())
		require.NoError(t, other.CreateSequence(t.Context(), "ticket", -5))
		id, err := other.Next(t.Context(), "order")
		require.NoError(t, err)
		assert.Equal(t, g.Epoch().MinID(start)+1, id)
		require.NoError(t, g.RestoreSequence(t.Context(), "ticket", 0))

		server.SetFailing(true)
		_, err = g.Next(t.Context(), "order")
		require.ErrorIs(t, err, redisid.ErrUnavailable)
		_, err = g.Sequence("ticket").Next(t.Context())
		require.ErrorIs(t, err, redisid.ErrUnavailable)
		require.ErrorIs(t, g.Ping(t.Context()), redisid.ErrUnavailable)

		server.SetFailing(false)
		value, err := g.Sequence("ticket").Next(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 1, value)
		assert.Less(t, time.Since(start), 5*time.Millisecond)
	})
}

func TestFaultsShowTheOffsetAndTheSkip(t *testing.T) {
	for name, fault := range map[string]func(*redisidtest.Server){"Restart": (*redisidtest.Server).Restart, "Flush": (*redisidtest.Server).Flush} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, server := redisidtest.New(t, redisid.WithEpoch(time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)))
				require.NoError(t, g.CreateSequence(t.Context(), "ticket", 0, redisid.WithRate(1)))
				start := time.Now()
				var lastID redisid.ID
				var lastValue int64
				for faults := range 8 {
					id, err := g.Next(t.Context(), "order")
					require.NoError(t, err)
					value, err := g.Sequence("ticket", redisid.WithBlockSize(1)).Next(t.Context())
					require.NoError(t, err)
					assert.Greater(t, id, lastID)
					assert.Equal(t, faults > 0, id.Sequence() > 1<<29)
					assert.Equal(t, faults > 0, value > lastValue+1)
					lastID, lastValue = id, value
					fault(server)
				}
				assert.Less(t, time.Since(start), 100*time.Millisecond)
			})
		})
	}
}

func TestFlushLosesAnIdleSequence(t *testing.T) {
	g, server := redisidtest.New(t)
	require.NoError(t, g.CreateSequence(t.Context(), "ticket", 0))
	server.Advance(time.Minute)
	server.Flush()
	_, err := g.Sequence("ticket").Next(t.Context())
	require.ErrorIs(t, err, redisid.ErrNoSequence)
	id, err := g.Next(t.Context(), "order")
	require.NoError(t, err)
	assert.EqualValues(t, 1, id.Sequence())
}

func TestRestoredSequenceServesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := redisidtest.New(t)
		start := time.Now()
		require.NoError(t, g.RestoreSequence(t.Context(), "ticket", 5, redisid.WithRate(1)))
		value, err := g.Sequence("ticket").Next(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 126, value)
		assert.Less(t, time.Since(start), 100*time.Millisecond)
	})
}

func TestFlushDuringAnOutage(t *testing.T) {
	g, server := redisidtest.New(t)
	server.SetFailing(true)
	server.Flush()
	server.SetFailing(false)
	id, err := g.Next(t.Context(), "order")
	require.NoError(t, err)
	assert.EqualValues(t, 1, id.Sequence())
}
