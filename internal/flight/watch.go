package flight

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"
)

const (
	// suspectAfter is how long a reply may be overdue before a second Wire is tried.
	suspectAfter = 100 * time.Millisecond
	// A Wire that a crowd has just used was not dropped for being idle, and a process
	// that is busy may only be slow to read. So there it is this long.
	suspectBusyAfter = time.Second
	// grace is how long the first Wire still has once the second has answered.
	grace = 150 * time.Millisecond
	// poolProbes is how many are tried where the next connection may be as dead as the first.
	poolProbes = 4
)

// ErrSilent ends the calls of a connection that is given up for a new one.
var ErrSilent = errors.New("the connection has gone silent, though the server answers on another")

// watch is a Pipe's one timer, and what it knows of its round trips.
type watch struct {
	timer           *time.Timer
	running         bool
	fastest, latest time.Duration // the former since the last failure
	landedAt        time.Duration
}

func (w *watch) landed(took time.Duration) {
	if w.latest, w.landedAt = took, Now(); w.fastest == 0 || took < w.fastest {
		w.fastest = max(took, 1)
	}
}

func (p *Pipe) startWatch() {
	if !p.watch.running {
		p.watch.running = true
		p.watch.timer = time.AfterFunc(min(suspectAfter, p.scope.Attempt()), p.inspect)
	}
}

// inspect looks at the oldest Flight, for as long as any is in the air.
func (p *Pipe) inspect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watch.running = len(p.air) > 0; !p.watch.running {
		return
	}
	f := p.air[0]
	age, overdue := Now()-f.left, suspectAfter+3*p.watch.latest+time.Duration(f.probes)*suspectAfter
	if p.returned > 1 && f.left-p.watch.landedAt < suspectBusyAfter {
		overdue += suspectBusyAfter - suspectAfter
	}
	mayProbe := f.probes == 0 || (p.route.Independent && f.probes < poolProbes)
	if age >= p.scope.Attempt() {
		p.watch.running = false
		p.fail(ErrTimeout)
		return
	}
	next := min(suspectAfter, p.scope.Attempt()-age)
	if mayProbe && age >= overdue {
		f.probes++
		p.scope.Go(func() { p.probe(f) })
	} else if mayProbe {
		next = min(next, overdue-age)
	}
	p.watch.timer.Reset(next)
}

// probe tells a dead connection from a slow server, which a timeout alone cannot.
// A firewall may have dropped the connection without a word.
func (p *Pipe) probe(overdue *Flight) {
	ctx, cancel := context.WithTimeout(p.scope.ctx, p.scope.Attempt())
	defer cancel()
	start := Now()
	wire, err := p.route.Dial(ctx)
	if err != nil {
		return
	}
	// The key leads a lent client to the same node. Any reply will do, an error too.
	key, answered := overdue.Legs[0].Key, make(chan error, 1)
	wire.Carry(&Flight{
		Legs: []Leg{{Command: &Command{Key: key, Name: "EXISTS", Args: []any{key}}}},
		Land: func(_ *Flight, err error) { answered <- err },
	})
	select {
	case err = <-answered:
	case <-ctx.Done():
		err = ctx.Err()
	}
	// In a busy process the first Wire's reply may have come, and its reader be waiting for a core.
	// This waits in the same line, and so lengthens the grace by as much.
	runtime.Gosched()
	alive := err == nil && Sleep(ctx, grace+Now()-start)

	p.mu.Lock()
	defer p.mu.Unlock()
	if alive && slices.Contains(p.air, overdue) {
		p.watch.latest = Now() - overdue.left // more patience next time, in case it was only slow
		p.replace(wire, ErrSilent)
	} else {
		wire.Close()
	}
}
