package redisid

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/transport"
)

// Period is a calendar day, month or year, dated as the day keys are: at the
// epoch's offset. The zero Period is today, by the server's clock.
type Period struct {
	text   string // the first day, cut to the period's precision
	layout string
}

// Day returns the Period of one day.
func Day(year int, month time.Month, day int) Period {
	return Period{fmt.Sprintf("%04d-%02d-%02d", year, month, day), time.DateOnly}
}

// Month returns the Period of one month.
func Month(year int, month time.Month) Period {
	return Period{fmt.Sprintf("%04d-%02d", year, month), "2006-01"}
}

// Year returns the Period of one year.
func Year(year int) Period { return Period{fmt.Sprintf("%04d", year), "2006"} }

// ParsePeriod reads 2027, 2027-01 or 2027-01-02.
func ParsePeriod(text string) (Period, error) {
	text = strings.TrimSpace(text)
	p := Period{text, []string{"2006", "2006-01", time.DateOnly}[min(strings.Count(text, "-"), 2)]}
	_, _, err := p.bounds(time.Time{})
	return p, err
}

// String returns what [ParsePeriod] reads, or "" for the zero Period.
func (p Period) String() string { return p.text }

// bounds returns the midnights at which p starts and ends, in today's zone.
func (p Period) bounds(today time.Time) (start, end time.Time, err error) {
	if p == (Period{}) {
		return today, today.AddDate(0, 0, 1), nil
	}
	if start, err = time.ParseInLocation(p.layout, p.text, today.Location()); err != nil {
		return start, end, fmt.Errorf("%w period %.40q: want a real year, month or day, such as 2027, 2027-01 or 2027-01-02", ErrInvalid, p.text)
	}
	switch p.layout {
	case "2006":
		return start, start.AddDate(1, 0, 0), nil
	case "2006-01":
		return start, start.AddDate(0, 1, 0), nil
	}
	return start, start.AddDate(0, 0, 1), nil
}

// Counts is how many IDs a name reserved in a Period.
type Counts struct {
	// Total is the sum over the days that have a record.
	Total int64
	// Unrecorded is the number of days that have none. Unless it is 0, Total may be too low.
	Unrecorded int
	// Days holds each day in order. Days to come are left out, unless they have a record.
	Days []DayCount
}

// DayCount is one day of [Counts].
type DayCount struct {
	Date  time.Time // midnight, at the epoch's offset
	Count int64
	// Recorded is false if the day has no key. The name may have been idle, or the
	// key may have expired or been evicted.
	Recorded bool
}

// Count reads how many IDs of name were reserved in a period, in one round trip.
// That includes IDs that nobody used, such as those a [Buffer] dropped, and leaves
// out what Redis has lost.
func (g *Generator) Count(ctx context.Context, name string, period Period) (counts Counts, err error) {
	if err := checkName(name); err != nil {
		return Counts{}, err
	}
	err = g.run(ctx, func(ctx context.Context) (err error) {
		counts, err = g.count(ctx, g.layout.Name(name), period)
		return err
	})
	return counts, err
}

func (g *Generator) count(ctx context.Context, name keys.Name, period Period) (Counts, error) {
	today := g.epoch.dayOf(g.clock.Load())
	start, end, err := period.bounds(g.epoch.day(today))
	if err != nil {
		return Counts{}, err
	}
	days := int(end.Sub(start) / (24 * time.Hour))
	date := func(i int) time.Time { return start.Add(time.Duration(i) * 24 * time.Hour) }
	args := scriptArgs(days, 0)
	args[0] = countLua // short, and by its hash the first call would take two round trips
	for i := range days {
		args = append(args, name.Day(date(i)))
	}

	reply, err := g.send(ctx, transport.Command{Key: args[2].(string), Name: "EVAL", Args: args})
	if err != nil {
		return Counts{}, err
	}
	r := readReply(reply, 1+days)
	now := r.number()
	if r.err != nil {
		return Counts{}, r.err
	}
	if g.clock.Store(now); period == (Period{}) && g.epoch.dayOf(now) != today {
		return Counts{}, errAgain
	}

	counts := Counts{Days: make([]DayCount, 0, days)}
	for i := range days {
		day, text := DayCount{Date: date(i)}, r.text()
		if day.Recorded = text != ""; day.Recorded {
			if day.Count, err = strconv.ParseInt(text, 10, 64); err != nil {
				return Counts{}, fmt.Errorf("%w: %s is no counter: move it away", ErrBadKey, name.Day(day.Date))
			}
		} else if day.Date.Unix() > now {
			continue
		} else {
			counts.Unrecorded++
		}
		counts.Total += day.Count
		counts.Days = append(counts.Days, day)
	}
	return counts, r.err
}
