package redisid

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// largeLead is how many seconds a name may be ahead of the clock unremarked.
const largeLead = 10

// read checks a reply and settles each order. It returns the recoveries, and the
// names newly found far ahead of the clock.
func (l *lane) read(reply any, call *mintCall, orders []order) (recoveries string, ahead []*counter, err error) {
	r := readReply(reply, 6+len(orders))
	now, news, born, era, pause, recoveries := r.number(), r.text(), r.text(), r.number(), r.number(), r.text()
	if r.err != nil {
		return "", nil, r.err
	}
	l.now, l.heard = now, time.Now()
	l.g.clock.Store(now)
	l.lineage.answered(news)
	if pause > 0 {
		call.wait = waitError{second: now, pause: time.Duration(pause) * time.Microsecond}
	}

	var reserved int64
	for i := range orders {
		o, c, result := &orders[i], orders[i].counter, r.text()
		number, err := strconv.ParseInt(result, 10, 64)
		first := ID(number)
		lead := l.g.epoch.unix() + first.second() - now
		switch {
		case err != nil:
			o.err = l.refusal(c, result, now, call.wait)
		case first <= o.floor || lead < 0 || int64(first.Sequence())+o.n-1 > math.MaxUint32:
			o.err = badReply(result)
		case !c.receive(o, first, era):
			o.err = errAgain
		default:
			reserved += o.n
			if lead > largeLead && !c.warned {
				ahead = append(ahead, c)
			}
			c.warned = lead > largeLead
		}
	}
	if reserved > 0 && l.born != born {
		l.born = strings.Clone(born)
	}
	l.g.tally.ids.Add(reserved)
	return recoveries, ahead, nil
}

// refusal explains a result that is not an ID.
func (l *lane) refusal(c *counter, result string, now int64, wait waitError) error {
	epoch := l.g.epoch
	switch word, detail, _ := strings.Cut(result, " "); word {
	case "wait":
		return wait
	case "day":
		if second, err := strconv.ParseInt(detail, 10, 32); err == nil {
			c.day = second / secondsPerDay
			return errAgain
		}
	case "epoch":
		return fmt.Errorf("%w: %q was first used with epoch %s, and this host has %s: use WithEpoch, or see docs/operations.md",
			ErrEpochMismatch, c.name, detail, epoch)
	case "key":
		return fmt.Errorf("%w: %s is no counter (%s): move it away, or use another name", ErrBadKey, c.dayKeys[0], detail)
	case "record":
		return fmt.Errorf("%w: field %q of %s is damaged: see docs/operations.md", ErrBadKey, c.keys.Field, l.state)
	case "early":
		return fmt.Errorf("%w: it reads %s, before the epoch %s: set the clock, or use an earlier epoch", ErrClock, epoch.format(now), epoch)
	case "exhausted":
		return fmt.Errorf("%w: IDs of epoch %s end at %s, and the server's clock reads %s: check the clock",
			ErrExhausted, epoch, epoch.format(epoch.unix()+math.MaxInt32), epoch.format(now))
	}
	return badReply(result)
}
