package block

import (
	"math"
	"time"
)

// trustedSample is how long demand must be watched before it is projected. Until
// then a block at most doubles, so a short burst cannot reserve a fortune.
const trustedSample = 100 * time.Millisecond

// maxLead limits a block to that many times all that was served. The skip of a
// restored sequence, in scripts/sequence.lua, relies on it.
const maxLead = 8

// Policy says how much to reserve, and for how long.
type Policy struct {
	First, Min, Max int64         // block sizes
	Fixed           bool          // every block is First
	Lasts           time.Duration // a block should cover this much demand
	MaxAge          time.Duration // then a block is dropped; 0 for never
}

// sizer follows demand.
type sizer struct {
	Policy
	size     int64
	at       time.Time     // of the last fetch
	served   int64         // by then
	took     time.Duration // how long that fetch took
	unserved int64         // callers who waited for it and were too many
}

// next returns how many numbers to fetch now, given how many were served in all.
func (s *sizer) next(now time.Time, served int64) int64 {
	if s.Fixed {
		return min(1+s.unserved/s.First, s.Max/s.First) * s.First
	}
	sample, used := now.Sub(s.at), served-s.served
	switch {
	case s.size == 0:
		s.size = s.First
	case used == 0 && sample < trustedSample:
		return s.size // a retry
	default:
		rate := float64(used) / max(sample, time.Microsecond).Seconds()
		// A block must outlast a fetch, or callers wait and demand seems to fall.
		lasts := max(s.Lasts, min(4*s.took, s.MaxAge/2))
		want := min(math.Ceil(rate*lasts.Seconds()), float64(maxLead*served))
		if sample < trustedSample {
			want = min(want, float64(2*s.size))
		}
		// A block of one is never prefetched. That suits only callers too rare to use a second in time.
		if rate*s.MaxAge.Seconds() >= 3 {
			want = max(want, 2)
		}
		s.size = max(int64(min(want, float64(s.Max))), s.Min)
	}
	s.at, s.served = now, served
	return min(max(s.size, s.unserved), s.Max)
}

// beforePrefetch returns how much of a block is served before the next is fetched.
func (s *sizer) beforePrefetch(size int64) int64 {
	half := (size + 1) / 2
	if s.MaxAge > 0 {
		return half // the spare ages while it waits
	}
	// Early, so that most of a block is in hand when Redis goes away; but a process
	// that takes a few values should not fetch twice.
	return max(size/10, min(half, 10))
}
