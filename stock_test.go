package redisid_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

func (s *simulated) kill() {
	refuse := func([]string) error { return errors.New("connection refused") }
	s.refuse.Store(&refuse)
}

func (s *simulated) hang() { s.roundTrip.Store(int64(time.Hour)) }

func (s *simulated) revive() {
	s.refuse.Store(nil)
	s.roundTrip.Store(int64(time.Millisecond))
}

// caller takes values at a steady pace.
type caller struct {
	take        func(context.Context) (int64, error)
	every       time.Duration
	each        int
	last, taken int64
}

func paced(perSecond float64, take func(context.Context) (int64, error)) *caller {
	every := max(time.Duration(float64(time.Second)/perSecond), 10*time.Millisecond)
	return &caller{take: take, every: every, each: max(int(perSecond*every.Seconds()), 1)}
}

func idsOf(b *redisid.Buffer) func(context.Context) (int64, error) {
	return func(ctx context.Context) (int64, error) {
		id, err := b.Next(ctx)
		return int64(id), err
	}
}

// run goes on for d, and returns how long calls waited in all. It shows each tick's last value to check.
func (c *caller) run(t *testing.T, d time.Duration, check func(int64)) (waited time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(c.every) {
		start := time.Now()
		for range c.each {
			value, err := c.take(ctx)
			if err != nil || value <= c.last {
				require.FailNow(t, "no higher value", "%d after %d, with %v to go: %v", value, c.last, time.Until(end), err)
			}
			c.last, c.taken = value, c.taken+1
		}
		if waited += time.Since(start); check != nil {
			check(c.last)
		}
	}
	return waited
}

func (s *simulated) isFresh(t *testing.T) func(int64) {
	return func(id int64) {
		assert.WithinDuration(t, s.now(), utc.Time(redisid.ID(id)), 2*time.Second, "a second, and its fraction")
	}
}

func TestSteadyDemandRidesOutAnOutage(t *testing.T) {
	for _, perSecond := range []float64{0.2, 3, 700, 50_000, 1_000_000} {
		for fault, inject := range map[string]func(*simulated){"dead": (*simulated).kill, "hung": (*simulated).hang} {
			if perSecond > 50_000 && (fault == "hung" || raceDetector) {
				continue // it takes too long
			}
			t.Run(fmt.Sprint(perSecond, fault), func(t *testing.T) {
				onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
					var log logBuffer
					g := s.open(t, log.option())
					require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
					for _, c := range []struct {
						*caller
						check func(int64)
					}{
						{paced(min(perSecond, 50_000), g.Sequence("ticket").Next), nil},
						{paced(perSecond, idsOf(g.Buffer("order"))), s.isFresh(t)},
					} {
						c.run(t, 10*time.Second, c.check)
						inject(s)
						assert.Zero(t, c.run(t, 55*time.Second, nil))
						s.Restart(s.Snapshot())
						s.revive()
						assert.Zero(t, c.run(t, 4*time.Second, nil))
						assert.Zero(t, c.run(t, 6*time.Second, c.check))
					}
					assert.Positive(t, g.Stats().RefillErrors)
					assert.Zero(t, g.Stats().Errors)
					require.NoError(t, g.Close())
					assert.Equal(t, 1, strings.Count(log.String(), `still serves" name=order`), "once for an outage")
				})
			})
		}
	}
}

func TestStockOfFifteenMinutesAndWhatFollows(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
		long := redisid.WithStock(15 * time.Minute)
		for _, c := range []*caller{paced(100, idsOf(g.Buffer("order", long))), paced(100, g.Sequence("ticket", long).Next)} {
			c.run(t, 10*time.Second, nil)
			s.kill()
			assert.Zero(t, c.run(t, 15*time.Minute, nil))
			var err error
			for err == nil {
				_, err = c.take(ctx)
			}
			require.ErrorIs(t, err, redisid.ErrUnavailable)
			assert.ErrorContains(t, err, "connection refused")
			s.revive()
		}
	})
}

