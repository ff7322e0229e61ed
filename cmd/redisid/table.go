package main

import (
	"fmt"
	"regexp"
	"strings"
)

// table reads one column as a database client or a CSV export prints it, and answers
// each of its rows with one line.
type table struct {
	*session
	column
	rounding rounding

	header  string
	hasRows bool
	blanks  int   // blank lines since the last row: they are rows only if more of the table follows
	doubt   error // why the header is no value: it is reported if nothing follows
	unsure  bool  // and also unless a rule follows
}

var (
	null   = regexp.MustCompile(`^(?i:null|\(null\)|\[null\])$|^\\N$`)
	rule   = regexp.MustCompile(`^[-+|: \x{2500}-\x{257f}]{2,}$`)
	ending = regexp.MustCompile(`^(\+-[-+]*|[└╚].*|\(\d+ \pL[\pL ]*\)|(\d+ rows? in|Empty) set\b.*|Time: [\d.,]+ ms.*)$`)
)

func (t *table) line(number int, line string) error {
	text := bare(line)
	if t.unsure && !rule.MatchString(text) {
		return t.doubt
	}
	if t.unsure = false; text == "" {
		if t.blanks++; strings.TrimSpace(line) == `""` { // a row for certain
			return t.blankRows()
		}
		return nil
	}
	cell, value, err := t.read(text)
	begun := t.hasRows || t.header != ""
	switch {
	case err == nil:
		return t.row(cell, value)
	case null.MatchString(cell):
		t.blanks++
		return t.blankRows()
	case (t.hasRows || begun && t.blanks > 0) && ending.MatchString(text):
		err = t.blankRows()
		t.header, t.hasRows = "", false // another table may follow
		return err
	case !t.hasRows && (rule.MatchString(text) || ending.MatchString(text)):
		t.blanks, t.doubt = 0, nil
	case text == t.header: // files joined end to end
		t.blanks = 0
	case !begun && isHeader(text), t.doubt != nil && isHeader(text) && ourWord.MatchString(text): // the last was a title
		t.header, t.blanks, t.doubt = text, 0, nil
		if !ourWord.MatchString(text) {
			t.doubt = fmt.Errorf("line %d: %w", number, err)
		}
	default:
		if t.doubt = fmt.Errorf("line %d: %w", number, t.explain(number, line, err)); begun || !columnName.MatchString(text) {
			return t.doubt
		}
		t.header, t.blanks, t.unsure = text, 0, true
	}
	return nil
}

func (t *table) row(text string, value int64) error {
	if err := t.blankRows(); err != nil {
		return err
	}
	t.rounding.see(text, value)
	return t.print(text, value)
}

// blankRows answers the blank lines held back, now that they have proved to be rows.
func (t *table) blankRows() (err error) {
	t.hasRows, t.doubt = true, nil
	for ; t.blanks > 0; t.blanks-- {
		if t.JSON {
			_, _ = t.out.WriteString(t.nullJSON) // a failure sticks
		}
		err = t.out.WriteByte('\n')
	}
	return err
}

var (
	// A name has one short number at most. U+FFFD is a letter that was not saved as UTF-8.
	columnName = regexp.MustCompile(`^[\pL\pM\x{fffd}_ .()?#*-]+(\d{1,4}[\pL\pM_ .()-]*)?$`)
	ourWord    = regexp.MustCompile(`(?i:(^|[\W_])(id|value|token)s?($|[\W_]))|[a-z](Id|ID|Value|Token)s?$`)
	// A number with one stray character or with letters for 0 and 1, a piece of a token, about a whole one,
	// a spreadsheet's error or a code.
	nearValue = regexp.MustCompile(`^(.?\d+.?|[\d[:punct:] OolI]+|(?i:[0-9a-hjkmnp-tv-z-]{10,})|[^_]{20,}|#.+|.*\d{3}.*)$`)
)

// isHeader tells a column's name from a mistyped value. In doubt it says no, because an
// error is better than a lost row.
func isHeader(text string) bool {
	return columnName.MatchString(text) && (ourWord.MatchString(text) || !nearValue.MatchString(text))
}
