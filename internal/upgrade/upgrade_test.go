package upgrade_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/simredis"
	"github.com/redisid/redisid/internal/store"
)

// These tests write format 1 by hand, on a simulated server and fake time. Those in
// compare have earlier releases write it.

const (
	day   = 24 * time.Hour
	state = "icr:state"
)

var (
	ctx   = context.Background()
	noon  = time.Date(2031, 5, 17, 12, 0, 0, 0, time.UTC)
	today = store.DateOf(noon)
	utc   redisid.Epoch
)

// site is a server with data in format 1, last used a minute before noon.
type site struct {
	*simredis.Server
	t *testing.T
	// intercept, unless nil, runs before each command of a Generator, and may fail it.
	intercept func(args []string) error
}

func onSite(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(noon))
		s := &site{Server: simredis.New(time.Now, 1), t: t}
		used := noon.Add(-time.Minute)
		s.do("HSET", state, "format", 1, "server", s.info("master_replid"), "home", s.home(), "born", noon.Add(-9*day).Unix(),
			"latest", used.Unix(), "offset", 0, "era", 0, "ends", 0, "lapses", 0, "dated", 0, "wrapped", 0, "calls", 70)

		s.putRecord("order", used, 50)
		s.do("HSET", state, "kept:name:order", 30*86400, "days:name:order", fmt.Sprintf(" %d=30 %d=40", today-2, today-1),
			"unused:name:order", fmt.Sprintf(" %d=3 %d=1", today-2, today-1), "held:name:order", fmt.Sprintf(" %d=5", today))
		s.do("HSET", "icr:order:2031:unused", noon.YearDay()-1, 4)

		s.do("SET", "ids_ticket", 500)
		s.do("HSET", "ids:ticket:seq", "format", 1, "server", s.info("master_replid"), "home", s.home(), "highest", 500,
			"room", 11500, "at", used.Unix(), "refilled", used.Unix(), "recent", 1200, "rate", 100, "max", 900000, "move", "")
		test(t, s)
	})
}

func (s *site) do(args ...any) any {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = fmt.Sprint(arg)
	}
	reply, err := s.Do(ctx, "", texts)
	require.NoError(s.t, err)
	return reply
}

func (s *site) info(field string) string {
	_, rest, _ := strings.Cut(s.do("INFO", "server").(string)+s.do("INFO", "replication").(string), field+":")
	return strings.Fields(rest)[0]
}

func (s *site) home() string { return s.info("master_replid") + " " + s.info("run_id") }

func (s *site) putRecord(name string, last time.Time, count int) {
	s.do("HSET", state, "name:"+name, fmt.Sprintf("%s %d 0 0 %d", utc.Time(0).Format("2006-01-02Z07:00"), last.Unix()-utc.Time(0).Unix(), count))
}

func (s *site) format(key string) any { return s.do("HGET", key, "format") }

// dump returns all that the server holds.
func (s *site) dump() map[string]any {
	all := map[string]any{}
	for _, key := range s.do("KEYS", "*").([]any) {
		if s.do("TYPE", key) == "string" {
			all[key.(string)] = s.do("GET", key)
			continue
		}
		for _, field := range s.do("HKEYS", key).([]any) {
			all[fmt.Sprint(key, " ", field)] = s.do("HGET", key, field)
		}
	}
	return all
}

func (s *site) open(opts ...redisid.Option) *redisid.Generator {
	client := redisid.Client{Do: func(ctx context.Context, key string, args []string) (any, error) {
		if s.intercept != nil {
			if err := s.intercept(args); err != nil {
				return nil, err
			}
		}
		return s.Do(ctx, key, args)
	}}
	g, err := redisid.Borrow(ctx, client, append(opts, redisid.WithLazyConnect())...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = g.Close() })
	return g
}

func (s *site) upgrade() error {
	g := s.open()
	defer g.Close()
	u := admin.Of(g).Upgrader
	survey, err := u.Survey(ctx)
	if err != nil {
		return err
	}
	return u.Run(ctx, survey)
}

// beforeCommand runs f before the nth command from now, and reports whether there was one.
func (s *site) beforeCommand(n int64, f func()) (hasRun func() bool) {
	var sent atomic.Int64
	s.intercept = func([]string) error {
		if sent.Add(1) == n {
			f()
		}
		return nil
	}
	return func() bool { return sent.Load() >= n }
}

