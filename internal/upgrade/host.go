package upgrade

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/store"
	"github.com/redisid/redisid/internal/transport"
)

const (
	// quiet is how long hosts of earlier releases must have made no call before a host upgrades by itself.
	quiet = 2 * time.Second
	// looks is how many times it waits that long.
	looks = 2
	// rest is how long its refusal stands, so that a fleet of new hosts does not scan without pause.
	rest = 5 * time.Second
)

// Upgrader upgrades one deployment.
type Upgrader struct {
	// IsManual keeps Meet from upgrading. Set it before use.
	IsManual bool

	store    *store.Store
	attempts singleflight.Group
	// Only the attempt under way uses these.
	refusal   error
	refusedAt time.Duration
}

// New takes a Store that retries, and that does not call Meet.
func New(s *store.Store) *Upgrader { return &Upgrader{store: s} }

var formatInError = regexp.MustCompile(`has format ([^.]*)\.`)

// Meet takes the error of a host's call. If that has met format 1, it upgrades the deployment and
// returns errs.ErrAgain, or returns why it did not.
func (u *Upgrader) Meet(ctx context.Context, cause error) error {
	if transport.Code(cause) != "FORMAT" {
		return cause
	}
	var format string
	if all := formatInError.FindAllStringSubmatch(cause.Error(), -1); all != nil {
		format = all[len(all)-1][1] // a key's name comes before it
	}
	switch {
	case !isOld(format):
		return fmt.Errorf("%w: a newer redisid wrote it, so upgrade this program", cause)
	case format == retired:
		return fmt.Errorf("%w; to read or revive its data, run `redisid upgrade` on it", errs.ErrRetired)
	case u.IsManual:
		return fmt.Errorf("%w: the data is in format 1: run `redisid upgrade`", errs.Refused)
	}

	select {
	case result := <-u.attempts.DoChan("", func() (any, error) { return nil, u.attempt() }):
		return result.Err
	case <-ctx.Done():
		return errors.New("the data is in format 1, and this host has not yet upgraded it: wait, or run `redisid upgrade`")
	}
}

// attempt runs under the Scope, and so outlives the callers who give up.
func (u *Upgrader) attempt() error {
	if flight.Now()-u.refusedAt < rest {
		return u.refusal
	}
	err := u.upgradeIfQuiet(u.store.Scope.Context())
	if err == nil {
		return errs.ErrAgain
	}
	u.refusal = fmt.Errorf("the data is in format 1, and this host cannot upgrade it, so run `redisid upgrade`: %w", err)
	if errors.Is(err, errs.Refused) {
		u.refusedAt = flight.Now()
	}
	return u.refusal
}

func (u *Upgrader) upgradeIfQuiet(ctx context.Context) error {
	survey, err := u.Survey(ctx)
	if err != nil {
		return err
	}
	for look := 0; survey.IsInUse; look++ {
		if look == looks {
			return fmt.Errorf("%w: hosts of an earlier release are using it, and would be stopped", errs.Refused)
		}
		survey, err = u.watch(ctx, survey)
		if err != nil {
			return err
		}
	}
	return u.Run(ctx, survey)
}

// watch waits, and surveys again. It tells whether hosts have called meanwhile without the
// server's clock, which may have been set back.
func (u *Upgrader) watch(ctx context.Context, earlier *Survey) (*Survey, error) {
	before := map[string]string{}
	for _, h := range earlier.watched {
		before[h.key] = h.activity
	}
	flight.Sleep(ctx, quiet)
	survey, err := u.survey(ctx, earlier.servers)
	if err != nil {
		return nil, err
	}
	survey.IsInUse = slices.ContainsFunc(survey.watched, func(h hash) bool { return h.isServing() && h.activity != before[h.key] })
	return survey, nil
}
