package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func TestMain(m *testing.M) {
	redistest.Parallel(16)
	m.Run()
}

var (
	ctx  = context.Background()
	noon = time.Date(2031, 5, 17, 12, 0, 0, 0, time.UTC)
	utc  redisid.Epoch
)

const (
	day     = 24 * time.Hour
	noonKey = "icr:order:2031:05:17"
	hosts   = 3
)

// scene is a deployment and what befalls it.
type scene struct {
	open   func(host int) (*redisid.Generator, error)
	inject func(*load)

	ordered      bool  // no write is lost, so IDs must increase across hosts
	losesCounter bool  // sequences may have to be restored
	refusal      error // a lasting error that the fault may cause
}

func openURL(url string, opts ...redisid.Option) func(int) (*redisid.Generator, error) {
	return func(int) (*redisid.Generator, error) { return redisid.Open(ctx, url, opts...) }
}

// span is n consecutive values of one name.
type span struct{ first, n int64 }

func (s span) last() int64 { return s.first + (s.n - 1) }

// worker takes values in a loop, and records them all.
type worker struct {
	name      string
	take      func(context.Context) (span, error)
	order     *atomic.Int64 // the highest value of all who must increase together; nil for itself alone
	unordered bool          // no order is promised
	pause     time.Duration
	quota     int64 // successes that show it to be served by Redis, and not from memory

	successes atomic.Int64
	spans     []span
}

// load is workers at work.
type load struct {
	t       *testing.T
	scene   scene
	workers []*worker
	ctx     context.Context
	stop    func()
	running sync.WaitGroup

	acrossHosts  atomic.Int64
	highestValue atomic.Int64 // of the sequence, as an operator would look it up
	highestID    atomic.Int64
	total        atomic.Int64
}

func newLoad(t *testing.T, s scene) *load {
	l := &load{t: t, scene: s}
	var cancel func()
	l.ctx, cancel = context.WithCancel(ctx)
	l.stop = func() {
		cancel()
		l.running.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

func raise(highest *atomic.Int64, to int64) {
	for old := highest.Load(); to > old && !highest.CompareAndSwap(old, to); {
		old = highest.Load()
	}
}

func (l *load) start(w *worker) {
	l.workers = append(l.workers, w)
	w.order = cmp.Or(w.order, new(atomic.Int64))
	l.running.Go(func() {
		for ; l.ctx.Err() == nil; time.Sleep(w.pause) {
			floor := w.order.Load()
			got, err := w.take(l.ctx)
			if err != nil {
				if !errors.Is(err, redisid.ErrUnavailable) && !errors.Is(err, l.scene.refusal) && l.ctx.Err() == nil {
					l.t.Errorf("%s: %v", w.name, err)
					return
				}
				time.Sleep(time.Millisecond)
				continue
			}
			if got.first <= floor && !w.unordered {
				l.t.Errorf("%s: %d came after %d", w.name, got.first, floor)
			}
			l.record(w, got)
		}
	})
}

func (l *load) record(w *worker, got span) {
	highest := &l.highestID
	if w.name == "sequence" {
		highest = &l.highestValue
	}
	raise(highest, got.last())
	raise(w.order, got.last())
	w.spans = extend(w.spans, got)
	l.total.Add(got.n)
	w.successes.Add(1)
}

// flow waits until every worker has been served again.
func (l *load) flow() {
	l.t.Helper()
	marks := make([]int64, len(l.workers))
	for i, w := range l.workers {
		marks[i] = w.successes.Load() + w.quota
	}
	for i, w := range l.workers {
		redistest.Await(l.t, fmt.Sprint("worker ", i, " to be served"), func() bool {
			require.False(l.t, l.t.Failed(), "a worker failed")
			return w.successes.Load() >= marks[i]
		})
	}
}

// repeats stops the workers and counts the values that were handed out before.
func (l *load) repeats() (repeats int64) {
	l.stop()
	byName := map[string][]span{}
	for _, w := range l.workers {
		byName[w.name] = append(byName[w.name], w.spans...)
	}
	for _, spans := range byName {
		repeats += overlap(spans)
	}
	return repeats
}

func overlap(spans []span) (repeats int64) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var highest int64
	for _, s := range spans {
		repeats += min(max(highest-s.first+1, 0), s.n)
		highest = max(highest, s.last())
	}
	return repeats
}

// spansOf joins values that are consecutive.
func spansOf[T ~int64](values []T) (spans []span) {
	for _, value := range values {
		spans = extend(spans, span{int64(value), 1})
	}
	return spans
}

func extend(spans []span, next span) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].last()+1 == next.first {
		spans[last].n += next.n
		return spans
	}
	return append(spans, next)
}

