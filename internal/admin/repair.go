package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/mint"
	"github.com/redisid/redisid/internal/stored"
)

// Repair is a change that has been worked out, and not yet made.
type Repair struct {
	Says  string // what it does
	store *Store
	batch *batch // nil if there is nothing to do
}

// Apply makes the change, unless the name has been minted since it was worked out.
func (r Repair) Apply(ctx context.Context) error {
	if r.batch == nil {
		return nil
	}
	err := r.store.write(ctx, r.batch)
	if errors.Is(err, errChanged) {
		return fmt.Errorf("%w: the name is being minted: stop those hosts, and try again", errs.Refused)
	}
	return err
}

// Lead returns how far a record is ahead of the clock, or 0 if that is too little to matter.
func (s *Store) Lead(r stored.Record) time.Duration {
	if lead := r.Time().Unix() - s.Now(); lead > mint.LargeLead {
		return time.Duration(lead) * time.Second
	}
	return 0
}

// record returns a name's record, and a batch that runs only while it is unchanged.
func (s *Store) record(ctx context.Context, name string) (text string, b *batch, err error) {
	k := s.Layout.Name(name)
	if err := s.readClock(ctx, k.State); err != nil {
		return "", nil, err
	}
	fields, err := s.fields(ctx, k.State, k.Field)
	if err != nil {
		return "", nil, err
	} else if fields[0] == "" {
		return "", nil, fmt.Errorf("%w name %q: Redis has no record of it: check it, and the prefix, with `redisid list`", errs.Invalid, name)
	}
	return fields[0], on(k.State).given(k.Field, fields[0]), nil
}

// Reset forgets the last ID of a name that is ahead of the clock, or whose record is damaged.
// Its day keys stay, and keep it from repeating when the clock reaches those seconds again.
func (s *Store) Reset(ctx context.Context, name string) (Repair, error) {
	text, b, err := s.record(ctx, name)
	if err != nil {
		return Repair{}, err
	}
	says := fmt.Sprintf("delete the damaged record of %q, which is %.80q", name, text)
	if record, ok := stored.ParseRecord(text); ok && s.Lead(record) == 0 {
		return Repair{Says: fmt.Sprintf("leave %q as it is: it is not ahead of the clock", name)}, nil
	} else if ok {
		says = fmt.Sprintf("take %q back to the clock, by %v: new IDs are lower than those minted during the lead", name, s.Lead(record))
	}
	k := s.Layout.Name(name)
	return Repair{says, s, b.add("HDEL", k.State, k.Field)}, nil
}

// SetEpoch changes the epoch that a name belongs to. Its last second stays, so IDs go on increasing.
func (s *Store) SetEpoch(ctx context.Context, name, epoch string) (Repair, error) {
	text, b, err := s.record(ctx, name)
	if err != nil {
		return Repair{}, err
	}
	was, rest, _ := strings.Cut(text, " ")
	record, ok := stored.ParseRecord(epoch + " " + rest)
	if !ok {
		return Repair{}, damagedRecord(name)
	} else if was == epoch {
		return Repair{Says: fmt.Sprintf("leave %q as it is: it has epoch %s", name, epoch)}, nil
	}
	says := fmt.Sprintf("change the epoch of %q from %s to %s", name, was, epoch)
	if lead := s.Lead(record); lead > 0 {
		says += fmt.Sprintf(", which puts it %v ahead of the clock: wait that out, since a reset would use seconds twice", lead)
	}
	k := s.Layout.Name(name)
	return Repair{says, s, b.add("HSET", k.State, k.Field, epoch+" "+rest)}, nil
}

// SetRetention sets how long a name's counts are kept, and copies all its days to where eviction
// cannot reach. A day key's TTL is lengthened to match. None is shortened or given one.
func (s *Store) SetRetention(ctx context.Context, name string, retention time.Duration) (Repair, error) {
	if _, _, err := s.record(ctx, name); err != nil {
		return Repair{}, err
	}
	servers, err := s.Servers(ctx)
	if err != nil {
		return Repair{}, err
	}
	k := s.Layout.Name(name)
	dates, err := s.dates(ctx, servers, escapeGlob(k.DayPrefix())+"*")
	if err != nil {
		return Repair{}, err
	}
	name, _ = s.Layout.NameOfField(k.Field)
	h, err := s.wholeHistory(ctx, name, dates[name])
	if err != nil {
		return Repair{}, err
	}
	b, span := h.change(), "for ever"
	if h.copy.Retention = retention; retention > 0 {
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
	return Repair{fmt.Sprintf("keep the counts of %q %s, and copy its %d days to the state hash", name, span, len(h.days)), s, h.writeCopy(b)}, nil
}
