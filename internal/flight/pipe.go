package flight

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// Two Flights keep a near server busy. For each spacing that a round trip takes
	// beyond near, there is time for one more: about what a Flight costs Redis.
	near, spacing = 100 * time.Microsecond, 20 * time.Microsecond
	// fullLoad is the number of arguments at which a Flight takes no more Calls. Redis
	// answers a Flight all at once, so in a large one the first would wait for the last.
	fullLoad = 150
	// rest limits how often a server that keeps failing is asked.
	rest = 10 * time.Millisecond
)

var errRetired = errors.New("the connection is no longer in use")

// Route is how a Pipe reaches its server.
type Route struct {
	Dial func(context.Context) (Wire, error)
	// Window is the most Flights in the air.
	Window int
	// Independent means that Flights fail one by one, as on a pool of connections.
	Independent bool
	// Failed takes over a Call that met an error, to land it or to send it again.
	Failed func(Failure)
}

// Failure is a Call that met an error.
type Failure struct {
	Call    Call
	Command *Command      // nil if it had not departed
	Sent    time.Duration // the Now of its departure
	Err     error
}

// Pipe carries Calls to one server, over one Wire at a time.
type Pipe struct {
	scope  *Scope
	route  Route
	unhook func() bool // from the Scope
	// Bound once, since a method value allocates.
	drainFunc func()
	landFunc  func(*Flight, error)

	mu       sync.Mutex
	wire     Wire // nil until dialled
	queue    []Call
	air      []*Flight // oldest first
	sending  bool      // someone is dialling or writing, and will look at the queue afterwards
	closed   bool
	returned int // riders of the last Flight to land, who may be about to call again
	failures int // in a row
	watch    watch
}

// NewPipe returns a Pipe that dials at first use, and closes with the Scope.
func NewPipe(scope *Scope, route Route) *Pipe {
	p := &Pipe{scope: scope, route: route}
	p.drainFunc, p.landFunc = p.drain, p.land
	p.unhook = scope.OnClose(p.close)
	return p
}

// Send queues call. If its command is small, the caller may do the writing itself,
// which spares a lone caller two changes of goroutine.
func (p *Pipe) Send(call Call, small bool) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		p.route.Failed(Failure{Call: call, Err: errRetired})
		return
	}
	p.queue = append(p.queue, call)
	if small && len(p.queue) == 1 && p.returned <= 1 && p.failures == 0 && p.wire != nil && p.maySend() {
		p.sending = true
		p.fly()
		p.sending = false
	}
	p.resume()
	p.mu.Unlock()
}

// SendFirst queues call ahead of the others.
func (p *Pipe) SendFirst(call Call) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		p.route.Failed(Failure{Call: call, Err: errRetired})
		return
	}
	p.queue = slices.Insert(p.queue, 0, call)
	p.resume()
	p.mu.Unlock()
}

// maySend reports whether the queue's turn has come. On a slow link many Flights
// overlap, so that a caller who just missed one does not wait two round trips.
func (p *Pipe) maySend() bool { return !p.sending && p.hasRoom() }

func (p *Pipe) hasRoom() bool {
	return len(p.queue) > 0 && len(p.air) < min(2+int(max(p.watch.fastest-near, 0)/spacing), p.route.Window)
}

func (p *Pipe) resume() {
	if p.maySend() {
		p.sending = true
		p.scope.Go(p.drainFunc)
	}
}

func (p *Pipe) drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.hasRoom() {
		if p.failures > 1 {
			p.mu.Unlock()
			Sleep(p.scope.ctx, rest)
			p.mu.Lock()
		}
		if p.wire == nil && !p.closed {
			p.dial()
		}
		if p.gather(); p.wire != nil {
			p.fly()
		}
	}
	p.sending = false
}

// gather gives way while the last Flight's riders are coming straight back, so
// that they share the next. It unlocks meanwhile.
func (p *Pipe) gather() {
	for before, lulls := -1, 0; len(p.queue) < fullLoad; {
		riders := 0
		for _, call := range p.queue {
			riders += call.Riders()
		}
		if riders <= before {
			lulls++
		}
		if before = riders; riders >= p.returned || lulls == 2 {
			return
		}
		p.mu.Unlock()
		runtime.Gosched()
		p.mu.Lock()
	}
}

