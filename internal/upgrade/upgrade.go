// Package upgrade migrates format 1, and is all that knows it.
//
//  1. Every hash is first given a format that no host knows, so none mints from it meanwhile.
//  2. Each later step is one script call, on condition that the hash is at the stage that it was
//     worked out for. So an upgrade can be cut short and run again, or run by many at once.
//  3. A hash gets format 2 only when all of it has been converted.
package upgrade

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/redisid/redisid/internal/store"
	"github.com/redisid/redisid/internal/transport"
)

// The values of a hash's field `format`, on the way to store.Format.
const (
	first     = "1"
	arriving  = "1+move"
	retired   = store.RetiredNote
	fenced    = "1, being upgraded"     // the field `was` has the value before
	converted = "1, being upgraded (2)" // a state hash has its term, and its names are next
)

func isOld(format string) bool {
	return slices.Contains([]string{first, arriving, retired, fenced, converted}, format)
}

// Run upgrades what a Survey found. Hosts of earlier releases are refused from its first step on.
func (u *Upgrader) Run(ctx context.Context, survey *Survey) error {
	err := store.Each(ctx, survey.hashes, func(ctx context.Context, _ int, h hash) error {
		return u.atEachStage(ctx, h.key, u.fence)
	})
	if err != nil {
		return err
	}
	return store.Each(ctx, survey.hashes, func(ctx context.Context, _ int, h hash) error {
		if h.isState {
			return u.atEachStage(ctx, h.key, u.convertState)
		}
		return u.atEachStage(ctx, h.key, u.convertSequence)
	})
}

// atEachStage makes a step with a hash's present format, and again whenever that has changed meanwhile.
func (u *Upgrader) atEachStage(ctx context.Context, key string, step func(ctx context.Context, key, format string) error) error {
	return store.UntilUnchanged(func() error {
		f, err := u.store.Fields(ctx, key, "format")
		if err != nil || !isOld(f[0]) {
			return err
		}
		err = step(ctx, key, f[0])
		if transport.Code(err) == "FORMAT" {
			return store.ErrChanged
		}
		return err
	})
}

// at starts a Batch on a hash that must have the given format.
func at(key, format string) *store.Batch { return store.NewBatch(key, format).Given("format", format) }

func (u *Upgrader) fence(ctx context.Context, key, format string) error {
	if format == fenced || format == converted {
		return nil
	}
	return u.store.Write(ctx, at(key, format).Add("HSET", key, "format", fenced, "was", format))
}

// thenNextStage takes the outcome of a step after which the hash needs another.
func thenNextStage(err error) error { return cmp.Or(err, store.ErrChanged) }

// read returns fields of a hash by name. One that is missing is "".
func (u *Upgrader) read(ctx context.Context, key string, fields ...any) (map[string]string, error) {
	values, err := u.store.Fields(ctx, key, fields...)
	byName := make(map[string]string, len(values))
	for i, value := range values {
		byName[fields[i].(string)] = value
	}
	return byName, err
}

// integer and number give 0 for a field that is missing.
func integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}
