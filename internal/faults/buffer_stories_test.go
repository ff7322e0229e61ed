package faults

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// bufferStories say what must hold of a Buffer's blocks, and of its counts.
var bufferStories = map[string]func(*lab){
	"rollback under a Buffer": func(l *lab) {
		h, rollBack := l.host(), l.snapshot()
		h.buffered(1)
		resume := h.pause()
		l.step(time.Second)
		rollBack()
		for range 10 { // so that no calls seem to be missing
			l.stranger().take(10)
		}
		resume()
		h.bufferedUntil(func(id redisid.ID) bool { return utc.Time(id).After(noon) })
	},
	"late reports change no count": func(l *lab) {
		h := l.host()
		var mu sync.Mutex
		var calls [][]string
		keep := func(args []string) {
			mu.Lock()
			defer mu.Unlock()
			calls = append(calls, slices.Clone(args))
		}
		h.intercept.Store(&keep)
		h.buffered(2)
		require.NoError(l, h.Close())
		mu.Lock()
		defer mu.Unlock()
		for _, call := range calls {
			l.server.Do(call[0], redis.Args{}.AddFlat(call[1:])...)
		}
		require.EqualValues(l, 2, l.host().count())
	},
	"counts after a loss": func(l *lab) {
		h, other := l.host(), l.host()
		h.buffered(1)
		other.buffered(1)
		require.NoError(l, other.Close())
		l.server.Do("SAVE")
		h.buffered(500)
		h.awaitCount(502)
		h.buffered(1)
		l.server.Restart()
		require.NoError(l, h.Close())
		counts, err := l.host().Count(ctx, "order", redisid.Period{})
		require.NoError(l, err)
		require.GreaterOrEqual(l, counts.Total, int64(2), "what Redis has not lost")
		require.GreaterOrEqual(l, counts.Reserved-counts.Total, int64(99), "what the other host dropped")
	},
	"receipts expire": func(l *lab) {
		h := l.host()
		h.buffered(2)
		require.Len(l, l.server.Keys("*:receipt"), 1)
		require.NoError(l, h.Close())
		l.step(time.Hour + time.Second)
		require.Empty(l, l.server.Keys("*:receipt"))
	},
	"refused Buffer counts nothing": func(l *lab) {
		h := l.host()
		l.server.Do("SET", noonKey, "mine")
		_, err := h.Buffer("order").Next(ctx)
		require.ErrorIs(l, err, redisid.ErrBadKey)
		require.NoError(l, h.Close())
		l.server.Do("DEL", noonKey)
		other := l.host()
		other.buffered(1)
		require.EqualValues(l, 1, other.count())
	},
	"forbidden name stops no other Buffer": func(l *lab) {
		h := l.host()
		l.server.Do("ACL", "SETUSER", "default", "resetkeys", "~icr:state", "~icr:*:receipt", "~icr:order:*")
		h.lose.Store(true)
		_, err := h.Buffer("secret").Next(ctx)
		require.ErrorIs(l, err, redisid.ErrRefused)
		h.buffered(2)
		require.NoError(l, h.Close())
		require.EqualValues(l, 2, l.host().count())
	},
	"first ID after midnight counts on its own day": func(l *lab) {
		h, other := l.host(), l.host()
		other.buffered(1)
		l.step(day)
		h.buffered(1)
		require.Equal(l, []int64{1, 1}, h.days())
	},
	"Buffer under a former epoch": func(l *lab) {
		h := l.host()
		h.buffered(1)
		resume := h.pause()
		l.setEpoch(-6 * time.Hour) // whose next day has the same counts, in seconds that the Buffer has yet to reach
		l.step(time.Minute)
		resume()
		buffer := h.Buffer("order", redisid.WithBlockSize(100))
		for {
			id, err := buffer.Next(ctx)
			if err != nil {
				require.ErrorIs(l, err, redisid.ErrEpochMismatch)
				return
			}
			require.Equal(l, noon, utc.Time(id), "its counts must get no later second")
			time.Sleep(25 * time.Millisecond)
		}
	},
	"Close under another format": func(l *lab) {
		h := l.host()
		h.buffered(1)
		l.server.Do("HSET", "icr:state", "format", 3)
		before := l.data()
		h.buffered(1)
		require.Error(l, h.Close())
		require.Equal(l, before, l.data())
	},
}

// buffered takes n IDs from a Buffer with blocks of 100, and returns the last.
func (h *host) buffered(n int) (last redisid.ID) {
	buffer := h.Buffer("order", redisid.WithBlockSize(100))
	for range n {
		require.NoError(h.lab, h.try(func(ctx context.Context) (err error) {
			last, err = buffer.Next(ctx)
			return err
		}))
		h.took("order", span{int64(last), 1})
	}
	return last
}

// bufferedUntil takes IDs slowly, so that a heartbeat comes before the block runs out.
func (h *host) bufferedUntil(isDone func(redisid.ID) bool) {
	redistest.Await(h.lab, "the Buffer", func() bool {
		time.Sleep(50 * time.Millisecond)
		return isDone(h.buffered(1))
	})
}

// pause holds back the calls that the host has yet to make.
func (h *host) pause() (resume func()) {
	resumed := make(chan struct{})
	wait := func([]string) { <-resumed }
	h.intercept.Store(&wait)
	resume = sync.OnceFunc(func() { close(resumed) })
	h.lab.Cleanup(resume)
	return resume
}

func (h *host) count() int64 {
	counts, err := h.Count(ctx, "order", redisid.Period{})
	require.NoError(h.lab, err)
	return counts.Total
}

func (h *host) awaitCount(atLeast int64) {
	redistest.Await(h.lab, "the count", func() bool { return h.count() >= atLeast })
}
