package redisid

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redisid/redisid/internal/transport"
)

const (
	maxBackoff = 250 * time.Millisecond
	// stoppedClock is how long one server second may last before we stop waiting.
	stoppedClock = 2500 * time.Millisecond
)

// origin lets a call note its start with one read of the monotonic clock.
var origin = time.Now()

// errAgain asks for another attempt at once, with what the last one taught.
var errAgain = errors.New("the server asked for another attempt")

// waitError asks for another attempt once the server's second is over.
type waitError struct {
	second int64
	pause  time.Duration
}

func (waitError) Error() string { return "waiting for the server's next second" }

// run is the frame of every call that may reach Redis: it holds Close off, and
// repeats attempt until it succeeds, fails for good or runs out of time.
func (g *Generator) run(ctx context.Context, attempt func(context.Context) error) error {
	if !g.calls.TryRLock() {
		return ErrClosed
	}
	defer g.calls.RUnlock()
	start := time.Since(origin)
	err := attempt(ctx)
	if err == nil {
		return nil
	}
	if err = g.retry(ctx, origin.Add(start+g.timeout), err, attempt); err != nil {
		g.tally.errors.Add(1)
	}
	return err
}

// retry carries on after a first attempt that ended in err. The deadline applies
// if ctx has none.
func (g *Generator) retry(ctx context.Context, deadline time.Time, err error, attempt func(context.Context) error) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	var (
		cause        error
		backoff      time.Duration // none at first: an idle connection may simply have died
		waitingFor   int64
		waitingSince time.Time
	)
	for ; err != nil; err = attempt(ctx) {
		if ctx.Err() != nil {
			return outOfTime(ctx, cause)
		}
		if final := g.lasting(err); final != nil {
			return final
		}
		cause = err

		pause, closing := backoff/2+rand.N(backoff/2+1), g.closing
		backoff = min(2*backoff+time.Millisecond, maxBackoff)
		var wait waitError
		if errors.As(err, &wait) {
			if wait.second != waitingFor {
				waitingFor, waitingSince = wait.second, time.Now()
			} else if time.Since(waitingSince) > stoppedClock {
				return fmt.Errorf("%w: it stands still at %s, and redisid needs the next second: let it run", ErrClock, g.epoch.format(wait.second))
			}
			pause, closing = max(wait.pause, time.Millisecond), nil
		} else if errors.Is(err, errAgain) {
			closing = nil
		}
		select {
		case <-time.After(pause):
		case <-closing: // Close waits for calls that Redis is serving, not for Redis to return
			return fmt.Errorf("%w: %w", ErrClosed, cause)
		case <-ctx.Done():
			return outOfTime(ctx, cause)
		}
		g.tally.retries.Add(1)
	}
	return nil
}

func outOfTime(ctx context.Context, cause error) error {
	if cause == nil {
		if errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		}
		cause = transport.ErrTimeout
	}
	return fmt.Errorf("%w: %w (%w)", ErrUnavailable, cause, ctx.Err())
}
