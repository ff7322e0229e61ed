// Package admin is what an operator does to a deployment as a whole: it lists, repairs and moves.
package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sync/errgroup"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/mint"
	"github.com/redisid/redisid/internal/script"
	"github.com/redisid/redisid/internal/sequence"
)

// atOnce is how many commands may be in the air. Hosts' calls queue behind them.
const atOnce = 32

// Scripts are those that a Store runs.
type Scripts struct{ Scan, Batch script.Script }

// Store is one deployment, reached through a Generator's connections.
type Store struct {
	*mint.Engine
	Admin     Scripts
	Sequences *sequence.Client
	// Retry repeats an attempt as the Generator would, but does not greet the server, which writes.
	Retry func(ctx context.Context, attempt func(context.Context) error) error

	skew atomic.Int64 // the server's clock less ours, in seconds; set by Servers
}

// Of returns the Store of a *redisid.Generator. The root package sets it, and so
// lends the command what it does not export.
var Of func(generator any) *Store

// Do sends a command until it is answered.
func (s *Store) Do(ctx context.Context, cmd flight.Command) (reply any, err error) {
	err = s.Retry(ctx, func(ctx context.Context) (err error) {
		reply, err = s.Report.Time(0, func() (any, error) { return s.Transport.Do(ctx, cmd) })
		return err
	})
	return asRedigo(reply), err
}

// asRedigo turns a lent client's strings into the bytes that redigo's helpers want.
func asRedigo(reply any) any {
	switch reply := reply.(type) {
	case string:
		return []byte(reply)
	case []any:
		for i, item := range reply {
			reply[i] = asRedigo(item)
		}
	}
	return reply
}

// each runs f on all the items, several at once, up to the first error.
func each[T any](ctx context.Context, items []T, f func(ctx context.Context, i int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(atOnce, len(items)) {
		group.Go(func() (err error) {
			for i := int(next.Add(1)) - 1; err == nil && i < len(items); i = int(next.Add(1)) - 1 {
				err = f(ctx, i, items[i])
			}
			return err
		})
	}
	return group.Wait()
}

var errChanged = errors.New("another process changed it meanwhile")

// batch is a call of scripts/batch.lua. Its arguments are strings and int64s.
type batch struct {
	keys, conditions, commands []any
}

// on starts a batch whose keys all share a slot with key.
func on(key string) *batch { return &batch{keys: []any{key}} }

// given has the batch run only if a field of its first key has this value, or "" for none.
func (b *batch) given(field, value string) *batch {
	b.conditions = append(b.conditions, field, value)
	return b
}

func (b *batch) add(command, key string, args ...any) *batch {
	// Commands on one key tend to be near each other, and Redis allows a key twice.
	from := max(len(b.keys)-3, 0)
	place := from + slices.Index(b.keys[from:], any(key)) + 1
	if place == from {
		b.keys = append(b.keys, key)
		place = len(b.keys)
	}
	b.commands = append(append(b.commands, int64(len(args)), command, int64(place)), args...)
	return b
}

// run returns the commands' replies, or errChanged. After a lost reply it runs again.
func (s *Store) run(ctx context.Context, b *batch) ([]any, error) {
	cmd := s.Admin.Batch.Command(b.keys[0].(string), len(b.keys), 1+len(b.conditions)+len(b.commands))
	cmd.Args = slices.Concat(cmd.Args, b.keys, []any{int64(len(b.conditions) / 2)}, b.conditions, b.commands)
	reply, err := s.Do(ctx, cmd)
	if replies, ok := reply.([]any); ok {
		return replies, nil
	} else if text, _ := redis.String(reply, nil); text == "changed" {
		err = errChanged
	} else if err == nil {
		err = script.Malformed(reply)
	}
	return nil, fmt.Errorf("%s: %w", b.keys[0], err)
}

// write is run for a batch whose replies do not matter.
func (s *Store) write(ctx context.Context, b *batch) error {
	_, err := s.run(ctx, b)
	return err
}

// writeOnce is write for a batch that gives a field a value by which a second run knows the first.
func (s *Store) writeOnce(ctx context.Context, b *batch, field, value string) error {
	err := s.write(ctx, b)
	if errors.Is(err, errChanged) {
		if found, _ := s.fields(ctx, b.keys[0].(string), field); len(found) == 1 && found[0] == value {
			return nil
		}
	}
	return err
}

// fields reads fields of a hash. One that is missing is "".
func (s *Store) fields(ctx context.Context, hash string, names ...any) ([]string, error) {
	replies, err := s.run(ctx, on(hash).add("HMGET", hash, names...))
	if err != nil {
		return nil, err
	}
	return redis.Strings(replies[0], nil)
}
