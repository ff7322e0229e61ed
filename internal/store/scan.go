package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"
	"github.com/mna/redisc"
	"golang.org/x/sync/errgroup"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/transport"
)

// atOnce is how many of an operator's commands may be in the air. Hosts' calls queue behind them.
const atOnce = 32

// Each runs f on all the items, several at once, up to the first error.
func Each[T any](ctx context.Context, items []T, f func(ctx context.Context, i int, item T) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	progress := progressOf(ctx)
	progress.Total.Add(int64(len(items)))
	for i := 0; i < len(items) && running.Err() == nil; i++ {
		group.Go(func() error {
			defer progress.Done.Add(1)
			return f(running, i, items[i])
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// Server is one primary.
type Server struct {
	Slot     int    // one of its own
	key      string // leads to it, and holds nothing
	identity string
}

// Identify runs operator/identify.lua, which also sets the Store's Clock.
func (s *Store) Identify(ctx context.Context, key string) (string, error) {
	return s.readIdentity(s.run(ctx, "operator/identify", []string{key}))
}

// Servers finds the primaries. A proxy or a lent client does not tell, so it asks who serves each slot.
func (s *Store) Servers(ctx context.Context) ([]Server, error) {
	all := []Server{{key: s.Layout.Scratch("")}}
	if s.Layout.Tagged {
		all = make([]Server, redisc.HashSlots)
		for slot := range all {
			all[slot] = Server{Slot: slot, key: s.Layout.Scratch(keys.TagForSlot(slot))}
		}
	}
	err := Each(ctx, all, func(ctx context.Context, i int, server Server) (err error) {
		all[i].identity, err = s.Identify(ctx, server.key)
		return err
	})

	var servers []Server
	for _, server := range all {
		if !slices.ContainsFunc(servers, func(known Server) bool { return known.identity == server.identity }) {
			servers = append(servers, server)
		}
	}
	return servers, err
}

// EscapeGlob returns the pattern that matches just the given text.
var EscapeGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

// Scan gives found each key that matches, perhaps more than once. Each step takes Redis about a millisecond.
func (s *Store) Scan(ctx context.Context, servers []Server, pattern string, found func(key string)) error {
	for _, server := range servers {
		if err := s.scan(ctx, server, pattern, found); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) scan(ctx context.Context, server Server, pattern string, found func(key string)) error {
	for cursor := "0"; ; {
		reply, err := s.run(ctx, "operator/scan", []string{server.key}, cursor, pattern)
		if err != nil {
			return err
		}
		var identity string
		var page []string
		values, _ := asRedigo(reply).([]any)
		if _, err := redis.Scan(values, &identity, &cursor, &page); err != nil {
			return malformed(reply)
		}
		if identity != server.identity {
			return fmt.Errorf("%w: a server was replaced or restarted during a scan of its keys: try again", errs.Unavailable)
		}
		progressOf(ctx).Total.Add(1)
		progressOf(ctx).Done.Add(1)
		for _, key := range page {
			found(key)
		}
		if cursor == "0" {
			return nil
		}
	}
}

// StateKeys returns the state hashes. The one of an untagged layout need not exist.
func (s *Store) StateKeys(ctx context.Context, servers []Server) ([]string, error) {
	if !s.Layout.Tagged {
		return []string{s.Layout.State("")}, nil
	}
	states := map[string]bool{}
	err := s.Scan(ctx, servers, EscapeGlob(s.Layout.Prefix)+":{*}:state", func(key string) { states[key] = true })
	return slices.Sorted(maps.Keys(states)), err
}

// OtherPrefixes returns those that have a state hash, of any format, and that no move has retired.
func (s *Store) OtherPrefixes(ctx context.Context, servers []Server) ([]string, error) {
	samples := map[string]string{} // a key of each prefix
	if err := s.Scan(ctx, servers, "*:state", func(key string) { samples[keys.PrefixOfState(key)] = key }); err != nil {
		return nil, err
	}
	delete(samples, s.Layout.Prefix)

	prefixes := slices.Sorted(maps.Keys(samples))
	err := Each(ctx, prefixes, func(ctx context.Context, i int, prefix string) error {
		isLive, err := s.isLive(ctx, prefix, samples[prefix])
		if !isLive {
			prefixes[i] = ""
		}
		return err
	})
	return slices.DeleteFunc(prefixes, func(prefix string) bool { return prefix == "" }), err
}

// isLive tells a prefix that hosts can use from one that is retired, and from another program's key.
func (s *Store) isLive(ctx context.Context, prefix, state string) (bool, error) {
	about, err := s.Fields(ctx, state, "about")
	switch code := transport.Code(err); {
	case code == "NOPERM": // nothing rules it out
		return true, nil
	case code == "WRONGTYPE", err == nil && !strings.HasPrefix(about[0], "State of redisid"):
		return false, nil
	case err != nil:
		return false, err
	}
	other := *s
	other.Layout.Prefix = prefix
	plan, err := other.ReadPlan(ctx)
	return plan.Role != Left, err
}

// SequenceNames returns the names that have a counter or a sequence's hash, and which have the latter.
func (s *Store) SequenceNames(ctx context.Context, servers []Server) (names []string, hasHash map[string]bool, err error) {
	hasHash = map[string]bool{}
	err = s.Scan(ctx, servers, "ids[_:]*", func(key string) {
		if name, ok := s.Layout.NameOfSequence(key); ok {
			hasHash[name] = hasHash[name] || !strings.HasPrefix(key, keys.SequencePrefix)
		}
	})
	return slices.Sorted(maps.Keys(hasHash)), hasHash, err
}
