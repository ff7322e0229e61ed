package main

import (
	"fmt"
	"strconv"

	"github.com/redisid/redisid"
)

// largestBatch keeps memory constant, however many are asked for.
const largestBatch = 1 << 16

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

// appendNumber adds a number's line, and returns where its last digit is. In JSON it is a string, as for an ID.
func (s *session) appendNumber(line []byte, field string, n int64) (_ []byte, lastDigit int) {
	if s.JSON {
		line = append(append(append(line, `{"`...), field...), `":"`...)
	}
	line = strconv.AppendInt(line, n, 10)
	if lastDigit = len(line) - 1; s.JSON {
		line = append(line, `"}`...)
	}
	return append(line, '\n'), lastDigit
}

func (s *session) printNumber(field string, n int64) error {
	line, _ := s.appendNumber(s.out.AvailableBuffer(), field, n)
	_, err := s.out.Write(line)
	return err
}

// printAll is printNumber for numbers that are mostly consecutive, and so differ from the last in one digit.
func printAll[T ~int64](s *session, field string, numbers []T) error {
	var line []byte
	var lastDigit int
	for i, n := range numbers {
		if i > 0 && n > 0 && n == numbers[i-1]+1 && line[lastDigit] != '9' {
			line[lastDigit]++
		} else {
			line, lastDigit = s.appendNumber(line[:0], field, int64(n))
		}
		if _, err := s.out.Write(line); err != nil {
			return err
		}
	}
	return nil
}

type nextCommand struct{ howMany }

func (nextCommand) Help() string { return "Example:\n\n\tredisid next order -n 1000000 > ids.txt" }

func (c nextCommand) Run(s *session) error {
	return s.with(func(g *redisid.Generator) error {
		for left := c.N; left > 0; left -= largestBatch {
			ids, err := g.NextN(s.ctx, c.Name, int(min(left, largestBatch)))
			if err == nil {
				err = printAll(s, "id", ids)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
