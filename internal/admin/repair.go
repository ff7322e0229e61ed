package admin

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/mint"
	"github.com/redisid/redisid/internal/stored"
)

// Repair is a change that has been worked out, and not yet made.
type Repair struct {
	Says string // what it does or, if Apply is nil, why there is nothing to do
	// Apply makes the change, unless the name has been minted since it was worked out.
	Apply func(context.Context) error
}

func (s *Store) repair(b *batch, format string, args ...any) Repair {
	return Repair{fmt.Sprintf(format, args...), func(ctx context.Context) error {
		err := s.write(ctx, b)
		if errors.Is(err, errChanged) {
			return fmt.Errorf("%w: the name is being minted: stop those hosts, and try again", errs.Refused)
		}
		return err
	}}
}

// Lead returns how far a record is ahead of the clock, or 0 if that is too little to matter.
func (s *Store) Lead(r stored.Record) time.Duration {
	if lead := r.Time().Unix() - s.Now(); lead > mint.LargeLead {
		return time.Duration(lead) * time.Second
	}
	return 0
}

// recorded reads the fields of a name that must have a record.
func (s *Store) recorded(ctx context.Context, name string) (*history, error) {
	if err := s.readClock(ctx, s.Layout.Name(name).State); err != nil {
		return nil, err
	}
	h, err := s.history(ctx, name, "")
	if err == nil && h.record == "" {
		err = fmt.Errorf("%w name %q: Redis has no record of it: check it, and the prefix, with `redisid list`", errs.Invalid, name)
	}
	return h, err
}

// replaceRecord starts a batch that saves the record's count in the ledger, if the record is unchanged.
func (h *history) replaceRecord() *batch {
	return h.writeCopy(h.change().given(h.keys.Field, h.record))
}

// Reset forgets the last ID of a name that is ahead of the clock, or whose record is damaged. Its
// days' counts stay, and keep it from repeating when the clock reaches those seconds again.
func (s *Store) Reset(ctx context.Context, name string) (Repair, error) {
	h, err := s.recorded(ctx, name)
	if err != nil {
		return Repair{}, err
	}
	b := h.replaceRecord().add("HDEL", h.keys.State, h.keys.Field)
	record, ok := stored.ParseRecord(h.record)
	if !ok {
		r := s.repair(b, "delete the damaged record of %q, which is %.80q", name, h.record)
		return Repair{r.Says, func(ctx context.Context) error {
			if _, err := s.Do(ctx, s.DrawCommand(h.keys)); err != nil { // nobody knows what it has used
				return err
			}
			return r.Apply(ctx)
		}}, nil
	}
	if s.Lead(record) == 0 {
		return Repair{Says: fmt.Sprintf("%q is not ahead of the clock", name)}, nil
	}
	if carried, err := strconv.ParseInt(h.carried, 10, 64); err == nil && record.Epoch.Unix()+carried >= s.Now()-mint.LargeLead {
		return Repair{}, fmt.Errorf("%w: %q is ahead of the clock because its epoch was changed, and a reset would use seconds twice: wait it out",
			errs.Refused, name)
	}
	return s.repair(b, "take %q back to the clock, by %v: new IDs are lower than those minted during the lead", name, s.Lead(record)), nil
}

// SetEpoch changes the epoch that a name belongs to. It goes on from its last second, so IDs still increase.
func (s *Store) SetEpoch(ctx context.Context, name, epoch string) (Repair, error) {
	h, err := s.recorded(ctx, name)
	if err != nil {
		return Repair{}, err
	}
	was, ok := stored.ParseRecord(h.record)
	if !ok {
		return Repair{}, damagedRecord(name)
	} else if was.EpochText == epoch {
		return Repair{Says: fmt.Sprintf("%q has epoch %s", name, epoch)}, nil
	}
	// The last second may fall on another date now, whose count is not the record's.
	text := fmt.Sprintf("%s %d 0 0 0", epoch, was.Second+1)
	var warning string
	if record, _ := stored.ParseRecord(text); s.Lead(record) > 0 {
		warning = fmt.Sprintf(", which puts it %v ahead of the clock until that catches up", s.Lead(record))
	}
	b := h.replaceRecord().add("HSET", h.keys.State, h.keys.Field, text, stored.Carried+h.keys.Field, was.Second)
	return s.repair(b, "change the epoch of %q from %s to %s%s", name, was.EpochText, epoch, warning), nil
}

// SetRetention sets how long a name's counts are kept. A day key's TTL is lengthened to match. None is shortened or given one.
func (s *Store) SetRetention(ctx context.Context, name string, retention time.Duration) (Repair, error) {
	if _, err := s.recorded(ctx, name); err != nil {
		return Repair{}, err
	}
	servers, err := s.Servers(ctx)
	if err != nil {
		return Repair{}, err
	}
	k := s.Layout.Name(name)
	dates, _, err := s.dates(ctx, servers, escapeGlob(k.DayPrefix())+"*")
	if err != nil {
		return Repair{}, err
	}
	name, _ = s.Layout.NameOfField(k.Field)
	h, err := s.wholeHistory(ctx, name, dates[name])
	if err != nil {
		return Repair{}, err
	}
	b, span := h.change(), "for ever"
	if retention > 0 {
		span = fmt.Sprintf("for %.4g days", retention.Hours()/24)
	}
	for date, d := range h.days {
		lasts := int64(forever)
		if retention > 0 {
			lasts = max(h.midnight(date+1).Add(retention).Unix()-s.Now(), 0)
		}
		if d.ttl != missing {
			s.extend(b, k.Day(date.Time()), d.ttl, lasts)
		}
	}
	return s.repair(h.writeRetention(h.writeCopy(b), retention), "keep the counts of %q %s", name, span), nil
}

// CopyCounts brings the state hashes' copy of every name's counts up to date with its keys, and drops the days that have expired.
func (s *Store) CopyCounts(ctx context.Context) (Repair, error) {
	servers, err := s.Servers(ctx)
	if err != nil {
		return Repair{}, err
	}
	names, _, err := s.names(ctx, servers)
	if err != nil {
		return Repair{}, err
	}
	return Repair{fmt.Sprintf("copy the counts of %d names, and drop the copies that have expired", len(names)), func(ctx context.Context) error {
		dates, _, err := s.dates(ctx, servers, escapeGlob(s.Layout.Prefix)+":*")
		if err != nil {
			return err
		}
		return each(ctx, names, func(ctx context.Context, _ int, name Name) error {
			for {
				h, err := s.wholeHistory(ctx, name.Text, dates[name.Text])
				if err == nil {
					err = s.write(ctx, h.writeCopy(h.change()))
				}
				if !errors.Is(err, errChanged) {
					return err
				}
			}
		})
	}}, nil
}
