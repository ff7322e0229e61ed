// Package move takes a fleet from one deployment to another. Nothing repeats, because:
//
//  1. From Start on, each side keeps to its own half of an ID's low 32 bits, and to its
//     own values of each sequence, so no process has to run meanwhile.
//  2. Whenever a side takes up bits that the other has used, it is first put past the
//     other's last second.
//  3. Finish makes From refuse every call before it lets To have all the bits.
//
// Every step may be made twice. Finish is the same in both directions, so it also calls a move off.
package move

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/mint"
	"github.com/redisid/redisid/internal/store"
)

const (
	// mostSkew bounds how far ahead of the new clock a move can leave a name, in seconds.
	mostSkew = 60
	// hostsNotice is how long a busy host takes to hear of a new side, or to report what it handed out.
	hostsNotice = 2 * mint.SideLasts
	// mostSilence is how many seconds a busy host may go without a heartbeat.
	mostSilence = 3
)

// Move is one step's settings.
type Move struct {
	From, To    *admin.Deployment
	DryRun      bool
	NoSequences bool
	IsAlso      bool          // its prefix moves beside another
	Merge       bool          // Start may go ahead though To has some of From's names
	Copy        bool          // the same, where To began as a copy of From. Start mostly sees that itself.
	Confirmed   bool          // Finish may retire From though hosts use it
	Named       []string      // From's other prefixes that the operator knows of
	Share       int64         // of each sequence, for From; 0 to work it out
	Pause       time.Duration // in place of each wait for hosts, unless 0

	id string
}

// Summary is what a step did, or would do.
type Summary struct {
	Names       int
	IsCopy      bool     // at Start, whether To was taken for one
	IsCalledOff bool     // at Finish, whether From was the move's new side
	InUse       []string // at Finish, some names and sequences that hosts used on From in the last minute
	Days, IDs   int64    // at Finish, the counts added to To's
	Sequences   []Range
}

// Add takes in the Summary of another prefix.
func (s *Summary) Add(other Summary) {
	s.Names += other.Names
	s.IsCopy = s.IsCopy || other.IsCopy
	s.IsCalledOff = s.IsCalledOff || other.IsCalledOff
	s.InUse = append(s.InUse, other.InUse...)
	s.Days += other.Days
	s.IDs += other.IDs
	s.Sequences = append(s.Sequences, other.Sequences...)
}

// Range says where a sequence goes on.
type Range struct {
	Name  string
	At    int64 // on From
	After int64 // To gives values above this, and From none

	share     store.Aside
	isNew     bool // From does not have the share yet
	isUnheard bool // nor may To's hosts know of it
}

// Start readies both sides for hosts to mint on either.
func (m *Move) Start(ctx context.Context) (sum Summary, err error) {
	from, to, err := m.survey(ctx)
	if err != nil {
		return sum, err
	}
	if err := m.From.Retry(ctx, m.From.Direct.Ping); err != nil {
		return sum, fmt.Errorf("the old Redis: %w", err)
	}
	if skew := m.From.Clock.Now() - m.To.Clock.Now(); max(skew, -skew) > mostSkew {
		return sum, fmt.Errorf("%w: the two servers' clocks are %v apart: set them first", errs.Clock, (time.Duration(skew) * time.Second).Abs())
	}
	switch {
	case m.Merge && from.plan.IsFree() && to.plan.Role == store.Arriving: // From has forgotten
		m.id = to.plan.ID
	case from.plan.Role == store.Leaving:
		m.id = from.plan.ID
	case from.plan.Role == store.Planned && to.plan != from.plan: // a copy has the same plan, and only a new id tells them apart
		m.id = from.plan.ID
	default:
		m.id = rand.Text()[:10]
	}

	// All that could be refused is found before anything is written.
	if err := m.checkNotEmpty(ctx, from); err != nil {
		return sum, err
	}
	sum.IsCopy, err = m.checkFree(ctx, from, to)
	if err != nil {
		return sum, err
	}
	if err := m.checkSequencesPlan(from, to); err != nil {
		return sum, err
	}
	trial := *m
	trial.DryRun = true
	sum.Names = len(from.names)
	sum.Sequences, err = trial.split(ctx, from)
	if err != nil || m.DryRun {
		return sum, err
	}

	if err := m.pair(ctx, from, to, sum.IsCopy); err != nil {
		return sum, err
	}
	if err := m.setSide(ctx, from, store.Low); err != nil {
		return sum, err
	}
	if err := m.setSide(ctx, to, store.High); err != nil {
		return sum, err
	}
	if err := m.putPast(ctx, from, to, store.High); err != nil {
		return sum, err
	}
	if err := m.rereadSequences(ctx, from); err != nil {
		return sum, err
	}
	sum.Sequences, err = m.split(ctx, from)
	return sum, err
}

