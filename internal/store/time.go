package store

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
)

const (
	secondsPerDay = 24 * 60 * 60
	// LargeLead is how many seconds a state hash may be ahead of the clock unremarked.
	LargeLead = 10
)

// Date is a calendar day, counted from 1970.
type Date int64

// DateOf returns the date that t shows.
func DateOf(t time.Time) Date {
	_, zone := t.Zone()
	return Epoch{Zone: int64(zone)}.DateAt(t.Unix())
}

// Time returns a time that shows the date.
func (d Date) Time() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// Epoch is the midnight that IDs count from, and the zone in which days are dated.
type Epoch struct {
	Unix int64
	Zone int64 // seconds east of UTC
}

// EpochAt returns the Epoch that starts at midnight.
func EpochAt(midnight time.Time) Epoch {
	_, zone := midnight.Zone()
	return Epoch{midnight.Unix(), int64(zone)}
}

// DateAt returns the date at a Unix time.
func (e Epoch) DateAt(unix int64) Date { return Date((unix + e.Zone) / secondsPerDay) }

// Midnight returns the Unix time at which a date begins.
func (e Epoch) Midnight(date Date) int64 { return int64(date)*secondsPerDay - e.Zone }

// At returns a Unix time in the epoch's zone.
func (e Epoch) At(unix int64) time.Time {
	if e.Zone == 0 {
		return time.Unix(unix, 0).UTC()
	}
	return time.Unix(unix, 0).In(time.FixedZone("", int(e.Zone)))
}

// Format spells a Unix time for a message.
func (e Epoch) Format(unix int64) string { return e.At(unix).Format(time.RFC3339) }

func (e Epoch) String() string { return e.At(e.Unix).Format("2006-01-02Z07:00") }

// CheckClock returns why no ID can be minted at a Unix time, or nil.
func (e Epoch) CheckClock(now int64) error {
	if now < e.Unix {
		return fmt.Errorf("%w: it reads %s, before the epoch %s: set the clock, or use an earlier epoch", errs.Clock, e.Format(now), e)
	}
	if now > e.Unix+math.MaxInt32 {
		return e.exhausted(now)
	}
	return nil
}

func (e Epoch) exhausted(now int64) error {
	return fmt.Errorf("%w: IDs of epoch %s end at %s, and the server's clock reads %s: check the clock, and once it is right run `redisid check`",
		errs.Exhausted, e, e.Format(e.Unix+math.MaxInt32), e.Format(now))
}

// Clock follows a server's clock between replies. It picks which day's keys to name,
// which the script checks, so no ID depends on it.
type Clock struct {
	skew    atomic.Int64 // in microseconds, from flight.Now
	isHeard atomic.Bool
}

// Now returns the server's Unix time, or up to a second less.
func (c *Clock) Now() int64 { return c.at(flight.Now()) }

func (c *Clock) at(elapsed time.Duration) int64 {
	return (c.skew.Load() + elapsed.Microseconds()) / 1e6
}

// IsHeard reports whether a server has answered. Until then the Clock goes by the host's.
func (c *Clock) IsHeard() bool { return c.isHeard.Load() }

// Copy starts c from another Clock.
func (c *Clock) Copy(other *Clock) { c.skew.Store(other.skew.Load()) }

func (c *Clock) guess(now time.Time) { c.skew.Store(now.UnixMicro() - flight.Now().Microseconds()) }

// Hear takes in the second of a reply. Each correction starts the second afresh,
// so the Clock closes in on the server's from behind.
func (c *Clock) Hear(second int64) {
	elapsed := flight.Now()
	if c.at(elapsed) != second {
		c.skew.Store(second*1e6 - elapsed.Microseconds())
	}
	c.isHeard.Store(true)
}
