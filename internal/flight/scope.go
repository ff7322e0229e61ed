package flight

import (
	"context"
	"sync"
	"time"
)

// Scope owns the goroutines of one Generator.
type Scope struct {
	// Timeout is the longest that a call may take.
	Timeout time.Duration

	ctx     context.Context
	cancel  context.CancelFunc
	closing sync.RWMutex // keeps Go from adding to running while Close waits
	running sync.WaitGroup
}

// NewScope returns an open Scope.
func NewScope(timeout time.Duration) *Scope {
	ctx, cancel := context.WithCancel(context.Background())
	return &Scope{ctx: ctx, cancel: cancel, Timeout: timeout}
}

// Attempt is how long to wait for a connection, or for a reply. It leaves a call
// time to wait out one of each.
func (s *Scope) Attempt() time.Duration { return s.Timeout / 5 * 2 }

// Context ends at Close.
func (s *Scope) Context() context.Context { return s.ctx }

// Go runs f in a goroutine that Close waits for.
func (s *Scope) Go(f func()) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.ctx.Err() != nil {
		go f()
		return
	}
	s.running.Go(f)
}

// OnClose has Close run f and wait for it, unless stop is called first.
func (s *Scope) OnClose(f func()) (stop func() bool) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.ctx.Err() != nil {
		return context.AfterFunc(s.ctx, f)
	}
	s.running.Add(1)
	cancel := context.AfterFunc(s.ctx, func() {
		defer s.running.Done()
		f()
	})
	return func() (stopped bool) {
		if stopped = cancel(); stopped {
			s.running.Done()
		}
		return stopped
	}
}

// Close ends the Context and waits for the goroutines. One that is stuck in the
// user's own dialler or client cannot be stopped, so the wait has a limit.
func (s *Scope) Close() {
	s.closing.Lock()
	s.cancel()
	s.closing.Unlock()
	stopped := make(chan struct{})
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(time.Second):
	}
}

// Sleep waits for d and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// After is time.After, but never makes a timer that is due already. In a select, those can crash
// Go 1.26's race detector under testing/synctest.
func After(d time.Duration) <-chan time.Time { return time.After(max(d, 1)) }

var origin = time.Now()

// Now reads the monotonic clock alone, which is quicker than time.Now. It starts at a
// century, so that 0 is long ago even on the fake time of testing/synctest.
func Now() time.Duration { return time.Since(origin) + 100*365*24*time.Hour }
