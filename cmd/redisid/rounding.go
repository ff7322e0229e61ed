package main

import (
	"fmt"
	"strings"
)

const (
	keptDigits   = 15 // by a spreadsheet
	exportAsText = "export it again with the column as text"
)

// rounding warns, once, of numbers that have been through a spreadsheet. One real ID in
// a thousand ends in 000 too, so one such among others proves nothing.
type rounding struct {
	session *session
	example string // the last number that looked rounded
	zeros   int    // digits that look lost, less one for each intact number since
	intact  bool   // some long number has kept its digits
	warned  bool
}

func (r *rounding) see(text string, value int64) {
	text = strings.TrimPrefix(text, "-")
	lost := len(text) - keptDigits
	switch {
	case r.warned || lost <= 0 || text == r.example: // a repeated key is no more evidence
	case len(strings.TrimRight(text, "0")) > keptDigits:
		r.intact, r.zeros = true, max(r.zeros-1, 0)
	default:
		r.example, r.zeros = text, r.zeros+lost
		// Chance gives neither a dozen such zeros, nor a counter that was rounded down past 0.
		if counter := int32(value); r.zeros >= 12 || lost >= 3 && counter < 0 && counter > -10_000 {
			r.warn()
		}
	}
}

// finish warns of a short column in which every long number looks rounded.
func (r *rounding) finish() {
	if !r.warned && !r.intact && r.zeros >= 3 {
		r.warn()
	}
}

func (r *rounding) warn() {
	r.warned = true
	fmt.Fprintf(r.session.errOut, "redisid: warning: %s looks rounded to %d digits: if it came through a spreadsheet, %s\n",
		r.example, keptDigits, exportAsText)
}
