package transport

import (
	"context"
	"strconv"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/flight"
)

// borrowed runs commands through the user's code, which may ignore the context.
// So it runs in a goroutine that the caller can walk away from.
type borrowed struct {
	scope  *flight.Scope
	do     func(context.Context, Command) (any, error)
	tagged bool
}

func (b *borrowed) Tagged() bool { return b.tagged }
func (b *borrowed) Close()       {}

func (b *borrowed) Do(ctx context.Context, cmd Command) (any, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, b.scope.Timeout, ErrTimeout)
	defer cancel()
	done := make(chan request, 1)
	b.scope.Go(func(context.Context) {
		reply, err := b.do(ctx, cmd)
		done <- request{reply: reply, err: err}
	})
	select {
	case r := <-done:
		return r.reply, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Client returns a Transport over another library's client.
func Client(scope *flight.Scope, tagged bool, do func(ctx context.Context, key string, args []string) (any, error)) Transport {
	return &borrowed{scope: scope, tagged: tagged, do: func(ctx context.Context, cmd Command) (any, error) {
		args := append(make([]string, 0, 1+len(cmd.Args)), cmd.Name)
		for _, arg := range cmd.Args {
			if number, ok := arg.(int64); ok {
				args = append(args, strconv.FormatInt(number, 10))
			} else {
				args = append(args, arg.(string))
			}
		}
		return do(ctx, cmd.Key, args)
	}}
}

// Pool returns a Transport over a redigo pool.
func Pool(scope *flight.Scope, pool *redis.Pool) Transport {
	return &borrowed{scope: scope, do: func(ctx context.Context, cmd Command) (any, error) {
		// Every idle connection may be dead or lead to an old primary: work through them.
		for spare := pool.IdleCount(); ; spare-- {
			reply, dropped, err := doPooled(ctx, pool, cmd)
			if !dropped || spare == 0 || ctx.Err() != nil {
				return reply, err
			}
		}
	}}
}

func doPooled(ctx context.Context, pool *redis.Pool, cmd Command) (reply any, dropped bool, err error) {
	c, err := pool.GetContext(ctx)
	if err != nil {
		return nil, false, markDialError(err)
	}
	defer c.Close()
	deadline, _ := ctx.Deadline()
	// A millisecond late, so that the context's error is the one reported.
	reply, err = redis.DoWithTimeout(c, max(time.Until(deadline), 0)+time.Millisecond, cmd.Name, cmd.Args...)
	if Demoted(err) {
		// A pool discards only broken connections, and a read that times out breaks one.
		_, _ = redis.ReceiveWithTimeout(c, time.Nanosecond)
	}
	return reply, err != nil && c.Err() != nil, err
}
