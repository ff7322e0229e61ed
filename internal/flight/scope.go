package flight

import (
	"context"
	"sync"
	"time"
)

// Scope owns the goroutines of one Generator.
type Scope struct {
	// Timeout is how long to wait for a connection, or for a reply.
	Timeout time.Duration

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// NewScope returns an open Scope.
func NewScope(timeout time.Duration) *Scope {
	ctx, cancel := context.WithCancel(context.Background())
	return &Scope{ctx: ctx, cancel: cancel, Timeout: timeout}
}

// Go runs f in a goroutine, with a context that ends at Close.
func (s *Scope) Go(f func(context.Context)) {
	s.running.Go(func() { f(s.ctx) })
}

// Close stops the goroutines and waits for them. One that is stuck in the user's
// own dialler or client cannot be stopped, so the wait has a limit.
func (s *Scope) Close() {
	s.cancel()
	stopped := make(chan struct{})
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(s.Timeout + time.Second):
	}
}

// Sleep waits for d and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
