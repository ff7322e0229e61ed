package faults

import (
	"context"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of TestRandomFaults and TestSimulation")
	minIDs    = flag.Int64("ids", 100_000, "IDs that TestRandomFaults takes at least")
	minFaults = flag.Int("faults", 30, "faults that TestRandomFaults injects at least")
	simulated = flag.Int("simulate", 1000, "faults that TestSimulation injects")
	searched  = flag.Int("worlds", 1000, "worlds in which TestSimulationFindsRepeats must find each repeat")
)

// chaos injects faults, a few at a time.
type chaos struct {
	*load
	pair
	random *rand.Rand
	// A Generator with no history is not covered on an emptied server whose clock is
	// behind, or beside another primary. This holds from an emptying until the hosts
	// with history have been served.
	emptied bool
}

var faults = []struct {
	name   string
	inject func(*chaos)
}{
	{"FLUSHALL", func(c *chaos) { c.empty(func() { c.primary.Do("FLUSHALL") }) }},
	{"state hash evicted", func(c *chaos) { c.empty(func() { c.primary.Do("DEL", "icr:state") }) }},
	{"SCRIPT FLUSH", func(c *chaos) { c.primary.Do("SCRIPT", "FLUSH") }},
	{"day keys evicted", func(c *chaos) {
		for _, key := range c.primary.Keys("icr:*:*") {
			c.primary.Do("DEL", key)
		}
	}},
	{"out of memory", func(c *chaos) {
		c.primary.Do("CONFIG", "SET", "maxmemory", 1)
		c.dwell()
		c.primary.Do("CONFIG", "SET", "maxmemory", 0)
	}},
	{"snapshot", func(c *chaos) {
		if !c.emptied {
			c.primary.Do("SAVE")
		}
	}},
	{"crash to the last snapshot", func(c *chaos) { c.primary.Restart() }},
	{"clock forward", func(c *chaos) { c.primary.StepClock(c.someTime()) }},
	{"clock back", func(c *chaos) {
		if !c.emptied {
			c.primary.StepClock(-c.someTime())
		}
	}},
	{"midnight", func(c *chaos) { c.primary.SetClock(c.primary.Now().Truncate(day).Add(day - 50*time.Millisecond)) }},
	{"counter near 2^32", func(c *chaos) { nearWrap(c.primary) }},
	{"replies lost", func(c *chaos) { c.address.LoseReplies(5) }},
	{"hang", func(c *chaos) {
		c.primary.Freeze()
		c.dwell()
		c.primary.Thaw()
	}},
	{"failover, with two primaries for a while", (*chaos).failOver},
}

func (c *chaos) dwell() { time.Sleep(time.Duration(c.random.IntN(100)) * time.Millisecond) }

func (c *chaos) someTime() time.Duration {
	return []time.Duration{300 * time.Millisecond, time.Second, 3 * time.Second, time.Hour, 3 * day}[c.random.IntN(5)]
}

// empty first moves the clock past the seconds in use, if it is behind them.
func (c *chaos) empty(lose func()) {
	if !c.emptied {
		c.flow() // so that the highest ID is known
	}
	if used := utc.Time(redisid.ID(c.highestID.Load())); used.After(c.primary.Now().Add(time.Second)) {
		c.primary.SetClock(used.Add(2 * time.Second))
	}
	c.emptied = true
	lose()
}

func (c *chaos) failOver() {
	c.flow()
	c.emptied = false
	c.replica.Restart() // forgets its lag
	c.replica.SetClock(c.primary.Now().Add(time.Duration(c.random.IntN(3000)-1500) * time.Millisecond))
	c.replica.Follow(c.primary)
	c.flow()
	c.promoteLagging(c.load)
	c.replica.Do("SAVE")
	// New connections reach the new primary, while old ones stay with the old.
	c.dwell()
	c.flow()
	if c.random.IntN(2) == 0 {
		c.address.Silence()
	}
	c.primary.Kill()
	c.primary, c.replica = c.replica, c.primary
}

// TestRandomFaults mixes faults on real servers. Only long-lived hosts take sequence
// values: with clocks that jump by days, it is their memory that covers a loss. Where
// a jump has made that too old, an operator restores the sequence.
func TestRandomFaults(t *testing.T) {
	t.Parallel()
	redistest.Long(t)
	c := &chaos{random: rand.New(rand.NewPCG(*seed, 0))}
	c.primary, c.replica = redistest.StartAt(t, noon), redistest.StartAt(t, noon)
	c.address = redistest.NewProxy(t, c.primary.Addr)
	c.load = newLoad(t, scene{open: openURL(c.address.URL()), losesCounter: true, refusal: redisid.ErrRefused})
	for host := range hosts {
		g := c.longLived(host)
		if host == 0 {
			require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
		}
		buffer, blocks := g.Buffer("order"), redisid.WithBlockSize(1+2*host)
		for _, w := range []*worker{
			{name: "order", take: takeNext(g, "order", 1)},
			{name: "order", take: takeNext(g, "order", 200)},
			{name: "user", take: takeNext(g, "user", 20)},
			{name: "order", take: func(ctx context.Context) (span, error) { return one(buffer.Next(ctx)) }},
			{name: "sequence", take: func(ctx context.Context) (span, error) { return c.takeValue(ctx, g, blocks) }},
		} {
			w.pause, w.quota = time.Millisecond, 8
			c.start(w)
		}
		w := c.forgetful(host, "order", func(ctx context.Context, g *redisid.Generator) (span, error) { return takeNext(g, "order", 20)(ctx) })
		w.unordered = true
		c.start(w)
	}
	c.flow()
	c.primary.Do("SAVE")

	injected, total := map[string]int{}, 0
	for total < *minFaults || c.total.Load() < *minIDs {
		for range 1 + c.random.IntN(3) {
			fault := faults[c.random.IntN(len(faults))]
			fault.inject(c)
			injected[fault.name]++
			total++
			c.dwell()
		}
		c.flow()
		c.emptied = false
	}
	repeats := c.repeats()
	t.Logf("seed %d: %d IDs, %d repeats, %d faults: %v", *seed, c.total.Load(), repeats, total, injected)
	assert.Zero(t, repeats)
}
