package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/keys"
)

// What Redis gives as the TTL of a key that has none, and of one that is missing.
const (
	noTTL = -1
	noKey = -2
)

// mostArgs keeps a command within what Lua can pass.
const mostArgs = 4000

// mostUnindexed is the number of fields past which Redis indexes a hash anyway.
const mostUnindexed = 512

// Dates returns, in order, the days on which h has anything.
func (h *History) Dates() []Date { return slices.Sorted(maps.Keys(h.days)) }

// Moved returns what a move has added to a day, if anything.
func (h *History) Moved(date Date, move string) (_ Moved, ok bool) {
	for _, moved := range h.day(date).moved {
		if moved.Move == move {
			return moved, true
		}
	}
	return Moved{}, false
}

// Later returns the later of two expiries or the longer of two retentions, where 0 is for ever.
func Later[T ~int64](a, b T) T {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

// KeyExpiries returns when each of a name's day keys in h expires, or 0 for never.
func (s *Store) KeyExpiries(ctx context.Context, h *History) (map[Date]int64, error) {
	dates := slices.DeleteFunc(h.Dates(), func(date Date) bool { return !h.days[date].hasKey })
	dayKeys := make([]string, len(dates))
	for i, date := range dates {
		dayKeys[i] = h.name.Day(date.Time())
	}
	ttls, err := s.TTLs(ctx, h.name.State, dayKeys...)
	if err != nil {
		return nil, err
	}
	expiries := make(map[Date]int64, len(dates))
	for i, ttl := range ttls[1:] {
		if ttl == noTTL {
			expiries[dates[i]] = 0
		} else if ttl != noKey {
			expiries[dates[i]] = h.Now + ttl
		}
	}
	return expiries, nil
}

// TTLs runs operator/ttl.lua, on a key that routes the call and on others beside it.
func (s *Store) TTLs(ctx context.Context, first string, others ...string) ([]int64, error) {
	reply, err := s.run(ctx, "operator/ttl", append([]string{first}, others...))
	if err != nil {
		return nil, err
	}
	ttls, err := redis.Int64s(reply, nil)
	if err != nil || len(ttls) != 1+len(others) {
		return nil, malformed(reply)
	}
	return ttls, nil
}

// LastExpiry returns when the last of a day's copies expires, or 0 for never.
func (h *History) LastExpiry(date Date, keyExpiries map[Date]int64) int64 {
	expiry := h.Expiry(date)
	if ofKey, hasKey := keyExpiries[date]; hasKey {
		expiry = Later(expiry, ofKey)
	}
	for _, moved := range h.day(date).moved {
		expiry = Later(expiry, moved.Expiry)
	}
	return expiry
}

// HistoryEdit is changes to a name's history and day keys, each of which may be made twice.
type HistoryEdit struct {
	name      keys.Name
	batch     *Batch
	set, drop []any
}

// EditHistory starts a HistoryEdit, which goes in the same step as b.
func (b *Batch) EditHistory(name keys.Name) *HistoryEdit { return &HistoryEdit{name: name, batch: b} }

// Edit starts a HistoryEdit, which fails with ErrChanged if a host has finished a day since h was read.
func (h *History) Edit() *HistoryEdit {
	return on(h.name.State).Given(h.name.History(), h.record).EditHistory(h.name)
}

// SetFinished sets a day's count.
func (e *HistoryEdit) SetFinished(date Date, count int64) {
	e.set = append(e.set, finishedField+text(int64(date)), count)
}

// SetUnused sets how many of a day's IDs were not handed out.
func (e *HistoryEdit) SetUnused(date Date, n int64) {
	e.set = append(e.set, unusedField+text(int64(date)), n)
}

// SetMoved sets what some moves add to a day, beside what h shows of others.
func (e *HistoryEdit) SetMoved(h *History, date Date, moved ...Moved) {
	isReplaced := func(old Moved) bool {
		return slices.ContainsFunc(moved, func(m Moved) bool { return m.Move == old.Move })
	}
	others := slices.DeleteFunc(slices.Clone(h.day(date).moved), isReplaced)
	var parts []string
	for _, m := range append(others, moved...) {
		parts = append(parts, m.Move, text(m.Reserved), text(m.Unused), text(m.Expiry))
	}
	e.set = append(e.set, movedField+text(int64(date)), strings.Join(parts, " "))
}

// SetRetention sets the name's retention.
func (e *HistoryEdit) SetRetention(retention time.Duration) {
	e.set = append(e.set, retentionField, int64(retention/time.Second))
}

// SetOldest sets the first day that minting is to drop, once that has expired.
func (e *HistoryEdit) SetOldest(date Date) { e.set = append(e.set, oldestField, int64(date)) }

// CopyKeys copies each day key that is above the history's count, and drops the days that have expired.
func (e *HistoryEdit) CopyKeys(h *History) {
	for date, day := range h.days {
		if !h.IsKept(date) && !h.Day(date).Recorded {
			digits := text(int64(date))
			e.drop = append(e.drop, finishedField+digits, unusedField+digits, movedField+digits)
		} else if h.IsKept(date) && day.inKey > max(day.inHistory, day.tally) {
			e.SetFinished(date, day.inKey)
		}
	}
}

// SetKeyExpiry has a day key expire at a Unix time, or never for 0.
func (e *HistoryEdit) SetKeyExpiry(date Date, expiry int64) {
	if expiry == 0 {
		e.batch.Add("PERSIST", e.name.Day(date.Time()))
	} else {
		e.batch.Add("EXPIREAT", e.name.Day(date.Time()), expiry)
	}
}

// Done adds the changes to the Batch, and returns that.
func (e *HistoryEdit) Done() *Batch {
	if len(e.set)/2 > mostUnindexed {
		// Redis scans a hash for each field that it sets, until it indexes it. A long value has it do so first.
		e.batch.Add("HSET", e.name.History(), "index", strings.Repeat("-", 65))
		e.drop = append(e.drop, "index")
	}
	for args := range slices.Chunk(e.set, mostArgs) {
		e.batch.Add("HSET", e.name.History(), args...)
	}
	for args := range slices.Chunk(e.drop, mostArgs) {
		e.batch.Add("HDEL", e.name.History(), args...)
	}
	return e.batch
}

// IsKeptForEver reports whether a name's counts are.
func (s *Store) IsKeptForEver(ctx context.Context, name keys.Name) (bool, error) {
	retention, err := s.Fields(ctx, name.History(), retentionField)
	return err == nil && retention[0] == "0", err
}

// KeepForEver has no host give a name's keys a TTL.
func (s *Store) KeepForEver(ctx context.Context, name keys.Name) error {
	edit := on(name.State).EditHistory(name)
	edit.SetRetention(0)
	return s.Write(ctx, edit.Done())
}
