//go:build linux

package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redisid/redisid"
)

// taker takes one number from a name's handle.
type taker func(ctx context.Context, g *redisid.Generator, name string) error

func fromBuffer(ctx context.Context, g *redisid.Generator, name string) error {
	_, err := g.Buffer(name).Next(ctx)
	return err
}

func fromSequence(ctx context.Context, g *redisid.Generator, name string) error {
	_, err := g.Sequence(name).Next(ctx)
	return err
}

// forEach calls f for all names, thousands at once, since on Cluster a new name may wait a second.
func forEach(names []string, f func(ctx context.Context, name string) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var calls errgroup.Group
	calls.SetLimit(5000)
	for _, name := range names {
		calls.Go(func() error { return f(ctx, name) })
	}
	return calls.Wait()
}

func callOnce(g *redisid.Generator, take taker, names []string) error {
	return forEach(names, func(ctx context.Context, name string) error { return take(ctx, g, name) })
}

// timetable calls each handle once a turn, however the others fare. The Generator's timeout bounds each call.
type timetable struct {
	handles []handleState
	stocked atomic.Int64 // handles that have served
	running sync.WaitGroup
	stopped atomic.Bool

	served, failed atomic.Int64
	skipped        atomic.Int64 // because the handle's last call had not returned
}

type handleState struct{ busy, stocked atomic.Bool }

func startCalls(g *redisid.Generator, take taker, names []string) *timetable {
	t := &timetable{handles: make([]handleState, len(names))}
	t.running.Go(func() {
		start, spacing := time.Now(), turn()/time.Duration(len(names))
		for n := 0; !t.stopped.Load(); n++ {
			time.Sleep(time.Until(start.Add(time.Duration(n) * spacing)))
			i := n % len(names)
			t.call(&t.handles[i], func() error { return take(context.Background(), g, names[i]) })
		}
	})
	return t
}

func (t *timetable) call(h *handleState, take func() error) {
	wasBusy := h.busy.Swap(true)
	if wasBusy {
		t.skipped.Add(1)
		return
	}
	t.running.Go(func() {
		defer h.busy.Store(false)
		if take() != nil {
			t.failed.Add(1)
			return
		}
		t.served.Add(1)
		wasStocked := h.stocked.Swap(true)
		if !wasStocked {
			t.stocked.Add(1)
		}
	})
}

// awaitFirstBlocks gives up in the end, since under too much load some handles get none.
func (t *timetable) awaitFirstBlocks() {
	deadline := time.Now().Add(turn() + 3*time.Second)
	for t.stocked.Load() < int64(len(t.handles)) && time.Now().Before(deadline) {
		time.Sleep(5 * time.Millisecond)
	}
}

func (t *timetable) stop() {
	t.stopped.Store(true)
	t.running.Wait()
}

func (t *timetable) String() string {
	text := fmt.Sprintf("%d of %d calls failed", t.failed.Load(), t.failed.Load()+t.served.Load())
	if skipped := t.skipped.Load(); skipped > 0 {
		text += fmt.Sprintf(", and %d were not made because the last still waited", skipped)
	}
	return text
}