func TestCrowdIsToldThatRedisIsDead(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		buffer := s.open(t).Buffer("order")
		s.kill()
		gather(t, 500, 1, func(int) (redisid.ID, error) {
			_, err := buffer.Next(ctx)
			assert.ErrorContains(t, err, "connection refused")
			return 0, nil
		})
	})
}

func TestBufferCrossesMidnightAndCountsEachDay(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		time.Sleep(12*time.Hour - 20*time.Second)
		c, yesterday := paced(100, idsOf(g.Buffer("order"))), int64(0)
		count := func(id int64) {
			if s.isFresh(t)(id); utc.Time(redisid.ID(id)).Day() == 17 {
				yesterday++
			}
		}
		c.run(t, 10*time.Second, count)
		assert.Zero(t, c.run(t, 20*time.Second, count))
		time.Sleep(2 * time.Second)
		counts, err := g.Count(ctx, "order", redisid.Month(2031, 5))
		require.NoError(t, err)
		assert.Equal(t, c.taken, counts.Total)
		assert.Equal(t, yesterday, counts.Days[16].Count)
		assert.Greater(t, counts.Reserved, 2*counts.Total)
	})
}

func TestBurstsCountAsHandedOut(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		for range 5 {
			time.Sleep(3 * time.Second)
			gather(t, 5, 50, func(int) (redisid.ID, error) { return g.Buffer("order").Next(ctx) })
		}
		require.NoError(t, g.Close())
		counts, err := s.open(t).Count(ctx, "order", redisid.Period{})
		require.NoError(t, err)
		assert.EqualValues(t, 1250, counts.Total)
		assert.Equal(t, g.Stats().IDs, counts.Reserved)
	})
}

func TestIdleHandlesSendNothingAndWakeFresh(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
		ids, values := paced(100, idsOf(g.Buffer("order"))), paced(100, g.Sequence("ticket").Next)
		ids.run(t, time.Second, nil)
		values.run(t, time.Second, nil)
		time.Sleep(12 * time.Second)
		before := s.commands.Load()
		time.Sleep(time.Hour)
		assert.Equal(t, before, s.commands.Load())

		require.NoError(t, s.open(t).RestoreSequence(ctx, "ticket", 1e9))
		values.run(t, time.Second, func(value int64) { assert.Greater(t, value, int64(1e9)) })
		ids.run(t, time.Second, s.isFresh(t))

		time.Sleep(time.Minute)
		s.hang()
		assert.Equal(t, time.Second, ids.run(t, 3*time.Second, nil), "one call waits, to learn that Redis is away")
		s.revive()
	})
}

func TestMaxAgeIsAHardBound(t *testing.T) {
	for _, maxAge := range []time.Duration{10 * time.Millisecond, time.Second, 20 * time.Second} {
		t.Run(maxAge.String(), func(t *testing.T) {
			onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
				c := paced(100, idsOf(s.open(t).Buffer("order", redisid.WithMaxAge(maxAge))))
				c.run(t, 10*time.Second, nil)
				assert.Zero(t, c.run(t, 2*time.Second, s.isFresh(t)))
				s.kill()
				c.run(t, maxAge/4, nil)
				time.Sleep(maxAge * 3 / 4)
				_, err := c.take(ctx)
				require.ErrorIs(t, err, redisid.ErrUnavailable)

				s.revive()
				s.roundTrip.Store(int64(50 * time.Millisecond))
				c.run(t, time.Second, s.isFresh(t))
			})
		})
	}
}

