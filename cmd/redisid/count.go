package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redisid/redisid"
)

const barWidth = 40

type countCommand struct {
	Name   string `arg:"" help:"What it numbers, such as order."`
	Period string `arg:"" optional:"" help:"2027, 2027-01 or 2027-01-02. Today if left out."`
}

func (countCommand) Help() string {
	return "A year is shown by month. A day with no record was idle, or is past its retention.\n\nExample:\n\n\tredisid count order 2027"
}

func (c countCommand) Run(s *session) (err error) {
	var period redisid.Period
	if c.Period != "" {
		if period, err = redisid.ParsePeriod(c.Period); err != nil {
			return err
		}
	}
	return s.withLazy(s.URL, func(g *redisid.Generator) error {
		counts, err := g.Count(s.ctx, c.Name, period)
		switch {
		case err != nil:
			return err
		case s.JSON:
			return s.printJSON(countsAsJSON(c.Name, counts))
		case len(period.String()) == len("2027"):
			s.printCounts(counts, "2006-01")
		default:
			s.printCounts(counts, time.DateOnly)
		}
		return nil
	})
}

func countsAsJSON(name string, counts redisid.Counts) any {
	days := map[string]*int64{} // null for no record
	for _, day := range counts.Days {
		date := day.Date.Format(time.DateOnly)
		if days[date] = nil; day.Recorded {
			days[date] = &day.Count
		}
	}
	return struct {
		Name       string            `json:"name"`
		Total      int64             `json:"total"`
		Reserved   int64             `json:"reserved"`
		Unrecorded int               `json:"unrecorded"`
		Days       map[string]*int64 `json:"days"`
	}{name, counts.Total, counts.Reserved, counts.Unrecorded, days}
}

// countRow sums some days.
type countRow struct {
	label            string
	count            int64
	days, unrecorded int
}

// printCounts prints a row for each run of days whose dates read the same in layout.
func (s *session) printCounts(counts redisid.Counts, layout string) {
	var rows []countRow
	highest := int64(1)
	for _, day := range counts.Days {
		if label := day.Date.Format(layout); len(rows) == 0 || rows[len(rows)-1].label != label {
			rows = append(rows, countRow{label: label})
		}
		row := &rows[len(rows)-1]
		row.count, row.days = row.count+day.Count, row.days+1
		if !day.Recorded {
			row.unrecorded++
		}
		highest = max(highest, row.count)
	}

	width := max(len(strconv.FormatInt(counts.Total, 10)), len("no record"))
	printRow := func(row countRow, bar int64) {
		number, note := strconv.FormatInt(row.count, 10), ""
		switch {
		case row.days == 0:
			number, note = "", "yet to come"
		case row.unrecorded == row.days:
			number = "no record"
		case row.unrecorded > 0:
			note = fmt.Sprintf("(no record of %d of %d days)", row.unrecorded, row.days)
		}
		line := fmt.Sprintf("%-*s  %*s  %s", len(layout), row.label, width, number, strings.TrimSpace(strings.Repeat("█", int(bar))+" "+note))
		fmt.Fprintln(s.out, strings.TrimRight(line, " "))
	}
	for _, row := range rows {
		printRow(row, (row.count*barWidth+highest-1)/highest)
	}
	if len(rows) != 1 {
		printRow(countRow{"total", counts.Total, len(counts.Days), counts.Unrecorded}, 0)
	}
}
