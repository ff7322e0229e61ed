package block

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/flight"
)

// Source reserves and confirms blocks for the Dispensers of one Group.
type Source interface {
	// Renew makes one attempt to confirm the blocks that each Request's Dispenser holds, and to reserve more.
	Renew(ctx context.Context, requests []*Request)
}

// Counter is a Source that also counts what is handed out. It gets one call at a time.
type Counter interface {
	Source
	// Report makes one attempt to deliver what it has taken of earlier Requests' Used, and then of these.
	Report(ctx context.Context, requests []*Request) error
	// Undelivered returns what it has taken and not delivered.
	Undelivered() (n int64, isAny bool)
}

// Request is one Dispenser's part of a call to a Source.
type Request struct {
	Name string
	// Holder is the Source's own note on the Dispenser, which it may set.
	Holder *any
	N      int64 // how many more numbers are wanted
	// IsSpare says that a minute of demand is already held, so they should not come at other hosts' cost.
	IsSpare bool
	// Waiting is how many of them callers are about to take.
	Waiting int64
	// Used is what has been handed out and not reported. The Source leaves here what is still to report.
	Used Usage

	// The Source sets Err, or else the rest.
	Err         error
	Lease       *Lease // if it is not that of the earlier blocks, those are dropped
	After, Size int64  // the new block, which may be empty
	Short       error  // why it is empty, if more was wanted

	dispenser *Dispenser
}

// GiveBack returns use that the Source took of a Request which has ended, and could not deliver.
func (r *Request) GiveBack(use Use) {
	d := r.dispenser
	d.mu.Lock()
	defer d.mu.Unlock()
	d.used = d.used.Add(use.Day, use.N)
	d.wake(flight.Now())
}

// Lease is the blocks that are confirmed together, of one Dispenser or of many.
type Lease struct {
	// Day is what their use is counted under.
	Day int64

	stamp     atomic.Int64
	confirmed atomic.Int64 // a flight.Now
	hasLapsed atomic.Bool
	visited   time.Duration // by a beat, whose goroutine alone uses this
}

// Confirm notes that a call which left at asked, a flight.Now, found the blocks good.
// From now on stamp is added to each of their numbers.
func (l *Lease) Confirm(asked time.Duration, stamp int64) {
	l.stamp.Store(stamp)
	l.confirmed.Store(int64(asked))
}

// Lapse notes that the blocks cannot be confirmed again. They keep their stamp, and serve until they are replaced.
func (l *Lease) Lapse() { l.hasLapsed.Store(true) }

func (l *Lease) age(now time.Duration) time.Duration {
	return now - time.Duration(l.confirmed.Load())
}

// Usage is how many numbers were handed out, by day.
type Usage []Use

// Use is one day of a Usage. N is negative if more were reported than were handed out.
type Use struct{ Day, N int64 }

// Add returns u with n more on a day.
func (u Usage) Add(day, n int64) Usage {
	i := slices.IndexFunc(u, func(use Use) bool { return use.Day == day })
	switch {
	case n == 0:
		return u
	case i < 0:
		return append(u, Use{day, n})
	case u[i].N+n == 0:
		return slices.Delete(u, i, i+1)
	}
	u[i].N += n
	return u
}
