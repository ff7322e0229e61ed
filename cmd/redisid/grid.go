package main

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
)

// grid prints rows in columns, or as JSON. A failure to write shows when the output is flushed.
type grid struct {
	*session
	columns *tabwriter.Writer
	heading string // until the first row
}

func (s *session) grid(headings ...string) *grid {
	return &grid{s, tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0), strings.Join(headings, "\t") + "\n"}
}

func (t *grid) row(asJSON any, name string, cells ...any) {
	if t.JSON {
		_ = t.printJSON(asJSON)
		return
	}
	// A name may hold anything, and must neither break the row nor command the terminal.
	if quoted := strconv.Quote(name); len(quoted) != len(name)+2 || strings.Contains(name, " ") {
		name = quoted
	}
	fmt.Fprintf(t.columns, "%s%s"+strings.Repeat("\t%v", len(cells))+"\n", append([]any{t.heading, name}, cells...)...)
	t.heading = ""
}

func (t *grid) end() { _ = t.columns.Flush() }
