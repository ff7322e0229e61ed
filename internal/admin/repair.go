package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/store"
)

// Repair is a change that has been worked out, and not yet made. Hosts may mint while it is.
type Repair struct {
	Says  string // what it does or, if Apply is nil, why there is nothing to do
	Apply func(context.Context) error
}

// subject is the name that a Repair is for.
type subject struct {
	keys.Name
	*store.Entry
	state   store.State
	isAlone bool // in its state hash
}

// find reads a name, which must have a record, and sets the Clock by its server.
func (d *Deployment) find(ctx context.Context, name string) (subject, error) {
	k := d.Layout.Name(name)
	if _, err := d.Identify(ctx, k.State); err != nil {
		return subject{}, err
	}
	state, entries, err := d.ReadEntries(ctx, k.State)
	listed, _ := d.Layout.ParseHistory(k.History())
	if err == nil && entries[listed] == nil {
		err = fmt.Errorf("%w name %q: Redis has no record of it: check it, and the prefix, with `redisid list`", errs.Invalid, name)
	}
	return subject{k, entries[listed], state, len(entries) == 1}, err
}

// whom names what a change of its state hash's second affects.
func (s subject) whom(name string) string {
	if s.isAlone {
		return fmt.Sprintf("%q", name)
	}
	return fmt.Sprintf("%q and the other names of %s", name, s.State)
}

// Reset takes back a name that is ahead of the clock, or mends one whose record is damaged.
func (d *Deployment) Reset(ctx context.Context, name string) (Repair, error) {
	s, err := d.find(ctx, name)
	if err != nil {
		return Repair{}, err
	}
	if s.IsDamaged {
		return Repair{fmt.Sprintf("mend the damaged record of %q", name), func(ctx context.Context) error {
			// Nobody knows what it has used, so it needs a term after this one.
			if err := d.SetSide(ctx, s.State, s.state.Side, store.State{Second: max(s.state.Second, d.Clock.Now())}); err != nil {
				return err
			}
			return d.MendEntry(ctx, s.Name, s.Entry)
		}}, nil
	}

	now := d.Clock.Now()
	if s.state.Lead(now) == 0 {
		return Repair{Says: fmt.Sprintf("%q is not ahead of the clock", name)}, nil
	}
	gain := s.state.Lead(max(now, s.state.Floor))
	if gain == 0 {
		return Repair{}, fmt.Errorf("%w: %q is ahead of the clock because an epoch was changed, and a reset would use seconds twice: wait it out",
			errs.Refused, name)
	}
	says := fmt.Sprintf("take %s back to the clock, by %v: new IDs are lower than those minted during the lead", s.whom(name), gain)
	return Repair{says, func(ctx context.Context) error { return d.Store.Reset(ctx, s.State) }}, nil
}

// SetEpoch changes the epoch that a name belongs to. Its IDs still increase, which may put other
// names ahead of the clock: that must be confirmed.
func (d *Deployment) SetEpoch(ctx context.Context, name string, epoch store.Epoch, isConfirmed bool) (Repair, error) {
	s, err := d.find(ctx, name)
	switch {
	case err != nil:
		return Repair{}, err
	case s.IsDamaged:
		return Repair{}, store.Damaged(name)
	case s.Epoch == epoch:
		return Repair{Says: fmt.Sprintf("%q has epoch %s", name, epoch)}, nil
	}

	says := fmt.Sprintf("change the epoch of %q from %s to %s", name, s.Epoch, epoch)
	used := min(s.state.Second, s.Epoch.Midnight(s.Date+1)) - s.Epoch.Unix + epoch.Unix
	lead := store.State{Second: used}.Lead(max(d.Clock.Now(), s.state.Second))
	if lead > 0 {
		says += fmt.Sprintf(", which puts %s %v ahead of the clock until that catches up", s.whom(name), lead)
	}
	return Repair{says, func(ctx context.Context) error {
		if lead > 0 && !s.isAlone && !isConfirmed {
			return fmt.Errorf("%w: this would %s: pass --yes, or leave the name unused for that long first", errs.Refused, says)
		}
		return d.Store.SetEpoch(ctx, s.Name, epoch)
	}}, nil
}

// SetRetention sets how long a name's counts are kept. A day key's TTL is lengthened to match. None is shortened or given one.
func (d *Deployment) SetRetention(ctx context.Context, name string, retention time.Duration) (Repair, error) {
	s, err := d.find(ctx, name)
	if err != nil {
		return Repair{}, err
	}
	span := "for ever"
	if retention > 0 {
		span = fmt.Sprintf("for %.4g days", retention.Hours()/24)
	}
	return Repair{fmt.Sprintf("keep the counts of %q %s", name, span), func(ctx context.Context) error {
		servers, err := d.Servers(ctx)
		if err != nil {
			return err
		}
		found, err := d.FindDays(ctx, servers, s.Start())
		if err != nil {
			return err
		}
		listed, _ := d.Layout.ParseHistory(s.History())
		return store.UntilUnchanged(func() error { return d.setRetention(ctx, s.Name, found.Dates[listed], retention) })
	}}, nil
}

func (d *Deployment) setRetention(ctx context.Context, name keys.Name, dates []store.Date, retention time.Duration) error {
	h, err := d.ReadHistory(ctx, name, dates)
	if err != nil {
		return err
	}
	expiries, err := d.KeyExpiries(ctx, h)
	if err != nil {
		return err
	}

	edit := h.Edit()
	if store.Later(h.Retention, retention) != retention {
		// The keys of earlier days outlast the new retention, and need their unused IDs until they expire.
		edit.SetOldest(h.Epoch.DateAt(h.Now) + 1)
	}
	h.Retention = retention
	edit.SetRetention(retention)
	edit.CopyKeys(h)
	for date, expiry := range expiries {
		if later := store.Later(expiry, h.Expiry(date)); later != expiry {
			edit.SetKeyExpiry(date, later)
		}
	}
	return d.Write(ctx, edit.Done())
}

// CopyCounts brings every history up to date with its day keys, and drops the days that have expired.
func (d *Deployment) CopyCounts(ctx context.Context) (Repair, error) {
	servers, err := d.Servers(ctx)
	if err != nil {
		return Repair{}, err
	}
	if _, _, err := d.Names(ctx, servers); err != nil { // so that a dry run refuses another format too
		return Repair{}, err
	}
	found, err := d.FindDays(ctx, servers, d.Layout.Prefix+":")
	if err != nil {
		return Repair{}, err
	}
	names := slices.Collect(maps.Keys(found.Dates))
	says := fmt.Sprintf("copy the counts of %d names, and drop the copies that have expired", len(names))
	return Repair{says, func(ctx context.Context) error {
		return store.Each(ctx, names, func(ctx context.Context, _ int, name string) error {
			return store.UntilUnchanged(func() error { return d.copyCounts(ctx, d.Layout.Name(name), found.Dates[name]) })
		})
	}}, nil
}

func (d *Deployment) copyCounts(ctx context.Context, name keys.Name, dates []store.Date) error {
	h, err := d.ReadHistory(ctx, name, dates)
	if err != nil {
		return err
	}
	edit := h.Edit()
	edit.CopyKeys(h)
	return d.Write(ctx, edit.Done())
}
