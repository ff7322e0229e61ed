package flight

import (
	"sync/atomic"
	"time"
)

const (
	// maxRelay is the most riders worth waking in turn. More are better spread over cores.
	maxRelay = 160
	// A relay may take this long to start, and this much more for each rider.
	relayStart, relayStep = 30 * time.Microsecond, 2 * time.Microsecond
	// relayPause is how many flights go without a relay after one that did not suit.
	relayPause = 16
)

// signal tells a flight's riders that it has landed. Closing it wakes all at once,
// and the scheduler moves them between cores, which costs more than a quick rider's
// whole turn. In a relay each wakes the next, so all stay on one core.
//
// A relay has one baton. Only its holder sends or closes. Its value is the time
// by which it must be passed on.
type signal chan time.Duration

var origin = time.Now()

// waker uses relays for as long as they suit the callers.
type waker struct {
	pause atomic.Int32 // flights to go without; a lost update does no harm
}

// wake signals the riders, and reports whether each has had its turn.
func (w *waker) wake(s signal, riders int) bool {
	switch {
	case riders > maxRelay:
		close(s)
	case w.pause.Load() > 0:
		w.pause.Add(-1)
		close(s)
		return false
	case s.relay():
		return true
	}
	w.pause.Store(relayPause)
	return false
}

// relay wakes the riders in turn, and reports whether they kept pace to the end.
func (s signal) relay() bool {
	s <- time.Since(origin) + relayStart
	// Receivers are served in order, so this follows all who are waiting.
	_, kept := <-s
	if kept {
		close(s)
	}
	return kept
}

// pass hands the baton on or, if riders are doing real work between turns, wakes the rest.
func (s signal) pass(due time.Duration) {
	if time.Since(origin) > due {
		close(s)
	} else {
		s <- due + relayStep
	}
}
