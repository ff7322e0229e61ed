package mint

import (
	"slices"

	"github.com/redisid/redisid/internal/store"
)

const (
	// MaxN is the most IDs that callers share in one reservation.
	MaxN = 1 << 22
	// maxNamesPerBatch keeps calls short, so that Redis serves one while the waiters of
	// another are woken. Beyond it, sharing saves little.
	maxNamesPerBatch = 48
	// maxRecent bounds the spans that a name keeps while its calls overlap.
	maxRecent = 256
)

// name is what an Engine remembers of one name.
type name struct {
	store.Name
	lane      *lane
	unwrapped unwrappedWatch

	// Guarded by lane.mu.
	open     *batch // that callers may still join
	index    int    // of its reservation there
	inAir    int    // calls that have left and not landed
	received received
	minted   store.Date // the latest on which it has been

	isSuspect   bool // it may be why Redis refused a shared call
	isUsed      bool // since the last sweep
	isForgotten bool
}

// join puts n more IDs in a batch that has not left, after those of earlier callers.
func (nm *name) join(n int64) place {
	var isOpener bool
	if nm.open == nil || nm.open.Reservations[nm.index].N+n > MaxN {
		nm.open, isOpener = nm.chooseBatch()
		nm.index = nm.open.add(nm)
	}
	r := &nm.open.Reservations[nm.index]
	p := place{batch: nm.open, index: nm.index, after: r.N, isOpener: isOpener}
	r.N += n
	nm.open.Join()
	return p
}

func (nm *name) chooseBatch() (b *batch, isNew bool) {
	l := nm.lane
	if nm.isSuspect { // it must not cost the others a round trip
		return newBatch(l, 1), true
	}
	isInOpen := nm.open == l.open
	if l.open != nil && !isInOpen && len(l.open.names) < maxNamesPerBatch {
		return l.open, false
	}
	l.open = newBatch(l, l.size)
	return l.open, true
}

type span struct{ first, last int64 }

// received is the IDs that a name has had in one term. The script cannot check against
// them: it keeps no memory of what Redis has lost.
type received struct {
	term    string
	highest int64
	recent  []span // received while other calls were in the air
	dropped int64  // the highest that recent no longer holds
}

// floor returns what the IDs of a call that leaves now must be above, if they are of this term.
func (r *received) floor(term string) int64 {
	if r.term != term {
		return 0
	}
	return r.highest
}

// verdict is what received makes of some IDs.
type verdict int

const (
	accepted verdict = iota
	tooLate          // to be checked
	repeated
)

// add takes in the IDs of a call that left with the given floor. isOverlapping says whether others are in the air.
func (r *received) add(term string, got span, floor int64, isOverlapping bool) verdict {
	if r.term != term {
		*r = received{term: term}
	}
	overlaps := func(s span) bool { return s.first <= got.last && got.first <= s.last }
	switch {
	case got.first > r.highest:
		r.highest = got.last
	case got.first <= floor || slices.ContainsFunc(r.recent, overlaps):
		return repeated
	case got.first <= r.dropped:
		return tooLate
	}

	if len(r.recent) == maxRecent {
		for _, s := range r.recent[:maxRecent/2] {
			r.dropped = max(r.dropped, s.last)
		}
		r.recent = slices.Delete(r.recent, 0, maxRecent/2)
	}
	if isOverlapping {
		r.recent = append(r.recent, got)
	} else {
		r.recent = r.recent[:0]
	}
	return accepted
}
