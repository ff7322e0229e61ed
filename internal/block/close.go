package block

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
)

const (
	// closePatience is how long Close goes on while Redis answers nothing.
	closePatience = 2 * time.Second
	// closeAtOnce is how many Groups report at a time.
	closeAtOnce = 64
)

// Close drops what the Dispensers hold, and reports the last of their use. It returns why
// some of that may not have been counted. No Redeem may be under way, or follow.
func Close(dispensers []*Dispenser) error {
	for _, d := range dispensers {
		d.mu.Lock()
		d.isClosed = true
		d.startLease(noLease)
		d.mu.Unlock()
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stall := time.AfterFunc(closePatience, cancel)
	defer stall.Stop()
	var reports errgroup.Group
	reports.SetLimit(closeAtOnce)
	for g, members := range counted(dispensers) {
		reports.Go(func() error {
			return g.reportAll(ctx, members, func() { stall.Reset(closePatience) })
		})
	}
	return reports.Wait()
}

// counted returns the Dispensers whose use is counted, by Group.
func counted(dispensers []*Dispenser) map[*Group][]*Dispenser {
	members := map[*Group][]*Dispenser{}
	for _, d := range dispensers {
		if d.group.counter != nil {
			members[d.group] = append(members[d.group], d)
		}
	}
	return members
}

func (g *Group) reportAll(ctx context.Context, dispensers []*Dispenser, progress func()) error {
	began := flight.Now()
	select {
	case g.turns <- struct{}{}:
	case <-ctx.Done():
		return flight.ErrTimeout
	}
	defer func() { <-g.turns }()
	if g.hasAnsweredSince(began) {
		progress()
	}

	for batch := range slices.Chunk(dispensers, fullBatch) {
		requests := make([]*Request, len(batch))
		for i, d := range batch {
			requests[i] = d.request(flight.Now(), false)
		}
		err := g.report(ctx, requests)
		for _, r := range requests {
			r.dispenser.mu.Lock()
			r.dispenser.takeBack(r.Used)
			r.dispenser.mu.Unlock()
		}
		if err != nil {
			return err
		}
		progress()
	}
	return nil
}

func (g *Group) report(ctx context.Context, requests []*Request) (cause error) {
	for {
		err := g.counter.Report(ctx, requests)
		if err == nil || errs.Lasting(err) {
			return err
		}
		if ctx.Err() == nil {
			cause = err
		}
		if !flight.Sleep(ctx, retryAfter) {
			return cmp.Or(cause, flight.ErrTimeout)
		}
	}
}

// Uncounted returns how many numbers were handed out and not reported. The Dispensers
// must be closed, and so must their Scope.
func Uncounted(dispensers []*Dispenser) (total int64) {
	for g, members := range counted(dispensers) {
		n, _ := g.counter.Undelivered()
		for _, d := range members {
			d.mu.Lock()
			for _, use := range d.used {
				n += use.N
			}
			d.mu.Unlock()
		}
		total += max(n, 0)
	}
	return total
}