func TestDemandAboveTheRateWaitsAndThenFails(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		require.NoError(t, g.CreateSequence(ctx, "ticket", 0, redisid.WithRate(100)))
		sequence, start := g.Sequence("ticket"), time.Now()
		for want := range int64(7000) {
			require.Equal(t, want+1, nextValue(t, sequence))
		}
		assert.InDelta(t, 10, time.Since(start).Seconds(), 0.5)

		_, err := sequence.NextN(ctx, 10_000)
		require.ErrorIs(t, err, redisid.ErrUnavailable)
		assert.ErrorContains(t, err, "100 values a second, and more are wanted: raise its rate with AlterSequence")
		require.NoError(t, g.AlterSequence(ctx, "ticket", redisid.WithRate(1000)))
		values, err := sequence.NextN(ctx, 10_000)
		require.NoError(t, err)
		assert.Equal(t, [2]int64{7001, 17_000}, [2]int64{values[0], values[9999]}, "the call that failed took nothing")

		require.ErrorIs(t, g.AlterSequence(ctx, "ticket", redisid.WithRate(0)), redisid.ErrInvalid)
		require.ErrorIs(t, g.AlterSequence(ctx, "tikcet", redisid.WithRate(1)), redisid.ErrNoSequence)
		_, err = sequence.NextN(ctx, 0)
		require.ErrorIs(t, err, redisid.ErrInvalid)
	})
}

func TestGapAfterSixQuietMinutesFitsAnInt(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
		paced(10_050, g.Sequence("ticket").Next).run(t, time.Minute, nil)
		time.Sleep(6 * time.Minute)
		s.Restart(s.Snapshot())
		assert.InDelta(t, 49e6, nextValue(t, s.open(t).Sequence("ticket")), 2e6)
	})
}

func TestHostsGoOnWhenRedisComesBackEmpty(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		require.NoError(t, g.CreateSequence(ctx, "ticket", 0))
		c := paced(1000, g.Sequence("ticket").Next)
		c.run(t, 10*time.Second, nil)
		_, err := s.Do(ctx, "", []string{"FLUSHALL"})
		require.NoError(t, err)
		assert.Zero(t, c.run(t, 3*time.Minute, nil))
		assert.Greater(t, nextValue(t, s.open(t).Sequence("ticket")), c.last)
		assert.EqualValues(t, 1, g.Stats().Recoveries.SequenceSkip)
	})
}

func TestWakingHandleWaitsForTheNewPrimary(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		c := paced(10, idsOf(s.open(t).Buffer("order")))
		c.run(t, time.Second, nil)
		time.Sleep(time.Hour)
		s.kill()
		time.AfterFunc(600*time.Millisecond, s.revive)
		c.run(t, time.Second, s.isFresh(t))
	})
}

func TestMaxAgeAboveASecondStillAsksRedisFirst(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		c := paced(10, idsOf(s.open(t).Buffer("order", redisid.WithMaxAge(time.Minute))))
		c.run(t, time.Second, nil)
		time.Sleep(20 * time.Second)
		c.run(t, time.Second, s.isFresh(t))
		time.Sleep(20 * time.Second)
		s.kill()
		c.run(t, 2*time.Second, nil)
		s.revive()
	})
}

func TestUseDuringAnOutageIsCountedAfterIt(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		c := paced(100, idsOf(g.Buffer("order")))
		c.run(t, 10*time.Second, nil)
		s.kill()
		c.run(t, 10*time.Second, nil)
		time.Sleep(13 * time.Hour) // past midnight
		s.revive()
		time.Sleep(time.Minute)
		counts, err := g.Count(ctx, "order", redisid.Month(2031, 5))
		require.NoError(t, err)
		assert.Equal(t, c.taken, counts.Total)
		before := s.commands.Load()
		time.Sleep(time.Hour)
		assert.Equal(t, before, s.commands.Load())
	})
}

func TestDeepStocksLeaveRoomForOthers(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		g := s.open(t)
		require.NoError(t, g.CreateSequence(ctx, "ticket", 0, redisid.WithRate(1000)))
		var hoarders sync.WaitGroup
		defer hoarders.Wait()
		for range 9 {
			c := paced(20, s.open(t).Sequence("ticket", redisid.WithStock(15*time.Minute)).Next)
			hoarders.Go(func() { c.run(t, 30*time.Second, nil) })
		}
		time.Sleep(10 * time.Second)
		c := paced(100, g.Sequence("ticket").Next)
		c.run(t, 10*time.Second, nil)
		s.kill()
		assert.Zero(t, c.run(t, 50*time.Second, nil))
	})
}
