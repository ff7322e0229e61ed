// Package mint gathers concurrent callers into calls of the scripts that mint.
//
//  1. A batch is one round trip, for names that share a state hash.
//  2. Each call brings all that this Engine has seen of that hash, so the script can tell
//     what Redis has lost, and put a new term after it.
//  3. Within a term, IDs are accepted only above the highest that their name had when
//     their call left, and only if no other call got them too. Otherwise the term is in doubt.
package mint

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/store"
)

// sweepEvery is how often idle names are looked for. A name goes at its second sweep.
const sweepEvery = 5 * time.Minute

// Engine mints IDs for any number of names and callers.
type Engine struct {
	store *store.Store
	side  sideCache
	names sync.Map // as callers spell it → *name

	mu      sync.Mutex // held to add or forget a name, and before any lane's
	lanes   map[string]*lane
	sweeper *time.Timer // nil while there are no names
}

// New returns an Engine that has not yet met its server.
func New(s *store.Store) *Engine {
	e := &Engine{store: s, lanes: map[string]*lane{}}
	s.Scope.OnClose(e.stopSweeping)
	return e
}

// Open makes one attempt to check the server. With a shared state hash it also learns the
// term. Of several shards one will do.
func (e *Engine) Open(ctx context.Context) error {
	if e.store.Layout.Tagged {
		return e.store.PingAny(ctx)
	}
	header, err := e.store.Open(ctx)
	l := e.useLane(e.store.Layout.State(""))
	l.mu.Lock()
	l.hear(header, err)
	l.mu.Unlock()
	if header.Cause == report.NewPrimary {
		return cmp.Or(l.checkIdentity(ctx), err)
	}
	return err
}

// Reserve makes one attempt at n consecutive IDs, and returns the first.
func (e *Engine) Reserve(ctx context.Context, text string, n int64) (int64, error) {
	nm, err := e.lock(ctx, text)
	if err != nil {
		return 0, err
	}
	place := nm.join(n)
	nm.lane.mu.Unlock()
	return place.wait(ctx)
}

// lock returns the name with its lane locked, once it is fit to mint.
func (e *Engine) lock(ctx context.Context, text string) (*name, error) {
	for ctx.Err() == nil {
		nm := e.name(text)
		if err := nm.lane.prepare(ctx); err != nil {
			return nil, err
		}
		if err := nm.unwrapped.check(ctx, e.store, nm.Keys.Unwrapped); err != nil {
			return nil, err
		}
		nm.lane.mu.Lock()
		if !nm.isForgotten {
			nm.isUsed = true
			return nm, nil
		}
		nm.lane.mu.Unlock()
	}
	return nil, context.Cause(ctx)
}

func (e *Engine) name(text string) *name {
	if found, ok := e.names.Load(text); ok {
		return found.(*name)
	}
	nm := &name{Name: e.store.Name(text), isUsed: true}
	e.mu.Lock()
	defer e.mu.Unlock()
	nm.lane = e.lane(nm.Keys.State)
	found, isKnown := e.names.LoadOrStore(text, nm)
	if !isKnown {
		nm.lane.users++
	}
	if e.sweeper == nil {
		e.sweeper = time.AfterFunc(sweepEvery, e.sweep)
	}
	return found.(*name)
}

// lane needs e.mu.
func (e *Engine) lane(state string) *lane {
	if e.lanes[state] == nil {
		e.lanes[state] = newLane(e, state)
	}
	return e.lanes[state]
}

// useLane returns a lane that is never forgotten.
func (e *Engine) useLane(state string) *lane {
	e.mu.Lock()
	defer e.mu.Unlock()
	l := e.lane(state)
	l.users++
	return l
}

// sweep forgets the names that have been idle since the last one, and the lanes that they leave empty.
func (e *Engine) sweep() {
	e.mu.Lock()
	defer e.mu.Unlock()
	isAnyLeft := false
	for text, found := range e.names.Range {
		if !e.forget(text.(string), found.(*name)) {
			isAnyLeft = true
		}
	}
	if isAnyLeft && e.store.Scope.Context().Err() == nil {
		e.sweeper.Reset(sweepEvery)
	} else {
		e.sweeper = nil
	}
}

// forget reports whether nm is forgotten. It stays while its lane is ahead of the clock, whose memory may yet be needed.
func (e *Engine) forget(text string, nm *name) bool {
	l := nm.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	isBusy := nm.isUsed || nm.inAir > 0 || nm.open != nil
	nm.isUsed = false
	if isBusy || l.memory.Second() > l.clock.Now()+store.LargeLead {
		return false
	}
	nm.isForgotten = true
	e.names.Delete(text)
	l.users--
	if l.users == 0 && e.store.Layout.Tagged {
		delete(e.lanes, l.state)
	}
	return true
}

func (e *Engine) stopSweeping() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sweeper != nil {
		e.sweeper.Stop()
	}
}