// fly sends the head of the queue. It unlocks meanwhile.
func (p *Pipe) fly() {
	f := &Flight{Land: p.landFunc, wire: p.wire, left: Now()}
	f.Legs = f.one[:0]
	for load := 0; len(p.queue) > 0 && load < fullLoad; {
		call := p.pop()
		if cmd := call.Depart(); cmd != nil {
			f.Legs, load = append(f.Legs, Leg{Command: cmd, call: call}), load+len(cmd.Args)
		} else {
			call.Land(nil, context.Canceled)
		}
	}
	if len(f.Legs) == 0 {
		return
	}
	p.air = append(p.air, f)
	p.startWatch()
	p.mu.Unlock()
	f.wire.Carry(f)
	p.mu.Lock()
}

func (p *Pipe) pop() (call Call) {
	if call, p.queue[0] = p.queue[0], nil; len(p.queue) == 1 {
		p.queue = p.queue[:0] // a lone caller's next Send then allocates nothing
	} else {
		p.queue = p.queue[1:]
	}
	return call
}

// dial gets a Wire, or fails the queue. It unlocks meanwhile.
func (p *Pipe) dial() {
	p.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(p.scope.ctx, p.scope.Attempt(), ErrTimeout)
	defer cancel()
	wire, err := p.route.Dial(ctx)
	p.mu.Lock()
	switch {
	case err != nil && p.wire == nil:
		p.fail(err)
	case err != nil:
	case p.closed || p.wire != nil:
		wire.Close()
	default:
		p.wire = wire
	}
}

func (p *Pipe) land(f *Flight, err error) {
	p.mu.Lock()
	i := slices.Index(p.air, f)
	if i < 0 || err != nil {
		if i >= 0 && p.route.Independent {
			p.air = slices.Delete(p.air, i, i+1)
			p.abandon([]*Flight{f}, err)
		} else if i >= 0 { // else it was given up, and its Calls have landed
			p.fail(err)
		}
		p.mu.Unlock()
		return
	}
	p.air = slices.Delete(p.air, i, i+1)
	p.watch.landed(Now() - f.left)
	p.returned, p.failures = 0, 0
	for i := range f.Legs {
		p.returned += f.Legs[i].call.Riders()
	}
	p.resume()
	p.mu.Unlock()

	for i := range f.Legs {
		if leg := &f.Legs[i]; leg.Err != nil {
			p.route.Failed(Failure{leg.call, leg.Command, f.left, leg.Err})
		} else {
			leg.call.Land(leg.Reply, nil)
		}
	}
}

// fail ends the Wire and every Call. It unlocks meanwhile.
func (p *Pipe) fail(err error) { p.replace(nil, err) }

func (p *Pipe) replace(next Wire, err error) {
	wire, air := p.wire, p.air
	if p.wire, p.air = next, nil; wire != nil {
		wire.Close()
	}
	p.abandon(air, err)
}

// abandon fails the Calls of some Flights, and the queued ones too: each would otherwise
// wait out a timeout of its own, and its server may be elsewhere by now. It unlocks meanwhile.
func (p *Pipe) abandon(flights []*Flight, err error) {
	queue := p.queue
	p.queue, p.watch.fastest = nil, 0
	p.failures++
	p.mu.Unlock()
	defer p.mu.Lock()
	for _, f := range flights {
		for i := range f.Legs {
			p.route.Failed(Failure{f.Legs[i].call, f.Legs[i].Command, f.left, err})
		}
	}
	for _, call := range queue {
		p.route.Failed(Failure{Call: call, Err: err})
	}
}

// Close fails what is under way, and all later Calls.
func (p *Pipe) Close() {
	p.unhook()
	p.close()
}

func (p *Pipe) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed = true; p.watch.timer != nil {
		p.watch.timer.Stop()
	}
	p.fail(errRetired)
}
