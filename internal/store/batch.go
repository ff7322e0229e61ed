package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gomodule/redigo/redis"
)

// ErrChanged means that a Batch ran none of its commands.
var ErrChanged = errors.New("another process changed it meanwhile")

// UntilUnchanged repeats what reads, and then writes on condition, until nothing has got in between.
func UntilUnchanged(readAndWrite func() error) error {
	for {
		if err := readAndWrite(); !errors.Is(err, ErrChanged) {
			return err
		}
	}
}

// Batch is a call of operator/batch.lua. Its arguments are strings and int64s.
type Batch struct {
	format     string
	keys       []string
	conditions []any
	commands   []any
}

// NewBatch starts a Batch on a hash, which must have the given format if it has any. All its keys share that one's slot.
func NewBatch(hash, format string) *Batch { return &Batch{format: format, keys: []string{hash}} }

func on(hash string) *Batch { return NewBatch(hash, Format) }

// Given has b run only if a field of its hash has this value, or "" for none.
func (b *Batch) Given(field, value string) *Batch {
	b.conditions = append(b.conditions, field, value)
	return b
}

// Add adds a command.
func (b *Batch) Add(command, key string, args ...any) *Batch {
	// Commands on one key tend to be near each other, and Redis allows a key twice.
	nearby := max(len(b.keys)-3, 0)
	place := len(b.keys) + 1
	if i := slices.Index(b.keys[nearby:], key); i >= 0 {
		place = nearby + i + 1
	} else {
		b.keys = append(b.keys, key)
	}
	b.commands = append(b.commands, int64(len(args)), command, int64(place))
	b.commands = append(b.commands, args...)
	return b
}

// Run returns the replies to b's commands, or ErrChanged.
func (s *Store) Run(ctx context.Context, b *Batch) ([]any, error) {
	args := slices.Concat([]any{b.format, int64(len(b.conditions) / 2)}, b.conditions, b.commands)
	reply, err := s.run(ctx, "operator/batch", b.keys, args...)
	if replies, ok := asRedigo(reply).([]any); ok {
		return replies, nil
	}
	if lines(reply, err).rest == "changed" {
		err = ErrChanged
	} else if err == nil {
		err = malformed(reply)
	}
	return nil, fmt.Errorf("%s: %w", b.keys[0], err)
}

// Write is Run for a Batch whose replies do not matter.
func (s *Store) Write(ctx context.Context, b *Batch) error {
	_, err := s.Run(ctx, b)
	return err
}

// Fields reads fields of a hash, whatever its format. One that is missing is "".
func (s *Store) Fields(ctx context.Context, hash string, names ...any) ([]string, error) {
	return texts(len(names))(s.command(ctx, "HMGET", hash, names...))
}

// ScanFields gives found the fields of a hash that match, about 200 at a time, and some perhaps twice.
func (s *Store) ScanFields(ctx context.Context, hash, format, pattern string, found func(map[string]string) error) error {
	for cursor := "0"; ; {
		replies, err := s.Run(ctx, NewBatch(hash, format).Add("HSCAN", hash, cursor, "MATCH", pattern, "COUNT", "200"))
		if err != nil {
			return err
		}
		page, _ := replies[0].([]any)
		if len(page) != 2 {
			return malformed(replies)
		}
		fields, err := redis.StringMap(page[1], nil)
		cursor, err = redis.String(page[0], err)
		if err != nil {
			return malformed(replies)
		}
		if err := found(fields); err != nil || cursor == "0" {
			return err
		}
	}
}

// texts returns what reads an array of n texts, with "" for each that is missing.
func texts(n int) func(reply any, err error) ([]string, error) {
	return func(reply any, err error) ([]string, error) {
		if err != nil {
			return nil, err
		}
		values, err := redis.Strings(reply, nil)
		if err != nil || len(values) != n {
			return nil, malformed(reply)
		}
		return values, nil
	}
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
