package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/redisid/redisid"
)

// table reads one column as a database client or a CSV export prints it, and answers
// each of its rows with one line.
type table struct {
	*session
	column
	rounding rounding

	header     string
	headerLine int   // its number, until the header has been announced
	doubt      error // why the header is no value, unless its name or a rule below it shows it for a header
	hasRows    bool
	blanks     int // blank lines since the last row: they are rows only if more of the table follows
}

var (
	null   = regexp.MustCompile(`^(?i:[(<\[]?(null|none|na[nt]?|nil|undefined)[)>\]]?)$|^\\N$`)
	rule   = regexp.MustCompile(`^[-+|: \x{2500}-\x{257f}]{2,}$`)
	ending = regexp.MustCompile(`^(\+-[-+]*|[└╚].*|\(\d+ \pL[\pL ]*\)|(\d+ rows? in|Empty) set\b.*|Time: [\d.,]+ ms.*)$`)
)

func (t *table) line(number int, line string) error {
	text := bare(line)
	if text == "" {
		t.blanks++
		if strings.TrimSpace(line) == `""` { // a row for certain
			return t.blankRows()
		}
		return nil
	}
	cell, value, err := t.read(text)
	hasHeader := t.header != ""
	switch {
	case err == nil:
		return t.row(cell, value)
	case null.MatchString(cell):
		t.blanks++
		return t.blankRows()
	case (t.hasRows || hasHeader && t.blanks > 0) && ending.MatchString(text):
		err = t.blankRows()
		t.header, t.hasRows = "", false // another table may follow
		return err
	case !t.hasRows && rule.MatchString(text) && (t.doubt == nil || columnName.MatchString(t.header)):
		t.blanks, t.doubt = 0, nil
	case !t.hasRows && t.doubt == nil && ending.MatchString(text):
		t.blanks = 0
	case text == t.header && t.doubt == nil: // files joined end to end
		t.blanks = 0
		t.announce(number)
	case !t.hasRows && !hasHeader:
		t.header, t.headerLine, t.blanks = text, number, 0
		if !isHeader(text) {
			t.doubt = atLine(number, t.explain(line, err))
		}
	case !t.hasRows && isHeader(text):
		return fmt.Errorf("%w input: line %d is a title above the header on line %d, or else that line is no value: skip a title with: tail -n +%d",
			redisid.ErrInvalid, t.headerLine, number, number)
	default:
		return cmp.Or(t.doubt, atLine(number, t.explain(line, err)))
	}
	return nil
}

func atLine(number int, err error) error { return fmt.Errorf("line %d: %w", number, err) }

// judgeHeader announces the header or refuses it, once no more can be learned of it.
func (t *table) judgeHeader() error {
	if t.doubt == nil && t.headerLine > 0 {
		t.announce(t.headerLine)
	}
	return t.doubt
}

// announce says that a line was skipped, in case it was a row.
func (t *table) announce(number int) {
	fmt.Fprintf(t.errOut, "redisid: line %d, %.40q, was skipped as a header\n", number, t.header)
	t.headerLine = 0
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
	if err := t.judgeHeader(); err != nil {
		return err
	}
	t.hasRows = true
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
	ourWord    = regexp.MustCompile(`(?i:(^|[\W_])(id|value|token|number)s?($|[\W_]))|[a-z](Id|ID|Value|Token|Number)s?$`)
	// A number with one stray character or with letters for 0 and 1, a piece of a token, about a whole one,
	// a spreadsheet's error or a code.
	nearValue = regexp.MustCompile(`^(.?\d+.?|[\d[:punct:] OolI]+|(?i:[0-9a-hjkmnp-tv-z-]{10,})|[^_]{20,}|#.+|.*\d{3}.*)$`)
)

// isHeader tells a column's name from a mistyped value. In doubt it says no, because an
// error is better than a lost row.
func isHeader(text string) bool {
	return columnName.MatchString(text) && (ourWord.MatchString(text) || !nearValue.MatchString(text))
}
