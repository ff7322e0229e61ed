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
	"fmt"
	"slices"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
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

// Survey is what there is to upgrade.
type Survey struct {
	States, Sequences int
	// IsInUse says that hosts of an earlier release may have called in the last two seconds.
	IsInUse bool

	servers []store.Server
	hashes  []hash
}

// hash is one that is not yet in format 2.
type hash struct {
	key, format string
	isState     bool
	lastUse     float64 // by the server's clock
	activity    string  // changes with each call of an earlier release
}

// Survey finds the hashes of the prefix, and those of all sequences, and refuses if they cannot be upgraded. It changes nothing.
func (u *Upgrader) Survey(ctx context.Context) (*Survey, error) {
	s := u.store
	plan, err := s.Fields(ctx, s.Layout.Move(), "plan", "format")
	if err != nil {
		return nil, err
	}
	if isMoving(plan[0]) && plan[1] == "" {
		return nil, errMoving
	}
	servers, err := s.Servers(ctx)
	if err != nil {
		return nil, err
	}
	states, err := s.StateKeys(ctx, servers)
	if err != nil {
		return nil, err
	}
	found := map[string]hash{}
	for _, key := range states {
		found[key] = hash{key: key, isState: true}
	}
	// In any topology's spelling, since a counter that was copied here looks for its old hash.
	if err := s.Scan(ctx, servers, "ids:*:seq", func(key string) { found[key] = hash{key: key} }); err != nil {
		return nil, err
	}

	survey := &Survey{servers: servers}
	for _, h := range found {
		survey.hashes = append(survey.hashes, h)
	}
	if err := u.refresh(ctx, survey); err != nil {
		return nil, err
	}
	return survey, u.checkRights(ctx, servers)
}

func isMoving(plan string) bool {
	var role store.Role
	_, _ = fmt.Sscan(plan, &role) // there may be none
	return role == store.Leaving || role == store.Arriving
}

var errMoving = fmt.Errorf("%w: this Redis is in the middle of a move: finish that with the release that started it, and then run `redisid upgrade`",
	errs.Refused)

// refresh reads each hash of a Survey again, and drops those that need no upgrade.
func (u *Upgrader) refresh(ctx context.Context, survey *Survey) error {
	err := store.Each(ctx, survey.hashes, func(ctx context.Context, i int, h hash) error {
		f, err := u.store.Fields(ctx, h.key, "format", "latest", "calls", "at", "refilled", "move")
		if transport.Code(err) == "WRONGTYPE" { // another program's key
			return nil
		} else if err != nil {
			return err
		}
		h.format, h.activity = f[0], fmt.Sprint(f[1:5])
		h.lastUse = max(number(f[1])+1, number(f[3]), number(f[4]))
		survey.hashes[i] = h
		if h.format == first && f[5] != "" && f[5] != store.Abandoned {
			return errMoving // of another prefix
		}
		return nil
	})
	survey.hashes = slices.DeleteFunc(survey.hashes, func(h hash) bool { return !isOld(h.format) })

	survey.States, survey.Sequences, survey.IsInUse = 0, 0, false
	quietSince := float64(u.store.Clock.Now()) - quiet.Seconds()
	for _, h := range survey.hashes {
		if h.isState {
			survey.States++
		} else {
			survey.Sequences++
		}
		survey.IsInUse = survey.IsInUse || (h.format == first && h.lastUse > quietSince)
	}
	return err
}

// checkRights tries each command that an upgrade or a host needs, since one that is denied later would leave no host able to mint.
func (u *Upgrader) checkRights(ctx context.Context, servers []store.Server) error {
	return store.Each(ctx, servers, func(ctx context.Context, _ int, server store.Server) error {
		key := u.store.Layout.Scratch(keys.TagForSlot(server.Slot))
		b := store.NewBatch(key, "").Add("HSCAN", key, "0").Add("HGETALL", key).Add("TTL", key).Add("EXPIREAT", key, "1")
		b.Add("HDEL", key, "field")
		b.Add("HSET", key, "field", "0").Add("HDEL", key, "field")
		b.Add("HINCRBY", key, "field", "0").Add("HDEL", key, "field")
		return u.store.Write(ctx, b)
	})
}

// Run upgrades what a Survey found. Hosts of earlier releases are refused from its first step on.
func (u *Upgrader) Run(ctx context.Context, survey *Survey) error {
	err := store.Each(ctx, survey.hashes, func(ctx context.Context, _ int, h hash) error {
		return u.atEachStage(ctx, h.key, u.fence)
	})
	if err != nil {
		return err
	}
	// The new term's second is after all that are used, and must not be ahead of the clock for that.
	if survey.IsInUse && !flight.Sleep(ctx, time.Second) {
		return ctx.Err()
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
