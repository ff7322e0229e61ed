package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/redisid/redisid"
)

const withJQ = " (jq before 1.7 rounds IDs that are not in quotes), as with: jq"

var (
	scientific = regexp.MustCompile(`^\d+([.,]\d+)?[eE]\+?\d+$`)
	grouped    = regexp.MustCompile(`^\d{1,3}([,.' \x{a0}\x{202f}]\d{3})+$`)
	expanded   = regexp.MustCompile(`^(-\[ RECORD \d|\*+ \d+\. row)`)
	jsonArray  = regexp.MustCompile(`^\[\s*([{"\d]|$)`)
	float      = regexp.MustCompile(`^\d+[.,]0+$`)
)

// separators are those of columns, each with the command that keeps one column.
var separators = []struct {
	pattern *regexp.Regexp
	pick    string
}{
	{regexp.MustCompile(`\t`), `cut -f%d`},
	{regexp.MustCompile(`\|`), `cut -d'|' -f%d`},
	{regexp.MustCompile(`│`), `sed 's/│/|/g' | cut -d'|' -f%d`},
	{regexp.MustCompile(`;`), `cut -d';' -f%d`},
	{regexp.MustCompile(`,`), `cut -d, -f%d`},
	{regexp.MustCompile(`\b  +`), `awk '{print $%d}'`},
}

// explainNumber improves the error for a number that a spreadsheet has dressed up.
func explainNumber(text string, err error) error {
	switch {
	case scientific.MatchString(text):
		return fmt.Errorf("%w ID %s: a spreadsheet has rounded it, and its last digits are lost: %s", redisid.ErrInvalid, text, exportAsText)
	case grouped.MatchString(text) && errors.Is(err, redisid.ErrBadNumber): // which may have them
		return err
	case grouped.MatchString(text):
		return fmt.Errorf("%w, without thousands separators", err)
	case float.MatchString(text):
		return fmt.Errorf("%w value %s: the column has been through floating point, as in pandas when a cell is empty, which rounds long IDs: %s",
			redisid.ErrInvalid, text, exportAsText)
	}
	return err
}

// explain improves the error for a line, where its shape shows the cause.
func (t *table) explain(line string, err error) error {
	text := bare(line)
	switch {
	case strings.HasPrefix(text, "{"), scientific.MatchString(text), float.MatchString(text), grouped.MatchString(text):
		return explainNumber(text, err)
	case jsonArray.MatchString(text):
		return fmt.Errorf("%w input: it is a JSON array: put each element on a line%s -c '.[]'", redisid.ErrInvalid, withJQ)
	case expanded.MatchString(text):
		return fmt.Errorf(`%w input: it is in expanded form: print one column, with psql's \x off, or without mysql's \G`, redisid.ErrInvalid)
	}
	mayHaveSeparators := errors.Is(err, redisid.ErrBadNumber)
	for _, separator := range separators {
		if !separator.pattern.MatchString(text) {
			continue
		}
		pick := fmt.Sprintf(separator.pick, 1+t.likeliest(separator.pattern.Split(line, -1)))
		if mayHaveSeparators {
			return fmt.Errorf("%w; if the line has several columns, pick one, as with: %s", err, pick)
		}
		return fmt.Errorf("%w input: it has several columns: pick one, as with: %s", redisid.ErrInvalid, pick)
	}
	if mayHaveSeparators {
		return err
	}
	return fmt.Errorf("%w; give one value to a line", err)
}

// likeliest returns the index of the cell that is the column's name, or else its longest value.
func (c *column) likeliest(cells []string) int {
	best, top := 0, 0
	for i, cell := range cells {
		cell, score := bare(cell), 0
		switch _, err := c.parse(cell); {
		case slices.Contains(c.fields, strings.ToLower(cell)):
			return i
		case err == nil:
			score = 1 + len(cell)
		case c.resembles(cell):
			score = 2
		case cell != "":
			score = 1
		}
		if score > top {
			best, top = i, score
		}
	}
	return best
}

// resembles reports whether a name, such as order_id, suggests the column.
func (c *column) resembles(name string) bool {
	return isHeader(name) &&
		slices.ContainsFunc(c.fields, func(field string) bool { return strings.HasSuffix(strings.ToLower(name), field) })
}
