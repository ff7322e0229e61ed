package report

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

type gatedLog struct {
	gate chan struct{}
	strings.Builder
}

func (l *gatedLog) Write(p []byte) (int, error) {
	<-l.gate
	return l.Builder.Write(p)
}

func TestStuckLoggerCostsABoundedBacklogAndNoCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &gatedLog{gate: make(chan struct{})}
		r := New(slog.New(slog.NewTextHandler(log, nil)), nil)
		r.Warn("first")
		synctest.Wait()
		for range 5 * maxBacklog {
			r.Recovered(Rollback, "order", 0)
		}
		r.Close()
		assert.EqualValues(t, 5*maxBacklog, r.Recoveries(Rollback))

		assert.EqualValues(t, 4*maxBacklog, r.Dropped.Load())

		close(log.gate)
		r.Close()
		assert.Equal(t, maxBacklog, strings.Count(log.String(), "kind=Rollback of=order"))
	})
}

// The bubble fails if a goroutine is left.
func TestEventsComeInOrderUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int64
		r := New(slog.New(slog.DiscardHandler), func(e Event) { sizes = append(sizes, e.Size) })
		for size := range int64(3) {
			r.RoundTrip(0, size, nil)
		}
		r.Close()
		r.Recovered(Rollback, "order", 9)
		r.Close()
		assert.Equal(t, []int64{0, 1, 2}, sizes)
		assert.EqualValues(t, 2, r.Dropped.Load(), "an event and a warning")
	})
}

func TestNoListenerCostsNoBuffer(t *testing.T) {
	r := New(nil, nil)
	r.Recovered(Rollback, "order", 0)
	assert.Nil(t, r.events.backlog)
	assert.Nil(t, r.warnings.backlog)
	assert.Zero(t, r.Dropped.Load())
}

func BenchmarkRoundTrip(b *testing.B) {
	for name, observer := range map[string]func(Event){"unobserved": nil, "observed": func(Event) {}} {
		b.Run(name, func(b *testing.B) {
			r := New(nil, observer)
			defer r.Close()
			for b.Loop() {
				r.RoundTrip(0, 1, nil)
			}
		})
	}
}
