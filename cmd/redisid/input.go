package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/redisid/redisid"
)

// column is what a command reads, and how it answers each row.
type column struct {
	fields   []string // what --json calls its values
	parse    func(text string) (int64, error)
	print    func(text string, value int64) error
	nullJSON string // the answer to a row without a value
}

var numberFields = []string{"id", "value"}

// answer prints a result for each argument or, given none, each row of the input. It
// stops at the first bad one, so results line up with what was given.
func (s *session) answer(args []string, c column) error {
	t := table{session: s, column: c, rounding: rounding{session: s}}
	defer t.rounding.finish()
	for _, arg := range args {
		text, value, err := c.read(bare(arg))
		if err != nil {
			return explainNumber(text, err)
		}
		if err := t.row(text, value); err != nil {
			return err
		}
	}
	if len(args) > 0 {
		return nil
	}
	if err := eachLine(flushFirst{s}, t.line); err != nil {
		return err
	}
	return t.judgeHeader()
}

// flushFirst shows the results so far before waiting for more input.
type flushFirst struct{ *session }

func (f flushFirst) Read(p []byte) (int, error) {
	_ = f.out.Flush() // a failure sticks, and the next write reports it
	return f.in.Read(p)
}

var inspectedLine = regexp.MustCompile(`^\d+\t\d{4}-\d\d-\d\dT\S+\t\d+$`)

// read parses a value, alone or as redisid prints it, and returns its own text too.
func (c *column) read(text string) (_ string, value int64, err error) {
	if strings.HasPrefix(text, "{") {
		if text, err = c.field(text); err != nil {
			return text, 0, err
		}
	} else if tab := strings.IndexByte(text, '\t'); tab > 0 && inspectedLine.MatchString(text) {
		text = text[:tab]
	}
	value, err = c.parse(text)
	return text, value, err
}

// field returns the column's value in a JSON object. A number stays text, as a float would round it.
func (c *column) field(object string) (string, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(object), &members); err != nil {
		return "", fmt.Errorf("%w JSON: %w: put each object on a line%s -c '.'", redisid.ErrInvalid, err, withJQ)
	}
	for _, name := range c.fields {
		if raw, ok := members[name]; ok {
			return cmp.Or(bare(string(raw)), "null"), nil
		}
	}
	names := slices.Sorted(maps.Keys(members))
	likely := "FIELD"
	if i := slices.IndexFunc(names, c.resembles); i >= 0 {
		likely = names[i]
	}
	return "", fmt.Errorf("%w JSON: it has no field %q among %.40q: pick one%s '.%q'",
		redisid.ErrInvalid, c.fields[0], names[:min(len(names), 10)], withJQ, likely)
}
