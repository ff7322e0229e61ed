package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/redisid/redisid"
)

// eachLine calls f with each line of r that holds anything, less the spaces, quotes
// and empty cells that spreadsheets and people put around a value.
func eachLine(r io.Reader, f func(number int, value string) error) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Split(scanLines)
	number := 1
	for ; lines.Scan(); number++ {
		if value := bare(lines.Text()); value != "" {
			if err := f(number, value); err != nil {
				return err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%w input at line %d: %w: give one value to a line", redisid.ErrInvalid, number, err)
	}
	return nil
}

// scanLines is bufio.ScanLines, but a lone CR ends a line too.
func scanLines(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	if advance == 0 {
		line = bytes.TrimSuffix(data, []byte("\r")) // its LF may be yet to come
	}
	if cr := bytes.IndexByte(line, '\r'); cr >= 0 {
		return cr + 1, line[:cr], nil
	} else if advance == 0 {
		return 0, nil, nil
	}
	return advance, line, err
}

func bare(value string) string {
	return strings.TrimFunc(value, func(r rune) bool {
		return (r < '0' || r > '9') && strings.ContainsRune(" \t\r\n\"'=,;‘’“”\u00a0\u202f\u3000\u200b\ufeff\x1a", r)
	})
}

// eachValue calls f with each argument or, given none, each line of the input. It
// stops at the first that f refuses, so results line up with what was given.
func (s *session) eachValue(args []string, f func(value string) error) error {
	for _, arg := range args {
		if err := f(bare(arg)); err != nil {
			return err
		}
	}
	if len(args) > 0 {
		return nil
	}
	return eachLine(flushFirst{s}, func(number int, value string) error {
		if err := f(value); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		return nil
	})
}

// flushFirst shows the results so far before waiting for more input.
type flushFirst struct{ *session }

func (f flushFirst) Read(p []byte) (int, error) {
	_ = f.out.Flush() // a failure sticks, and the next write reports it
	return f.in.Read(p)
}

var scientific = regexp.MustCompile(`^\d+([.,]\d+)?[eE]\+?\d+$`)

// explainNumber improves the error for text that is not a whole number.
func explainNumber(text string, err error) error {
	if scientific.MatchString(text) {
		return fmt.Errorf("%w ID %s: a spreadsheet has rounded it, and its last digits are lost: export it again with the column as text",
			redisid.ErrInvalid, text)
	}
	return fmt.Errorf("%w, one to a line", err)
}
