package redisid_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// drive shares b.N calls among callers, each with a cancellable context of its
// own, and returns the calls per second.
func drive(b *testing.B, callers, names int, call func(ctx context.Context, name string) error) float64 {
	list := make([]string, names)
	for i := range list {
		list[i] = fmt.Sprint("order", i)
	}
	b.ReportAllocs()
	b.ResetTimer()
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			// Each caller moves on through the names, so that few callers use them all.
			for n, at := i, i; n < b.N; n, at = n+callers, at+1 {
				if err := call(ctx, list[at%names]); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	rate := float64(b.N) / b.Elapsed().Seconds()
	b.ReportMetric(rate, "IDs/s")
	return rate
}

// BenchmarkNext runs Next after a bare INCR on a redigo pool, and gives their ratio.
// INCR goes without a context, which is redigo at its fastest.
func BenchmarkNext(b *testing.B) {
	s := redistest.Start(b)
	g, pool := open(b, s.URL()), newPool(b, s.Addr)
	for _, names := range []int{1, 100} {
		for _, callers := range []int{1, 8, 64, 300} {
			b.Run(fmt.Sprintf("names=%d/callers=%d", names, callers), func(b *testing.B) {
				var baseline float64
				b.Run("INCR", func(b *testing.B) {
					baseline = drive(b, callers, names, func(_ context.Context, name string) error {
						c := pool.Get()
						defer c.Close()
						_, err := redis.Int64(c.Do("INCR", name))
						return err
					})
				})
				b.Run("Next", func(b *testing.B) {
					rate := drive(b, callers, names, func(ctx context.Context, name string) error {
						_, err := g.Next(ctx, name)
						return err
					})
					if baseline > 0 {
						b.ReportMetric(rate/baseline, "xINCR")
					}
				})
			})
		}
	}
}

func BenchmarkNextN(b *testing.B) {
	g := open(b, redistest.Start(b).URL())
	for _, n := range []int{1, 100, 10_000, redisid.MaxN} {
		b.Run(fmt.Sprint("n=", n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := g.NextN(b.Context(), "order", n)
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.N*n)/b.Elapsed().Seconds(), "IDs/s")
		})
	}
}
