package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/script"
	"github.com/redisid/redisid/internal/sequence"
	"github.com/redisid/redisid/internal/stored"
)

// Name is a name that has a record.
type Name struct {
	Text string
	stored.Record
	forever bool   // its counts are kept
	carried string // the last second that it used under another epoch
}

// Listing is what a deployment holds, in order of name.
type Listing struct {
	Names     []Name
	Sequences []sequence.State
	Damaged   []error
}

// List reads all the names and sequences. It writes nothing.
func (s *Store) List(ctx context.Context) (l Listing, err error) {
	servers, err := s.Servers(ctx)
	if err != nil {
		return l, err
	}
	if l.Names, l.Damaged, err = s.names(ctx, servers); err != nil {
		return l, err
	}
	names, hasHash, err := s.sequenceNames(ctx, servers)
	if err != nil {
		return l, err
	}
	states, failures := make([]sequence.State, len(names)), make([]error, len(names))
	err = each(ctx, names, func(ctx context.Context, i int, name string) (err error) {
		states[i], err = s.Show(ctx, name)
		if isNoSequence(err) || errors.Is(err, errs.Refused) || errors.Is(err, errs.BadReply) {
			failures[i], err = fmt.Errorf("sequence %q: %w", name, err), nil
		}
		return err
	})
	for i, name := range names {
		if failures[i] == nil {
			l.Sequences = append(l.Sequences, states[i])
		} else if hasHash[name] { // else it is some other program's key
			l.Damaged = append(l.Damaged, failures[i])
		}
	}
	return l, err
}

func isNoSequence(err error) bool {
	return errors.Is(err, errs.BadKey) || errors.Is(err, errs.NoSequence)
}

// Show reads one sequence.
func (s *Store) Show(ctx context.Context, name string) (state sequence.State, err error) {
	counter := s.Sequences.Stranger(name)
	err = s.Retry(ctx, func(ctx context.Context) (err error) {
		state, err = counter.Show(ctx)
		return err
	})
	return state, err
}

func (s *Store) sequenceNames(ctx context.Context, servers []Server) (names []string, hasHash map[string]bool, err error) {
	hasHash = map[string]bool{}
	err = s.scan(ctx, servers, "ids[_:]*", func(key string) {
		if name, ok := s.Layout.NameOfSequence(key); ok {
			hasHash[name] = hasHash[name] || strings.HasPrefix(key, "ids:")
		}
	})
	return slices.Sorted(maps.Keys(hasHash)), hasHash, err
}

func (s *Store) names(ctx context.Context, servers []Server) (names []Name, damaged []error, err error) {
	states, err := s.states(ctx, servers)
	if err != nil {
		return nil, nil, err
	}
	found, failures := make([][]Name, len(states)), make([][]error, len(states))
	err = each(ctx, states, func(ctx context.Context, i int, state string) error {
		fields, err := s.recordFields(ctx, state)
		for field, text := range fields {
			name, isName := s.Layout.NameOfField(field)
			if record, ok := stored.ParseRecord(text); isName && ok {
				found[i] = append(found[i], Name{name, record, fields[stored.Kept+field] == "0", fields[stored.Carried+field]})
			} else if isName {
				failures[i] = append(failures[i], damagedRecord(name))
			}
		}
		return err
	})
	names = slices.Concat(found...)
	slices.SortFunc(names, func(a, b Name) int { return strings.Compare(a.Text, b.Text) })
	return names, slices.Concat(failures...), err
}

func damagedRecord(name string) error {
	return fmt.Errorf("%w: the record of %q is damaged: run `redisid repair reset`", errs.BadKey, name)
}

// recordFields reads the records in a state hash, and the other fields but for the ledgers.
func (s *Store) recordFields(ctx context.Context, state string) (map[string]string, error) {
	fields := map[string]string{}
	for cursor := "0"; ; {
		replies, err := s.run(ctx, on(state).add("HSCAN", state, cursor, "MATCH", "[nekc]*:*", "COUNT", "500"))
		if err != nil {
			return nil, err
		}
		reply, _ := replies[0].([]any)
		if len(reply) != 2 {
			return nil, script.Malformed(replies)
		}
		found, err := redis.StringMap(reply[1], nil)
		maps.Copy(fields, found)
		if cursor, err = redis.String(reply[0], err); err != nil || cursor == "0" {
			return fields, err
		}
	}
}
