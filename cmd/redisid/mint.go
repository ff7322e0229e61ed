package main

import (
	"fmt"
	"strconv"

	"github.com/redisid/redisid"
)

type howMany struct {
	Name string `arg:"" help:"What it numbers, such as order."`
	N    int64  `short:"n" name:"number" default:"1" help:"How many."`
}

func (h howMany) Validate() error {
	if h.N < 1 {
		return fmt.Errorf("-n must be 1 or more, not %d", h.N)
	}
	return nil
}

// printNumber writes a number on a line. In JSON it is a string, as for an ID.
func (s *session) printNumber(field string, n int64) error {
	line := s.out.AvailableBuffer()
	if s.JSON {
		line = append(append(append(line, `{"`...), field...), `":"`...)
	}
	if line = strconv.AppendInt(line, n, 10); s.JSON {
		line = append(line, `"}`...)
	}
	_, err := s.out.Write(append(line, '\n'))
	return err
}

type nextCommand struct{ howMany }

func (nextCommand) Help() string { return "Example:\n\n\tredisid next order -n 1000000 > ids.txt" }

func (c nextCommand) Run(s *session) error {
	const batch = 1 << 16
	return s.with(func(g *redisid.Generator) error {
		for left := c.N; left > 0; left -= batch {
			ids, err := g.NextN(s.ctx, c.Name, int(min(left, batch)))
			if err != nil {
				return err
			}
			for _, id := range ids {
				if err := s.printNumber("id", int64(id)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

type valuesCommand struct{ howMany }

func (c valuesCommand) Run(s *session) error {
	return s.with(func(g *redisid.Generator) error {
		// What is reserved at exit is lost. Blocks of one leave no gap, and large
		// requests leave at most a five-hundredth.
		sequence := g.Sequence(c.Name, redisid.WithBlockSize(int(min(1+c.N/1000, redisid.MaxN))))
		for range c.N {
			value, err := sequence.Next(s.ctx)
			if err == nil {
				err = s.printNumber("value", value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

type createCommand struct {
	Name  string `arg:"" help:"What it numbers, such as ticket."`
	After int64  `help:"The first value is this plus one."`
}

func (createCommand) Help() string {
	return "Example:\n\n\tredisid sequence create ticket --after 9999"
}

func (c createCommand) Run(s *session) error {
	return s.with(func(g *redisid.Generator) error { return g.CreateSequence(s.ctx, c.Name, c.After) })
}

type restoreCommand struct {
	Name  string `arg:"" help:"What it numbers, such as ticket."`
	After int64  `required:"" help:"The highest value in use. The sequence goes on well past it."`
}

func (c restoreCommand) Run(s *session) error {
	return s.with(func(g *redisid.Generator) error { return g.RestoreSequence(s.ctx, c.Name, c.After) })
}
