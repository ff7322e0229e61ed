package upgrade

import (
	"context"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/store"
)

// A name's record is the field 'name:NAME' or, for one that Cluster needs percent-encoded,
// 'escaped:{NAME}'. Its other fields are that after one of these.
const (
	keptKind    = "kept:"    // its retention
	daysKind    = "days:"    // a ledger of IDs reserved
	unusedKind  = "unused:"  // a ledger of those not handed out
	heldKind    = "held:"    // the same, for the latest day
	movedKind   = "moved:"   // what the last move added, which is in the ledgers too
	carriedKind = "carried:" // the last second that it used under another epoch
)

var nameField = regexp.MustCompile(`(?s)^(?:(?:kept|days|unused|held|moved|carried):)?((?:name|escaped):.+)$`)

// record is 'EPOCH SECOND OFFSET FORCED COUNT', of a name's last ID.
type record struct {
	store.Record
	second, count int64 // the former in Unix time
}

func parseRecord(text string) (record, bool) {
	words := strings.Split(text, " ")
	if len(words) != 5 {
		return record{}, false
	}
	midnight, badEpoch := time.Parse("2006-01-02Z07:00", words[0])
	second, badSecond := strconv.ParseUint(words[1], 10, 32)
	count, badCount := strconv.ParseUint(words[4], 10, 53)
	epoch := store.EpochAt(midnight)
	unix := epoch.Unix + int64(second)
	return record{store.Record{Epoch: epoch, Date: epoch.DateAt(unix)}, unix, int64(count)}, badEpoch == nil && badSecond == nil && badCount == nil
}

// parseLedger reads ' DATE=N DATE=N'. Of two entries for one date, the later holds.
func parseLedger(text string) map[store.Date]int64 {
	ledger := map[store.Date]int64{}
	for entry := range strings.FieldsSeq(text) {
		date, n, _ := strings.Cut(entry, "=")
		ledger[store.Date(integer(date))] = integer(n)
	}
	delete(ledger, 0)
	return ledger
}

func (u *Upgrader) convertNames(ctx context.Context, key string) error {
	return u.store.ScanFields(ctx, key, converted, "*:*", func(page map[string]string) error {
		records := map[string]bool{}
		for field, value := range page {
			// Under a prefix such as "name", a record of format 2 looks like these.
			_, isHistory := u.store.Layout.ParseHistory(field)
			isNew := isHistory && strings.Count(value, " ") == 2 && !strings.Contains(value, "=")
			if parts := nameField.FindStringSubmatch(field); parts != nil && !isNew {
				records[parts[1]] = true
			}
		}
		return store.Each(ctx, slices.Collect(maps.Keys(records)), func(ctx context.Context, _ int, field string) error {
			return store.UntilUnchanged(func() error { return u.convertName(ctx, key, field) })
		})
	})
}

func (u *Upgrader) keysOf(field string) keys.Name {
	kind, name, _ := strings.Cut(field, ":")
	if kind == "escaped" {
		name, _ = url.QueryUnescape(strings.Trim(name, "{}")) // which redisid encoded
	}
	return u.store.Layout.Name(name)
}

// convertName moves a name's days to its history, and deletes its old fields and keys in the same step.
func (u *Upgrader) convertName(ctx context.Context, key, field string) error {
	fields := []any{field, keptKind + field, daysKind + field, unusedKind + field, heldKind + field, movedKind + field, carriedKind + field}
	f, err := u.read(ctx, key, fields)
	if err != nil {
		return err
	}
	b := at(key, converted).Add("HDEL", key, fields...)
	for _, name := range fields[:5] {
		b.Given(name.(string), f[name.(string)])
	}

	name := u.keysOf(field)
	r, hasRecord := parseRecord(f[field])
	days := oldDays{reserved: parseLedger(f[daysKind+field]), unused: parseLedger(f[unusedKind+field] + f[heldKind+field])}
	switch {
	case name.State != key: // the note of a move from another topology
		return u.store.Write(ctx, b)
	case hasRecord:
		days.reserved[r.Date] = max(days.reserved[r.Date], r.count)
		b.PutRecord(name, r.Record).PutTally(name, r.Record, days.reserved[r.Date])
	case f[field] != "":
		b.PutDamagedRecord(name)
	case len(days.reserved) == 0 && f[keptKind+field] == "": // it is done already
		return u.store.Write(ctx, b)
	}
	if err := u.readKeys(ctx, name, r, &days); err != nil {
		return err
	}

	for _, yearKey := range days.yearKeys {
		b.Add("EXPIREAT", yearKey, "1")
	}
	edit := b.EditHistory(name)
	days.write(edit)
	if kept := f[keptKind+field]; kept != "" {
		edit.SetRetention(time.Duration(integer(kept)) * time.Second)
	} else if days.lastTTL == -1 { // the first release noted no retention
		edit.SetRetention(0)
	} else if days.lastTTL > 0 {
		edit.SetRetention(time.Duration(max(u.store.Clock.Now()+days.lastTTL-r.Epoch.Midnight(r.Date+1), 1)) * time.Second)
	}
	return u.store.Write(ctx, edit.Done())
}

// oldDays is a name's days in format 1.
type oldDays struct {
	reserved, unused map[store.Date]int64
	yearKeys         []string // 'PREFIX:NAME:yyyy:unused', a hash by day of the year, which outranks the ledger
	lastTTL          int64    // of the key of the record's day
}

func (d *oldDays) write(edit *store.HistoryEdit) {
	oldest := store.Date(math.MaxInt32)
	for date, n := range d.reserved {
		if n > 0 {
			edit.SetFinished(date, n)
		}
		oldest = min(oldest, date)
	}
	for date, n := range d.unused {
		if n > 0 {
			edit.SetUnused(date, n)
		}
		oldest = min(oldest, date)
	}
	edit.SetOldest(oldest)
}

// readKeys adds what the name's keys hold.
func (u *Upgrader) readKeys(ctx context.Context, name keys.Name, r record, days *oldDays) error {
	dates := append(slices.Collect(maps.Keys(days.reserved)), u.store.Epoch.DateAt(u.store.Clock.Now()))
	if r.Date != 0 {
		dates = append(dates, r.Epoch.DateAt(r.Epoch.Unix))
	}
	firstYear, lastYear := slices.Min(dates).Time().Year(), slices.Max(dates).Time().Year()

	b := at(name.State, converted).Add("TTL", name.Day(r.Date.Time()))
	var yearKeys []string
	for year := firstYear; year <= lastYear; year++ {
		yearKeys = append(yearKeys, name.Key(strconv.Itoa(year))+":unused")
		b.Add("HGETALL", yearKeys[year-firstYear])
	}
	replies, err := u.store.Run(ctx, b)
	if err != nil {
		return err
	}

	days.lastTTL, err = redis.Int64(replies[0], nil)
	for i, yearKey := range yearKeys {
		byDay, _ := redis.StringMap(replies[1+i], nil) // HGETALL gives nothing else
		if len(byDay) > 0 {
			days.yearKeys = append(days.yearKeys, yearKey)
		}
		for day, text := range byDay {
			if n, err := strconv.ParseUint(text, 10, 63); err == nil {
				days.unused[store.DateOf(time.Date(firstYear+i, 1, int(integer(day)), 0, 0, 0, 0, time.UTC))] = int64(n)
			}
		}
	}
	return err
}
