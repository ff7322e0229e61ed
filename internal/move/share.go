package move

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/store"
)

// split leaves From a share of the sequence, which its maximum enforces, and starts To above it.
func (m *Move) split(ctx context.Context, old store.Sequence) (Range, error) {
	there, err := m.arrival(ctx, old, old.Max)
	if err != nil {
		return Range{}, err
	}
	share, err := m.setAside(ctx, old, there)
	r := Range{old.Name, position(old), share.Top}
	if err != nil || m.DryRun {
		return r, err
	}
	now, err := m.From.Sequence(old.Name).Share(ctx, share)
	if err != nil {
		return r, err
	}

	// From may have gone past a small share meanwhile, and To may have been restored too low.
	r.After = max(share.Top, now.Highest)
	if now.Highest > share.Top || (there != nil && there.Highest < share.Top) {
		_, err = m.To.Sequence(old.Name).Inherit(ctx, m.id, r.After, old.Limits())
	}
	return r, err
}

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
			current = store.Aside{Move: m.id, Floor: min(position(old), old.Max), Top: old.Max}
		}
	}
	if m.isEnough(old, current) {
		return current, nil
	}

	size, err := m.sizeOfShare(least, most, old.Rate)
	if err != nil || m.DryRun {
		return store.Aside{Move: m.id, Floor: least, Top: least + size}, err
	}
	q, err := m.To.Sequence(old.Name).SetAside(ctx, m.id, noted, least, size, old.Limits())
	if err == nil && q.Aside.Move != m.id {
		err = fmt.Errorf("%w: the new Redis has changed meanwhile: try again", errs.Unavailable)
	}
	return q.Aside, err
}

// isEnough reports whether From can go on in a share that has been set aside.
func (m *Move) isEnough(old store.Sequence, share store.Aside) bool {
	at, size := position(old), share.Top-share.Floor
	// From may have used a share that it does not know of, and then lost that.
	isAhead := at < share.Floor || (old.Move == m.id && old.Max < share.Top)
	isForgotten := m.Merge && old.Move != m.id
	isHalfUsed := at-share.Floor > size/2 || at >= share.Top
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
