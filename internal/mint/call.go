package mint

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/transport"
)

// call is one run of a script for a lane. Its fields are guarded by the lane's
// lock, and riders may read its orders once the Gate has opened without an error.
type call struct {
	flight.Gate
	lane   *lane
	apart  bool  // it has one name, and is closed to others
	hold   *hold // nil unless it is for a Buffer, which has set its day
	orders []order
	one    [1]order // spares a lone caller an allocation

	// Set when it departs.
	command    flight.Command
	term       term
	day        int64
	left       time.Duration
	recovering bool
	mending    trouble
}

// order is one name's part of a call.
type order struct {
	name  *name
	n     int64
	floor int64 // the name's, when the call left
	first int64
	err   error
}

func (l *lane) newCall(apart bool) *call {
	c := &call{lane: l, apart: apart}
	if c.orders = c.one[:0]; !apart && l.size > 1 {
		c.orders = make([]order, 0, l.size)
	}
	c.Init()
	return c
}

// ride waits for the order in a seat. The rider who opened the call sends it.
func (c *call) ride(ctx context.Context, seat int, opened bool) (*order, error) {
	if e := c.lane.engine; opened {
		e.Transport.Send(c.lane.state, c, true)
		c.Limit(e.Scope.Timeout)
	}
	if err := c.Wait(ctx); errors.Is(err, errMarkUnknown) {
		return nil, c.lane.engine.readMark(ctx, c.lane.state)
	} else if err != nil {
		return nil, err
	}
	return &c.orders[seat], c.orders[seat].err
}

// Depart implements flight.Call.
func (c *call) Depart() *flight.Command {
	c.lane.mu.Lock()
	defer c.lane.mu.Unlock()
	if c.close(); c.Riders() == 0 {
		return nil
	}
	return c.prepare()
}

// close keeps callers from joining.
func (c *call) close() {
	if l := c.lane; l.open == c {
		l.open, l.size = nil, len(c.orders)
	}
	for i := range c.orders {
		if nm := c.orders[i].name; nm.open == c {
			nm.open = nil
		}
	}
}

// troubled returns the name that the call is to mend, or nil.
func (c *call) troubled() *name {
	if c.mending.kind == "" {
		return nil
	}
	return c.orders[0].name
}

func (c *call) prepare() *flight.Command {
	l := c.lane
	c.left = flight.Now()
	l.today = l.engine.dayOf(l.clock.after(c.left))
	day := l.today
	if c.term = l.term; c.apart && len(c.orders) > 0 {
		c.mending, day = c.orders[0].name.trouble, max(day, c.orders[0].name.day)
	}
	if c.hold == nil {
		c.day = day
	}
	for i := range c.orders {
		o := &c.orders[i]
		o.floor = o.name.floor
		o.name.flying++
	}
	if c.recovering = l.doubted || c.mending.kind != ""; c.recovering {
		c.command = l.recoverCommand(c.troubled())
	} else {
		c.command = c.mintCommand()
	}
	return &c.command
}

func (c *call) mintCommand() flight.Command {
	l, e := c.lane, c.lane.engine
	cmd := e.Mint.Command(l.state, 1+len(c.orders), 7+2*len(c.orders))
	if c.hold != nil {
		cmd = e.Hold.Command(l.state, 4, 14)
	}
	args, seeToTTLs := append(cmd.Args, l.stateArg), int64(0)
	for i := range c.orders {
		key, unserved := c.orders[i].name.dayKey(c.day)
		if args = append(args, key); unserved {
			seeToTTLs = 1
		}
	}
	day := l.argsFor(c.day)
	args = append(args, c.term.text, e.epochText, e.epochUnix, day.number, day.expiry, seeToTTLs, l.calls)
	for i := range c.orders {
		args = append(args, c.orders[i].name.field)
	}
	if c.hold != nil || slices.ContainsFunc(c.orders, func(o order) bool { return o.n != 1 }) {
		for i := range c.orders {
			args = append(args, c.orders[i].n)
		}
	}
	if cmd.Args = args; c.hold != nil {
		c.hold.extend(&cmd)
	}
	return cmd
}

// Land implements flight.Call.
func (c *call) Land(reply any, err error) {
	l := c.lane
	l.mu.Lock()
	departed := c.command.Name != ""
	c.report(departed, err)
	switch {
	case !departed:
		c.close()
	case err != nil:
		err = c.failed(err)
	case c.recovering:
		err = l.recovered(reply, c.troubled(), c.mending)
	default:
		err = c.minted(reply)
	}
	for i := 0; departed && i < len(c.orders); i++ {
		c.orders[i].name.landed()
	}
	l.mu.Unlock()
	c.Open(err)
}

func (c *call) report(departed bool, err error) {
	var size int64
	for i := 0; !c.recovering && i < len(c.orders); i++ {
		size += c.orders[i].n
	}
	if departed {
		c.lane.engine.Report.RoundTrip(c.left, size, err)
	} else if !errors.Is(err, context.Canceled) {
		c.lane.engine.Report.RoundTrip(flight.Now(), size, err)
	}
}

func (c *call) failed(err error) error {
	c.lane.lineage.Failed(err)
	switch code := transport.Code(err); {
	case code == "WRONGTYPE" && c.hold == nil:
		return notAHash(c.lane.state)
	case code != "NOPERM" && code != "TRYAGAIN":
		return err
	}
	// An ACL or a migrating slot refuses a call for any one of its keys. Each name
	// then goes alone, until it is served.
	for i := range c.orders {
		c.orders[i].name.isolated = true
	}
	if len(c.orders) > 1 {
		return errs.ErrAgain
	}
	return err
}
