package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redisid/redisid"
)

type listCommand struct{}

func (listCommand) Help() string {
	return "Scans each primary in short steps. Names are those of --prefix; sequences have none."
}

func (listCommand) Run(s *session) error {
	return s.withLazy(s.URL, func(g *redisid.Generator) error {
		l, err := g.List(s.ctx)
		if err != nil {
			return err
		}
		t := s.grid("NAME", "LAST DAY", "EPOCH")
		for _, n := range l.Names {
			last := n.Last.Format(time.RFC3339)
			t.row(map[string]string{"kind": "name", "name": n.Name, "last": last, "epoch": n.Epoch.String()}, n.Name, n.Last.Format(time.DateOnly), n.Epoch)
		}
		if t.end(); len(l.Names) > 0 && len(l.Sequences) > 0 && !s.JSON {
			fmt.Fprintln(s.out)
		}
		s.printSequences(l.Sequences...)
		return errors.Join(l.Damaged...)
	})
}

type showCommand struct {
	Name string `arg:"" help:"What it numbers, such as ticket."`
}

func (showCommand) Help() string {
	return "The counter is the highest value reserved. The skip is what a restart or failover would pass over now: " +
		"while the sequence is idle, it grows by the rate each second."
}

func (c showCommand) Run(s *session) error {
	return s.withLazy(s.URL, func(g *redisid.Generator) error {
		info, err := g.DescribeSequence(s.ctx, c.Name)
		if err == nil {
			s.printSequences(info)
		}
		return err
	})
}

func (s *session) printSequences(sequences ...redisid.SequenceInfo) {
	t := s.grid("SEQUENCE", "COUNTER", "RATE", "MAX", "NEXT SKIP")
	for _, q := range sequences {
		skip := strconv.FormatInt(q.Skip, 10)
		if q.CounterLost {
			skip += " at its next use: the counter was lost"
		} else if q.Pending {
			skip += " at its next use"
		}
		t.row(struct {
			Kind        string `json:"kind"`
			Name        string `json:"name"`
			Counter     int64  `json:"counter,string"`
			Rate        int64  `json:"rate"`
			Max         int64  `json:"max,string"`
			Skip        int64  `json:"skip,string"`
			Pending     bool   `json:"pending"`
			CounterLost bool   `json:"counter_lost"`
		}{"sequence", q.Name, q.Counter, q.Rate, q.Max, q.Skip, q.Pending, q.CounterLost}, q.Name, q.Counter, q.Rate, q.Max, skip)
	}
	t.end()
}
