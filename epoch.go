package redisid

import (
	"fmt"
	"math"
	"time"

	"github.com/redisid/redisid/internal/store"
)

const (
	defaultEpochUnix = 1640995200 // 2022-01-01 00:00 UTC
	secondsPerDay    = 24 * 60 * 60
)

// Epoch is the midnight that an ID's seconds count from, and the UTC offset at
// which its days are dated. An ID cannot know its epoch, so its time is read
// through one. The zero Epoch is the default, 2022-01-01 00:00 UTC.
type Epoch struct {
	sinceDefault int64 // seconds
	offset       int   // seconds east of UTC
}

// NewEpoch returns the epoch at midnight, which must be 00:00 in its own zone.
// The zone's offset at that moment holds for good: there is no daylight saving.
func NewEpoch(midnight time.Time) (Epoch, error) {
	_, offset := midnight.Zone()
	onTheDay := (midnight.Unix()+int64(offset))%secondsPerDay == 0 && midnight.Nanosecond() == 0
	if !onTheDay || offset%60 != 0 || midnight.Year() < 1970 || midnight.Year() > 9000 {
		return Epoch{}, fmt.Errorf("%w epoch %s: want a midnight from 1970 on, at an offset of whole minutes", ErrInvalid, midnight.Format(time.RFC3339Nano))
	}
	return Epoch{sinceDefault: midnight.Unix() - defaultEpochUnix, offset: offset}, nil
}

// Time returns the second in which id was reserved, at the epoch's offset.
func (e Epoch) Time(id ID) time.Time { return e.stored().At(e.unix() + id.second()) }

// MinID returns the lowest ID of t's second, for range queries on a primary key:
// the IDs from t up to u satisfy MinID(t) <= id < MinID(u). Times outside the
// epoch's 68 years give 0 and the highest int64, so make IDs with [Epoch.IDAt] instead.
func (e Epoch) MinID(t time.Time) ID {
	second := max(t.Unix()-e.unix(), 0)
	if second > math.MaxInt32 {
		return math.MaxInt64
	}
	return ID(second << counterBits)
}

// IDAt returns the ID of t's second with the counter n, for a row that is older than its name's
// first minted ID. The caller keeps n apart within a second. Unlike [Epoch.MinID], it
// refuses a time outside the epoch's 68 years.
func (e Epoch) IDAt(t time.Time, n uint32) (ID, error) {
	second := t.Unix() - e.unix()
	if second < 0 || second > math.MaxInt32 {
		return 0, fmt.Errorf("%w time %s: IDs of epoch %s run from %s to %s", ErrInvalid, t.Format(time.RFC3339), e,
			e.stored().Format(e.unix()), e.stored().Format(e.unix()+math.MaxInt32))
	}
	return ID(second<<counterBits | int64(n)), nil
}

// String returns the date and the offset, such as 2022-01-01Z or 2022-01-01+08:00.
func (e Epoch) String() string { return e.stored().String() }

func (e Epoch) unix() int64 { return defaultEpochUnix + e.sinceDefault }

func (e Epoch) stored() store.Epoch { return store.Epoch{Unix: e.unix(), Zone: int64(e.offset)} }
