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

var (
	nameField = regexp.MustCompile(`(?s)^(?:(?:kept|days|unused|held|moved|carried):)?((?:name|escaped):.+)$`)
	newRecord = regexp.MustCompile(`^(-?\d+ -?\d+ \d+|damaged)$`)
)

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
	if badEpoch != nil || badSecond != nil || badCount != nil {
		return record{}, false
	}
	epoch := store.EpochAt(midnight)
	unix := epoch.Unix + int64(second)
	return record{store.Record{Epoch: epoch, Date: epoch.DateAt(unix)}, unix, int64(count)}, true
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

// convertNames scans until it finds none left, since a failover during a scan may undo some of its work.
func (u *Upgrader) convertNames(ctx context.Context, key string) error {
	for {
		found := 0
		err := u.store.ScanFields(ctx, key, converted, "*:*", func(page map[string]string) error {
			records := u.recordsOf(page)
			found += len(records)
			return store.Each(ctx, records, func(ctx context.Context, _ int, field string) error {
				return store.UntilUnchanged(func() error { return u.convertName(ctx, key, field) })
			})
		})
		if err != nil || found == 0 {
			return err
		}
	}
}

// recordsOf returns the record's field for each name that has an old field among these.
func (u *Upgrader) recordsOf(fields map[string]string) []string {
	records := map[string]bool{}
	for field, value := range fields {
		parts := nameField.FindStringSubmatch(field)
		if parts == nil {
			continue
		}
		// Under a prefix such as "name", the field of a record in format 2 matches too.
		_, isHistory := u.store.Layout.ParseHistory(field)
		if !isHistory || !newRecord.MatchString(value) {
			records[parts[1]] = true
		}
	}
	return slices.Collect(maps.Keys(records))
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
	converts := []any{field, keptKind + field, daysKind + field, unusedKind + field, heldKind + field}
	f, err := u.read(ctx, key, append(converts, "format")...)
	if err != nil || f["format"] != converted { // which the next step on the hash will find too
		return err
	}
	b := at(key, converted)
	for _, each := range converts {
		b.Given(each.(string), f[each.(string)])
	}
	b.Add("HDEL", key, append(converts, movedKind+field, carriedKind+field)...)

	name := u.keysOf(field)
	days := oldDays{reserved: parseLedger(f[daysKind+field]), unused: parseLedger(f[unusedKind+field] + f[heldKind+field])}
	// It is done already, or is only a move's note, which spells the name as the other side did.
	isEmpty := f[field] == "" && f[keptKind+field] == "" && len(days.reserved) == 0
	if isEmpty || name.State != key {
		return u.store.Write(ctx, b)
	}

	r, isWhole := parseRecord(f[field])
	if isWhole {
		days.reserved[r.Date] = max(days.reserved[r.Date], r.count)
		b.PutRecord(name, r.Record)
		b.PutTally(name, r.Record, days.reserved[r.Date])
	} else if f[field] != "" {
		b.PutDamagedRecord(name)
	}
	if err := u.readKeys(ctx, name, r, &days); err != nil {
		return err
	}

	for _, yearKey := range days.yearKeys {
		b.Add("EXPIREAT", yearKey, "1")
	}
	edit := b.EditHistory(name)
	days.write(edit)
	if seconds, isKnown := u.retention(f[keptKind+field], r, days.lastTTL); isKnown {
		edit.SetRetention(time.Duration(seconds) * time.Second)
	}
	return u.store.Write(ctx, edit.Done())
}

// retention returns a name's, in seconds. The first release noted none, so there the TTL of the record's day tells.
func (u *Upgrader) retention(kept string, r record, ttl int64) (seconds int64, isKnown bool) {
	const noTTL, noKey = -1, -2
	switch {
	case kept != "":
		return integer(kept), true
	case ttl == noTTL:
		return 0, true
	case ttl == noKey:
		return 0, false
	}
	return max(u.store.Clock.Now()+ttl-r.Epoch.Midnight(r.Date+1), 1), true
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