func one[T ~int64](value T, err error) (span, error) { return span{int64(value), 1}, err }

func takeNext(g *redisid.Generator, name string, n int) func(context.Context) (span, error) {
	return func(ctx context.Context) (span, error) {
		if n == 1 {
			return one(g.Next(ctx, name))
		}
		ids, err := g.NextN(ctx, name, n)
		if err != nil {
			return span{}, err
		}
		return span{int64(ids[0]), int64(n)}, nil
	}
}

// takeValue also plays the operator, who restores a lost sequence.
func (l *load) takeValue(ctx context.Context, g *redisid.Generator, opts ...redisid.BlockOption) (span, error) {
	for {
		value, err := g.Sequence("ticket", opts...).Next(ctx)
		if !errors.Is(err, redisid.ErrNoSequence) || !l.scene.losesCounter {
			return one(value, err)
		}
		if err := g.RestoreSequence(ctx, "ticket", l.highestValue.Load()); err != nil {
			return span{}, err
		}
	}
}

func (l *load) longLived(host int) *redisid.Generator {
	g, err := l.scene.open(host)
	require.NoError(l.t, err)
	l.t.Cleanup(func() {
		l.stop()
		assert.NoError(l.t, g.Close())
	})
	return g
}

func (l *load) startLongLived(host int) {
	g, order := l.longLived(host), new(atomic.Int64)
	if l.scene.ordered {
		order = &l.acrossHosts
	}
	const pause = 2 * time.Millisecond
	l.start(&worker{name: "order", take: takeNext(g, "order", 1), order: order, pause: pause, quota: 2})
	l.start(&worker{name: "order", take: takeNext(g, "order", 50), order: order, pause: pause, quota: 2})
	l.start(&worker{name: "user", take: takeNext(g, "user", 1), pause: pause, quota: 2})

	// One host has the default blocks; the others refill often, to meet each fault.
	var opts []redisid.BlockOption
	if host > 0 {
		opts = append(opts, redisid.WithBlockSize(4))
	}
	buffer := g.Buffer("order", opts...)
	l.start(&worker{name: "order", pause: pause, quota: 10, take: func(ctx context.Context) (span, error) { return one(buffer.Next(ctx)) }})
	l.start(&worker{name: "sequence", pause: pause, quota: 10, take: func(ctx context.Context) (span, error) { return l.takeValue(ctx, g, opts...) }})
}

// forgetful returns a worker that opens a new Generator for each value.
func (l *load) forgetful(host int, name string, take func(context.Context, *redisid.Generator) (span, error)) *worker {
	return &worker{name: name, pause: 10 * time.Millisecond, quota: 2, take: func(ctx context.Context) (span, error) {
		g, err := l.scene.open(host)
		if err != nil {
			return span{}, err
		}
		defer g.Close()
		return take(ctx, g)
	}}
}

func (l *load) startForgetful(host int) {
	next := l.forgetful(host, "order", func(ctx context.Context, g *redisid.Generator) (span, error) { return one(g.Next(ctx, "order")) })
	buffered := l.forgetful(host, "order", func(ctx context.Context, g *redisid.Generator) (span, error) {
		return one(g.Buffer("order").Next(ctx))
	})
	values := l.forgetful(host, "sequence", func(ctx context.Context, g *redisid.Generator) (span, error) { return l.takeValue(ctx, g) })
	next.unordered, buffered.unordered, values.unordered = !l.scene.ordered, true, true
	next.order = &l.acrossHosts
	l.start(next)
	l.start(buffered)
	l.start(values)
}

// play runs a scene twice, each time on servers of its own: with long-lived
// Generators, and with a new Generator for each value.
func play(t *testing.T, setUp func(*testing.T) scene) {
	t.Parallel()
	for name, start := range map[string]func(*load, int){"long-lived": (*load).startLongLived, "forgetful": (*load).startForgetful} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "forgetful" {
				redistest.Long(t)
			}
			l := newLoad(t, setUp(t))
			require.NoError(t, l.longLived(0).CreateSequence(ctx, "ticket", 0))
			for host := range hosts {
				start(l, host)
			}
			assert.Zero(t, l.endure(), "repeats")
		})
	}
}

// endure injects the fault between two spells of service, and returns the repeats.
func (l *load) endure() int64 {
	l.flow()
	l.scene.inject(l)
	l.flow()
	repeats := l.repeats()
	l.t.Logf("%d values, %d repeats", l.total.Load(), repeats)
	return repeats
}
