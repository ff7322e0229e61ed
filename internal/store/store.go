// Package store knows what redisid keeps in Redis. It has one typed function for each
// script, and nothing outside it knows the place of an argument or the name of a field.
package store

import (
	"context"
	"time"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/transport"
)

// Format is that of a state hash and of a sequence's hash.
const Format = "2"

// Config is fixed for a Store's life.
type Config struct {
	Script    func(name string) Script
	Transport transport.Transport
	Scope     *flight.Scope
	Report    *report.Reporter
	Layout    keys.Layout
	Epoch     Epoch
	Retention time.Duration // 0 for ever
}

// Store is one deployment. Each of its functions makes one attempt, unless it comes from [Store.Retrying].
type Store struct {
	Config
	// Clock follows whichever server answered last.
	Clock *Clock
	// RaiseNotice is how long a sequence's raise waits for hosts to hear of it.
	RaiseNotice time.Duration

	retry                  Retry // nil for one attempt
	epoch, zone, retention any   // as arguments, boxed once
}

// Retry repeats an attempt until it succeeds, fails for good or runs out of time.
type Retry func(ctx context.Context, attempt func(context.Context) error) error

// New returns a Store that has not yet met its server.
func New(config Config) *Store {
	s := &Store{Config: config, Clock: new(Clock), RaiseNotice: NoticeOfRaise}
	s.Clock.guess(time.Now())
	s.epoch, s.zone = text(config.Epoch.Unix), text(config.Epoch.Zone)
	s.retention = text(int64(config.Retention / time.Second))
	return s
}

// Retrying returns the same Store, but sending each command until it is answered.
func (s *Store) Retrying(retry Retry) *Store {
	retrying := *s
	retrying.retry = retry
	return &retrying
}

// do sends a command that asks for size numbers.
func (s *Store) do(ctx context.Context, size int64, cmd flight.Command) (reply any, err error) {
	attempt := func(ctx context.Context) error {
		reply, err = s.Report.Time(size, func() (any, error) {
			return refusalAsReply(s.Transport.Do(ctx, cmd))
		})
		return err
	}
	if s.retry == nil {
		err = attempt(ctx)
	} else {
		err = s.retry(ctx, attempt)
	}
	return reply, err
}

// run calls a script. The first key routes it.
func (s *Store) run(ctx context.Context, script string, keys []string, args ...any) (any, error) {
	return s.do(ctx, 0, s.Script(script).call(keys, args...))
}

// command sends a command of Redis's own.
func (s *Store) command(ctx context.Context, name, key string, args ...any) (any, error) {
	return s.do(ctx, 0, flight.Command{Key: key, Name: name, Args: append([]any{key}, args...)})
}
