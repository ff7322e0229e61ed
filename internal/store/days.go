package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/transport"
)

// The fields of a history: see scripts/include/days.lua. No script knows those of a move.
const (
	finishedField  = ""
	unusedField    = "unused:"
	movedField     = "moved:" // 'MOVE RESERVED UNUSED EXPIRY' for each move that has added to the day
	retentionField = "retention"
	oldestField    = "oldest"
)

// Record is a name's epoch, and its latest day.
type Record struct {
	Epoch Epoch
	Date  Date
}

func parseRecord(text string) (Record, bool) {
	r := words(text)
	record := Record{Epoch{r.number(), r.number()}, Date(r.number())}
	return record, r.end() == nil
}

func (r Record) String() string { return fmt.Sprint(r.Epoch.Unix, r.Epoch.Zone, r.Date) }

// History is what Redis holds on some days of a name.
type History struct {
	Now          int64
	Epoch        Epoch         // the name's, or else the reader's
	Retention    time.Duration // the same
	HasRetention bool
	name         keys.Name
	record       string
	days         map[Date]*storedDay
}

// storedDay is all the copies of one day's numbers.
type storedDay struct {
	hasKey           bool
	inKey, inHistory int64
	tally, unused    int64
	moved            []Moved
}

// Moved is what one move has added to a day.
type Moved struct {
	Move             string
	Reserved, Unused int64
	Expiry           int64 // in Unix time, or 0 for none. The name's retention may keep it longer.
}

// Day is a day's count.
type Day struct {
	Count, Reserved int64
	Recorded        bool
}

// Day works out a day's count: the highest of its key, tally and history, plus what
// moves have added, less its unused IDs. Only the key outlasts the retention.
func (h *History) Day(date Date) Day {
	stored := h.days[date]
	if stored == nil {
		return Day{}
	}
	isKept := h.IsKept(date)
	day := Day{Reserved: stored.inKey}
	if isKept {
		day.Reserved = max(stored.inKey, stored.tally, stored.inHistory)
	}
	day.Recorded = stored.hasKey || day.Reserved > 0
	day.Count = max(day.Reserved-max(stored.unused, 0), 0)

	for _, moved := range stored.moved {
		if isKept || moved.Expiry == 0 || h.Now < moved.Expiry {
			day.Reserved += moved.Reserved
			day.Count += moved.Reserved - moved.Unused
			day.Recorded = true
		}
	}
	return day
}

// Expiry returns when a day's retention ends, or 0 for never.
func (h *History) Expiry(date Date) int64 {
	if h.Retention == 0 {
		return 0
	}
	return h.Epoch.Midnight(date+1) + int64(h.Retention/time.Second)
}

// IsKept reports whether a day is within the retention.
func (h *History) IsKept(date Date) bool { return h.Retention == 0 || h.Now < h.Expiry(date) }

func (h *History) day(date Date) *storedDay {
	if h.days[date] == nil {
		h.days[date] = new(storedDay)
	}
	return h.days[date]
}

// ReadHistory reads a name's whole history, and the keys of the given days.
func (s *Store) ReadHistory(ctx context.Context, name keys.Name, dates []Date) (*History, error) {
	return s.count(ctx, name, dates)
}

// ReadDays is ReadHistory for a caller who wants just those days.
func (s *Store) ReadDays(ctx context.Context, name keys.Name, dates []Date) (*History, error) {
	if len(dates) > 1 { // Redis scans a small hash for each field asked for, so all of it is quicker
		return s.ReadHistory(ctx, name, dates)
	}
	digits := text(int64(dates[0]))
	return s.count(ctx, name, dates, retentionField, finishedField+digits, unusedField+digits, movedField+digits)
}

// count runs count.lua.
func (s *Store) count(ctx context.Context, name keys.Name, dates []Date, fields ...any) (*History, error) {
	cmd := s.Script("count").start(name.State, 2+len(dates), len(fields))
	cmd.Args = append(cmd.Args, name.State, name.History())
	for _, date := range dates {
		cmd.Args = append(cmd.Args, name.Day(date.Time()))
	}
	cmd.Args = append(cmd.Args, fields...)
	r := lines(s.do(ctx, 0, cmd))
	if transport.Code(r.err) == "WRONGTYPE" {
		return nil, notAHash(name.State + " or " + name.History())
	}

	h := &History{Epoch: s.Epoch, Retention: s.Retention, name: name, days: make(map[Date]*storedDay, len(dates))}
	h.Now, h.record = r.number(), r.text()
	record, hasRecord := parseRecord(h.record)
	tally, _ := strconv.ParseInt(r.text(), 10, 64) // minting reports one that is damaged
	if hasRecord {
		h.Epoch = record.Epoch
		h.day(record.Date).tally = tally
	}
	for _, date := range dates {
		line := r.text()
		if line == "" {
			continue
		}
		count, err := strconv.ParseInt(line, 10, 64)
		if err != nil {
			return nil, notACounter(name.Day(date.Time()))
		}
		day := h.day(date)
		day.hasKey, day.inKey = true, count
	}
	if r.err != nil {
		return nil, r.err
	}
	for r.rest != "" {
		h.readField(r.text(), r.text())
	}
	s.Clock.Hear(h.Now)
	return h, nil
}

// readField passes over what redisid did not write.
func (h *History) readField(field, value string) {
	n, _ := strconv.ParseInt(value, 10, 64)
	if field == retentionField && value != "" {
		h.Retention, h.HasRetention = time.Duration(n)*time.Second, true
		return
	}
	digits := strings.LastIndexByte(field, ':') + 1
	date, err := strconv.ParseInt(field[digits:], 10, 64)
	if err != nil || value == "" {
		return
	}
	switch day := h.day(Date(date)); field[:digits] {
	case finishedField:
		day.inHistory = n
	case unusedField:
		day.unused = n
	case movedField:
		day.moved = parseMoved(value)
	}
}

func parseMoved(value string) (all []Moved) {
	for r := words(value); !r.isDone; {
		moved := Moved{r.text(), r.number(), r.number(), r.number()}
		if r.err == nil {
			all = append(all, moved)
		}
	}
	return all
}