func (s *site) mint(name string) redisid.ID {
	id, err := s.open().Next(ctx, name)
	require.NoError(s.t, err)
	return id
}

func (s *site) value() int64 {
	value, err := s.open().Sequence("ticket").Next(ctx)
	require.NoError(s.t, err)
	return value
}

func (s *site) count(name string) int64 {
	counts, err := s.open().Count(ctx, name, redisid.Year(2031))
	require.NoError(s.t, err)
	return counts.Total
}

const counted = (30 - 3) + (40 - 4) + (50 - 5)

func TestDataOpensWhole(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		assert.EqualValues(t, counted, s.count("order"))
		assert.Equal(t, "2592000", s.do("HGET", "icr:order:history", "retention"))
		id := s.mint("order")
		assert.EqualValues(t, 51, id.Sequence())
		assert.Equal(t, noon, utc.Time(id).UTC())

		q, err := s.open().DescribeSequence(ctx, "ticket")
		require.NoError(t, err)
		assert.Equal(t, redisid.SequenceInfo{Name: "ticket", Counter: 500, Rate: 100, Max: 900000, Skip: 11500 + 60*100}, q)
		assert.EqualValues(t, 501, s.value())
		for place := range s.dump() {
			assert.NotRegexp(t, `name:|2031:unused| (home|was|born|refilled)$`, place)
		}
	})
}

func TestRestartBeforeTheUpgrade(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.Restart(s.Snapshot())
		assert.Greater(t, s.mint("order").Sequence(), uint32(1<<29))
		assert.Greater(t, s.value(), int64(500+11500+60*100))
	})
}

func TestOffsetIsKept(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.do("HSET", state, "offset", 1<<30, "era", 1, "ends", noon.Add(-day).Unix())
		assert.EqualValues(t, 1<<30+51, s.mint("order").Sequence())
	})
}

func TestTermWithNoOffsetWaitsForItsSecond(t *testing.T) {
	for name, use := range map[string]func(*site){
		"that a name has used":    func(s *site) { s.putRecord("order", noon, 50) },
		"in which the hash began": func(s *site) { s.do("HSET", state, "born", noon.Unix(), "latest", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				use(s)
				require.NoError(t, s.upgrade())
				id := s.mint("order")
				assert.EqualValues(t, 51, id.Sequence())
				assert.Equal(t, noon.Add(time.Second), utc.Time(id).UTC())
				assert.False(t, utc.Time(id).After(time.Now()))
			})
		})
	}
}

func TestNameAheadOfTheClock(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.putRecord("ahead", noon.Add(time.Hour), 7)
		for _, name := range []string{"ahead", "order"} {
			id := s.mint(name)
			assert.True(t, utc.Time(id).After(noon.Add(time.Hour)), name)
			assert.Greater(t, id.Sequence(), uint32(1<<29), "an emptied server would come to that second with no offset")
		}
	})
}

func TestDamagedRecordStaysDamaged(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.do("HSET", state, "name:bad", "never 1 0 0 1")
		assert.Greater(t, s.mint("order").Sequence(), uint32(1<<29))
		_, err := s.open().Next(ctx, "bad")
		assert.ErrorContains(t, err, "redisid repair reset")
	})
}

func TestPrefixThatLooksLikeAField(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.do("HSET", "name:state", "format", 1, "name:order", s.do("HGET", state, "name:order"), "name:bad", "?")
		listing, err := s.open(redisid.WithPrefix("name")).List(ctx)
		require.NoError(t, err)
		assert.Len(t, listing.Names, 1)
		assert.Len(t, listing.Damaged, 1)
		assert.Equal(t, "1", s.format(state), "another prefix's")
	})
}

func TestFirstReleaseSequenceAboveTheRate(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		const aMinute = 60 * 1_000_000
		s.do("HDEL", "ids:ticket:seq", "home", "room", "at", "rate", "max")
		s.do("HSET", "ids:ticket:seq", "recent", aMinute)
		s.Restart(s.Snapshot())
		assert.Greater(t, s.value(), int64(2*aMinute), "its hosts may have taken a minute's more")
	})
}

