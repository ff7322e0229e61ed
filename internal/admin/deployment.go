// Package admin is what an operator does to one deployment: it lists and repairs.
package admin

import (
	"context"
	"strings"

	"github.com/redisid/redisid/internal/store"
	"github.com/redisid/redisid/internal/upgrade"
)

// Deployment is reached through a Generator's connections. Its Store sends each command until it is answered.
type Deployment struct {
	*store.Store
	// Direct is the Generator's own Store, which makes single attempts.
	Direct *store.Store
	// Retry is what the Store repeats a command with.
	Retry    store.Retry
	Upgrader *upgrade.Upgrader
}

// New returns the Deployment behind a Store.
func New(direct *store.Store, retry store.Retry, upgrader *upgrade.Upgrader) *Deployment {
	d := &Deployment{Direct: direct, Retry: retry, Upgrader: upgrader}
	d.Store = direct.Retrying(func(ctx context.Context, attempt func(context.Context) error) error { return d.Retry(ctx, attempt) })
	return d
}

// Of returns the Deployment of a *redisid.Generator. The root package sets it, and so
// lends the command what it does not export.
var Of func(generator any) *Deployment

// Script is lent in the same way.
var Script func(name string) store.Script

// DayKeys is what a scan has found of names' days.
type DayKeys struct {
	// Dates has those of each name's day keys. A name that has only a history has none.
	Dates map[string][]store.Date
	// Nested has how the names start that are really those of a longer prefix, as with icr:eu beside icr.
	Nested map[string]bool
}

// FindDays scans for the day keys and histories that start with the given text.
func (d *Deployment) FindDays(ctx context.Context, servers []store.Server, start string) (DayKeys, error) {
	found := DayKeys{map[string][]store.Date{}, map[string]bool{}}
	err := d.Scan(ctx, servers, store.EscapeGlob(start)+"*", func(key string) {
		if name, date, ok := d.Layout.ParseDay(key); ok {
			found.Dates[name] = append(found.Dates[name], store.DateOf(date))
		} else if name, ok := d.Layout.ParseHistory(key); ok && found.Dates[name] == nil {
			found.Dates[name] = []store.Date{}
		} else if rest, ok := strings.CutSuffix(key[len(d.Layout.Prefix)+1:], "state"); ok {
			if nested, _, _ := strings.Cut(rest, "{"); nested != "" {
				found.Nested[nested] = true
			}
		}
	})
	return found, err
}
