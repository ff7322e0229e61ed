package block

import (
	"context"
	"errors"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
)

// retryAfter spaces the renewals of a caller who has stock, and only waits to have it confirmed.
const retryAfter = 50 * time.Millisecond

// waiter is a caller in await.
type waiter struct {
	n        int64   // how many numbers it wants
	wanted   int64   // its part of Dispenser.wanted
	ticket   *Ticket // for a renewal to fill; nil if it wants several
	isInLine bool    // until that is done, or it leaves
	// earlier is the renewal that was under way when it came. Its refusal may be out of date.
	earlier *renewal
}

func (d *Dispenser) want(w *waiter, n int64) {
	d.wanted += n - w.wanted
	w.wanted = n
}

// Redeem returns the ticket's number or a later one, once a renewal allows. After an
// error the ticket is void, and may be redeemed again. ctx must have a deadline.
func (d *Dispenser) Redeem(ctx context.Context, t *Ticket) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.await(ctx, &waiter{n: 1, ticket: t}, func() bool { return d.place(t) }); err != nil {
		d.forfeit(t)
		return 0, err
	}
	return d.serve(*t), nil
}

// TakeN fills numbers, or takes none. It is otherwise like Redeem.
func (d *Dispenser) TakeN(ctx context.Context, numbers []int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := int64(len(numbers))
	if err := d.await(ctx, &waiter{n: n}, func() bool { return d.stock() >= n }); err != nil {
		return err
	}
	// Other callers still take from the current block, so its part comes first and the queue's after.
	for rest := numbers; len(rest) > 0; {
		b := d.current.Load()
		before := b.taken.Add(int64(len(rest))) - int64(len(rest))
		got := max(min(b.size-before, int64(len(rest))), 0)
		for i := range got {
			rest[i] = b.number(before + i + 1)
		}
		rest = rest[got:]
		if len(rest) > 0 && !d.advance() {
			// They took some of it meanwhile.
			if err := d.await(ctx, &waiter{n: int64(len(rest))}, func() bool { return d.stock() > 0 }); err != nil {
				return err
			}
		}
	}
	if d.stock() < d.low {
		d.renew()
	}
	return nil
}

// await waits until there are enough numbers, as inStock tells, that may be served. It unlocks meanwhile.
func (d *Dispenser) await(ctx context.Context, w *waiter, inStock func() bool) error {
	defer func() { w.isInLine = false }()
	arrived := flight.Now()
	if d.renewal != nil && d.renewal.hasLeft {
		w.earlier = d.renewal
	}
	// With stock, the wait is only to learn whether Redis is away. That may take half of the caller's time.
	enough := arrived + patience
	if deadline, ok := ctx.Deadline(); ok {
		enough = min(enough, arrived+time.Until(deadline)/2)
	}

	var failure error
	for {
		isStocked, now := inStock(), flight.Now()
		// However slow the link, a renewal begun since the call is as fresh as can be had.
		if isStocked && (d.mayServeAtOnce(now) || d.lease().age(arrived) <= 0) {
			return nil
		}
		isTooOld := d.isTooOld(d.lease(), now)
		left := min(enough-now, d.group.untilAway(now))
		switch {
		case (!isStocked || isTooOld) && failure != nil:
			return failure
		case !isStocked:
			failure = d.awaitStock(ctx, w)
		case isTooOld:
			failure = d.awaitRenewal(ctx, w, nil)
		case errors.Is(ctx.Err(), context.Canceled):
			return context.Cause(ctx)
		case left <= 0 || ctx.Err() != nil || errs.Lasting(failure):
			return nil
		case failure != nil:
			d.mu.Unlock()
			flight.Sleep(ctx, min(retryAfter, left))
			d.mu.Lock()
			failure = nil
		default:
			failure = d.awaitRenewal(ctx, w, time.After(left))
		}
	}
}

// awaitStock is awaitRenewal for a caller who needs more numbers.
func (d *Dispenser) awaitStock(ctx context.Context, w *waiter) error {
	d.want(w, w.n)
	defer d.want(w, 0)
	if w.ticket != nil && !w.isInLine {
		w.isInLine = true
		d.line = append(d.line, w)
	}
	return d.awaitRenewal(ctx, w, nil)
}

// awaitRenewal waits for the renewal under way, or for a new one.
func (d *Dispenser) awaitRenewal(ctx context.Context, w *waiter, enough <-chan time.Time) (err error) {
	r := d.renew()
	d.group.hurry(r)
	d.mu.Unlock()
	select {
	case <-r.done:
		isOutOfDate := r == w.earlier && errs.Lasting(r.err)
		if !isOutOfDate {
			err = r.err
		}
	case <-enough:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	d.mu.Lock()
	return err
}
