package redisid

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/store"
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
	_, _, err := p.days(time.UTC)
	return p, err
}

// String returns what [ParsePeriod] reads, or "" for the zero Period.
func (p Period) String() string { return p.text }

// days returns p's first midnight in a zone, or the zero time for today, and its length.
func (p Period) days(zone *time.Location) (start time.Time, days int, err error) {
	if p == (Period{}) {
		return start, 1, nil
	}
	if start, err = time.ParseInLocation(p.layout, p.text, zone); err != nil || start.Year() < 1970 {
		return start, 0, fmt.Errorf("%w period %.40q: want a real year, month or day from 1970 on, such as 2027, 2027-01 or 2027-01-02", ErrInvalid, p.text)
	}
	switch p.layout {
	case "2006":
		return start, start.AddDate(1, 0, -1).YearDay(), nil
	case "2006-01":
		return start, start.AddDate(0, 1, -1).Day(), nil
	}
	return start, 1, nil
}

// Counts is how many IDs a name handed out in a Period.
type Counts struct {
	// Total is the sum over the days that have a record.
	Total int64
	// Reserved is Total, plus what Buffers hold or have dropped.
	Reserved int64
	// Unrecorded is the number of days that have none. Unless it is 0, Total may be too low.
	Unrecorded int
	// Days holds each day in order. Days to come are left out, unless they have a record.
	Days []DayCount
}

// DayCount is one day of [Counts].
type DayCount struct {
	Date     time.Time // midnight, at the epoch's offset
	Count    int64     // handed out
	Reserved int64
	// Recorded is false if Redis has nothing on the day: the name was idle, or
	// its retention has ended.
	Recorded bool
}

// Count reads how many IDs of name were handed out in a period, in one round trip. A
// [Buffer] reports its own about once a second, and at Close. The count includes IDs
// whose reply was lost on the way to Next, and leaves out what Redis has lost.
func (g *Generator) Count(ctx context.Context, name string, period Period) (Counts, error) {
	start, days, err := period.days(g.epoch.Time(0).Location())
	if err = cmp.Or(checkName(name), err); err != nil {
		return Counts{}, err
	}
	var counts Counts
	err = g.run(ctx, func(ctx context.Context) (err error) {
		if start.IsZero() {
			counts, err = g.countToday(ctx, name)
		} else {
			counts, _, err = g.count(ctx, name, store.DateOf(start), days)
		}
		return err
	})
	return counts, err
}

func (g *Generator) countToday(ctx context.Context, name string) (Counts, error) {
	today := g.store.Epoch.DateAt(g.store.Clock.Now())
	counts, now, err := g.count(ctx, name, today, 1)
	if err == nil && g.store.Epoch.DateAt(now) != today {
		return Counts{}, errs.ErrAgain
	}
	return counts, err
}

// count makes one attempt to read so many days, and also returns the server's time.
func (g *Generator) count(ctx context.Context, name string, first store.Date, days int) (_ Counts, now int64, _ error) {
	dates := make([]store.Date, days)
	for i := range dates {
		dates[i] = first + store.Date(i)
	}
	history, err := g.store.ReadDays(ctx, g.store.Layout.Name(name), dates)
	if err != nil {
		return Counts{}, 0, err
	}

	counts := Counts{Days: make([]DayCount, 0, days)}
	start := g.store.Epoch.At(g.store.Epoch.Midnight(first))
	for i, date := range dates {
		day, midnight := history.Day(date), start.Add(time.Duration(i)*secondsPerDay*time.Second)
		if !day.Recorded && midnight.Unix() > history.Now {
			continue
		}
		counts.Days = append(counts.Days, DayCount{midnight, day.Count, day.Reserved, day.Recorded})
		counts.Total += day.Count
		counts.Reserved += day.Reserved
		if !day.Recorded {
			counts.Unrecorded++
		}
	}
	return counts, history.Now, nil
}
