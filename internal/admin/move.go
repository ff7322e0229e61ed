package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/stored"
)

// mostSkew bounds how far ahead of the new clock a move can leave a name, in seconds.
const mostSkew = 60

// Move takes a fleet from one deployment to another. Nothing repeats, because:
//
//  1. From Start on, each side keeps to its own half of an ID's low 32 bits, and to its
//     own range of each sequence, so no process has to run meanwhile. The low side also
//     keeps its offset, which parts it from a side that has lost all its data.
//  2. Whenever a side takes up bits that the other has used, its names are first put past
//     the other's last second.
//  3. Finish makes From refuse every call before it lets To have all the bits.
//
// Every step may be made twice. Finish is the same in both directions, so it also calls a move off.
type Move struct {
	From, To    *Store
	DryRun      bool
	NoSequences bool
	Merge       bool          // Start may go ahead though To has some of From's names
	Confirmed   bool          // Finish may call the move off though hosts are on its new side
	Share       int64         // of each sequence, for From; 0 to work it out
	Pause       time.Duration // for stragglers' Buffers to report what they handed out; 0 for the default

	id string
}

// Summary is what a step did, or would do.
type Summary struct {
	Names     int
	InUse     []string // at Finish, the names that From minted in the last minute
	Days, IDs int64    // at Finish, the counts added to To's
	Sequences []Range
}

// Range says where a sequence goes on.
type Range struct {
	Name  string
	At    int64 // on From
	After int64 // To gives values above this, and From none
}

// Start readies both sides for hosts to mint on either.
func (m *Move) Start(ctx context.Context) (sum Summary, err error) {
	from, to, err := m.survey(ctx, true)
	if err != nil {
		return sum, err
	}
	if skew := m.From.Now() - m.To.Now(); max(skew, -skew) > mostSkew {
		return sum, fmt.Errorf("%w: the two servers' clocks are %v apart: set them first", errs.Clock, (time.Duration(skew) * time.Second).Abs())
	}
	switch {
	case m.Merge && from.plan.isFree() && to.plan.role == arriving: // From has forgotten
		m.id = to.plan.id
	case from.plan.role == planned || from.plan.role == leaving:
		m.id = from.plan.id
	default:
		m.id = rand.Text()
	}
	// All that could be refused is found before anything is written.
	trial := *m
	trial.DryRun, sum.Names = true, len(from.names)
	if err := m.checkFree(from, to); err != nil {
		return sum, err
	}
	if sum.Sequences, err = trial.eachSequence(ctx, from, trial.split); err != nil || m.DryRun {
		return sum, err
	}

	if err := m.pair(ctx, from, to); err != nil {
		return sum, err
	}
	if err := m.From.setSide(ctx, from.servers, stored.Low); err != nil {
		return sum, err
	}
	if err := m.To.setSide(ctx, to.servers, stored.High); err != nil {
		return sum, err
	}
	if err := m.putPast(ctx, from, to, stored.High); err != nil {
		return sum, err
	}
	if !m.NoSequences { // only now can no more be created
		if from.sequences, _, err = m.From.sequenceNames(ctx, from.servers); err != nil {
			return sum, err
		}
	}
	sum.Sequences, err = m.eachSequence(ctx, from, m.split)
	return sum, err
}

