package mint

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
)

const (
	unwrappedRecheck = 60 // seconds
	// unwrappedPatience is short because the key is on another node, which must not
	// hold the name up by being down.
	unwrappedPatience = 250 * time.Millisecond
)

// unwrappedWatch refuses a Cluster name that Java hosts are counting under its
// untagged key: two counters would give the same IDs. That key is in another
// slot, out of the script's reach, so it is looked for before a name's first ID
// and then in the background.
type unwrappedWatch struct {
	due   atomic.Int64 // of the next look, in the server's Unix time; 0 before the first
	found atomic.Bool  // only a look that succeeds changes it
}

func (w *unwrappedWatch) check(ctx context.Context, e *Engine, name string) error {
	due, now := w.due.Load(), e.clock.now()
	switch {
	case w.found.Load():
		return w.look(ctx, e, name)
	case due == 0:
		brief, cancel := context.WithTimeout(ctx, min(unwrappedPatience, e.Scope.Attempt()/2))
		defer cancel()
		if err := w.look(brief, e, name); err == nil || ctx.Err() != nil || errs.Lasting(err) {
			return err
		}
		w.due.Store(now + 1)
	case (now >= due || now < due-2*unwrappedRecheck) && w.due.CompareAndSwap(due, now+unwrappedRecheck):
		e.Scope.Go(func() {
			if w.look(e.Scope.Context(), e, name) != nil {
				w.due.Store(now + 1)
			}
		})
	}
	return nil
}

func (w *unwrappedWatch) look(ctx context.Context, e *Engine, name string) error {
	today := func() string {
		return keys.Layout{Prefix: e.Layout.Prefix}.Name(name).Day(e.date(e.dayOf(e.clock.now())))
	}
	key := today()
	reply, err := e.do(ctx, flight.Command{Key: key, Name: "MGET", Args: []any{key}})
	if err != nil {
		return err
	}
	values, _ := redis.Int64s(reply, nil) // what is no number is no counter
	found := len(values) == 1 && values[0] > 0
	if found { // a name that is refused gets no replies to follow the clock by
		if _, err := e.ping(ctx, redisc.Slot(key)); err != nil {
			return err
		} else if today() != key {
			return w.look(ctx, e, name)
		}
	}
	w.found.Store(found)
	w.due.Store(e.clock.now() + unwrappedRecheck)
	if !found {
		return nil
	}
	return fmt.Errorf("%w: %s exists: move the hosts that write it to the name {%s}, as docs/migrating.md describes",
		errs.UnwrappedKey, key, name)
}
