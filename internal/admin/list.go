package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/store"
)

// Name is a name that has a record.
type Name struct {
	Text string
	store.Record
	State store.State
}

// Listing is what a deployment holds, in order of name.
type Listing struct {
	Names     []Name
	Sequences []store.Sequence
	Damaged   []error
}

// List reads all the names and sequences. It writes nothing.
func (d *Deployment) List(ctx context.Context) (l Listing, err error) {
	servers, err := d.Servers(ctx)
	if err != nil {
		return l, err
	}
	l.Names, l.Damaged, err = d.Names(ctx, servers)
	if err != nil {
		return l, err
	}
	names, hasHash, err := d.SequenceNames(ctx, servers)
	if err != nil {
		return l, err
	}
	sequences, failures := make([]store.Sequence, len(names)), make([]error, len(names))
	err = store.Each(ctx, names, func(ctx context.Context, i int, name string) (err error) {
		sequences[i], err = d.Show(ctx, name)
		if IsNoSequence(err) || errors.Is(err, errs.Refused) || errors.Is(err, errs.BadReply) {
			failures[i] = fmt.Errorf("sequence %q: %w", name, err)
			return nil
		}
		return err
	})
	for i, name := range names {
		if failures[i] == nil {
			l.Sequences = append(l.Sequences, sequences[i])
		} else if hasHash[name] { // else it is some other program's key
			l.Damaged = append(l.Damaged, failures[i])
		}
	}
	return l, err
}

// Expiring says which of a Listing's keys that must last have a TTL.
func (d *Deployment) Expiring(ctx context.Context, l Listing) ([]string, error) {
	groups := [][]string{{d.Layout.Move()}, {keys.SequencesMove}} // of keys that the first one leads to
	if !d.Layout.Tagged {
		groups = append(groups, []string{d.Layout.State("")})
	}
	for _, name := range l.Names {
		groups = append(groups, []string{name.State.Key, d.Layout.Name(name.Text).History()})
	}
	for _, q := range l.Sequences {
		counter, hash := d.Layout.Sequence(q.Name)
		groups = append(groups, []string{counter, hash})
	}
	found := make([][]string, len(groups))
	err := store.Each(ctx, groups, func(ctx context.Context, i int, group []string) error {
		ttls, err := d.TTLs(ctx, group[0], group[1:]...)
		for k, ttl := range ttls {
			if ttl >= 0 {
				found[i] = append(found[i], fmt.Sprintf("%q has a TTL", group[k]))
			}
		}
		return err
	})
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(found...)))), err
}

// IsNoSequence reports whether err says that a name's keys are missing, or hold something else.
func IsNoSequence(err error) bool {
	return errors.Is(err, errs.BadKey) || errors.Is(err, errs.NoSequence)
}

// Show reads a sequence that hosts may use.
func (d *Deployment) Show(ctx context.Context, name string) (store.Sequence, error) {
	q, err := d.Sequence(name).Show(ctx)
	if q.IsRetired {
		return q, errs.ErrRetired
	}
	return q, err
}

// CheckNewSequence refuses to have a sequence made on a deployment that is leaving, where it would have no share.
func (d *Deployment) CheckNewSequence(ctx context.Context, name string) error {
	areLeaving, err := d.AreSequencesLeaving(ctx)
	if err != nil || !areLeaving {
		return err
	}
	_, err = d.Show(ctx, name)
	return d.ExplainMissing(ctx, name, err)
}

// Names returns those that have a record, in order, and an error for each whose record is damaged.
func (d *Deployment) Names(ctx context.Context, servers []store.Server) (names []Name, damaged []error, err error) {
	states, err := d.StateKeys(ctx, servers)
	if err != nil {
		return nil, nil, err
	}
	found, failures := make([][]Name, len(states)), make([][]error, len(states))
	err = store.Each(ctx, states, func(ctx context.Context, i int, key string) error {
		state, entries, err := d.ReadEntries(ctx, key)
		for text, entry := range entries {
			if entry.IsDamaged {
				failures[i] = append(failures[i], store.Damaged(text))
			} else {
				found[i] = append(found[i], Name{text, entry.Record, state})
			}
		}
		return err
	})
	names = slices.Concat(found...)
	slices.SortFunc(names, func(a, b Name) int { return strings.Compare(a.Text, b.Text) })
	return names, slices.Concat(failures...), err
}
