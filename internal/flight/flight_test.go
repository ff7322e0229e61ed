package flight

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// server echoes each command's key after a round trip, on fake time.
type server struct {
	pipe      *Pipe
	scope     *Scope
	roundTrip atomic.Int64
	down      atomic.Bool
	silenced  atomic.Int64 // wires up to this number carry nothing

	dials, flights, legs atomic.Int64
}

type wire struct {
	*server
	number int64
}

func (wire) Close() {}

func (w wire) Carry(f *Flight) {
	w.flights.Add(1)
	w.legs.Add(int64(len(f.Legs)))
	if w.number <= w.silenced.Load() {
		return
	}
	time.AfterFunc(time.Duration(w.roundTrip.Load()), func() {
		for i := range f.Legs {
			f.Legs[i].Reply = f.Legs[i].Key
		}
		f.Land(f, nil)
	})
}

func withServer(t *testing.T, roundTrip time.Duration, test func(*testing.T, *server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &server{scope: NewScope(5 * time.Second)}
		s.roundTrip.Store(int64(roundTrip))
		s.pipe = NewPipe(s.scope, Route{
			Window: 64,
			Failed: func(f Failure) { f.Call.Land(nil, f.Err) },
			Dial: func(context.Context) (Wire, error) {
				if number := s.dials.Add(1); !s.down.Load() {
					return wire{s, number}, nil
				}
				return nil, errors.New("down")
			},
		})
		defer s.scope.Close()
		require.NoError(t, s.call(time.Minute, "first"))
		test(t, s)
	})
}

func (s *server) call(within time.Duration, key string) error {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	reply, err := Do(ctx, Command{Key: key, Args: []any{key}}, s.scope.Timeout, func(c Call) { s.pipe.Send(c, true) })
	if err == nil && reply != key {
		return errors.New("another call's reply")
	}
	return err
}

func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func TestCallsShareFlightsOnAFastLink(t *testing.T) {
	withServer(t, 50*time.Microsecond, func(t *testing.T, s *server) {
		together(1000, func(i int) { assert.NoError(t, s.call(time.Second, string(rune(i)))) })
		assert.EqualValues(t, 1001, s.legs.Load())
		assert.Less(t, s.flights.Load(), int64(50))
	})
}

func TestNobodyWaitsTwoRoundTripsOnASlowLink(t *testing.T) {
	withServer(t, time.Millisecond, func(t *testing.T, s *server) {
		together(200, func(i int) {
			time.Sleep(time.Duration(i) * 50 * time.Microsecond)
			start := time.Now()
			assert.NoError(t, s.call(time.Second, "k"))
			assert.Equal(t, time.Millisecond, time.Since(start))
		})
	})
}

func TestGivingUpCostsNoConnection(t *testing.T) {
	withServer(t, 300*time.Millisecond, func(t *testing.T, s *server) {
		dials := s.dials.Load()
		together(20, func(int) {
			for range 100 {
				assert.ErrorIs(t, s.call(10*time.Millisecond, "k"), context.DeadlineExceeded)
			}
		})
		require.NoError(t, s.call(time.Second, "patient"))
		assert.Equal(t, dials, s.dials.Load())
	})
}

func TestSilentWireIsReplacedButASlowServerIsWaitedFor(t *testing.T) {
	withServer(t, time.Millisecond, func(t *testing.T, s *server) {
		s.silenced.Store(1)
		require.ErrorIs(t, s.call(300*time.Millisecond, "k"), ErrSilent)
		require.NoError(t, s.call(2*time.Millisecond, "k"))
		assert.EqualValues(t, 2, s.dials.Load())

		s.roundTrip.Store(int64(time.Second))
		require.NoError(t, s.call(time.Minute, "k"))
	})
}

func TestSilentServerFailsAllWithinOneAttempt(t *testing.T) {
	withServer(t, time.Microsecond, func(t *testing.T, s *server) {
		s.silenced.Store(100)
		start := time.Now()
		together(1000, func(int) { assert.ErrorIs(t, s.call(time.Hour, "k"), ErrTimeout) })
		assert.Equal(t, s.scope.Attempt(), time.Since(start))
	})
}

func TestServerThatIsDownIsNotHammered(t *testing.T) {
	withServer(t, time.Microsecond, func(t *testing.T, s *server) {
		s.down.Store(true)
		s.silenced.Store(1)
		require.Error(t, s.call(time.Minute, "k"))
		start := time.Now()
		together(100, func(int) {
			for time.Since(start) < time.Second {
				assert.ErrorContains(t, s.call(time.Minute, "k"), "down")
			}
		})
		assert.Less(t, s.dials.Load(), int64(10+time.Second/rest))
	})
}

func TestCallThatNeverLandsIsBounded(t *testing.T) {
	withServer(t, time.Microsecond, func(t *testing.T, _ *server) {
		_, err := Do(t.Context(), Command{}, time.Second, func(Call) {})
		assert.ErrorIs(t, err, ErrTimeout)
	})
}
