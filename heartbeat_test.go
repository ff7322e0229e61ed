package redisid_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

// tenants has a Buffer and a Sequence for each of many names.
type tenants struct {
	g     *redisid.Generator
	names int
}

func newTenants(t *testing.T, g *redisid.Generator, names int) tenants {
	gather(t, names, 1, func(i int) (int64, error) { return 0, g.CreateSequence(ctx, strconv.Itoa(i), 0) })
	return tenants{g, names}
}

// round calls each handle once, spread over the given time, and returns how many calls waited.
func (ts tenants) round(t *testing.T, over time.Duration, check func(int64)) int64 {
	var waited atomic.Int64
	gather(t, ts.names, 1, func(i int) (int64, error) {
		time.Sleep(over * time.Duration(i+1) / time.Duration(ts.names))
		start := time.Now()
		id, bufferErr := ts.g.Buffer(strconv.Itoa(i)).Next(ctx)
		check(int64(id))
		_, sequenceErr := ts.g.Sequence(strconv.Itoa(i)).Next(ctx)
		if time.Since(start) > 0 {
			waited.Add(1)
		}
		return 0, errors.Join(bufferErr, sequenceErr)
	})
	return waited.Load()
}

func TestManyHandlesShareAHeartbeat(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		ts := newTenants(t, s.open(t), 1000)
		for range 3 {
			ts.round(t, 5*time.Second, s.isFresh(t))
		}
		before := s.commands.Load()
		assert.Zero(t, ts.round(t, 5*time.Second, s.isFresh(t)))
		assert.Less(t, s.commands.Load()-before, int64(100), "one each would be 14,000")

		time.Sleep(time.Second)
		assert.EqualValues(t, 4, total(t, ts.g, "999"))
	})
}

func TestBackgroundCallsKeepToTheirBudgetOnCluster(t *testing.T) {
	onFakeTime(t, 100*time.Microsecond, func(t *testing.T, s *simulated) {
		s.isCluster = true
		ts := newTenants(t, s.open(t), 600)
		ts.round(t, time.Second, s.isFresh(t))
		busy := paced(100, idsOf(ts.g.Buffer("busy")))
		busy.run(t, time.Second, nil)

		before := s.commands.Load()
		assert.Zero(t, busy.run(t, 7*time.Second, s.isFresh(t)), "the busiest handle goes first")
		assert.InDelta(t, 4000, s.commands.Load()-before, 50)

		assert.Positive(t, ts.round(t, 10*time.Millisecond, s.isFresh(t)), "those that went without ask for themselves")
		time.Sleep(15 * time.Second)
		for i := range ts.names {
			require.EqualValues(t, 2, total(t, ts.g, strconv.Itoa(i)))
		}
	})
}

func TestCallWithStockNeverFailsForWantOfAnAnswer(t *testing.T) {
	for fault, inject := range map[string]func(*simulated){"dead": (*simulated).kill, "hung": (*simulated).hang} {
		t.Run(fault, func(t *testing.T) {
			onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
				g := s.open(t)
				require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
				takes := []func(context.Context) (int64, error){
					g.Sequence("ticket").Next, idsOf(g.Buffer("order")), idsOf(g.Buffer("user", redisid.WithMaxAge(time.Hour))),
					func(ctx context.Context) (int64, error) {
						_, err := g.Sequence("ticket", redisid.WithStock(time.Hour)).NextN(ctx, 2)
						return 0, err
					},
				}
				strict := idsOf(g.Buffer("order", redisid.WithMaxAge(5*time.Second)))
				for _, take := range append(takes, strict) {
					_, err := take(ctx)
					require.NoError(t, err)
				}

				inject(s)
				for _, deadline := range []time.Duration{0, time.Microsecond, 500 * time.Millisecond, time.Second, time.Minute} {
					for _, take := range takes {
						time.Sleep(12 * time.Second)
						start := time.Now()
						_, err := take(within(t, deadline))
						require.NoError(t, err, deadline)
						assert.LessOrEqual(t, time.Since(start), min(deadline/2, time.Second))
					}
				}
				_, err := strict(within(t, 500*time.Millisecond))
				require.ErrorIs(t, err, redisid.ErrUnavailable)
				s.revive()
			})
		})
	}
}

func TestCloseSaysHowManyWentUncounted(t *testing.T) {
	for fault, inject := range map[string]func(*simulated){"dead": (*simulated).kill, "hung": (*simulated).hang} {
		t.Run(fault, func(t *testing.T) {
			onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
				g, err := s.borrow()
				require.NoError(t, err)
				c := paced(700, idsOf(g.Buffer("order")))
				c.run(t, 10*time.Second, nil)
				inject(s)
				c.run(t, 6*time.Second, nil)
				start := time.Now()
				err = g.Close()
				assert.Equal(t, 2*time.Second, time.Since(start))

				s.revive()
				require.ErrorIs(t, err, redisid.ErrUnavailable)
				assert.ErrorContains(t, err, " up to "+strconv.FormatInt(c.taken-total(t, s.open(t), "order"), 10)+" IDs")
				assert.Equal(t, err, g.Close())
			})
		})
	}
}

