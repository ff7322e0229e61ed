package move

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/store"
)

// split leaves From a share of each sequence, which its maximum enforces, and starts To above it.
func (m *Move) split(ctx context.Context, from *site) ([]Range, error) {
	ranges, err := m.eachSequence(ctx, from, m.findShare)
	if err != nil || m.DryRun {
		return ranges, err
	}
	// Until To's hosts have heard of a share, one could rebuild a lost sequence below it.
	if slices.ContainsFunc(ranges, func(r Range) bool { return r.isUnheard }) {
		flight.Sleep(ctx, cmp.Or(m.Pause, store.NoticeOfRaise))
	}
	return ranges, store.Each(ctx, ranges, func(ctx context.Context, i int, r Range) (err error) {
		ranges[i].After, err = m.grant(ctx, r)
		return aboutSequence(r.Name, err)
	})
}

// findShare sees that To has passed over enough values for From.
func (m *Move) findShare(ctx context.Context, old store.Sequence) (Range, error) {
	there, err := m.arrival(ctx, old, old.Max)
	if err != nil {
		return Range{}, err
	}
	if there != nil && there.Move == store.Abandoned { // its maximum would leave From no share
		return Range{}, fmt.Errorf("%w: on the new Redis it was in a move that was abandoned: run `redisid sequence restore` there with --max first", errs.Refused)
	}
	share, err := m.setAside(ctx, old, there)
	r := Range{Name: old.Name, At: position(old), After: share.Top, share: share}
	r.isNew = old.Move != m.id || old.Max < share.Top
	r.isUnheard = r.isNew && there != nil
	return r, err
}

// grant confines From to its share, if To still has that set aside. It returns where To goes on.
func (m *Move) grant(ctx context.Context, r Range) (after int64, err error) {
	there, err := m.To.Show(ctx, r.Name)
	if err != nil {
		return 0, err
	}
	if r.isNew && there.Aside != r.share {
		return 0, errChangedMeanwhile
	}
	old, err := m.From.Sequence(r.Name).Share(ctx, r.share)
	if err != nil {
		return 0, err
	}

	// From may have gone past a small share meanwhile, and To may have been restored too low.
	after = max(r.share.Top, old.Highest)
	if there.Highest < after {
		_, err = m.To.Sequence(r.Name).Inherit(ctx, m.id, after, there.Limits())
	}
	return after, err
}

var errChangedMeanwhile = fmt.Errorf("%w: the new Redis has changed meanwhile: try again", errs.Unavailable)

// setAside returns From's share. To's hash notes it, so that another try takes no more.
func (m *Move) setAside(ctx context.Context, old store.Sequence, there *store.Sequence) (store.Aside, error) {
	var noted store.Aside
	least, most := position(old), old.Max
	if there != nil {
		noted = there.Aside
		least = max(least, position(*there))
		most = min(most, there.Max)
	}
	current := noted
	if old.Move == m.id {
		least, most = max(least, old.Max), there.Max
		if noted.Move != m.id || noted.Top < old.Max { // To has lost the note
			current = store.Aside{Move: m.id, Bottom: min(position(old), old.Max), Top: old.Max}
		}
	}
	if m.isEnough(old, current) {
		return current, nil
	}

	size, err := m.sizeOfShare(least, most, old.Rate)
	if err != nil || m.DryRun {
		return store.Aside{Move: m.id, Bottom: least, Top: least + size}, err
	}
	q, err := m.To.Sequence(old.Name).SetAside(ctx, m.id, noted, least, size, old.Limits())
	if err == nil && q.Aside.Move != m.id {
		err = errChangedMeanwhile
	}
	return q.Aside, err
}

// isEnough reports whether From can go on in a share that has been set aside.
func (m *Move) isEnough(old store.Sequence, share store.Aside) bool {
	at, size := position(old), share.Top-share.Bottom
	// From may have used a share that it does not know of, and then lost that.
	isAhead := at < share.Bottom || (old.Move == m.id && old.Max < share.Top)
	isForgotten := m.Merge && old.Move != m.id
	isHalfUsed := at-share.Bottom > size/2 || at >= share.Top
	return share.Move == m.id && !isAhead && !isForgotten && !isHalfUsed && m.Share <= size
}

// sizeOfShare is a week of the rate, and at most half of what is left. A sequence that
// may be in an INT column stays within one, if that leaves an hour of the rate.
func (m *Move) sizeOfShare(least, most, rate int64) (int64, error) {
	left := uint64(most) - uint64(min(least, most))
	if uint64(m.Share) > left {
		return 0, fmt.Errorf("%w share of %d: it would pass the maximum, %d", errs.Invalid, m.Share, most)
	}
	size := min(7*24*3600*rate, int64(left/2))
	if small := (math.MaxInt32 - max(least, 0)) / 2; small >= 3600*rate {
		size = min(size, small)
	}
	return cmp.Or(m.Share, size), nil
}