func TestBusyHostsAreNotStopped(t *testing.T) {
	for name, call := range map[string]func(*site){
		"minting":                 func(s *site) { s.do("HSET", state, "latest", time.Now().Unix()) },
		"with the clock set back": func(s *site) { s.do("HSET", state, "latest", noon.Add(day).Unix(), "calls", time.Now().Unix()) },
		"using a sequence":        func(s *site) { s.do("HSET", "ids:ticket:seq", "at", time.Now().Unix()) },
		"of another prefix":       func(s *site) { s.do("HSET", "shop:state", "format", 1, "latest", time.Now().Unix()) },
		"using ever new sequences": func(s *site) {
			s.do("HSET", fmt.Sprintf("ids:%d:seq", time.Now().Unix()), "format", 1, "at", time.Now().Unix())
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				var hosts sync.WaitGroup
				call(s)
				hosts.Go(func() {
					for range 10 {
						time.Sleep(900 * time.Millisecond)
						call(s)
					}
				})
				g := s.open()
				_, err := g.Next(ctx, "order")
				assert.ErrorIs(t, err, redisid.ErrRefused)
				assert.ErrorContains(t, err, "`redisid upgrade`")
				hosts.Wait()
				assert.Equal(t, "1", s.format(state))

				quietSince := time.Now()
				time.Sleep(500 * time.Millisecond)
				_, err = g.Next(ctx, "order")
				assert.NoError(t, err)
				assert.GreaterOrEqual(t, time.Since(quietSince), 2*time.Second) // of fake time
			})
		})
	}
}

func TestSlowSurveySeesBusyHosts(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.do("HSET", state, "latest", noon.Unix())
		s.intercept = func(args []string) error {
			if args[0] == "HMGET" && args[1] == "ids:ticket:seq" {
				time.Sleep(5 * time.Second)
			}
			return nil
		}
		survey, err := admin.Of(s.open(redisid.WithTimeout(time.Minute))).Upgrader.Survey(ctx)
		require.NoError(t, err)
		assert.True(t, survey.IsInUse)
	})
}

func TestRefusesInTheMiddleOfAMove(t *testing.T) {
	for name, start := range map[string][]any{
		"the old side":   {"HSET", "icr:move", "plan", "leaving ID"},
		"the new side":   {"HSET", "icr:move", "plan", "arriving ID"},
		"another prefix": {"HSET", "ids:ticket:seq", "move", "ID"},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				s.do(start...)
				before := s.dump()
				assert.ErrorContains(t, s.upgrade(), "middle of a move")
				assert.Equal(t, before, s.dump())
			})
		})
	}
}

func TestInterruptedAfterAnyCommand(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		old := s.Snapshot()
		require.NoError(t, s.upgrade())
		want := s.dump()
		for n, isCut := int64(0), true; isCut; n++ {
			s.Load(old)
			var sent atomic.Int64
			s.intercept = func([]string) error {
				if sent.Add(1) > n {
					return errors.New("NOPERM from here on")
				}
				return nil
			}
			isCut = s.upgrade() != nil
			s.intercept = nil
			require.NoError(t, s.upgrade())
			require.Equal(t, want, s.dump(), "after %d commands", n)
		}
	})
}

func TestWritesLostAfterAnyCommand(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		// So that a scan takes several steps.
		for i := range 210 {
			s.do("HSET", state, fmt.Sprint("moved:name:", i), "note")
		}
		old := s.Snapshot()
		for n := int64(1); ; n += 1 + n/8 {
			s.Load(old)
			var mu sync.Mutex
			var sent int64
			replica := old
			s.intercept = func([]string) error {
				mu.Lock()
				defer mu.Unlock()
				sent++
				switch sent {
				case n / 2:
					replica = s.Snapshot()
				case n:
					s.Load(replica)
				}
				return nil
			}
			require.NoError(t, s.upgrade())
			s.intercept = nil
			require.EqualValues(t, counted, s.count("order"), "after %d commands", n)
			if sent < n {
				return
			}
		}
	})
}

func TestFlushAfterAnyCommand(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		old := s.Snapshot()
		for n, isFlushed := int64(1), true; isFlushed; n++ {
			s.Load(old)
			hasRun := s.beforeCommand(n, func() { s.Load(simredis.Data{}) })
			require.NoError(t, s.upgrade())
			isFlushed = hasRun()
			if isFlushed {
				require.Empty(t, s.dump(), "after %d commands", n)
			}
		}
	})
}
