package mint

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/script"
)

// LargeLead is how many seconds a name may be ahead of the clock unremarked.
const LargeLead = 10

// minted checks mint.lua's reply, and settles each order.
func (c *call) minted(reply any) error {
	l := c.lane
	lines := 2 + len(c.orders)
	if c.hold != nil {
		lines += 2
	}
	r := script.Read(reply, lines)
	now, calls := r.Number(), r.Number()
	if r.Err != nil {
		if text, _ := redis.String(reply, nil); text != "recover" {
			return r.Err
		}
		l.doubted = l.doubted || l.term == c.term // else another call has recovered meanwhile
		return errs.ErrAgain
	}
	if l.heard(now); l.term == c.term {
		l.calls = max(l.calls, calls)
	}
	l.lineage.Answered("")
	var reserved int64
	for i := range c.orders {
		o := &c.orders[i]
		if o.err = c.settle(o, r.Text(), now); o.err == nil {
			reserved += o.n
		}
	}
	if l.engine.Report.IDs.Add(reserved); c.hold != nil {
		c.hold.count, c.hold.from = r.Number(), r.Number()
	}
	return r.Err
}

func (c *call) settle(o *order, result string, now int64) error {
	e, nm := c.lane.engine, o.name
	nm.isolated = false
	if rest, raised := strings.CutPrefix(result, "raised "); raised {
		text, id, _ := strings.Cut(rest, " ")
		by, _ := strconv.ParseInt(text, 10, 64) // it is only reported
		e.Report.Recovered(report.DayKeyLost, nm.text, by)
		result = id
	}
	first, err := strconv.ParseInt(result, 10, 64)
	if err != nil {
		return c.refusal(nm, result, now)
	}
	// The ID before the first is of the same second as the last, also when none was asked for.
	last := first + o.n - 1
	lead := e.Epoch.Unix() + last>>32 - now
	if lead < 0 || (first-1)>>32 != last>>32 {
		return script.Malformed(result)
	}
	if !nm.receive(span{first, last}, o.floor, c.term.era) {
		return errs.ErrAgain
	}
	if lead > LargeLead && !nm.warned {
		e.Report.Warn("a name is far ahead of the server's clock; see docs/operations.md", "name", nm.text)
	}
	o.first, nm.warned, nm.served = first, lead > LargeLead, nm.keyDay == c.day
	return nil
}

// refusal explains a result that is not an ID.
func (c *call) refusal(nm *name, result string, now int64) error {
	e := c.lane.engine
	switch word, detail, _ := strings.Cut(result, " "); word {
	case "wrap":
		nm.trouble = trouble{report.CounterWrap, c.term.era}
		return errs.ErrAgain
	case "day":
		if day, err := strconv.ParseInt(detail, 10, 32); err == nil {
			nm.day = day
			return errs.ErrAgain
		}
	case "epoch":
		return fmt.Errorf("%w: %q was first used with epoch %s, and this host has %s: use WithEpoch, or run `redisid repair epoch`",
			errs.EpochMismatch, nm.text, detail, e.EpochText)
	case "key":
		return fmt.Errorf("%w: %s is no counter (%s): move it away, or use another name", errs.BadKey, nm.keys.Day(e.date(c.day)), detail)
	case "record":
		return fmt.Errorf("%w: field %q of %s is damaged: run `redisid repair reset`", errs.BadKey, nm.keys.Field, c.lane.state)
	case "early":
		return cmp.Or(e.checkClock(now), script.Malformed(result))
	case "exhausted":
		return e.exhausted(now)
	}
	return script.Malformed(result)
}
