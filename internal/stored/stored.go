// Package stored reads and writes the values that the scripts keep in a state hash.
package stored

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// Format is that of a state hash and of a sequence's hash.
const Format = "1"

// The marks of a move, as primary.lua and recover.lua spell them. The first three are sides.
const (
	Low     = "low"
	High    = "high"
	All     = "all"
	Retired = "retired by redisid move"
)

// A name's other fields are its record's, after one of these.
const (
	Kept    = "kept:"
	Days    = "days:"
	Unused  = "unused:"
	Held    = "held:"
	Moved   = "moved:"
	Carried = "carried:"
)

// Record is what mint.lua notes of a name's last ID.
type Record struct {
	EpochText string
	Epoch     time.Time
	Second    int64
	Count     int64 // of that second's day
}

// ParseRecord reports whether text is a Record.
func ParseRecord(text string) (r Record, ok bool) {
	words := strings.Split(text, " ")
	if len(words) != 5 {
		return Record{}, false
	}
	var numbers [4]uint64
	epoch, err := time.Parse("2006-01-02Z07:00", words[0])
	for i := 0; err == nil && i < len(numbers); i++ {
		numbers[i], err = strconv.ParseUint(words[1+i], 10, 63)
	}
	if err != nil {
		return Record{}, false
	}
	// Parse may choose the local zone, which has daylight saving.
	_, offset := epoch.Zone()
	return Record{words[0], epoch.In(time.FixedZone("", offset)), int64(numbers[0]), int64(numbers[3])}, true
}

// Time returns the second of the last ID.
func (r Record) Time() time.Time { return r.Epoch.Add(time.Duration(r.Second) * time.Second) }

// Date is a calendar day, counted from 1970.
type Date int32

// DateOf returns the date that t shows.
func DateOf(t time.Time) Date {
	_, offset := t.Zone()
	return Date((t.Unix() + int64(offset)) / secondsPerDay)
}

// Time returns the date's start in UTC.
func (d Date) Time() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// Entry returns how the date's entry in a Ledger starts.
func (d Date) Entry() string { return " " + strconv.Itoa(int(d)) + "=" }

// Ledger is a number for each of some days: see ledger.lua.
type Ledger map[Date]int64

// ParseLedger passes over what is no entry. Of two for one date, the later holds.
func ParseLedger(text string) Ledger {
	l := make(Ledger, strings.Count(text, " "))
	for entry := range strings.FieldsSeq(text) {
		left, right, _ := strings.Cut(entry, "=")
		date, badDate := strconv.ParseInt(left, 10, 32)
		if n, err := strconv.ParseInt(right, 10, 64); err == nil && badDate == nil {
			l[Date(date)] = n
		}
	}
	return l
}

func (l Ledger) String() string {
	var text []byte
	for _, date := range slices.Sorted(maps.Keys(l)) {
		text = strconv.AppendInt(append(text, date.Entry()...), l[date], 10)
	}
	return string(text)
}

// Copy is the state hash's copy of a name's counts, which stands in for keys that were evicted.
type Copy struct {
	Reserved, Unused Ledger
	Retention        time.Duration // 0 for ever
}

// ParseCopy reads a name's fields. Those of earlier releases have no retention, and get the one given.
func ParseCopy(record, kept, days, unused string, retention time.Duration) Copy {
	c := Copy{ParseLedger(days), ParseLedger(unused), retention}
	if seconds, err := strconv.ParseInt(kept, 10, 64); err == nil {
		c.Retention = time.Duration(seconds) * time.Second
	}
	if r, ok := ParseRecord(record); ok && r.Count > 0 {
		date := DateOf(r.Time())
		c.Reserved[date] = max(c.Reserved[date], r.Count)
	}
	return c
}

// Day returns the IDs reserved on the day that starts at midnight, unless its retention has ended.
func (c Copy) Day(midnight time.Time, now int64) (reserved int64, ok bool) {
	reserved, ok = c.Reserved[DateOf(midnight)]
	if !ok || (c.Retention > 0 && now >= midnight.Unix()+secondsPerDay+int64(c.Retention/time.Second)) {
		return 0, false
	}
	return reserved, true
}
