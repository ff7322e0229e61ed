// Package sequence is the Go side of scripts/sequence.lua.
package sequence

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/redisid/redisid/internal/block"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/script"
	"github.com/redisid/redisid/internal/transport"
)

// Client reaches the sequences of one deployment. Set its exported fields before use.
type Client struct {
	Script    script.Script
	Transport transport.Transport
	Report    *report.Reporter
	Layout    keys.Layout

	counters sync.Map // name → *Counter
}

func (c *Client) do(ctx context.Context, size int64, cmd flight.Command) (any, error) {
	return c.Report.Time(size, func() (any, error) { return c.Transport.Do(ctx, cmd) })
}

// DefaultRate is that of sequence.lua.
const DefaultRate = 100_000

// Limits are a sequence's rate and maximum, in decimal. An empty one stays as it is.
type Limits struct{ Rate, Max string }

// Counter is one sequence. All of a Client's users of it share what it remembers.
type Counter struct {
	client           *Client
	name, key, state string

	mu      sync.Mutex
	lineage script.Lineage
	memory  memory
	rewinds int64 // how often the counter was found lowered, so that others may have had our blocks
}

// Counter returns the sequence of name.
func (c *Client) Counter(name string) *Counter {
	found, ok := c.counters.Load(name)
	if !ok {
		found, _ = c.counters.LoadOrStore(name, c.Stranger(name))
	}
	return found.(*Counter)
}

// Stranger returns the sequence of name as a host with no memory of it finds it.
func (c *Client) Stranger(name string) *Counter {
	key, state := c.Layout.Sequence(name)
	return &Counter{client: c, name: name, key: key, state: state}
}

// Operation is what a call of the script is for.
type Operation string

// The operations.
const (
	Create  Operation = "create"
	Alter   Operation = "alter"
	Restore Operation = "restore"
	reserve Operation = "reserve"
	show    Operation = "show"
)

// Change returns what makes one attempt at an operation. A retry of Create knows its own work.
func (c *Counter) Change(operation Operation, after int64, limits Limits) func(context.Context) error {
	r := request{operation: operation, amount: after, limits: limits}
	if operation == Create {
		r.nonce = rand.Text()
	}
	return func(ctx context.Context) error {
		_, err := c.call(ctx, r)
		return err
	}
}

// Source returns a supply for one Dispenser.
func (c *Counter) Source() block.Source { return &source{Counter: c} }

type source struct {
	*Counter
	highest  int64 // of the values granted; it counts only if holding
	holding  bool
	standing standing // at the last call
}

func (s *source) Renew(ctx context.Context, n int64, spare bool) (block.Grant, error) {
	a, err := s.call(ctx, request{operation: reserve, amount: n, spare: spare})
	if err != nil {
		return block.Grant{}, err
	}
	if s.holding && a.after < s.highest {
		return block.Grant{}, script.Malformed(fmt.Sprint(a.after, a.last))
	}
	grant := block.Grant{After: a.after, Size: a.last - a.after}
	if a.restored == 0 { // Redis has lost the last restore, or there was none
		a.restored = s.standing.restored
	}
	if !s.holding || a.standing != s.standing {
		grant.Held, s.holding = block.Void, false
	}
	if s.standing = a.standing; grant.Size > 0 {
		s.highest, s.holding = a.last, true
	}
	s.client.Report.SequenceValues.Add(grant.Size)
	switch {
	case grant.Size > 0 || n == 0:
	case a.last >= a.max:
		grant.Short = fmt.Errorf("%w: sequence %q has reached its maximum, %d: raise it with AlterSequence", errs.Exhausted, s.name, a.max)
	default:
		grant.Short = fmt.Errorf("sequence %q gives %s values a second, and more are wanted: raise its rate with AlterSequence", s.name, cmp.Or(a.rate, strconv.Itoa(DefaultRate)))
	}
	return grant, nil
}

func (*source) Settle(context.Context) {}

type request struct {
	operation Operation
	amount    int64
	limits    Limits
	nonce     string
	spare     bool
}

// answer is the values after `after`, up to `last`.
type answer struct {
	after, last, max int64
	standing
	rate  string
	shown State
}

