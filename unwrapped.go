package redisid

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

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

func (w *unwrappedWatch) check(ctx context.Context, g *Generator, name string) error {
	due, now := w.due.Load(), g.clock.Load()
	switch {
	case w.found.Load():
		return w.look(ctx, g, name)
	case due == 0:
		brief, cancel := context.WithTimeout(ctx, unwrappedPatience)
		defer cancel()
		if err := w.look(brief, g, name); err == nil || ctx.Err() != nil || g.lasting(err) != nil {
			return err
		}
		w.due.Store(now + 1)
	case (now >= due || now < due-2*unwrappedRecheck) && w.due.CompareAndSwap(due, now+unwrappedRecheck):
		g.scope.Go(func(ctx context.Context) {
			if w.look(ctx, g, name) != nil {
				w.due.Store(now + 1)
			}
		})
	}
	return nil
}

func (w *unwrappedWatch) look(ctx context.Context, g *Generator, name string) error {
	unwrapped := keys.Layout{Prefix: g.prefix}.Name(name)
	today, err := g.count(ctx, unwrapped, Period{})
	if errors.Is(err, errAgain) { // the day has changed since the last reply
		today, err = g.count(ctx, unwrapped, Period{})
	}
	if err != nil && !errors.Is(err, ErrBadKey) {
		return err
	}
	found := err == nil && today.Unrecorded == 0
	w.found.Store(found)
	w.due.Store(g.clock.Load() + unwrappedRecheck)
	if !found {
		return nil
	}
	return fmt.Errorf("%w: %s exists: move the hosts that write it to the name {%s}, as docs/migrating.md describes",
		ErrUnwrappedKey, unwrapped.Day(today.Days[0].Date), name)
}
