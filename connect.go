package redisid

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/transport"
)

// connect checks the server, and waits out a new state hash's first second.
func (g *Generator) connect(ctx context.Context) error {
	ctx, cancel := withDefaultDeadline(ctx, time.Now().Add(g.timeout+time.Second))
	defer cancel()
	return g.run(ctx, func(ctx context.Context) error {
		err := g.engine.Open(ctx)
		if transport.Unreachable(err) {
			return fmt.Errorf("%w: %w: check the address and that Redis is running, or use WithLazyConnect", ErrUnavailable, err)
		}
		return err
	})
}

// Ping is for a readiness probe. It fails if minting would: Redis is away, full, a
// replica or short of replicas, or denies a command. On Cluster every primary must pass.
// It spends no ID and does not wait for Redis to recover. A [Buffer] or a [Sequence]
// may still serve from memory while it fails.
func (g *Generator) Ping(ctx context.Context) error {
	ctx, cancel := withDefaultDeadline(ctx, time.Now().Add(g.timeout))
	defer cancel()
	failures := 0
	return g.run(ctx, func(ctx context.Context) error {
		err := g.store.Ping(ctx)
		isServerUp := errors.Is(err, flight.ErrSilent)
		if err == nil || errs.Lasting(err) || isServerUp {
			return err
		}
		failures++
		if failures == 1 {
			return err // an idle connection may simply have died
		}
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	})
}