// Finish retires From, and adds its counts to To's.
func (m *Move) Finish(ctx context.Context) (sum Summary, err error) {
	from, to, err := m.survey(ctx)
	if err != nil {
		return sum, err
	}
	if err := checkPaired(from.Layout.Prefix, from.plan, to.plan); err != nil {
		return sum, err
	}
	m.id = from.plan.ID
	if err := m.checkSequencesPlan(from, to); err != nil {
		return sum, err
	}
	sum.Names = len(from.names)
	sum.IsCalledOff = from.plan.Role == store.Arriving || to.plan.Role == store.Leaving
	sum.InUse, err = from.findUse(ctx)
	if err != nil {
		return sum, err
	}
	if len(sum.InUse) > 0 && !m.Confirmed {
		return sum, refuseInUse(from.plan, sum.InUse)
	}

	var reported time.Time // by when hosts have said what they handed out
	if !m.DryRun {
		reported, err = m.retire(ctx, from)
		if err != nil {
			return sum, err
		}
	}
	if sum.IsCalledOff { // only a new side lets hosts make sequences
		if err := m.rereadSequences(ctx, from); err != nil {
			return sum, err
		}
	}
	sum.Sequences, err = m.eachSequence(ctx, from, m.handOver)
	if err != nil {
		return sum, err
	}
	routes, err := findRoutes(ctx, from, to)
	if err != nil {
		return sum, err
	}
	flight.Sleep(ctx, time.Until(reported))
	sum.Days, sum.IDs, err = m.addCounts(ctx, from, routes)
	if err != nil || m.DryRun {
		return sum, err
	}

	if err := m.putPast(ctx, from, to, sideOf(to.plan)); err != nil {
		return sum, err
	}
	if err := m.setSide(ctx, to, store.Both); err != nil {
		return sum, err
	}
	return sum, to.setPlan(ctx, store.Plan{Role: store.Arrived, ID: m.id})
}

// Abandon ends a move whose other side, To, is lost for good. It returns the sequences that
// must be restored: that side may have given any value above their shares.
func (m *Move) Abandon(ctx context.Context) (capped []string, err error) {
	from, err := surveyOne(ctx, m.From)
	if err != nil {
		return nil, err
	}
	if from.plan.IsFree() {
		return nil, fmt.Errorf("%w: this Redis is in no move of the prefix %q", errs.Refused, from.Layout.Prefix)
	}
	from.movesSequences = from.sequencesPlan.ID == from.plan.ID
	capped, err = m.abandonSequences(ctx, from)
	if err != nil || m.DryRun {
		return capped, err
	}
	if err := m.setSide(ctx, from, store.Both); err != nil {
		return nil, err
	}
	return capped, from.setPlan(ctx, store.Plan{})
}

func refuseInUse(plan store.Plan, inUse []string) error {
	what, advice := "the old Redis", "move them to the new one, and wait a minute"
	if plan.Role == store.Arriving {
		what, advice = "the move's new side, which this would retire", "swap the URLs or, to call the move off, take them back and wait a minute"
	}
	return fmt.Errorf("%w: in the last minute hosts have used %s, as for %q: %s; or pass --yes to stop them", errs.Refused, what, inUse[0], advice)
}
