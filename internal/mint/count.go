package mint

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/script"
	"github.com/redisid/redisid/internal/stored"
)

// DayCount is what one day's key holds.
type DayCount struct {
	Date            time.Time
	Count, Reserved int64
	Recorded        bool
}

// ReadDays makes one attempt to read so many days of a name, from start on. Days to
// come are left out, unless they have a key. The zero start is the server's today. The days
// must be of one year.
func (e *Engine) ReadDays(ctx context.Context, name keys.Name, start time.Time, days int) ([]DayCount, error) {
	today := start.IsZero()
	if today {
		start = e.date(e.dayOf(e.clock.now()))
	}
	date := func(i int) time.Time { return start.Add(time.Duration(i) * 24 * time.Hour) }
	cmd := e.Count.Command(name.State, days+2, 3)
	cmd.Args = append(cmd.Args, name.State)
	for i := range days {
		cmd.Args = append(cmd.Args, name.Day(date(i)))
	}
	cmd.Args = append(cmd.Args, name.Unused(start), name.Field, int64(start.YearDay()), stored.DateOf(start).Entry())
	reply, err := e.do(ctx, cmd)
	if err != nil {
		return nil, err
	}
	r := script.Read(reply, 5+days)
	now, kept := r.Number(), stored.ParseCopy(r.Text(), r.Text(), r.Text(), r.Text(), e.Retention)
	if r.Err != nil {
		return nil, r.Err
	}
	if e.clock.heard(now, flight.Now()); today && !e.date(e.dayOf(now)).Equal(start) {
		return nil, errs.ErrAgain
	}

	counts := make([]DayCount, 0, days)
	for i := range days {
		day := DayCount{Date: date(i)}
		reserved, unused, _ := strings.Cut(r.Text(), " ")
		day.Reserved, day.Recorded = kept.Day(day.Date, now)
		if reserved != "" {
			inKey, err := strconv.ParseInt(reserved, 10, 64)
			if err != nil {
				return nil, fmt.Errorf("%w: %s is no counter: move it away", errs.BadKey, name.Day(day.Date))
			}
			// A key that was evicted, and made again by a Java host, has less.
			day.Reserved, day.Recorded = max(day.Reserved, inKey), true
		}
		held := kept.Unused[stored.DateOf(day.Date)]
		if unused != "" {
			held, _ = strconv.ParseInt(unused, 10, 64) // the script lets only digits through
		}
		day.Count = max(day.Reserved-held, 0)
		if day.Recorded || day.Date.Unix() <= now {
			counts = append(counts, day)
		}
	}
	return counts, nil
}
