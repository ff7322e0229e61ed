package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// promotedCopy returns a replica of from that has been made a primary.
func promotedCopy(t *testing.T, from site) site {
	to := singleSite(t)
	to.servers[0].Follow(from.servers[0])
	to.servers[0].Do("CONFIG", "SET", "repl-backlog-ttl", 0) // or a step of the clock would change its replid during a scan
	to.servers[0].Promote()
	return to
}

// loadedCopy returns a server that has started from a backup of from.
func loadedCopy(t *testing.T, from site) site {
	to := singleSite(t)
	to.servers[0].Follow(from.servers[0])
	to.servers[0].Do("SAVE")
	to.servers[0].Restart()
	return to
}

func TestMoveToACopy(t *testing.T) {
	t.Parallel()
	for name, newCopy := range map[string]func(*testing.T, site) site{"promoted replica": promotedCopy, "backup": loadedCopy} {
		for _, isCalledOff := range []bool{false, true} {
			t.Run(name+map[bool]string{true: ", called off"}[isCalledOff], func(t *testing.T) {
				t.Parallel()
				moveToACopy(t, newCopy, isCalledOff)
			})
		}
	}
}

func moveToACopy(t *testing.T, newCopy func(*testing.T, site) site, isCalledOff bool) {
	from, must := singleSite(t), succeeds(t)
	old := from.open(t)
	require.NoError(t, old.CreateSequence(ctx, "ticket", 0, redisid.WithRate(100)))
	var ids, values []span
	work := func(s site) {
		g := s.open(t)
		for _, take := range []func() (span, error){
			func() (span, error) { return takeNext(g, "order", 9)(ctx) },
			func() (span, error) { return one(g.Buffer("order").Next(ctx)) },
		} {
			got, err := take()
			require.NoError(t, err)
			ids = append(ids, got)
		}
		got, err := one(g.Sequence("ticket", redisid.WithBlockSize(5000)).Next(ctx))
		require.NoError(t, err)
		values = append(values, span{got.first, 5000})
		require.NoError(t, g.Close())
	}
	pass := func(d time.Duration, servers ...*redistest.Server) {
		now := servers[0].Now().Add(d)
		for _, s := range servers {
			s.SetClock(now)
		}
	}
	work(from)
	pass(day, from.servers[0])
	work(from)
	to := newCopy(t, from)
	both := []*redistest.Server{from.servers[0], to.servers[0]}
	pass(0, both...)
	work(from) // which the copy lacks

	for i := range 2 {
		assert.Equal(t, i == 0, must(newMove(t, from, to).Start(ctx)).IsCopy)
	}
	assert.EqualValues(t, 20, total(t, to.open(t), "order"))
	for range 4 { // the old side catches up with the skip that a mere failover would make
		pass(2*time.Minute, both...)
		work(from)
		work(to)
	}
	if isCalledOff {
		from, to = to, from
	}
	for range 2 {
		must(newMove(t, from, to).Finish(ctx))
	}
	pass(time.Minute, both...)
	work(to)
	assert.Zero(t, overlap(ids))
	assert.Zero(t, overlap(values))
	assert.EqualValues(t, 120, total(t, to.open(t), "order"))
}

func TestMoveToACopyTakenAfterAFailedStart(t *testing.T) {
	t.Parallel()
	from, must := singleSite(t), succeeds(t)
	_, err := from.open(t).Next(ctx, "order")
	require.NoError(t, err)
	mistaken := newMove(t, from, from)
	mistaken.Copy = true
	for range 2 {
		_, err = mistaken.Start(ctx)
		require.ErrorContains(t, err, "same data")
	}

	to := promotedCopy(t, from)
	must(newMove(t, from, to).Start(ctx))
	must(newMove(t, from, to).Finish(ctx))
	assert.EqualValues(t, 1, total(t, to.open(t), "order"))
}

func TestMoveToACopyThatHasOnlyDayKeys(t *testing.T) {
	t.Parallel()
	from, must := singleSite(t), succeeds(t)
	from.servers[0].Do("SET", "icr:order:"+noon.Format("2006:01:02"), 100)
	to := loadedCopy(t, from)
	m := newMove(t, from, to)
	_, err := m.Start(ctx)
	require.ErrorContains(t, err, "--copy")

	m.Copy = true
	must(m.Start(ctx))
	must(newMove(t, from, to).Finish(ctx))
	assert.EqualValues(t, 100, total(t, to.open(t), "order"))
}
