// Package mint is the Go side of every script but sequence.lua.
//
//  1. A call is one round trip. It mints under its lane's term or, while that term
//     or the call's one name is in doubt, it recovers and its riders try again.
//  2. IDs are accepted only above their name's floor, the highest that this Engine
//     had received when their call left, and only if no other call got them too.
package mint

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/script"
	"github.com/redisid/redisid/internal/transport"
)

const (
	secondsPerDay = 24 * 60 * 60
	// sweepEvery is how often idle names are looked for. A name goes at its second sweep.
	sweepEvery = 5 * time.Minute
)

// Scripts are those that an Engine runs.
type Scripts struct{ Mint, Recover, Hold, Count, Ping script.Script }

// Config is fixed for an Engine's life.
type Config struct {
	Scripts
	Transport transport.Transport
	Scope     *flight.Scope
	Report    *report.Reporter
	Layout    keys.Layout
	Epoch     time.Time     // a midnight, in the zone that dates the day keys
	EpochText string        // as records hold it
	Retention time.Duration // 0 for no TTL
}

// Engine mints IDs for any number of names and callers.
type Engine struct {
	Config
	epochText, epochUnix any // boxed once
	clock                clock
	mark                 mark
	names                sync.Map // as callers spell it → *name
	lanes                sync.Map // state hash → *lane

	mu      sync.Mutex  // held to add or forget a name, and before any lane's
	sweeper *time.Timer // nil while there are no names
}

// New returns an Engine that has not yet met its server.
func New(config Config) *Engine {
	e := &Engine{Config: config, epochText: config.EpochText, epochUnix: config.Epoch.Unix()}
	e.Scope.OnClose(e.stopSweeping)
	return e
}

// do sends a command that reserves nothing.
func (e *Engine) do(ctx context.Context, cmd flight.Command) (any, error) {
	return e.Report.Time(0, func() (any, error) { return e.Transport.Do(ctx, cmd) })
}

// Reserve makes one attempt at n consecutive IDs, and returns the first.
func (e *Engine) Reserve(ctx context.Context, text string, n int64) (int64, error) {
	nm, err := e.lock(ctx, text)
	if err != nil {
		return 0, err
	}
	c, seat, ahead, opened := nm.board(n)
	nm.lane.mu.Unlock()
	o, err := c.ride(ctx, seat, opened)
	if err != nil {
		return 0, err
	}
	return o.first + ahead, nil
}

// lock returns the name with its lane locked, once it is fit to mint.
func (e *Engine) lock(ctx context.Context, text string) (*name, error) {
	for ctx.Err() == nil {
		found, ok := e.names.Load(text)
		if !ok {
			found = e.add(text)
		}
		nm := found.(*name)
		if nm.keys.Unwrapped != "" {
			if err := nm.unwrapped.check(ctx, e, nm.keys.Unwrapped); err != nil {
				return nil, err
			}
		}
		if nm.lane.mu.Lock(); !nm.forgotten {
			nm.used = true
			return nm, nil
		}
		nm.lane.mu.Unlock()
		e.names.CompareAndDelete(text, nm)
	}
	return nil, context.Cause(ctx)
}

func (e *Engine) add(text string) any {
	nm := &name{text: text, keys: e.Layout.Name(text)}
	e.mu.Lock()
	defer e.mu.Unlock()
	nm.field, nm.lane = nm.keys.Field, e.lane(nm.keys.State)
	// On Cluster a name has two spellings, which must share what was seen.
	shared, known := e.names.LoadOrStore(cmp.Or(nm.keys.Unwrapped, text), nm)
	if !known {
		nm.lane.names++
	}
	if e.names.LoadOrStore(text, shared); e.sweeper == nil {
		e.sweeper = time.AfterFunc(sweepEvery, e.sweep)
	}
	return shared
}

func (e *Engine) lane(state string) *lane {
	l, ok := e.lanes.Load(state)
	if !ok {
		l, _ = e.lanes.LoadOrStore(state, &lane{engine: e, state: state, stateArg: state, term: term{text: ""}, doubted: true})
	}
	return l.(*lane)
}

// sweep forgets the names that have been idle since the last one. A name that is
// ahead of the clock stays, since its floor may yet be needed.
func (e *Engine) sweep() {
	kept := false
	for text, found := range e.names.Range {
		if nm := found.(*name); e.forget(nm, text == cmp.Or(nm.keys.Unwrapped, nm.text)) {
			e.names.CompareAndDelete(text, nm)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for range e.names.Range {
		kept = true
		break
	}
	if kept && e.Scope.Context().Err() == nil {
		e.sweeper.Reset(sweepEvery)
	} else {
		e.sweeper = nil
	}
}

// forget reports whether nm is forgotten. Only its main spelling decides that.
func (e *Engine) forget(nm *name, decide bool) bool {
	l := nm.lane
	e.mu.Lock()
	defer e.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !decide || nm.forgotten {
		return nm.forgotten
	}
	nm.forgotten = !nm.used && nm.flying == 0 && nm.open == nil && nm.floor>>32 < l.clock.now()-e.Epoch.Unix()
	if nm.used = false; nm.forgotten {
		if l.names--; l.names == 0 && e.Layout.Tagged {
			e.lanes.Delete(l.state)
		}
	}
	return nm.forgotten
}

func (e *Engine) stopSweeping() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sweeper != nil {
		e.sweeper.Stop()
	}
}

func (e *Engine) dayOf(unix int64) int64 { return (unix - e.Epoch.Unix()) / secondsPerDay }

func (e *Engine) date(day int64) time.Time { return e.at(e.Epoch.Unix() + day*secondsPerDay) }

// expiry returns when a day's keys expire, in Unix time, or 0.
func (e *Engine) expiry(day int64) int64 {
	if e.Retention == 0 {
		return 0
	}
	return e.date(day+1).Unix() + int64(e.Retention/time.Second)
}

func (e *Engine) at(unix int64) time.Time { return time.Unix(unix, 0).In(e.Epoch.Location()) }

// clock follows a server's clock between replies. It only picks which day's key to
// declare, which the script checks, so no ID depends on it.
type clock struct{ skew atomic.Int64 }

func (c *clock) now() int64 { return c.after(flight.Now()) }

func (c *clock) after(elapsed time.Duration) int64 {
	return (c.skew.Load() + elapsed.Microseconds()) / 1e6
}

// heard takes in the second of a reply. Each correction starts the second afresh,
// so the clock closes in on the server's from behind.
func (c *clock) heard(second int64, elapsed time.Duration) {
	if c.after(elapsed) != second {
		c.skew.Store(second*1e6 - elapsed.Microseconds())
	}
}
