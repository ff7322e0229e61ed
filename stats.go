package redisid

import (
	"cmp"
	"slices"
	"time"

	"github.com/redisid/redisid/internal/report"
)

// Stats counts what a Generator has done since it was opened, and shows what it holds.
type Stats struct {
	IDs            int64 // reserved, for Buffers too
	SequenceValues int64 // reserved
	RoundTrips     int64 // commands, failed ones too, not counting redirects and look-ups
	Retries        int64 // further attempts made by calls, after a failure or a wait
	Errors         int64 // calls with valid arguments that failed
	RefillErrors   int64 // attempts to refill or confirm a Buffer or Sequence that failed, whether or not a caller noticed
	Dropped        int64 // warnings and events that a slow logger or observer never got
	Recoveries     Recoveries

	// SinceAnswer is the time since a command last succeeded, or else since Open. It
	// grows on an idle Generator too, unless [Generator.Ping] is called.
	SinceAnswer time.Duration
	// Stocks has one entry for each Buffer and Sequence, in order of name.
	Stocks []Stock
}

// Recoveries counts the faults that this Generator was the first to meet, and mended.
type Recoveries struct {
	StateLost    int64 // the state hash was gone
	NewPrimary   int64 // Redis had restarted or failed over, or a slot had moved
	Rollback     int64 // Redis held less than this Generator had seen
	DayKeyLost   int64 // a day key was gone or too low
	CounterWrap  int64 // the low 32 bits ran out
	SequenceSkip int64 // a sequence skipped what Redis may have lost
}

// Stock is what one Buffer or Sequence has in memory.
type Stock struct {
	Name     string
	Sequence bool // else it is a Buffer
	Left     int64
	// PerSecond is its demand over about the last five seconds, or 0 while it is idle.
	PerSecond float64
}

// Stats returns a snapshot. It takes time in proportion to the number of Buffers and Sequences.
func (g *Generator) Stats() Stats {
	var stocks []Stock
	g.handles.each(func(name string, isSequence bool, h *handle) {
		stock := Stock{Name: name, Sequence: isSequence}
		stock.Left, stock.PerSecond = h.blocks.Level()
		stocks = append(stocks, stock)
	})
	slices.SortFunc(stocks, func(a, b Stock) int { return cmp.Compare(a.Name, b.Name) })
	r := g.report
	return Stats{
		IDs:            r.IDs.Load(),
		SequenceValues: r.SequenceValues.Load(),
		RoundTrips:     r.RoundTrips.Load(),
		Retries:        r.Retries.Load(),
		Errors:         r.Errors.Load(),
		RefillErrors:   r.RefillErrors.Load(),
		Dropped:        r.Dropped.Load(),
		Recoveries: Recoveries{
			StateLost:    r.Recoveries(report.StateLost),
			NewPrimary:   r.Recoveries(report.NewPrimary),
			Rollback:     r.Recoveries(report.Rollback),
			DayKeyLost:   r.Recoveries(report.DayKeyLost),
			CounterWrap:  r.Recoveries(report.CounterWrap),
			SequenceSkip: r.Recoveries(report.SequenceSkip),
		},
		SinceAnswer: r.SinceAnswer(),
		Stocks:      stocks,
	}
}

// Event is a round trip or a recovery: see [WithObserver].
type Event struct {
	// Recovery is empty for a round trip, and otherwise the name of a field of [Recoveries].
	Recovery string
	// Name is what was recovered: a name or, where all its names are concerned, a state hash.
	Name string
	// Size is how many IDs or values a round trip asked for, how many values a
	// SequenceSkip skipped, or how many counts a DayKeyLost put back. Otherwise it is 0.
	Size int64
	// Duration and Err are a round trip's. One that found no connection has an Err too.
	Duration time.Duration
	Err      error
}

// WithObserver has observe called for each round trip and each recovery, in order, on a
// goroutine of its own. So it may block or call the Generator; but if it falls 10,000
// events behind, later ones are dropped and counted.
func WithObserver(observe func(Event)) Option {
	return func(s *settings) error {
		s.observer = func(e report.Event) { observe(Event(e)) }
		return notNil("observer", observe == nil)
	}
}
