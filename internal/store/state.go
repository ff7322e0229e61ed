package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/keys"
)

// State is a state hash, as an operator reads it: see scripts/include/term.lua and days.lua.
type State struct {
	Key           string
	Second, Floor int64
	Used          int64 // the last second in which hosts are known to have used it, or 0
	Side          Side
}

// Lead returns how far the state hash is ahead of the clock, or 0 if that is too little to matter.
func (s State) Lead(now int64) time.Duration {
	if lead := s.Second - now; lead > LargeLead {
		return time.Duration(lead) * time.Second
	}
	return 0
}

func numberOrZero(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Entry is a name's fields in its state hash.
type Entry struct {
	Record
	IsDamaged bool
	record    string
	tallies   map[Record]string
}

func tallyField(record Record, history string) string { return record.String() + " " + history }

// ReadEntries reads a state hash in short steps, and returns its entries by name.
func (s *Store) ReadEntries(ctx context.Context, key string) (State, map[string]*Entry, error) {
	fields := map[string]string{}
	err := s.ScanFields(ctx, key, Format, "*", func(page map[string]string) error {
		maps.Copy(fields, page)
		return nil
	})
	state := State{key, numberOrZero(fields["second"]), numberOrZero(fields["floor"]), numberOrZero(fields["minted"]), NoSide}
	if numberOrZero(fields["calls"]) > 0 {
		state.Used = state.Second
	}
	if term, err := parseTerm(fields["term"]); err == nil { // minting replaces one that is damaged
		state.Side = term.Side
	}

	entries := map[string]*Entry{}
	for field, value := range fields {
		if name, isRecord := s.Layout.ParseHistory(field); isRecord {
			record, isWhole := parseRecord(value)
			entries[name] = &Entry{Record: record, IsDamaged: !isWhole, record: value, tallies: map[Record]string{}}
		}
	}
	for field, value := range fields {
		parts := strings.SplitN(field, " ", 4)
		name, _ := s.Layout.ParseHistory(parts[len(parts)-1])
		record, isTally := parseRecord(strings.Join(parts[:len(parts)-1], " "))
		if entry := entries[name]; entry != nil && isTally {
			entry.tallies[record] = value
			entry.IsDamaged = entry.IsDamaged || !isCount(value)
		}
	}
	return state, entries, err
}

func isCount(text string) bool {
	_, err := strconv.ParseUint(text, 10, 53)
	return err == nil
}

// MendEntry deletes what is damaged in a name's entry. A record comes back from its tally, whose field starts with it.
func (s *Store) MendEntry(ctx context.Context, name keys.Name, e *Entry) error {
	b := on(name.State).Given(name.History(), e.record)
	if _, isWhole := parseRecord(e.record); !isWhole {
		b.Add("HDEL", name.State, name.History())
		for record := range e.tallies {
			b.Add("HSET", name.State, name.History(), record.String())
		}
	}
	for record, tally := range e.tallies {
		if !isCount(tally) {
			b.Add("HDEL", name.State, tallyField(record, name.History()))
		}
	}
	return s.Write(ctx, b)
}

// AddRecord gives a name a record, unless it has one.
func (s *Store) AddRecord(ctx context.Context, name keys.Name, record Record) error {
	err := s.Write(ctx, on(name.State).Given(name.History(), "").PutRecord(name, record))
	if errors.Is(err, ErrChanged) {
		return nil
	}
	return err
}

// PutRecord has b write a name's record.
func (b *Batch) PutRecord(name keys.Name, record Record) *Batch {
	return b.Add("HSET", name.State, name.History(), record.String())
}

// PutDamagedRecord has b write a record that no script reads.
func (b *Batch) PutDamagedRecord(name keys.Name) *Batch {
	return b.Add("HSET", name.State, name.History(), "damaged")
}

// PutTally has b write the tally of a record's day.
func (b *Batch) PutTally(name keys.Name, record Record, count int64) *Batch {
	return b.Add("HSET", name.State, tallyField(record, name.History()), count)
}

// Writer is the server that last wrote a hash: see scripts/include/server.lua.
type Writer struct{ Identity, Process string }

// Lineage returns the words by which a hash knows the servers that last wrote it. A copy has the same.
func (s *Store) Lineage(ctx context.Context, hash string) ([]string, error) {
	words, err := s.Fields(ctx, hash, "server", "process", "replaced")
	return slices.DeleteFunc(words, func(word string) bool { return word == "" || word == none }), err
}

// PutWriter has b write that to its hash.
func (b *Batch) PutWriter(w Writer) *Batch {
	return b.Add("HSET", b.keys[0], "server", cmp.Or(w.Identity, none), "process", w.Process, "replaced", none)
}

// PutTerm has b write a term to its hash.
func (b *Batch) PutTerm(term Term, second, floor int64) *Batch {
	return b.Add("HSET", b.keys[0], "term", term.String(), "second", second, "calls", "0", "floor", floor)
}

// Reset runs operator/reset.lua.
func (s *Store) Reset(ctx context.Context, state string) error {
	return s.runOnTerm(ctx, "operator/reset", []string{state})
}

// SetEpoch runs operator/epoch.lua.
func (s *Store) SetEpoch(ctx context.Context, name keys.Name, epoch Epoch) error {
	return s.runOnTerm(ctx, "operator/epoch", []string{name.State, name.History()}, epoch.Unix, epoch.Zone)
}

// SetSide runs operator/side.lua. The other side's Second and Floor come from other.
func (s *Store) SetSide(ctx context.Context, state string, side Side, other State) error {
	return s.runOnTerm(ctx, "operator/side", []string{state}, string(side), other.Second, other.Floor)
}

func (s *Store) runOnTerm(ctx context.Context, script string, keys []string, args ...any) error {
	r := lines(s.run(ctx, script, keys, args...))
	s.readHeader(&r)
	return r.end()
}
