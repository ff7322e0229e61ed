package mint

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/store"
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
	due     atomic.Int64 // of the next look, in the server's Unix time; 0 before the first
	isFound atomic.Bool  // only a look that succeeds changes it
}

// check takes the name as Java hosts spell it, or "" if that makes no difference.
func (w *unwrappedWatch) check(ctx context.Context, s *store.Store, name string) error {
	if name == "" {
		return nil
	}
	if w.isFound.Load() {
		return w.look(ctx, s, name)
	}
	due, now := w.due.Load(), s.Clock.Now()
	if due == 0 {
		return w.lookFirst(ctx, s, name)
	}
	isDue := now >= due || now < due-2*unwrappedRecheck // or the clock has been set back
	if isDue && w.due.CompareAndSwap(due, now+unwrappedRecheck) {
		s.Scope.Go(func() {
			if w.look(s.Scope.Context(), s, name) != nil {
				w.due.Store(now + 1)
			}
		})
	}
	return nil
}

func (w *unwrappedWatch) lookFirst(ctx context.Context, s *store.Store, name string) error {
	if !s.Clock.IsHeard() { // today is the server's
		if _, err := s.Identify(ctx, s.Layout.Name(name).State); err != nil {
			return err
		}
	}
	brief, cancel := context.WithTimeout(ctx, min(unwrappedPatience, s.Scope.Attempt()/2))
	defer cancel()
	err := w.look(brief, s, name)
	if err == nil || ctx.Err() != nil || errs.Lasting(err) {
		return err
	}
	w.due.Store(s.Clock.Now() + 1)
	return nil
}

func (w *unwrappedWatch) look(ctx context.Context, s *store.Store, name string) error {
	today := s.Epoch.DateAt(s.Clock.Now())
	key, isFound, err := s.HasUnwrappedKey(ctx, name, today)
	if isFound { // a name that is refused gets no replies to follow the clock by
		_, err = s.Identify(ctx, key)
	}
	if err != nil {
		return err
	}
	if s.Epoch.DateAt(s.Clock.Now()) != today {
		return w.look(ctx, s, name)
	}
	w.isFound.Store(isFound)
	w.due.Store(s.Clock.Now() + unwrappedRecheck)
	if !isFound {
		return nil
	}
	return fmt.Errorf("%w: %s exists: move the hosts that write it to the name {%s}, as docs/migrating.md describes",
		errs.UnwrappedKey, key, name)
}
