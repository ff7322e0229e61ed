// Package flight lets concurrent callers share round trips.
//
//  1. Nobody boards a flight that has left, so a reply is never older than the
//     call that receives it.
//  2. Only a caller alone in a flight can cancel it.
//  3. While a flight is queued, someone is flying who will send or fail it.
//  4. No timer holds a flight back while the server answers.
package flight

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"
)

const (
	// maxOverlap is the most flights that one Group has in the air.
	maxOverlap = 16
	// spacing is the closest that flights are worth sending. On a link that fast,
	// overlap only makes flights smaller.
	spacing = 75 * time.Microsecond
	// crowd is as many returning callers as a flight waits for. The rest can board
	// the next while it is in the air.
	crowd = 64
	// rest limits how often a server that keeps failing is asked.
	rest = 10 * time.Millisecond
)

var errBacklog = errors.New("too many calls are waiting for a slow server")

// Group gathers callers into flights, each carrying a load of type L.
type Group[L any] struct {
	scope     *Scope
	send      func(context.Context, *L) error
	minWindow int
	waker     waker

	mu       sync.Mutex
	queue    []*flight[L]  // not yet sent; callers board the last
	boarded  int           // callers ever queued
	flying   int           // goroutines sending or about to
	fastest  time.Duration // the best round trip since the last failure
	failures int           // in a row
	warm     bool          // the last flight landed, so a connection is likely ready
}

type flight[L any] struct {
	// Guarded by Group.mu.
	riders int
	queued time.Time

	// Written by boarders under Group.mu, then by the sender until it signals.
	load L
	err  error
	done signal
}

// NewGroup returns a Group that may have overlap flights in the air, and more on a
// slow link. It sends each load with send, which must time out by itself. An error
// from send is taken to concern the server, so it also fails the queued flights.
func NewGroup[L any](scope *Scope, overlap int, send func(context.Context, *L) error) *Group[L] {
	return &Group[L]{scope: scope, send: send, minWindow: overlap}
}

// Ride adds the caller to the next flight and returns its load once sent. board
// runs under the Group's lock and reports whether there was room, which there
// must be in an empty load.
func (g *Group[L]) Ride(ctx context.Context, board func(*L) bool) (*L, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	g.mu.Lock()
	var f *flight[L]
	if last := len(g.queue) - 1; last >= 0 && board(&g.queue[last].load) {
		f = g.queue[last]
	} else {
		f = new(flight[L])
		board(&f.load)
		if g.flying < g.window() {
			g.flying++
			// A cold flight must dial, which should outlive an impatient caller.
			if g.warm && last < 0 {
				g.mu.Unlock()
				defer g.handOver()
				return &f.load, g.fly(ctx, f)
			}
			g.scope.Go(g.drain)
		}
		f.queued, f.done = time.Now(), make(signal, 1)
		g.queue = append(g.queue, f)
	}
	f.riders++
	g.boarded++
	g.mu.Unlock()

	select {
	case due, baton := <-f.done:
		if baton {
			f.done.pass(due)
		}
		return &f.load, f.err
	case <-ctx.Done():
		g.mu.Lock()
		f.riders--
		g.mu.Unlock()
		return nil, context.Cause(ctx)
	}
}

// window is how many flights may be in the air. On a slow link, overlap spares
// a caller who just missed a flight from waiting two round trips.
func (g *Group[L]) window() int {
	return min(max(int(g.fastest/spacing), g.minWindow), maxOverlap)
}

// handOver frees a lone caller's place, or passes it on to serve the queue.
func (g *Group[L]) handOver() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.queue) > 0 {
		g.scope.Go(g.drain)
	} else {
		g.flying--
	}
}

// drain sends queued flights until there are none.
func (g *Group[L]) drain(ctx context.Context) {
	for {
		f := g.next(ctx)
		if f == nil {
			return
		}
		f.err = g.fly(ctx, f)
		riders, boarded, retired := g.land(f)
		if retired {
			close(f.done)
			return
		}
		if g.waker.wake(f.done, riders) {
			continue
		}
		// Give way while riders are coming straight back, so that they share the next flight.
		for before, back := -1, 0; before < back && back < min(riders, crowd); {
			runtime.Gosched()
			g.mu.Lock()
			before, back = back, g.boarded-boarded
			g.mu.Unlock()
		}
	}
}

// land gives up the sender's place if f had one rider and nobody else waits, so
// that the rider finds the place free and flies alone next time.
func (g *Group[L]) land(f *flight[L]) (riders, boarded int, retired bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if retired = f.riders <= 1 && len(g.queue) == 0; retired {
		g.flying--
	}
	return f.riders, g.boarded, retired
}

// next takes the oldest flight that anyone still waits for, or gives up its place.
func (g *Group[L]) next(ctx context.Context) *flight[L] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.failures > 1 {
		g.mu.Unlock()
		Sleep(ctx, rest)
		g.mu.Lock()
	}
	for len(g.queue) > 0 && g.flying <= g.window() {
		f := g.queue[0]
		g.queue[0], g.queue = nil, g.queue[1:]
		if time.Since(f.queued) > g.scope.Timeout {
			f.err = errBacklog // so that its riders look at the time
			close(f.done)
		} else if f.riders > 0 {
			return f
		}
	}
	g.flying--
	return nil
}

func (g *Group[L]) fly(ctx context.Context, f *flight[L]) error {
	start := time.Now()
	err := g.send(ctx, &f.load)
	took := time.Since(start)

	g.mu.Lock()
	defer g.mu.Unlock()
	g.warm = err == nil
	switch {
	case err == nil:
		if g.fastest == 0 || took < g.fastest {
			g.fastest = took
		}
		g.failures = 0
	case ctx.Err() == nil:
		g.fastest = 0
		g.failures++
		// Otherwise each queued flight would wait out a timeout of its own.
		for _, queued := range g.queue {
			queued.err = err
			close(queued.done)
		}
		g.queue = nil
	}
	return err
}
