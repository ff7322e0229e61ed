package mint

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/store"
)

const (
	// SideLasts is how long a host goes by the side that it has read for new state hashes.
	SideLasts = time.Second
	// mostNewPrimaries is how many calls in a row may find one before the server's identity is checked.
	mostNewPrimaries = 2
)

// lane is the names that share a state hash, and so a term.
type lane struct {
	engine       *Engine
	state        string
	users        int          // guarded by engine.mu
	clock        store.Clock  // Cluster nodes may differ
	newPrimaries atomic.Int32 // that calls have found in a row

	mu       sync.Mutex // also guards its names and batches
	memory   store.Memory
	open     *batch // that more names may join
	size     int    // names in the last shared batch
	isWarned bool   // of its present lead over the clock
}

func newLane(e *Engine, state string) *lane {
	l := &lane{engine: e, state: state}
	l.clock.Copy(e.store.Clock)
	return l
}

// prepare returns why no call can be sent.
func (l *lane) prepare(ctx context.Context) error {
	if l.newPrimaries.Load() > mostNewPrimaries {
		return l.checkIdentity(ctx)
	}
	return l.engine.store.Transport.Ready(ctx)
}

// checkIdentity refuses a server that seems a new primary at every call.
func (l *lane) checkIdentity(ctx context.Context) error {
	err := l.engine.store.PingSlot(ctx, redisc.Slot(l.state))
	if err == nil {
		l.newPrimaries.Store(0)
	}
	return err
}

// address fills in what a call needs of the lane.
func (l *lane) address(m *store.Minting) {
	m.State = l.state
	m.Date = l.engine.store.Epoch.DateAt(max(l.clock.Now(), l.memory.Second()))
	m.Side = l.engine.side.known()
}

// hear takes in the outcome of a call. It returns the call's error, or another if its IDs may not be used.
func (l *lane) hear(h store.Header, err error) error {
	if h.Now == 0 {
		l.memory.Failed(err)
		return err
	}
	l.clock.Hear(h.Now)
	reporter := l.engine.store.Report
	if h.Cause != "" {
		reporter.Recovered(h.Cause, l.state, 0)
	}
	if h.Cause == report.NewPrimary {
		l.newPrimaries.Add(1)
	} else if err == nil {
		l.newPrimaries.Store(0)
	}

	isAhead := h.Second > h.Now+store.LargeLead
	if isAhead && !l.isWarned {
		reporter.Warn("IDs are far ahead of the server's clock; see docs/operations.md", "of", l.state)
	}
	l.isWarned = isAhead

	isCurrent := h.Term != "" && l.memory.Learn(h)
	if err == nil && !isCurrent {
		return errs.ErrAgain
	}
	return err
}

// reportRecoveries reports what the script has mended for one name.
func (l *lane) reportRecoveries(r *store.Reservation) {
	reporter := l.engine.store.Report
	if r.Shortfall > 0 {
		reporter.Recovered(report.DayKeyLost, r.Name.Text, r.Shortfall)
	}
	if r.HasWrapped {
		reporter.Recovered(report.CounterWrap, r.Name.Text, 0)
	}
}

// fetchSide takes a call's error. If that asks for the side, it reads it for the next attempt.
func (l *lane) fetchSide(ctx context.Context, cause error) error {
	if !errors.Is(cause, store.ErrSideUnknown) {
		return cause
	}
	side, err := l.engine.store.ReadSide(ctx, l.state)
	if err != nil {
		return err
	}
	l.engine.side.last.Store(&sideReading{side, flight.Now()})
	return errs.ErrAgain
}

// sideCache is the side that a move has left for the state hashes that are yet to be made, where
// each hash tag has its own. No script can be sure to reach it.
type sideCache struct{ last atomic.Pointer[sideReading] }

type sideReading struct {
	side store.Side
	at   time.Duration
}

func (c *sideCache) known() store.Side {
	if r := c.last.Load(); r != nil && flight.Now()-r.at < SideLasts {
		return r.side
	}
	return ""
}
