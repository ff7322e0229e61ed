package redisid

import (
	"context"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/transport"
)

const (
	unwrappedRecheck = 60 // seconds
	// unwrappedPatience is short because the key is on another node, which must not
	// hold the name up by being down.
	unwrappedPatience = 250 * time.Millisecond
)

// checkUnwrapped refuses a Cluster name that Java hosts are counting under its
// untagged key: two counters would give the same IDs. That key is in another
// slot, out of the script's reach, so it is looked for before a name's first ID
// and then in the background.
func (c *counter) checkUnwrapped(ctx context.Context) error {
	g := c.lane.g
	due, now := c.nextUnwrappedCheck.Load(), g.clock.Load()
	if due == 0 {
		ctx, cancel := context.WithTimeout(ctx, unwrappedPatience)
		defer cancel()
		return c.lookForUnwrapped(ctx)
	}
	if (now >= due || now < due-unwrappedRecheck) && c.nextUnwrappedCheck.CompareAndSwap(due, now+unwrappedRecheck) {
		g.scope.Go(func(ctx context.Context) {
			_ = c.lookForUnwrapped(ctx) // if found, the next caller looks and is told
		})
	}
	return nil
}

func (c *counter) lookForUnwrapped(ctx context.Context) error {
	g := c.lane.g
	now := g.clock.Load()
	key := keys.Layout{Prefix: g.prefix}.Name(c.keys.Unwrapped).Day(g.epoch.at(now))
	exists, err := redis.Bool(g.send(ctx, transport.Command{Key: key, Name: "EXISTS", Args: []any{key}}))
	switch {
	case transport.Code(err) == "NOPERM":
		c.nextUnwrappedCheck.Store(0)
		return err
	case err != nil:
		c.nextUnwrappedCheck.Store(now + 1)
	case exists:
		c.nextUnwrappedCheck.Store(0)
		return fmt.Errorf("%w: %s exists: move the hosts that write it to the name {%s}, as docs/migrating.md describes",
			ErrUnwrappedKey, key, c.keys.Unwrapped)
	default:
		c.nextUnwrappedCheck.Store(now + unwrappedRecheck)
	}
	return nil
}
