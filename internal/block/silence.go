package block

import (
	"time"

	"github.com/redisid/redisid/internal/flight"
)

const (
	// overdue is how long a call may go unanswered, on the heels of one that was answered,
	// before Redis counts as away. A beat and this are over while a Lease is still fresh.
	overdue = 250 * time.Millisecond
	// patience is the same after a pause. It leaves time to find a new primary.
	patience = time.Second
)

// silence is what a Group knows of whether Redis is away. Times are of flight.Now.
type silence struct {
	inAir                   int
	asked, answered, failed time.Duration // the latest of each
	awayFrom                time.Duration // unless an answer comes first; 0 after one
}

// isUnbroken reports whether calls have gone unanswered up to now, and this process has been
// running to see it. One that was frozen knows nothing of Redis.
func (g *Group) isUnbroken(now time.Duration) bool {
	s := &g.silence
	isAsking := s.inAir > 0 || now-s.failed < fresh
	return s.awayFrom != 0 && isAsking && g.heartbeat.hasRunSince(s.asked, now)
}

func (g *Group) begin(now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := &g.silence
	switch {
	case g.isUnbroken(now):
	case now-s.answered < fresh:
		s.awayFrom = now + overdue
	default:
		s.awayFrom = now + patience
	}
	s.asked = now
	s.inAir++
}

// end needs the Group's turn.
func (g *Group) end(isAnswered bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := &g.silence
	s.inAir--
	if isAnswered {
		s.answered, s.awayFrom = flight.Now(), 0
	} else {
		s.failed = flight.Now()
	}
	if g.counter != nil {
		_, g.hasDebts = g.counter.Undelivered()
	}
}

// untilAway returns how much longer the silence must last for Redis to count as away.
func (g *Group) untilAway(now time.Duration) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isUnbroken(now) {
		return g.silence.awayFrom - now
	}
	return patience
}

func (g *Group) isAway(now time.Duration) bool { return g.untilAway(now) <= 0 }

func (g *Group) hasFailedSince(t time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.silence.failed > t && g.silence.awayFrom != 0
}

func (g *Group) hasAnsweredSince(t time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.silence.answered > t
}