func TestCloseCountsAllWhileRedisAnswers(t *testing.T) {
	for _, isCluster := range []bool{false, true} {
		t.Run(strconv.FormatBool(isCluster), func(t *testing.T) {
			onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
				s.isCluster = isCluster
				g, names := s.open(t), 1000
				gather(t, names, 3, func(i int) (redisid.ID, error) { return g.Buffer(strconv.Itoa(i)).Next(ctx) })
				s.roundTrip.Store(int64(900 * time.Millisecond))
				s.kill()
				time.AfterFunc(100*time.Millisecond, func() { s.refuse.Store(nil) })
				start := time.Now()
				require.NoError(t, g.Close())
				require.Greater(t, time.Since(start), 2*time.Second, "or the test shows nothing")

				s.revive()
				reader := s.open(t)
				for i := range names {
					counts, err := reader.Count(ctx, strconv.Itoa(i), redisid.Period{})
					require.NoError(t, err)
					require.EqualValues(t, 3, counts.Total)
				}
			})
		})
	}
}

func TestLostRepliesChangeNoBuffersCount(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		var calls atomic.Int64
		g := keep(t)(redisid.Borrow(ctx, redisid.Client{Do: func(ctx context.Context, key string, args []string) (any, error) {
			reply, err := s.Do(ctx, key, args)
			if calls.Add(1)%3 == 0 {
				return nil, errors.New("connection reset")
			}
			return reply, err
		}}))
		gather(t, 10, 200, func(i int) (redisid.ID, error) {
			time.Sleep(10 * time.Millisecond)
			return g.Buffer("order", redisid.WithBlockSize(1+i%3*4)).Next(ctx)
		})
		require.NoError(t, g.Close())
		assert.EqualValues(t, 2000, total(t, s.open(t), "order"))
	})
}

func TestCallerGoesAheadOfBackgroundCalls(t *testing.T) {
	const roundTrip = 50 * time.Millisecond
	onFakeTime(t, roundTrip, func(t *testing.T, s *simulated) {
		g := s.open(t)
		gather(t, 500, 15, func(i int) (redisid.ID, error) { return g.Buffer(strconv.Itoa(i)).Next(ctx) })
		for i := range 20 { // while the beats refill those
			time.Sleep(30 * time.Millisecond)
			start := time.Now()
			_, err := g.Buffer("new" + strconv.Itoa(i)).Next(ctx)
			require.NoError(t, err)
			require.LessOrEqual(t, time.Since(start), 3*roundTrip, "the call in the air, one batch, and its own")
		}
	})
}

func TestLastReportsLeaveRoomForBusyHandles(t *testing.T) {
	onFakeTime(t, 100*time.Microsecond, func(t *testing.T, s *simulated) {
		s.isCluster = true
		g := s.open(t)
		for range 2 { // the second ID is not reported
			gather(t, 450, 1, func(i int) (redisid.ID, error) { return g.Buffer("cut off" + strconv.Itoa(i)).Next(ctx) })
		}
		refuse := naming("cut off", errors.New("connection refused"))
		s.refuse.Store(&refuse)
		busy := paced(100, idsOf(g.Buffer("busy")))
		busy.run(t, time.Second, nil)
		assert.Zero(t, busy.run(t, 13*time.Second, s.isFresh(t)))
		s.revive()
	})
}

// naming fails the commands that hold some text.
func naming(text string, err error) func([]string) error {
	return func(args []string) error {
		if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, text) }) {
			return err
		}
		return nil
	}
}

func TestWaitingCallerIsNotOvertaken(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		buffer := s.open(t).Buffer("order", redisid.WithBlockSize(1))
		_, err := buffer.Next(ctx)
		require.NoError(t, err)
		requireDistinct(t, gather(t, 8, 300, func(int) (redisid.ID, error) {
			ctx, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
			defer cancel()
			return buffer.Next(ctx)
		}))
	})
}

func TestRefillsAfterAFailoverKeepToTheBudget(t *testing.T) {
	onFakeTime(t, 100*time.Microsecond, func(t *testing.T, s *simulated) {
		g, names := s.open(t), 1000
		take := func(i int) (redisid.ID, error) {
			return g.Buffer(strconv.Itoa(i), redisid.WithBlockSize(20)).Next(ctx)
		}
		gather(t, names, 1, take)
		time.Sleep(3 * time.Second)
		gather(t, names, 1, take)
		s.Restart(s.Snapshot())

		before := g.Stats().IDs
		refillsAfterABeat := func() int64 {
			time.Sleep(700 * time.Millisecond)
			return (g.Stats().IDs - before) / 20
		}
		assert.EqualValues(t, 4*16, refillsAfterABeat(), "four batches that set out to report")
		assert.EqualValues(t, names, refillsAfterABeat())
	})
}

func TestDeniedNameInAnUnansweredReportStopsNoOther(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		c := paced(100, idsOf(g.Buffer("order")))
		c.run(t, time.Second, nil)
		time.Sleep(2 * time.Second)
		s.kill()
		_, err := g.Buffer("secret").Next(within(t, 100*time.Millisecond))
		require.ErrorIs(t, err, redisid.ErrUnavailable)

		refuse := naming("secret", errors.New("NOPERM no permissions to access a key"))
		s.refuse.Store(&refuse)
		c.run(t, 5*time.Second, s.isFresh(t))
		time.Sleep(15 * time.Second)
		assert.Equal(t, c.taken, total(t, g, "order"))
		before := s.commands.Load()
		time.Sleep(time.Minute)
		assert.Equal(t, before, s.commands.Load())
	})
}

func TestCloseWaitsForNoRefillThatHasNotLeft(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		take := func(i int) (redisid.ID, error) { return g.Buffer(strconv.Itoa(i)).Next(ctx) }
		gather(t, 200, 1, take)
		s.roundTrip.Store(int64(900 * time.Millisecond))
		gather(t, 200, 15, take) // they run low
		require.NoError(t, g.Close())

		s.revive()
		assert.EqualValues(t, 16, total(t, s.open(t), "199"))
	})
}
