// Package redisidtest gives a unit test a real [redisid.Generator] with no server and no
// wait. It runs the real scripts on a simulated Redis, whose clock the test sets.
package redisidtest

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/simredis"
)

// Server is a simulated Redis. Its clock stands still unless it is moved. It is safe
// for concurrent use.
type Server struct {
	redis *simredis.Server

	mu      sync.Mutex // held for each command too
	now     time.Time
	reading time.Time // what the command under way sees
	failing bool
}

// New returns a Generator on an empty Server whose clock reads the present. The
// Generator is closed when the test ends.
func New(t testing.TB, opts ...redisid.Option) (*redisid.Generator, *Server) {
	t.Helper()
	s := &Server{now: time.Now().Round(0)}
	s.redis = simredis.New(func() time.Time { return s.reading }, 1)
	return s.Open(t, opts...), s
}

// Open is like [New], for another host on the same Server.
func (s *Server) Open(t testing.TB, opts ...redisid.Option) *redisid.Generator {
	t.Helper()
	answered := false
	g, err := redisid.Borrow(t.Context(), redisid.Client{Do: func(ctx context.Context, key string, args []string) (any, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.failing {
			return nil, fmt.Errorf("%w: the test has made it fail", redisid.ErrUnavailable)
		}
		// A Generator waits out the second in which it finds a server empty. So let that be all but over.
		if s.reading = s.now; !answered {
			s.reading = s.now.Truncate(time.Second).Add(-time.Microsecond)
		}
		reply, err := s.redis.Do(ctx, key, args)
		answered = answered || err == nil
		return reply, err
	}}, opts...)
	if err != nil {
		t.Fatal(err)
	}
	admin.Of(g).Direct.RaiseNotice = 0  // which would never pass on a clock that stands still
	t.Cleanup(func() { _ = g.Close() }) // the test may have made it fail
	return g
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
