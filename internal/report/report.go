// Package report counts what a Generator does, and tells its logger and observer.
package report

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/flight"
)

// Recovery is a kind of fault that a script has mended, as the scripts spell it.
type Recovery string

// The recoveries.
const (
	StateLost    Recovery = "StateLost"
	NewPrimary   Recovery = "NewPrimary"
	Rollback     Recovery = "Rollback"
	DayKeyLost   Recovery = "DayKeyLost"
	CounterWrap  Recovery = "CounterWrap"
	SequenceSkip Recovery = "SequenceSkip"
)

// Event is a round trip or a recovery. The root package documents its fields.
type Event struct {
	Recovery, Name string
	Size           int64
	Duration       time.Duration
	Err            error
}

// Reporter never runs user code on the goroutine that reports, so it may be called
// from a flight or under a lock.
type Reporter struct {
	IDs, SequenceValues, RoundTrips, Retries, Errors, RefillErrors, Dropped atomic.Int64

	answered atomic.Int64        // a flight.Now
	warnings queue[*slog.Record] // by pointer, since a Record is large
	events   queue[Event]

	mu         sync.Mutex
	recoveries map[Recovery]int64
}

// New returns a Reporter. The logger and the observer may be nil.
func New(logger *slog.Logger, observer func(Event)) *Reporter {
	r := &Reporter{recoveries: map[Recovery]int64{}}
	r.events.deliver = observer
	if logger != nil {
		r.warnings.deliver = func(record *slog.Record) {
			if ctx := context.Background(); logger.Enabled(ctx, record.Level) {
				_ = logger.Handler().Handle(ctx, *record) // there is nowhere to report that
			}
		}
	}
	r.answered.Store(int64(flight.Now()))
	return r
}

// RoundTrip takes in the end of a command that was sent at start, a flight.Now, and asked for size numbers.
func (r *Reporter) RoundTrip(start time.Duration, size int64, err error) {
	now := flight.Now()
	if r.RoundTrips.Add(1); err == nil {
		r.answered.Store(int64(now))
	}
	r.observe(Event{Size: size, Duration: now - start, Err: err})
}

// Time is RoundTrip for a command that send carries out.
func (r *Reporter) Time(size int64, send func() (any, error)) (any, error) {
	start := flight.Now()
	reply, err := send()
	if !errors.Is(err, context.Canceled) {
		r.RoundTrip(start, size, err)
	}
	return reply, err
}

// SinceAnswer returns how long ago a command last succeeded, or else r was made.
func (r *Reporter) SinceAnswer() time.Duration {
	return flight.Now() - time.Duration(r.answered.Load())
}

// Recovered takes in a recovery of a name or a state hash.
func (r *Reporter) Recovered(kind Recovery, of string, size int64) {
	r.mu.Lock()
	r.recoveries[kind]++
	r.mu.Unlock()
	r.observe(Event{Recovery: string(kind), Name: of, Size: size})
	r.Warn("recovered from a fault", "kind", string(kind), "of", of, "size", size)
}

// Recoveries returns how many of a kind there have been.
func (r *Reporter) Recoveries(kind Recovery) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.recoveries[kind]
}

func (r *Reporter) observe(e Event) {
	if r.events.deliver != nil && !r.events.put(e) {
		r.Dropped.Add(1)
	}
}

// Warn has a warning logged.
func (r *Reporter) Warn(message string, args ...any) {
	if r.warnings.deliver == nil {
		return
	}
	record := slog.NewRecord(time.Now(), slog.LevelWarn, "redisid: "+message, 0)
	record.Add(args...)
	if !r.warnings.put(&record) {
		r.Dropped.Add(1)
	}
}

// Close waits briefly for what has been reported to be delivered. Later warnings and events
// are dropped. It may be called again.
func (r *Reporter) Close() {
	r.warnings.close()
	r.events.close()
}
