// Package redisidtest gives a unit test a real [redisid.Generator] with no server and no
// wait. It runs the real scripts on a simulated Redis, whose clock the test sets.
package redisidtest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/simredis"
	"github.com/redisid/redisid/internal/store"
	"github.com/redisid/redisid/internal/transport"
)

// Server is a simulated Redis. Its clock stands still unless it is moved, and a sequence's
// rate goes by that clock. It is safe for concurrent use.
type Server struct {
	redis *simredis.Server

	mu      sync.Mutex // held for each command too
	now     time.Time
	lag     time.Duration // of what scripts see
	failing bool
	hosts   []*store.Store
	skips   int64 // that the clock has been moved on for
}

// New returns a Generator on an empty Server whose clock reads the present. The
// Generator is closed when the test ends.
func New(t testing.TB, opts ...redisid.Option) (*redisid.Generator, *Server) {
	t.Helper()
	s := &Server{now: time.Now().Round(0)}
	s.redis = simredis.New(func() time.Time { return s.now.Add(-s.lag) }, 1)
	return s.Open(t, opts...), s
}

// Open is like [New], for another host on the same Server.
func (s *Server) Open(t testing.TB, opts ...redisid.Option) *redisid.Generator {
	t.Helper()
	opts = append(slices.Clone(opts), redisid.WithLazyConnect())
	g, err := redisid.Borrow(t.Context(), redisid.Client{Do: s.do}, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() }) // the test may have made it fail
	direct := admin.Of(g).Direct
	direct.RaiseNotice = 0 // which would never pass on a clock that stands still
	s.mu.Lock()
	s.hosts = append(s.hosts, direct)
	s.mu.Unlock()
	s.startTerm(direct)
	return g
}

func (s *Server) do(ctx context.Context, key string, args []string) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failing {
		return nil, fmt.Errorf("%w: the test has made it fail", redisid.ErrUnavailable)
	}
	s.followSkips()
	return s.redis.Do(ctx, key, args)
}

// followSkips moves the clock on after a sequence has skipped, since that leaves no room until time has passed.
func (s *Server) followSkips() {
	var skips int64
	for _, host := range s.hosts {
		skips += host.Report.Recoveries(report.SequenceSkip)
	}
	if skips > s.skips {
		s.skips, s.now = skips, s.now.Add(2*time.Second)
	}
}

// startTerm spares a host the wait for the second in which it finds the server empty, by having that be the last one.
func (s *Server) startTerm(host *store.Store) {
	for _, lag := range []time.Duration{time.Second, 0} {
		lagging := *host
		lagging.Transport = transport.Client(host.Scope, false, func(ctx context.Context, key string, args []string) (any, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.lag = lag
			defer func() { s.lag = 0 }()
			return s.redis.Do(ctx, key, args)
		})
		_, _ = lagging.Open(context.Background()) // the host's own calls meet any error that lasts
	}
}

// SetTime sets the clock. As on a real server, IDs do not follow it back to before the
// last of any name, and a Buffer's take up to a second of real time to follow it.
func (s *Server) SetTime(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = now
}

// Advance moves the clock by d.
func (s *Server) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.now.Add(d)
}

// SetFailing says whether calls that need Redis fail, at once, with [redisid.ErrUnavailable].
func (s *Server) SetFailing(failing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failing = failing
}

// Restart restarts the server with all its data, which takes a second of its clock. From then on IDs have
// an offset. Each sequence skips at its next refill, which takes two more: use [redisid.WithBlockSize] to see it at once.
func (s *Server) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.now.Add(time.Second)
	s.redis.Restart(s.redis.Snapshot())
}

// Flush deletes all the data, which takes a second of the clock. A Generator that has minted gives IDs an
// offset from then on. A sequence skips if its host has heard from it in the last three seconds, by
// that clock and the real one, and otherwise gives [redisid.ErrNoSequence].
func (s *Server) Flush() {
	s.mu.Lock()
	s.now = s.now.Add(time.Second)
	s.redis.Load(simredis.Data{})
	hosts := slices.Clone(s.hosts)
	s.mu.Unlock()
	for _, host := range hosts {
		s.startTerm(host)
	}
}
