package redisid

import (
	"context"
	"sync/atomic"
)

// Stats counts what a Generator has done since it was opened.
type Stats struct {
	IDs            int64 // reserved, for Buffers too
	SequenceValues int64 // reserved
	RoundTrips     int64 // commands sent, not counting redirects and look-ups
	Retries        int64 // further attempts made by calls
	Errors         int64 // calls with valid arguments that failed
	Recoveries     Recoveries
}

// Recoveries counts the faults that this Generator was the first to meet, and mended.
type Recoveries struct {
	StateLost    int64 // the state hash was gone
	NewPrimary   int64 // Redis had restarted or failed over, or a slot had moved
	Rollback     int64 // Redis held less than this Generator had seen
	DayKeyLost   int64 // a day key was gone or too low
	CounterWrap  int64 // the low 32 bits ran out
	SequenceSkip int64 // a sequence skipped ahead on a new primary
}

type tally struct {
	ids, sequenceValues, roundTrips, retries, errors                       atomic.Int64
	stateLost, newPrimary, rollback, dayKeyLost, counterWrap, sequenceSkip atomic.Int64
}

// Stats returns a snapshot of the Generator's counters.
func (g *Generator) Stats() Stats {
	t := &g.tally
	return Stats{
		IDs:            t.ids.Load(),
		SequenceValues: t.sequenceValues.Load(),
		RoundTrips:     t.roundTrips.Load(),
		Retries:        t.retries.Load(),
		Errors:         t.errors.Load(),
		Recoveries: Recoveries{
			StateLost:    t.stateLost.Load(),
			NewPrimary:   t.newPrimary.Load(),
			Rollback:     t.rollback.Load(),
			DayKeyLost:   t.dayKeyLost.Load(),
			CounterWrap:  t.counterWrap.Load(),
			SequenceSkip: t.sequenceSkip.Load(),
		},
	}
}

// recovered counts and logs a recovery that a script reported, of a name or a state hash.
func (g *Generator) recovered(ctx context.Context, kind, of string) {
	t := &g.tally
	counts := map[string]*atomic.Int64{
		"StateLost": &t.stateLost, "NewPrimary": &t.newPrimary, "Rollback": &t.rollback,
		"DayKeyLost": &t.dayKeyLost, "CounterWrap": &t.counterWrap, "SequenceSkip": &t.sequenceSkip,
	}
	if count := counts[kind]; count != nil {
		count.Add(1)
		g.logger.WarnContext(ctx, "redisid: recovered from a fault", "kind", kind, "of", of)
	}
}
