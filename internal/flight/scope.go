package flight

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrTimeout is the cause of an attempt that ran out of time.
var ErrTimeout = errors.New("no reply in time")

// Scope owns the goroutines of one Generator, and the time limit of an attempt.
type Scope struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	timeout time.Duration
}

// NewScope returns a Scope whose attempts last at most timeout.
func NewScope(timeout time.Duration) *Scope {
	ctx, cancel := context.WithCancel(context.Background())
	return &Scope{ctx: ctx, cancel: cancel, timeout: timeout}
}

// Go runs f in a goroutine, with a context that ends at Close.
func (s *Scope) Go(f func(context.Context)) {
	s.running.Go(func() { f(s.ctx) })
}

// Attempt limits ctx to the length of one attempt.
func (s *Scope) Attempt(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.timeout, ErrTimeout)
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
	case <-time.After(s.timeout + time.Second):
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
