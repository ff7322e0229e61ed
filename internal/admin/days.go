package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/stored"
)

// What Redis gives as the TTL of a key that has none, and of one that is missing.
const (
	forever = -1
	missing = -2
)

// dates finds the day keys that match a pattern, by name. It also returns how the names
// start that are really those of a longer prefix, as with icr:eu beside icr.
func (s *Store) dates(ctx context.Context, servers []Server, pattern string) (_ map[string][]stored.Date, nested map[string]bool, _ error) {
	dates, nested := map[string][]stored.Date{}, map[string]bool{}
	err := s.scan(ctx, servers, pattern, func(key string) {
		if name, date, ok := s.Layout.ParseDay(key); ok {
			dates[name] = append(dates[name], stored.DateOf(date))
		} else if rest, ok := strings.CutSuffix(key[len(s.Layout.Prefix)+1:], "state"); ok {
			if rest, _, _ = strings.Cut(rest, "{"); rest != "" {
				nested[rest] = true
			}
		}
	})
	return dates, nested, err
}

// history is some days of one name.
type history struct {
	keys keys.Name
	copy stored.Copy
	zone *time.Location
	// As they were read, for a batch's conditions.
	record, kept, daysLedger, unusedLedger, receipt, carried string

	days map[stored.Date]day
}

// day is a day's numbers, from its keys and the state hash's copy.
type day struct {
	reserved, unused int64
	inKey, inHash    int64 // the part of each that its key holds
	ttl, hashTTL     int64
}

// history reads a name's fields, and the receipt of a move from the field `source`.
func (s *Store) history(ctx context.Context, name, source string) (*history, error) {
	k := s.Layout.Name(name)
	f, err := s.fields(ctx, k.State, k.Field, stored.Kept+k.Field, stored.Days+k.Field, stored.Unused+k.Field, stored.Held+k.Field, stored.Moved+source,
		stored.Carried+k.Field)
	if err != nil {
		return nil, err
	}
	h := &history{keys: k, zone: time.UTC, record: f[0], carried: f[6], kept: f[1], daysLedger: f[2], unusedLedger: f[3], receipt: f[5], days: map[stored.Date]day{}}
	h.copy = stored.ParseCopy(f[0], h.kept, h.daysLedger, h.unusedLedger+f[4], s.Retention)
	if record, ok := stored.ParseRecord(f[0]); ok {
		h.zone = record.Epoch.Location()
	}
	return h, nil
}

// wholeHistory reads the days that have keys, whose dates are given, and those that only the copy has.
func (s *Store) wholeHistory(ctx context.Context, name string, dates []stored.Date) (*history, error) {
	h, err := s.history(ctx, name, "")
	if err != nil {
		return nil, err
	}
	dates = slices.AppendSeq(dates, maps.Keys(h.copy.Reserved))
	slices.Sort(dates)
	err = s.readDays(ctx, h, slices.Compact(dates))
	for date, d := range h.days {
		if d.reserved == 0 { // it has expired
			delete(h.days, date)
			delete(h.copy.Reserved, date)
			delete(h.copy.Unused, date)
		}
	}
	return h, err
}

func (s *Store) readDays(ctx context.Context, h *history, dates []stored.Date) error {
	b := on(h.keys.State)
	for _, date := range dates {
		key, hash := h.keys.Day(date.Time()), h.keys.Unused(date.Time())
		b.add("GET", key).add("TTL", key).add("HMGET", hash, int64(date.Time().YearDay())).add("TTL", hash)
	}
	replies, err := s.run(ctx, b)
	for i := 0; err == nil && i < len(dates); i++ {
		var d day
		var unused []any
		if replies, err = redis.Scan(replies, &d.inKey, &d.ttl, &unused, &d.hashTTL); err == nil {
			_, err = redis.Scan(unused, &d.inHash)
		}
		if err != nil {
			return fmt.Errorf("%w: %s is no counter: move it away", errs.BadKey, h.keys.Day(dates[i].Time()))
		}
		copied, _ := h.copy.Day(h.midnight(dates[i]), s.Now())
		if d.reserved, d.unused = max(d.inKey, copied), d.inHash; unused[0] == nil {
			d.unused = h.copy.Unused[dates[i]]
		}
		h.days[dates[i]] = d
	}
	return err
}

func (h *history) midnight(date stored.Date) time.Time {
	year, month, day := date.Time().Date()
	return time.Date(year, month, day, 0, 0, 0, 0, h.zone)
}

// lasts returns for how many more seconds a day is to be kept.
func (h *history) lasts(date stored.Date, now int64) int64 {
	if h.copy.Retention == 0 {
		return forever
	} else if ttl := h.days[date].ttl; ttl != missing {
		return ttl
	}
	return h.midnight(date+1).Add(h.copy.Retention).Unix() - now
}

// change starts a batch that rewrites the name's copy, unless a host has done so meanwhile.
func (h *history) change() *batch {
	f, state := h.keys.Field, h.keys.State
	b := on(state).given(stored.Kept+f, h.kept).given(stored.Days+f, h.daysLedger).given(stored.Unused+f, h.unusedLedger)
	// Redis undoes nothing when a script fails, so what a host's ACL lacks is tried first.
	return b.add("PERSIST", state).add("HINCRBY", state, "calls", "0")
}

// writeCopy enters the days in the ledgers, and adds those to b.
func (h *history) writeCopy(b *batch) *batch {
	for date, d := range h.days {
		if h.copy.Reserved[date] = d.reserved; d.unused != 0 || h.copy.Unused[date] != 0 {
			h.copy.Unused[date] = d.unused
		}
	}
	f := h.keys.Field
	return b.add("HSET", h.keys.State, stored.Days+f, h.copy.Reserved.String(), stored.Unused+f, h.copy.Unused.String(), stored.Held+f, "")
}

func (h *history) writeRetention(b *batch, retention time.Duration) *batch {
	return b.add("HSET", h.keys.State, stored.Kept+h.keys.Field, int64(retention/time.Second))
}

// longer returns the longer of two retentions or TTLs, one of which may be the value for ever.
func longer[T cmp.Ordered](a, b, forEver T) T {
	if a == forEver || b == forEver {
		return forEver
	}
	return max(a, b)
}

// extend has b keep a key for so many more seconds, if its TTL is less.
func (s *Store) extend(b *batch, key string, ttl, seconds int64) {
	if want := longer(ttl, seconds, forever); want == forever && ttl != forever {
		b.add("PERSIST", key)
	} else if want != ttl {
		b.add("EXPIREAT", key, s.Now()+want)
	}
}
