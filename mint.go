package redisid

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/transport"
)

const (
	// maxNamesPerCall keeps one call from holding Redis for much over a millisecond.
	maxNamesPerCall = 256
	// largeCall is the number of names that cost Redis about as much as a round trip.
	largeCall = 16
)

// lane carries the calls of all names that share a state hash. It is the Go side
// of scripts/mint.lua.
type lane struct {
	g     *Generator
	state string
	// While calls are large, half the names use the second group, so that Redis can
	// serve one group while the callers of the other are being woken.
	flights  [2]*flight.Group[mintCall]
	split    atomic.Bool
	names    atomic.Uint32
	counters sync.Map // field → *counter
	lineage  lineage

	mu    sync.Mutex // also guards what its counters remember
	now   int64      // Unix time at its server's last reply; Cluster nodes may differ
	heard time.Time  // when that was
	born  any        // a string: which state hash it last minted from
}

// mintCall is the load of one flight.
type mintCall struct {
	orders []order
	wait   waitError // for those told to wait
}

func (g *Generator) lane(state string) *lane {
	l, ok := g.lanes.Load(state)
	if !ok {
		fresh := &lane{g: g, state: state, now: g.clock.Load(), born: ""}
		for i := range fresh.flights {
			fresh.flights[i] = flight.NewGroup(g.scope, 1, fresh.send)
		}
		l, _ = g.lanes.LoadOrStore(state, fresh)
	}
	return l.(*lane)
}

func (l *lane) send(ctx context.Context, call *mintCall) error {
	if names := len(call.orders); names >= 2*largeCall || names < largeCall/2 {
		l.split.Store(names > largeCall)
	}
	err := l.mint(ctx, call, call.orders, l.daysToDeclare(call.orders))
	if code := transport.Code(err); (code != "TRYAGAIN" && code != "NOPERM") || len(call.orders) == 0 {
		return err
	}
	// A migrating slot refuses a call that declares a missing key, as tomorrow's is,
	// and an ACL refuses a call for any one key. So send each name alone, with one day.
	for i := range call.orders {
		if transport.Code(err) != "" || err == nil {
			err = l.mint(ctx, call, call.orders[i:i+1], 1)
		} // else the server is not answering, and each would wait out a timeout
		if err != nil {
			call.orders[i].err = err
		}
	}
	return nil
}

// daysToDeclare is today and tomorrow. But each key costs Redis time, so a large
// call goes without tomorrow if a reply has just shown midnight to be far off.
func (l *lane) daysToDeclare(orders []order) int {
	if len(orders) < largeCall {
		return 2
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	today := l.g.epoch.dayOf(l.now)
	farFromMidnight := func(second int64) bool { return (second+3600)/secondsPerDay == today }
	if time.Since(l.heard) > time.Second || !farFromMidnight(l.now-l.g.epoch.unix()) ||
		slices.ContainsFunc(orders, func(o order) bool { return !farFromMidnight(o.counter.seen.second()) }) {
		return 2
	}
	return 1
}

// mint runs the script once, declaring the given number of day keys for each order.
func (l *lane) mint(ctx context.Context, call *mintCall, orders []order, days int) error {
	reply, err := l.g.eval(ctx, mintScript, l.state, l.depart(orders, days))
	var recoveries string
	var warnings []*counter

	l.mu.Lock()
	if err == nil {
		recoveries, warnings, err = l.read(reply, call, orders)
	}
	for i := range orders {
		orders[i].counter.land(&orders[i])
	}
	l.mu.Unlock()

	l.lineage.refused(err)
	if transport.Code(err) == "WRONGTYPE" {
		return fmt.Errorf("%w: %s is no hash: move it away, or use another prefix", ErrBadKey, l.state)
	}
	for entry := range strings.FieldsSeq(recoveries) {
		kind, number, _ := strings.Cut(entry, ":")
		key := l.state
		if i, _ := strconv.Atoi(number); i > 0 && i <= len(orders) {
			key = orders[i-1].counter.name
		}
		l.g.recovered(ctx, kind, key)
	}
	for _, c := range warnings {
		l.g.logger.WarnContext(ctx, "redisid: a name is far ahead of the server's clock; see docs/operations.md", "name", c.name)
	}
	return err
}

// depart builds the script's arguments.
func (l *lane) depart(orders []order, days int) []any {
	keys := 1 + days*len(orders)
	if l.state == "" {
		keys = 0
	}
	args := scriptArgs(keys, 6+3*len(orders))[:2+keys]
	if keys > 0 {
		args[2] = l.state
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	today := l.g.epoch.dayOf(l.now)
	args = append(append(l.lineage.appendArgs(args), l.g.mintArgs...), l.born)
	for i := range orders {
		args = append(args, orders[i].counter.field)
	}
	for i := range orders {
		o, c := &orders[i], orders[i].counter
		day, dayKeys := c.depart(o, today)
		copy(args[3+days*i:], dayKeys[:days])
		seen := make([]byte, 0, 64)
		for _, number := range [...]int64{day, c.seenEra, c.seen.second(), int64(c.seen.Sequence())} {
			seen = append(strconv.AppendInt(seen, number, 10), ' ')
		}
		args = append(args, o.n, string(seen[:len(seen)-1]))
	}
	return args
}