// standing changes when blocks from before must be dropped.
type standing struct{ restored, rewinds int64 }

// call makes one attempt.
func (c *Counter) call(ctx context.Context, req request) (answer, error) {
	c.mu.Lock()
	cmd, sent, rewinds := c.client.Script.Command(c.key, 2, 13), time.Now(), c.rewinds
	cmd.Args = append(cmd.Args, c.key, c.state, c.lineage.Replaced, string(req.operation), req.amount, req.limits.Rate, req.limits.Max, req.nonce)
	cmd.Args = append(c.memory.appendArgs(cmd.Args), map[bool]string{true: "1"}[req.spare])
	c.mu.Unlock()

	var size int64
	if req.operation == reserve {
		size = req.amount
	}
	reply, err := c.client.do(ctx, size, cmd)
	r := script.Read(reply, 9)
	predecessor, outcome := r.Text(), r.Text()
	if err == nil && outcome == "bare" {
		return answer{}, c.recall(ctx, r.Number())
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.lineage.Failed(err)
		return answer{}, err
	}
	c.lineage.Answered(predecessor)
	if outcome == "shown" || outcome == "pending" {
		return answer{shown: readState(&r, c.name, outcome == "pending")}, r.Err
	} else if outcome != "ok" && outcome != "skipped" && outcome != "rewound" {
		return answer{}, c.refusal(req, outcome, r.Text(), reply)
	}
	a := answer{after: r.Number(), last: r.Number()}
	heard := memory{known: true, counter: a.last, room: r.Text(), rate: r.Text(), max: r.Text(), restored: r.Number(), at: sent}
	skipped := r.Number()
	a.rate, a.standing = heard.rate, standing{heard.restored, rewinds}
	if a.max, err = strconv.ParseInt(cmp.Or(heard.max, "9223372036854775807"), 10, 64); err != nil || r.Err != nil || a.last < a.after {
		return answer{}, script.Malformed(reply)
	}
	if outcome != "ok" {
		c.client.Report.Recovered(report.SequenceSkip, c.name, skipped)
	}
	if outcome == "rewound" {
		c.rewinds++
		a.rewinds = c.rewinds
	}
	c.memory.learn(heard)
	return a, nil
}

func (c *Counter) refusal(req request, outcome, at string, reply any) error {
	switch outcome {
	case "missing":
		return fmt.Errorf("%w: %s is missing: if the sequence is new, call CreateSequence; if Redis lost it, "+
			"call RestoreSequence with the highest value in use, and any rate and maximum that it had", errs.NoSequence, c.key)
	case "behind":
		return fmt.Errorf("%w: values up to %s were reserved, but %s would go on after %d: call RestoreSequence with the highest value in use",
			errs.SequenceBehind, at, c.key, req.amount)
	case "exists":
		return fmt.Errorf("%w: %s is at %s: use it as it is, or raise it with RestoreSequence", errs.SequenceExists, c.key, at)
	case "over":
		return fmt.Errorf("%w: sequence %q would be at %s, past its maximum: give it a higher one with AlterSequence", errs.Exhausted, c.name, at)
	case "full":
		return fmt.Errorf("%w: Redis may have lost values of sequence %q after %s, and to skip them would pass its maximum: "+
			"call RestoreSequence with the highest value in use", errs.Exhausted, c.name, at)
	case "moving":
		return fmt.Errorf("%w: the new Redis gives the values of sequence %q above its maximum here: use that one or, if the move was abandoned, "+
			"call RestoreSequence with the highest value in use and a maximum", errs.Moved, c.name)
	case "spent":
		return fmt.Errorf("%w: sequence %q has used up what a move left it on this Redis: point this host at the new one, "+
			"or run `redisid move start` again; if the move was abandoned, call RestoreSequence", errs.Exhausted, c.name)
	case "counter":
		return fmt.Errorf("%w: %s is no counter: move it away, or use another name", errs.BadKey, c.key)
	case "state":
		return fmt.Errorf("%w: %s is no hash: move it away, or use another name", errs.BadKey, c.state)
	}
	return script.Malformed(reply)
}
