package redisid_test

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func nextValue(t *testing.T, s *redisid.Sequence) int64 {
	t.Helper()
	value, err := s.Next(ctx)
	require.NoError(t, err)
	return value
}

func TestBufferMixesWithNext(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	g, other := open(t, s.URL()), open(t, s.URL())
	requireDistinct(t, gather(t, 60, 500, func(i int) (redisid.ID, error) {
		switch i % 3 {
		case 0:
			return g.Buffer("order").Next(ctx)
		case 1:
			return other.Buffer("order", redisid.WithBlockSize(50)).Next(ctx)
		}
		return g.Next(ctx, "order")
	}))
}

func TestSequenceCountsFromOne(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	g := open(t, s.URL())
	_, err := g.Sequence("ticket").Next(ctx)
	require.ErrorIs(t, err, redisid.ErrNoSequence)
	assert.ErrorContains(t, err, "CreateSequence")
	assert.ErrorContains(t, err, "RestoreSequence")

	require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
	require.ErrorIs(t, g.CreateSequence(ctx, "ticket", 0), redisid.ErrSequenceExists)
	for i, value := range gather(t, 2000, 10, func(int) (int64, error) { return g.Sequence("ticket").Next(ctx) }) {
		require.EqualValues(t, i+1, value)
	}
	assert.EqualValues(t, -1, s.Int("TTL", "ids_ticket"))
}

func TestSequenceContinuesJavasCounterAndWastesOneSmallBlock(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	s.Do("INCRBY", "ids_ticket", 40)
	g := open(t, s.URL())
	assert.EqualValues(t, 41, nextValue(t, g.Sequence("ticket")))
	require.NoError(t, g.Close())
	assert.EqualValues(t, 60, s.Int("GET", "ids_ticket"))
}

func TestSequenceIsExactOverAllOfInt64(t *testing.T) {
	t.Parallel()
	g := open(t, redistest.Any(t).URL())
	for i, after := range []int64{math.MinInt64, -1<<53 - 3, -15, 1<<53 - 3, 999_999_999_999_999_990, math.MaxInt64 - 30} {
		name := awkwardNames[i]
		require.NoError(t, g.CreateSequence(ctx, name, after))
		for n := range int64(30) {
			require.Equal(t, after+n+1, nextValue(t, g.Sequence(name)))
		}
	}
	for range 2 {
		_, err := g.Sequence(awkwardNames[5]).Next(ctx)
		assert.ErrorIs(t, err, redisid.ErrExhausted)
	}
}

func TestHandlesServeWhatTheyHoldWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	g := open(t, s.URL())
	require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
	sequence, buffer := g.Sequence("ticket"), g.Buffer("order")
	takeBoth := func(ctx context.Context) (sequenceErr, bufferErr error) {
		_, sequenceErr = sequence.Next(ctx)
		_, bufferErr = buffer.Next(ctx)
		return sequenceErr, bufferErr
	}
	for i := range 20 {
		sequenceErr, bufferErr := takeBoth(ctx)
		require.NoError(t, sequenceErr)
		require.NoError(t, bufferErr)
		if i == 0 {
			s.Do("SAVE")
			s.Kill()
		}
	}
	sequenceErr, bufferErr := takeBoth(within(t, time.Second))
	assert.ErrorIs(t, sequenceErr, redisid.ErrUnavailable)
	assert.ErrorContains(t, sequenceErr, "connect")
	assert.ErrorIs(t, bufferErr, context.DeadlineExceeded)

	s.Restart()
	sequenceErr, bufferErr = takeBoth(ctx)
	assert.NoError(t, sequenceErr)
	assert.NoError(t, bufferErr)
}

func TestHandlesAreSharedAndClosed(t *testing.T) {
	t.Parallel()
	g := open(t, redistest.Any(t).URL())
	require.NoError(t, g.CreateSequence(ctx, "a", 0))
	assert.Same(t, g.Buffer("a"), g.Buffer("a"))
	assert.Same(t, g.Sequence("a", redisid.WithBlockSize(5)), g.Sequence("a", redisid.WithBlockSize(5)))
	assert.Same(t, g.Buffer("a"), g.Buffer("a", redisid.WithStock(time.Minute)))
	assert.NotSame(t, g.Sequence("a"), g.Sequence("a", redisid.WithBlockSize(5)))

	for _, bad := range []*redisid.Sequence{
		g.Sequence(""), g.Sequence("a", redisid.WithBlockSize(0)), g.Sequence("a", redisid.WithMaxAge(time.Second)), g.Sequence("a", nil),
		g.Sequence("a", redisid.WithStock(0)),
	} {
		_, err := bad.Next(ctx)
		assert.ErrorIs(t, err, redisid.ErrInvalid)
	}
	_, err := g.Buffer("a", redisid.WithMaxAge(0)).Next(ctx)
	assert.ErrorIs(t, err, redisid.ErrInvalid)

	nextValue(t, g.Sequence("a"))
	_, err = g.Buffer("a").Next(ctx)
	require.NoError(t, err)
	require.NoError(t, g.Close())
	for _, name := range []string{"a", "new"} {
		_, err = g.Sequence(name).Next(ctx)
		assert.ErrorIs(t, err, redisid.ErrClosed)
		_, err = g.Buffer(name).Next(ctx)
		assert.ErrorIs(t, err, redisid.ErrClosed)
	}
}

// Not parallel: it counts the whole process's allocations.
func TestHandlesDoNotAllocate(t *testing.T) {
	g := open(t, redistest.Any(t).URL())
	require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
	sequence, buffer := g.Sequence("ticket", redisid.WithBlockSize(redisid.MaxN)), g.Buffer("order", redisid.WithBlockSize(redisid.MaxN))
	assert.Zero(t, testing.AllocsPerRun(100_000, func() {
		_, _ = sequence.Next(ctx)
		_, _ = buffer.Next(ctx)
	}))
}

func TestRefusalFromBeforeACallIsNotItsAnswer(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	p := redistest.NewProxy(t, s.Addr)
	g, operator := open(t, p.URL()), open(t, s.URL())
	_, err := g.Sequence("ticket").Next(ctx) // which loads the scripts
	require.ErrorIs(t, err, redisid.ErrNoSequence)

	isRefused, release := make(chan struct{}), make(chan struct{})
	p.OnReply(sync.OnceFunc(func() {
		close(isRefused)
		<-release
	}))
	early := inBackground(func() error {
		_, err := g.Sequence("ticket").Next(ctx)
		return err
	})
	<-isRefused
	require.NoError(t, operator.CreateSequence(ctx, "ticket", 0))
	time.AfterFunc(20*time.Millisecond, func() { close(release) })
	_, err = g.Sequence("ticket").Next(ctx)
	assert.NoError(t, err)
	if err := early(); err != nil { // it succeeds if it was sent again
		assert.ErrorIs(t, err, redisid.ErrNoSequence)
	}
}
