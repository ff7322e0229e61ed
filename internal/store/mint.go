package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/transport"
)

// ErrSideUnknown asks for another attempt with the result of [Store.ReadSide].
var ErrSideUnknown = errors.New("a new state hash must know whether a move is under way")

// Name is a name, with its keys ready to send. It is not safe for concurrent use.
type Name struct {
	Text string
	Keys keys.Name

	history, dayKey any // strings, boxed once
	date            Date
}

// Name returns the Name of text.
func (s *Store) Name(text string) Name {
	k := s.Layout.Name(text)
	return Name{Text: text, Keys: k, history: k.History()}
}

func (n *Name) appendKeys(args []any, date Date) []any {
	if n.dayKey == nil || n.date != date {
		n.dayKey, n.date = n.Keys.Day(date.Time()), date
	}
	return append(args, n.dayKey, n.history)
}

// Minting is a call that reserves IDs of names that share a state hash.
type Minting struct {
	State        string
	Date         Date
	Side         Side // "" unless it is known
	IsKnown      bool // each name has been minted on this date by this Store
	Reservations []Reservation
}

// Reservation is one name's part of a Minting.
type Reservation struct {
	Name *Name
	N    int64

	// The reply sets these.
	First      int64
	Shortfall  int64 // how far the day key was too low
	HasWrapped bool
	Err        error
}

// Size returns how many IDs m asks for.
func (m *Minting) Size() (n int64) {
	for i := range m.Reservations {
		n += m.Reservations[i].N
	}
	return n
}

func (m *Minting) appendKeys(args []any) []any {
	for i := range m.Reservations {
		args = m.Reservations[i].Name.appendKeys(args, m.Date)
	}
	return args
}

func (m *Minting) appendAmounts(args []any) []any {
	for i := range m.Reservations {
		args = append(args, m.Reservations[i].N)
	}
	return args
}

func (m *Minting) sideArg() any {
	if m.Side == "" {
		return "" // which, unlike the field, is boxed without an allocation
	}
	return string(m.Side)
}

// MintCommand builds a call of mint.lua. Its reply goes to [Store.ReadMint].
func (s *Store) MintCommand(m *Minting, seen *Memory) flight.Command {
	names := len(m.Reservations)
	cmd := s.Script("mint").start(m.State, 1+2*names, 10+names)
	args := m.appendKeys(append(cmd.Args, m.State))
	args = append(args, s.epoch, s.zone, int64(m.Date), s.retention)
	args = m.appendAmounts(args)
	args = seen.appendArgs(append(args, m.sideArg()))
	if m.IsKnown {
		args = append(args, "1")
	}
	cmd.Args = args
	return cmd
}

// ReadMint fills in m's Reservations, or returns why there are none. The Header holds either way, unless it is zero.
func (s *Store) ReadMint(m *Minting, reply any, err error) (Header, error) {
	if transport.Code(err) == "WRONGTYPE" {
		return Header{}, wrongType(err, m)
	}
	r := lines(reply, err)
	h := s.readHeader(&r)
	if r.err != nil {
		return h, r.err
	}
	if err := s.refusal(h, r.rest); err != nil {
		return h, err
	}
	for i := range m.Reservations {
		r.fail(s.readReservation(&m.Reservations[i], r.text(), m.Date, h))
	}
	if err := r.end(); err != nil {
		return Header{}, err
	}
	return h, nil
}

// refusal returns the error for a line that answers a whole call, or nil.
func (s *Store) refusal(h Header, line string) error {
	switch word, detail, _ := strings.Cut(line, " "); word {
	case "wait":
		micros := words(detail)
		pause := time.Duration(micros.number()) * time.Microsecond
		return cmp.Or(micros.end(), error(errs.NextSecond{After: h.Now, Pause: pause}))
	case "date":
		return errs.ErrAgain // the Header tells the same
	case "side":
		return ErrSideUnknown
	case "early", "exhausted":
		return cmp.Or(s.Epoch.CheckClock(h.Now), s.Epoch.exhausted(h.Now))
	}
	return nil
}

// readReservation returns an error only for a line that no script gives.
func (s *Store) readReservation(r *Reservation, line string, date Date, h Header) error {
	word, detail, hasDetail := strings.Cut(line, " ")
	first, err := strconv.ParseInt(word, 10, 64)
	if err != nil {
		return s.readRefusal(r, word, detail, date)
	}
	if hasDetail {
		r.Shortfall, err = strconv.ParseInt(detail, 10, 64)
	}
	second := h.Second - s.Epoch.Unix
	if err != nil || first>>32 != second || (first+r.N-1)>>32 != second || h.Second < h.Now {
		return malformed(line)
	}
	r.First = first
	return nil
}

func (s *Store) readRefusal(r *Reservation, word, detail string, date Date) error {
	name := r.Name
	switch word {
	case "again":
		r.HasWrapped, r.Err = true, errs.ErrAgain
	case "epoch":
		its := words(detail)
		r.Err = fmt.Errorf("%w: %q was first used with epoch %s, and this host has %s: use WithEpoch, or run `redisid repair epoch`",
			errs.EpochMismatch, name.Text, Epoch{its.number(), its.number()}, s.Epoch)
		return its.end()
	case "key":
		r.Err = notACounter(name.Keys.Day(date.Time()))
	case "history":
		r.Err = notAHash(name.Keys.History())
	case "damaged":
		r.Err = Damaged(name.Text)
	default:
		return malformed(word)
	}
	return nil
}

// Damaged is the error for a name whose record or tally cannot be read.
func Damaged(name string) error {
	return fmt.Errorf("%w: the record of %q is damaged: run `redisid repair reset`", errs.BadKey, name)
}

func notACounter(key string) error {
	return fmt.Errorf("%w: %s is no counter, or is too large: move it away, or use another name", errs.BadKey, key)
}

func notAHash(key string) error {
	return fmt.Errorf("%w: %s is no hash: move it away", errs.BadKey, key)
}

func wrongType(cause error, m *Minting) error {
	suspects := m.State
	if len(m.Reservations) > 0 {
		suspects += " or " + m.Reservations[0].Name.Keys.History()
	}
	return &transport.Error{Code: transport.Code(cause), Err: notAHash(suspects)}
}

// MayBlameOneName reports whether Redis may have refused a call for the keys of just one of its names.
func MayBlameOneName(err error) bool {
	code := transport.Code(err)
	return code == "NOPERM" || code == "TRYAGAIN" || code == "WRONGTYPE"
}

// ReadSide returns the side that a move has left for new state hashes. It reads the copy in
// the slot of state, so that no other node has to be up.
func (s *Store) ReadSide(ctx context.Context, state string) (Side, error) {
	value, err := s.get(ctx, s.Layout.Side(keys.TagBeside(state)))
	return cmp.Or(Side(value), NoSide), err
}

// HasUnwrappedKey reports whether a name's day is counted under a key with no hash tag, and returns that key.
func (s *Store) HasUnwrappedKey(ctx context.Context, name string, date Date) (key string, found bool, err error) {
	key = keys.Layout{Prefix: s.Layout.Prefix}.Name(name).Day(date.Time())
	value, err := s.get(ctx, key)
	count, _ := strconv.ParseInt(value, 10, 64) // what is no number is no counter
	return key, count > 0, err
}

// get returns "" for a key that is missing or of another type. It uses MGET, since some lent clients make an error of GET's nil.
func (s *Store) get(ctx context.Context, key string) (string, error) {
	values, err := texts(1)(s.command(ctx, "MGET", key))
	if err != nil {
		return "", err
	}
	return values[0], nil
}
