package faults

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// recipe returns a worker that runs the Java recipe. It reads the wall clock of
// now as if that were UTC.
func recipe(s *redistest.Server, now func() time.Time) *worker {
	return &worker{name: "order", unordered: true, quota: 20, pause: time.Millisecond, take: func(context.Context) (span, error) {
		local := now()
		_, offset := local.Zone()
		count, err := redis.Int64(s.Try("INCR", "icr:order:"+local.Format("2006:01:02")))
		if err != nil {
			err = fmt.Errorf("%w: %w", redisid.ErrUnavailable, err)
		}
		return one((local.Unix()+int64(offset)-1640995200)<<32|count, err)
	}}
}

// The harness that finds no repeat in redisid must find some here.
func TestPlainRecipeRepeats(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*redistest.Server){
		"FLUSHALL": func(s *redistest.Server) { s.Do("FLUSHALL") },
		"crash":    (*redistest.Server).Restart,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t)
			l := newLoad(t, scene{inject: repeatedly(3, func() { fault(s) })})
			for range hosts {
				l.start(recipe(s, func() time.Time { return noon })) // one second, however slow the machine
			}
			assert.Positive(t, l.endure())
		})
	}
	t.Run("two primaries", func(t *testing.T) {
		t.Parallel()
		p := startPair(t, 0)
		l := newLoad(t, scene{inject: func(l *load) {
			p.replica.Promote()
			l.start(recipe(p.replica, func() time.Time { return noon }))
		}})
		l.start(recipe(p.primary, func() time.Time { return noon }))
		assert.Positive(t, l.endure())
	})
}

func TestBesideJavaInUTC8AcrossMidnight(t *testing.T) {
	t.Parallel()
	zone := time.FixedZone("", 8*60*60)
	midnight := time.Date(2031, 5, 18, 0, 0, 0, 0, zone)
	s := redistest.StartAt(t, midnight.Add(-time.Hour))
	s.Do("SET", "ids_ticket", 40)
	l := newLoad(t, scene{open: openURL(s.URL(), redisid.WithEpoch(time.Date(2022, 1, 1, 0, 0, 0, 0, zone))), ordered: true})
	for host := range hosts {
		l.startLongLived(host)
		// The Java hosts' clocks are a little behind, right, and a little ahead.
		l.start(recipe(s, func() time.Time { return s.Now().Add(time.Duration(host-1) * 300 * time.Millisecond).In(zone) }))
	}
	l.start(&worker{name: "sequence", quota: 2, pause: time.Millisecond, take: func(context.Context) (span, error) {
		last, err := redis.Int64(s.Try("INCRBY", "ids_ticket", 20))
		return span{last - 19, 20}, err
	}})
	l.scene.inject = func(*load) {
		s.SetClock(midnight.Add(-time.Second))
		time.Sleep(2 * time.Second)
	}
	require.Zero(t, l.endure())
	assert.ElementsMatch(t, []string{"icr:order:2031:05:17", "icr:order:2031:05:18"}, s.Keys("icr:order:????:??:??"))
	assert.Regexp(t, firstTerm, s.Text("HGET", "icr:state", "term"), "both shared one counter, with no offset to part them")
}
