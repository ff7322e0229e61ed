package redisid

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/upgrade"
)

const (
	// maxSteps is how many round trips a call may spend on recoveries before it backs off.
	maxSteps   = 8
	maxBackoff = 250 * time.Millisecond
	// stoppedClock is how long one server second may last before we stop waiting.
	stoppedClock = 2500 * time.Millisecond
)

// run surrounds every call that may reach Redis: it holds Close off, and repeats attempt until it
// succeeds, fails for good or runs out of time. Data of an earlier format is upgraded on the way.
func (g *Generator) run(ctx context.Context, attempt func(context.Context) error) error {
	return g.runWith(ctx, attempt, g.upgrader)
}

// runAsItIs is run for the commands of an upgrade.
func (g *Generator) runAsItIs(ctx context.Context, attempt func(context.Context) error) error {
	return g.runWith(ctx, attempt, nil)
}

func (g *Generator) runWith(ctx context.Context, attempt func(context.Context) error, upgrader *upgrade.Upgrader) error {
	if !g.calls.TryRLock() {
		return ErrClosed
	}
	defer g.calls.RUnlock()
	start := flight.Now()
	err := attempt(ctx)
	if err == nil {
		return nil
	}
	ctx, cancel := withDefaultDeadline(ctx, time.Now().Add(g.timeout-(flight.Now()-start)))
	defer cancel()
	err = g.retry(ctx, err, attempt, upgrader)
	if err != nil {
		g.report.Errors.Add(1)
	}
	return err
}

// retry carries on after a first attempt that ended in err.
func (g *Generator) retry(ctx context.Context, err error, attempt func(context.Context) error, upgrader *upgrade.Upgrader) error {
	var (
		cause        error
		steps        int
		backoff      time.Duration // none at first: an idle connection may simply have died
		waitingFor   int64
		waitingSince time.Time
	)
	for ; err != nil; err = attempt(ctx) {
		if ctx.Err() != nil {
			return outOfTime(ctx, cause)
		}
		if upgrader != nil {
			err = upgrader.Meet(ctx, err)
		}
		if errs.Lasting(err) {
			return err
		}
		cause = err
		// A recovery takes a few attempts, none of which has failed.
		if errors.Is(err, errs.ErrAgain) && steps < maxSteps {
			steps++
			continue
		}

		pause, closing := backoff/2+rand.N(backoff/2+1), g.closing
		backoff = min(2*backoff+time.Millisecond, maxBackoff)
		var wait errs.NextSecond
		if errors.As(err, &wait) {
			if wait.After != waitingFor {
				waitingFor, waitingSince = wait.After, time.Now()
			} else if time.Since(waitingSince) > stoppedClock {
				return fmt.Errorf("%w: it stands still at %s, and redisid needs the next second: let it run", ErrClock, g.store.Epoch.Format(wait.After))
			}
			pause, closing = max(wait.Pause, time.Millisecond), nil
		}
		select {
		case <-flight.After(pause):
		case <-closing: // Close waits for calls that Redis is serving, not for Redis to return
			return fmt.Errorf("%w: %w", ErrClosed, cause)
		case <-ctx.Done():
			return outOfTime(ctx, cause)
		}
		g.report.Retries.Add(1)
	}
	return nil
}

func withDefaultDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, deadline)
}

func outOfTime(ctx context.Context, cause error) error {
	if cause == nil {
		if errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		}
		cause = flight.ErrTimeout
	}
	return fmt.Errorf("%w: %w (%w)", ErrUnavailable, cause, ctx.Err())
}
