package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
)

const (
	receiptLife = time.Hour
	// lastReceiptLife only has to outlast the retries of Close.
	lastReceiptLife = 10 * time.Second
)

// ErrReceiptLost means that Redis may have lost reservations. Nothing was written.
var ErrReceiptLost = errors.New("Redis has lost the receipt for what Buffers hold") //nolint:staticcheck // a name

// Receipt proves that Redis still has what it reserved for a host's Buffers: see
// scripts/include/receipt.lua. It may have one call in the air at a time.
type Receipt struct {
	state, key       string
	serial, answered int64
}

// NewReceipt returns a Receipt that Redis has never seen.
func NewReceipt(state string) Receipt {
	return Receipt{state: state, key: keys.Receipt(state, rand.Text()[:16])}
}

// Use says how many more of a day's IDs were handed out. N may be negative, to correct an earlier one.
type Use struct {
	Name string
	Date Date
	N    int64
}

// HoldCommand builds a call of hold.lua, for [Store.Hold].
func (s *Store) HoldCommand(m *Minting, seen *Memory, receipt *Receipt, report []Use) flight.Command {
	names := len(m.Reservations)
	cmd := s.Script("hold").start(m.State, 2+2*names+len(report), 13+names+2*len(report))
	args := m.appendKeys(append(cmd.Args, m.State, receipt.key))
	args = s.appendHistories(args, report)
	args = append(args, s.epoch, s.zone, int64(m.Date), s.retention, m.sideArg())
	args = receipt.appendArgs(seen.appendArgs(args), receiptLife)
	args = m.appendAmounts(append(args, int64(names)))
	cmd.Args = appendUses(args, report)
	return cmd
}

// Hold sends a HoldCommand, and reads its reply as [Store.ReadMint] does. Without an error the report has been counted.
func (s *Store) Hold(ctx context.Context, cmd flight.Command, m *Minting, receipt *Receipt) (Header, error) {
	reply, err := s.do(ctx, m.Size(), cmd)
	if lines(reply, err).rest == "receipt" {
		return Header{}, ErrReceiptLost
	}
	h, err := s.ReadMint(m, reply, err)
	if err == nil {
		receipt.answered = receipt.serial
	}
	return h, err
}

// ReportUse runs report.lua.
func (s *Store) ReportUse(ctx context.Context, receipt *Receipt, report []Use) error {
	cmd := s.Script("report").start(receipt.state, 2+len(report), 3+2*len(report))
	args := s.appendHistories(append(cmd.Args, receipt.state, receipt.key), report)
	cmd.Args = appendUses(receipt.appendArgs(args, lastReceiptLife), report)
	r := lines(s.do(ctx, 0, cmd))
	switch {
	case r.err != nil:
		return r.err
	case r.rest == "receipt":
		return ErrReceiptLost
	case r.rest != "counted":
		return malformed(r.rest)
	}
	receipt.answered = receipt.serial
	return nil
}

// appendArgs gives the call the next serial.
func (r *Receipt) appendArgs(args []any, life time.Duration) []any {
	r.serial++
	return append(args, r.serial, r.answered, int64(life/time.Second))
}

func (s *Store) appendHistories(args []any, report []Use) []any {
	for _, use := range report {
		args = append(args, s.Layout.Name(use.Name).History())
	}
	return args
}

func appendUses(args []any, report []Use) []any {
	for _, use := range report {
		args = append(args, int64(use.Date), use.N)
	}
	return args
}
