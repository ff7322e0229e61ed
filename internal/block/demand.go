package block

import (
	"math"
	"time"
)

const (
	// memory is how far back demand is averaged. A burst reserves as if it were spread over this long.
	memory = 5 * time.Second
	// headroom makes the stock last its time after ten seconds, when the average has not quite caught up.
	headroom = 1.35
)

// Policy says how much to hold, and for how long.
type Policy struct {
	Block  int64         // the least that is reserved at a time
	Fixed  bool          // reserve whole Blocks as they run out, whatever the demand
	Lasts  time.Duration // otherwise hold enough for this long
	Most   int64         // but no more than this
	MaxAge time.Duration // if not 0, a Lease serves this long after it is confirmed and no longer
}

// demand is a moving average of the numbers taken.
type demand struct {
	unseen       int64 // taken since at
	at, lastUsed time.Duration
	perSecond    float64
}

func (d *Dispenser) measure(now time.Duration) {
	b, m := d.current.Load(), &d.demand
	d.count(b, b.taken.Load())
	m.perSecond = m.perSecond*math.Exp(-float64(now-m.at)/float64(memory)) + float64(m.unseen)/memory.Seconds()
	if m.unseen > 0 {
		m.lastUsed = now
	}
	m.at, m.unseen = now, 0
}

// toReserve returns how many numbers the next renewal should ask for, and whether they are spare.
func (d *Dispenser) toReserve() (n int64, spare bool) {
	stock, hasLapsed := d.stock(), d.lease().hasLapsed.Load()
	if hasLapsed {
		stock = 0
	}
	missing := d.wanted - stock
	if d.Fixed {
		if stock < d.Block/2 || hasLapsed {
			missing = max(missing, 1)
		}
		return min((max(missing, 0)+d.Block-1)/d.Block, d.Most/d.Block) * d.Block, false
	}
	lasts := d.Lasts
	if d.MaxAge > 0 {
		lasts = min(lasts, d.MaxAge+2*fresh) // more could not be served without Redis
	}
	for _, span := range [...]time.Duration{min(lasts, time.Minute), lasts} {
		target := int64(min(d.demand.perSecond*span.Seconds()*headroom, float64(d.Most)))
		if missing > 0 || stock < target-target/16 || hasLapsed {
			return min(max(missing, target-stock, d.Block), d.Most), span > time.Minute
		}
	}
	return 0, false
}

func (d *Dispenser) isShort() bool {
	n, _ := d.toReserve()
	return n > 0
}

// lowAfterRenewal is the stock at which callers should not wait for the next beat.
func (d *Dispenser) lowAfterRenewal() int64 {
	if d.Fixed {
		return min(d.Block, d.stock()) / 2
	}
	return d.stock() / 2
}