// Finish retires From, and adds its counts to To's.
func (m *Move) Finish(ctx context.Context) (sum Summary, err error) {
	from, to, err := m.survey(ctx, false)
	if err != nil {
		return sum, err
	}
	if err := m.checkPaired(from.plan, to.plan); err != nil {
		return sum, err
	}
	for _, name := range from.names {
		if name.Time().Unix() > m.From.Now()-60 {
			sum.InUse = append(sum.InUse, name.Text)
		}
	}
	if !m.DryRun {
		if from.plan.role == arriving && len(sum.InUse) > 0 && !m.Confirmed {
			return sum, fmt.Errorf("%w: this would call the move off and retire its new side, which minted %q in the last minute: "+
				"swap the URLs, or pass --yes", errs.Refused, sum.InUse[0])
		}
		if err := m.From.retire(ctx, from); err != nil {
			return sum, err
		}
	}
	if sum.Sequences, err = m.eachSequence(ctx, from, m.handOver); err != nil {
		return sum, err
	}
	if !m.DryRun && !flight.Sleep(ctx, cmp.Or(m.Pause, hostsNotice)) {
		return sum, ctx.Err()
	}
	sum.Names = len(from.names)
	if sum.Days, sum.IDs, err = m.addCounts(ctx, from, to); err != nil || m.DryRun {
		return sum, err
	}
	if err := m.putPast(ctx, from, to, ""); err != nil {
		return sum, err
	}
	if err := m.To.setSide(ctx, to.servers, stored.All); err != nil {
		return sum, err
	}
	return sum, m.To.setPlan(ctx, &to.plan, plan{arrived, m.id})
}

// Abandon ends a move whose other side is lost for good, and returns the sequences that
// must be restored: the other side may have given any value above their ranges.
func (s *Store) Abandon(ctx context.Context, dryRun bool) (capped []string, err error) {
	h, err := s.survey(ctx)
	if err != nil {
		return nil, err
	} else if h.plan.isFree() {
		return nil, fmt.Errorf("%w: this Redis is in no move", errs.Refused)
	}
	if capped, err = s.abandonSequences(ctx, h, dryRun); err != nil || dryRun {
		return capped, err
	}
	if h.plan.role == retired {
		if err := s.setFormat(ctx, h.servers, stored.All, stored.Format); err != nil {
			return nil, err
		}
	}
	if err := s.setSide(ctx, h.servers, stored.All); err != nil {
		return nil, err
	}
	return capped, s.setPlan(ctx, &h.plan, plan{})
}

// holdings is what one side had when a step began.
type holdings struct {
	plan      plan
	servers   []Server
	names     []Name
	byField   map[string]Name
	sequences []string
}

func (s *Store) survey(ctx context.Context) (h *holdings, err error) {
	h = &holdings{byField: map[string]Name{}}
	if h.plan, err = s.plan(ctx); err != nil {
		return nil, err
	}
	if h.servers, err = s.Servers(ctx); err != nil {
		return nil, err
	}
	var damaged []error
	if h.names, damaged, err = s.names(ctx, h.servers); err != nil || len(damaged) > 0 {
		return nil, errors.Join(append(damaged, err)...)
	}
	for _, name := range h.names {
		h.byField[s.Layout.Name(name.Text).Field] = name
	}
	h.sequences, _, err = s.sequenceNames(ctx, h.servers)
	return h, err
}

// survey reads both sides, and sees that To could mint each of From's names.
func (m *Move) survey(ctx context.Context, fromMustMint bool) (from, to *holdings, err error) {
	if from, err = m.From.survey(ctx); err == nil && fromMustMint {
		err = m.From.Retry(ctx, m.From.Ping)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the old Redis: %w", err)
	}
	if err = m.To.Retry(ctx, m.To.Ping); err == nil {
		to, err = m.To.survey(ctx)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the new Redis: %w", err)
	}
	if m.NoSequences {
		from.sequences = nil
	}
	for _, name := range from.names {
		if there, ok := to.byField[m.To.Layout.Name(m.spell(name.Text, to)).Field]; ok && there.EpochText != name.EpochText {
			return nil, nil, fmt.Errorf("%w: %q has epoch %s on the old Redis and %s on the new: run `redisid repair epoch` on the wrong one",
				errs.EpochMismatch, name.Text, name.EpochText, there.EpochText)
		}
	}
	return from, to, nil
}

// spell returns From's name as hosts pass it to To. Where tags are needed, order and {order} are one name.
func (m *Move) spell(name string, to *holdings) string {
	wrapped := "{" + name + "}"
	if _, used := to.byField[m.To.Layout.Name(wrapped).Field]; used && m.From.Layout.Name(wrapped).Unwrapped == name {
		return wrapped
	}
	return name
}
