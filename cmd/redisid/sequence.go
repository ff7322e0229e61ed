package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/redisid/redisid"
)

type valuesCommand struct{ howMany }

func (c valuesCommand) Run(s *session) error {
	return s.with(func(g *redisid.Generator) error {
		// What is reserved at exit is lost. Blocks of one reserve just what is asked for.
		sequence := g.Sequence(c.Name, redisid.WithBlockSize(1))
		// Batches follow the pace, so that one at a low rate is not still waiting at the timeout.
		for left, batch := c.N, int64(1); left > 0; {
			start := time.Now()
			values, err := sequence.NextN(s.ctx, int(min(left, batch)))
			if errors.Is(err, redisid.ErrExhausted) && batch > 1 {
				batch = 1 // fewer may be left
				continue
			} else if err != nil {
				return err
			}
			if left -= batch; time.Since(start) < s.Timeout/20 {
				batch = min(2*batch, largestBatch)
			} else {
				batch = 1
			}
			if err := printAll(s, "value", values); err != nil {
				return err
			}
		}
		return nil
	})
}

// limits are the flags that a sequence stores.
type limits struct {
	Rate *int64 `placeholder:"N" help:"The most values a second, for all hosts together. A new sequence has 100000."`
	Max  *int64 `placeholder:"N" help:"The highest value, such as 2147483647 for an INT column."`
}

func (l limits) options() (opts []redisid.SequenceOption) {
	if l.Rate != nil {
		opts = append(opts, redisid.WithRate(*l.Rate))
	}
	if l.Max != nil {
		opts = append(opts, redisid.WithMax(*l.Max))
	}
	return opts
}

type createCommand struct {
	Name  string `arg:"" help:"What it numbers, such as ticket."`
	After int64  `help:"The first value is this plus one."`
	limits
}

func (createCommand) Help() string {
	return "Each restart of Redis skips two minutes of the rate, plus the time since the last refill.\n\n" +
		"Example:\n\n\tredisid sequence create ticket --after 9999 --rate 100"
}

func (c createCommand) Run(s *session) error {
	return s.with(func(g *redisid.Generator) error { return g.CreateSequence(s.ctx, c.Name, c.After, c.options()...) })
}

type alterCommand struct {
	Name string `arg:"" help:"What it numbers, such as ticket."`
	limits
}

func (c alterCommand) Validate() error {
	if len(c.options()) == 0 {
		return errors.New("give --rate, --max or both")
	}
	return nil
}

func (c alterCommand) Run(s *session) error {
	return s.with(func(g *redisid.Generator) error { return g.AlterSequence(s.ctx, c.Name, c.options()...) })
}

type restoreCommand struct {
	Name  string `arg:"" help:"What it numbers, such as ticket."`
	After int64  `required:"" help:"The highest value in use. The sequence goes on past it, on running hosts too."`
	Yes   bool   `help:"Confirm the name, if Redis has no trace of it."`
	limits
}

func (restoreCommand) Help() string {
	return "Prints where it lands: the next value is above the counter. Give --rate and --max again if Redis lost them too. Afterwards have Redis save a snapshot: an older one knows nothing of this."
}

func (c restoreCommand) Run(s *session) error {
	return s.with(func(g *redisid.Generator) error {
		if _, err := g.DescribeSequence(s.ctx, c.Name); errors.Is(err, redisid.ErrNoSequence) && !c.Yes {
			return fmt.Errorf("%w name %q: Redis has no trace of that sequence: check it against `redisid list`, and if Redis lost it, add --yes",
				redisid.ErrInvalid, c.Name)
		}
		if err := g.RestoreSequence(s.ctx, c.Name, c.After, c.options()...); err != nil {
			return err
		}
		info, err := g.DescribeSequence(s.ctx, c.Name)
		if err == nil {
			s.printSequences(info)
		}
		return err
	})
}
