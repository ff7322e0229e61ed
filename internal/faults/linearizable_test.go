package faults

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"

	"github.com/redisid/redisid/internal/redistest"
)

// counter is the specification: each call takes the next n counts, in a second
// no earlier than the last.
var counter = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, _, output any) (bool, any) {
		last, got := state.(int64), output.(span)
		return got.first > last && uint32(got.first) == uint32(last)+1, got.last()
	},
}

func TestHealthyServerIsLinearizable(t *testing.T) {
	t.Parallel()
	for name, delay := range map[string]time.Duration{"fast link": 0, "slow link, where flights overlap": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := redistest.NewProxy(t, redistest.StartAt(t, noon).Addr)
			p.OnReply(func() { time.Sleep(delay) })
			l, start := newLoad(t, scene{open: openURL(p.URL())}), time.Now()
			histories := make([][]porcupine.Operation, hosts*4)
			var wg sync.WaitGroup
			for host := range hosts {
				g := l.longLived(host)
				for client := 4 * host; client < 4*host+4; client++ {
					wg.Go(func() {
						for i := range 300 {
							called := time.Since(start)
							got, err := takeNext(g, "order", 1+i%3)(ctx)
							assert.NoError(t, err)
							histories[client] = append(histories[client],
								porcupine.Operation{ClientId: client, Call: int64(called), Output: got, Return: int64(time.Since(start))})
						}
					})
				}
			}
			wg.Wait()
			history := slices.Concat(histories...)
			assert.True(t, porcupine.CheckOperations(counter, history))

			history[0].Output, history[3].Output = history[3].Output, history[0].Output
			assert.False(t, porcupine.CheckOperations(counter, history), "two IDs out of order must not pass")
		})
	}
}
