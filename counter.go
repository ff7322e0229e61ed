package redisid

import (
	"context"
	"slices"

	"github.com/redisid/redisid/internal/keys"
)

// counter is what a Generator remembers of one name.
type counter struct {
	name  string
	keys  keys.Name
	field any // keys.Field, boxed once
	lane  *lane
	group uint32 // of the lane's flights, while they are split

	unwrapped unwrappedWatch

	seats [2]int // its place in the call that it last boarded; each guarded by that group

	// Guarded by lane.mu.
	seen      ID    // the highest received
	seenEra   int64 // of the offset that seen was minted under
	day       int64 // of the last second that the script used or asked for
	keysOfDay int64
	dayKeys   [2]any // that day's and the next
	flying    []*order
	warned    bool // of its present lead over the clock
}

// order is one name's part of a call.
type order struct {
	counter *counter
	n       int64

	floor     ID     // the counter's seen when the call left
	overtaken []span // what other calls have received since

	first ID
	err   error
}

type span struct{ first, last ID }

func (g *Generator) counter(name string) (*counter, error) {
	if c, ok := g.counters.Load(name); ok {
		return c.(*counter), nil
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	c := &counter{name: name, keys: g.layout.Name(name)}
	c.field, c.lane = c.keys.Field, g.lane(c.keys.State)
	c.group = c.lane.names.Add(1) % 2
	// Two spellings of one name share a field, and must share what was seen.
	shared, _ := c.lane.counters.LoadOrStore(c.keys.Field, c)
	g.counters.Store(name, shared)
	return shared.(*counter), nil
}

// reserve makes one attempt at n consecutive IDs, and returns the first.
func (c *counter) reserve(ctx context.Context, n int64) (ID, error) {
	if c.keys.Unwrapped != "" {
		if err := c.unwrapped.check(ctx, c.lane.g, c.keys.Unwrapped); err != nil {
			return 0, err
		}
	}
	var group uint32
	if c.lane.split.Load() {
		group = c.group
	}
	var seat int
	var ahead int64 // IDs asked for by those who boarded earlier
	call, err := c.lane.flights[group].Ride(ctx, func(call *mintCall) bool {
		if seat = c.seats[group]; seat >= len(call.orders) || call.orders[seat].counter != c {
			if len(call.orders) == maxNamesPerCall {
				return false
			}
			seat, c.seats[group] = len(call.orders), len(call.orders)
			call.orders = append(call.orders, order{counter: c})
		}
		if ahead = call.orders[seat].n; ahead+n > MaxN {
			return false
		}
		call.orders[seat].n += n
		return true
	})
	if err != nil {
		return 0, err
	}
	if o := &call.orders[seat]; o.err != nil {
		return 0, o.err
	}
	return call.orders[seat].first + ID(ahead), nil
}

// depart notes that o is on its way, and returns the day keys to declare for it.
func (c *counter) depart(o *order, today int64) (day int64, dayKeys []any) {
	o.floor = c.seen
	c.flying = append(c.flying, o)
	if day = max(today, c.day); day != c.keysOfDay || c.dayKeys[0] == nil {
		epoch := c.lane.g.epoch
		c.keysOfDay, c.dayKeys = day, [2]any{c.keys.Day(epoch.day(day)), c.keys.Day(epoch.day(day + 1))}
	}
	return day, c.dayKeys[:]
}

func (c *counter) land(o *order) {
	c.flying = slices.DeleteFunc(c.flying, func(other *order) bool { return other == o })
}

// receive accepts the IDs of o, unless a call that overlapped it got some of the
// same. The script cannot see that: neither call could tell it of the other.
func (c *counter) receive(o *order, first ID, era int64) bool {
	got := span{first, first + ID(o.n-1)}
	if slices.ContainsFunc(o.overtaken, func(s span) bool { return s.first <= got.last && got.first <= s.last }) {
		return false
	}
	for _, other := range c.flying {
		if other != o {
			other.overtaken = append(other.overtaken, got)
		}
	}
	if got.last > c.seen {
		c.seen, c.seenEra, c.day = got.last, era, first.second()/secondsPerDay
	}
	o.first = first
	return true
}
