package mint

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/script"
	"github.com/redisid/redisid/internal/stored"
)

// lane is the names that share a state hash, and so a term.
type lane struct {
	engine   *Engine
	state    string
	stateArg any
	names    int   // guarded by engine.mu
	clock    clock // Cluster nodes may differ

	mu      sync.Mutex // also guards its names and calls
	open    *call      // that more names may join
	term    term
	calls   int64 // that the term is known to have had; fewer in Redis prove a rollback
	doubted bool  // the term must be asked for again
	lineage script.Lineage
	today   int64
	dayArgs dayArgs
	size    int // names in the last shared call
}

// term is recover.lua's word for one stretch of the data's history.
type term struct {
	text any // a string, boxed once
	era  int64
}

// dayArgs is mint.lua's ARGV[4] and ARGV[5] for one day, boxed once.
type dayArgs struct {
	day            int64
	number, expiry any
}

func (l *lane) argsFor(day int64) dayArgs {
	if l.dayArgs.number == nil || l.dayArgs.day != day {
		l.dayArgs = dayArgs{day, strconv.FormatInt(day, 10), strconv.FormatInt(l.engine.expiry(day), 10)}
	}
	return l.dayArgs
}

func (l *lane) heard(now int64) {
	elapsed := flight.Now()
	l.clock.heard(now, elapsed)
	l.engine.clock.heard(now, elapsed)
	l.today = l.engine.dayOf(now)
}

// greet recovers, and then mints for no name under the term that it learned.
func (l *lane) greet(ctx context.Context) error {
	for range 6 {
		l.mu.Lock()
		c := l.newCall(true)
		c.Join()
		cmd := c.prepare()
		l.mu.Unlock()
		c.Land(l.engine.Transport.Do(ctx, *cmd))
		if err := c.Wait(ctx); !errors.Is(err, errs.ErrAgain) {
			return err
		}
	}
	// Either the server has no steady identity, or a pool holds two primaries.
	return cmp.Or(l.engine.PingSlot(ctx, 0), errs.ErrAgain)
}

// recoverCommand asks for the term, and mends the trouble of nm unless that is nil.
func (l *lane) recoverCommand(nm *name) flight.Command {
	e := l.engine
	cmd := e.Recover.Command(l.state, 1, 10)
	cmd.Args = append(cmd.Args, l.stateArg, l.lineage.Replaced, l.term.text, e.epochText, e.epochUnix, l.calls, e.markArg())
	if nm != nil {
		cmd.Args = append(cmd.Args, string(nm.trouble.kind), nm.trouble.era, nm.field, nm.floor>>32)
	}
	return cmd
}

// SideCommand has recover.lua give a state hash a side.
func (e *Engine) SideCommand(state, side string) flight.Command {
	cmd := e.Recover.Command(state, 1, 7)
	cmd.Args = append(cmd.Args, state, "", "", e.epochText, e.epochUnix, "0", side, "Move")
	return cmd
}

// DrawCommand has recover.lua start a new term.
func (e *Engine) DrawCommand(name keys.Name) flight.Command {
	cmd := e.Recover.Command(name.State, 1, 9)
	cmd.Args = append(cmd.Args, name.State, "", "", e.epochText, e.epochUnix, "0", "", "Repair", int64(math.MaxInt64), name.Field)
	return cmd
}

// PastCommand has recover.lua put a name past another server's record of it, with no new term.
func (e *Engine) PastCommand(name keys.Name, r stored.Record, mark string) flight.Command {
	cmd := e.Recover.Command(name.State, 1, 10)
	cmd.Args = append(cmd.Args, name.State, "", "", r.EpochText, r.Epoch.Unix(), "0", mark, string(report.Rollback), "-1", name.Field, r.Second)
	return cmd
}

// recovered takes in recover.lua's reply, and returns what the riders should do.
func (l *lane) recovered(reply any, nm *name, mended trouble) error {
	r := script.Read(reply, 5)
	now, predecessor, recovery, pause, text := r.Number(), r.Text(), report.Recovery(r.Text()), r.Number(), r.Text()
	if text, _ := redis.String(reply, nil); text == "mark" {
		return errMarkUnknown
	} else if r.Err != nil {
		return r.Err
	}
	l.heard(now)
	l.lineage.Answered(predecessor)
	if nm != nil && recovery == mended.kind {
		l.engine.Report.Recovered(recovery, nm.text, 0)
	} else if recovery != "" {
		l.engine.Report.Recovered(recovery, l.state, 0)
	}
	if pause > 0 {
		return errs.NextSecond{After: now, Pause: time.Duration(pause) * time.Microsecond}
	}

	words := strings.Fields(text)
	if len(words) != 6 {
		return script.Malformed(reply)
	}
	era, err := strconv.ParseInt(words[4], 10, 64)
	if err != nil {
		return script.Malformed(reply)
	}
	if l.term.text != text {
		l.calls = 0
	}
	l.term, l.doubted = term{text, era}, false
	if nm != nil && nm.trouble == mended {
		nm.trouble = trouble{}
	}
	return errs.ErrAgain
}
