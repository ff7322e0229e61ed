package faults

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// firstTerm matches the term that has no offset.
const firstTerm = `^0\.0\.`

// repeatedly injects a fault n times, each as soon as all are served again.
func repeatedly(n int, fault func()) func(*load) {
	return func(l *load) {
		for range n {
			fault()
			l.flow()
		}
	}
}

func TestFlushAll(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t)
		return scene{open: openURL(s.URL()), losesCounter: true, inject: repeatedly(4, func() { s.Do("FLUSHALL") })}
	})
}

func TestScriptFlush(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t)
		return scene{open: openURL(s.URL()), ordered: true, inject: repeatedly(10, func() { s.Do("SCRIPT", "FLUSH") })}
	})
}

func TestDayKeyDeletedOrLowered(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.StartAt(t, noon)
		return scene{open: openURL(s.URL()), ordered: true, inject: func(l *load) {
			repeatedly(5, func() { s.Do("DEL", noonKey) })(l)
			repeatedly(5, func() { s.Do("DECRBY", noonKey, 3) })(l)
		}}
	})
}

func TestEvictionOfVolatileKeys(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t, "--maxmemory-policy", "volatile-lru")
		return scene{open: openURL(s.URL()), ordered: true, refusal: redisid.ErrRefused, inject: repeatedly(5, func() {
			before := s.Info("evicted_keys")
			s.Do("CONFIG", "SET", "maxmemory", 1)
			redistest.Await(t, "an eviction", func() bool { return s.Info("evicted_keys") != before })
			s.Do("CONFIG", "SET", "maxmemory", 0)
		})}
	})
}

func TestEvictionOfAnyKey(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t, "--maxmemory-policy", "allkeys-random", "--maxmemory", "8mb")
		filler, n := strings.Repeat("x", 500_000), 0
		return scene{open: openURL(s.URL()), losesCounter: true, refusal: redisid.ErrRefused, inject: repeatedly(3, func() {
			term := s.Text("HGET", "icr:state", "term")
			redistest.Await(t, "the state hash to be evicted", func() bool {
				n++
				_, _ = s.Try("SET", fmt.Sprint("filler", n), filler) // may itself find no room
				return s.Text("HGET", "icr:state", "term") != term
			})
			// Make room, so that eviction stops.
			for _, key := range s.Keys("filler*") {
				s.Do("DEL", key)
			}
		})}
	})
}

func TestOutOfMemory(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t)
		return scene{open: openURL(s.URL()), ordered: true, refusal: redisid.ErrRefused, inject: func(l *load) {
			g := l.longLived(0)
			repeatedly(3, func() {
				s.Do("CONFIG", "SET", "maxmemory", 1)
				_, err := g.Next(ctx, "order")
				require.ErrorIs(t, err, redisid.ErrRefused)
				require.ErrorContains(t, err, "raise maxmemory")
				s.Do("CONFIG", "SET", "maxmemory", 0)
			})(l)
		}}
	})
}

func TestCrashWithoutPersistence(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t)
		return scene{open: openURL(s.URL()), losesCounter: true, inject: crashLoop(s)}
	})
}

func TestCrashWithAOF(t *testing.T) {
	redistest.Long(t)
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t, "--appendonly", "yes")
		return scene{open: openURL(s.URL()), inject: crashLoop(s)}
	})
}

func TestCrashToAnOldSnapshot(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t)
		return scene{open: openURL(s.URL()), inject: func(l *load) {
			s.Do("SAVE")
			l.flow()
			crashLoop(s)(l)
		}}
	})
}

// crashLoop kills the server several times within a second, and then again each
// time that all are served.
func crashLoop(s *redistest.Server) func(*load) {
	return func(l *load) {
		for range 5 {
			s.Restart()
			time.Sleep(100 * time.Millisecond)
		}
		repeatedly(3, s.Restart)(l)
	}
}

func TestClockSteps(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.StartAt(t, noon)
		return scene{open: openURL(s.URL()), ordered: true, inject: func(l *load) {
			midnight := noon.Add(12 * time.Hour)
			for _, at := range []time.Time{
				noon.Add(-time.Hour), midnight.Add(-50 * time.Millisecond), midnight, midnight.Add(-time.Minute),
				midnight.Add(time.Second), noon.Add(-3 * day), noon.AddDate(1, 0, 0), noon,
			} {
				s.SetClock(at)
				l.flow()
			}
		}}
	})
}

// nearWrap raises the count of order until its low bits are about to run out.
func nearWrap(s *redistest.Server) {
	_, _ = s.Try("EVAL", `local offset = string.match(redis.call('HGET', KEYS[1], 'term'), '^%d+%.(%d+)')
		local count = redis.call('GET', KEYS[2])
		redis.call('INCRBY', KEYS[2], string.format('%d', math.max(2^32 - 5 - (offset + count) % 2^32, 0)))`,
		2, "icr:state", s.Now().Format("icr:order:2006:01:02")) // fails if either is gone
}

func TestCounterWraps(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.StartAt(t, noon)
		return scene{open: openURL(s.URL()), ordered: true, inject: func(l *load) {
			repeatedly(3, func() { nearWrap(s) })(l)
			assert.Greater(t, s.Int("GET", noonKey), int64(1<<32))
		}}
	})
}

func TestYear2090(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.StartAt(t, noon)
		return scene{open: openURL(s.URL()), ordered: true, refusal: redisid.ErrExhausted, inject: func(l *load) {
			end, g := utc.Time(math.MaxInt64), l.longLived(0)
			s.SetClock(end.Add(time.Second))
			_, err := g.Next(ctx, "order")
			require.ErrorIs(t, err, redisid.ErrExhausted)
			s.SetClock(noon.Add(time.Hour))
			l.flow()
			assert.Less(t, l.highestID.Load(), int64(utc.MinID(noon.Add(day))), "the jump left no trace")
			s.StopClock(end)
		}}
	})
}

func TestLostReplies(t *testing.T) {
	play(t, func(t *testing.T) scene {
		p := redistest.NewProxy(t, redistest.Start(t).Addr)
		return scene{open: openURL(p.URL()), ordered: true, inject: repeatedly(10, func() { p.LoseReplies(5) })}
	})
}

// hang is longer than one attempt under default settings.
const hang = 2500 * time.Millisecond

func TestServerHangs(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.Start(t)
		return scene{open: openURL(s.URL()), ordered: true, inject: func(*load) {
			s.Freeze()
			time.Sleep(hang)
			s.Thaw()
		}}
	})
}

// pair is a primary and a replica behind an address that can be moved.
type pair struct {
	primary, replica *redistest.Server
	address          *redistest.Proxy
}

func startPair(t *testing.T, replicaAhead time.Duration) pair {
	p := pair{primary: redistest.StartAt(t, noon), replica: redistest.StartAt(t, noon.Add(replicaAhead))}
	p.replica.Follow(p.primary)
	p.address = redistest.NewProxy(t, p.primary.Addr)
	return p
}

// promoteLagging promotes the replica after it has missed some writes.
func (p pair) promoteLagging(l *load) {
	p.replica.CatchUp(p.primary)
	p.replica.Lag()
	l.flow()
	p.replica.Promote()
	p.address.Point(p.replica.Addr)
}

func TestLaggingReplicaPromoted(t *testing.T) {
	play(t, func(t *testing.T) scene {
		p := startPair(t, 0)
		return scene{open: openURL(p.address.URL()), inject: func(l *load) {
			p.promoteLagging(l)
			p.primary.Kill()
		}}
	})
}

func TestPrimaryVanishes(t *testing.T) {
	play(t, func(t *testing.T) scene {
		p := startPair(t, 0)
		return scene{open: openURL(p.address.URL()), inject: func(l *load) {
			p.promoteLagging(l)
			p.address.Silence()
		}}
	})
}

func TestTwoPrimaries(t *testing.T) {
	for _, ahead := range []time.Duration{-2 * time.Second, 0, 2 * time.Second} {
		t.Run(ahead.String(), func(t *testing.T) {
			if ahead != 0 {
				redistest.Long(t)
			}
			play(t, func(t *testing.T) scene {
				p := startPair(t, ahead)
				return scene{
					open: func(host int) (*redisid.Generator, error) {
						return redisid.Open(ctx, []string{p.primary.Addr, p.address.Addr}[min(host, 1)])
					},
					inject: func(l *load) {
						p.promoteLagging(l)
						p.address.Reset()
						time.Sleep(3 * time.Second) // so that each reaches seconds that the other has used
					},
				}
			})
		})
	}
}

func TestBackupsAndReplicasChangeNothing(t *testing.T) {
	play(t, func(t *testing.T) scene {
		s := redistest.StartAt(t, noon, "--repl-backlog-ttl", "1")
		return scene{open: openURL(s.URL()), ordered: true, inject: func(l *load) {
			awaitExpiry := func() {
				l.flow()
				redistest.Await(t, "the backlog to expire", func() bool { return s.Info("repl_backlog_active") == "0" })
				l.flow()
			}
			s.Backup()
			awaitExpiry()
			replica := redistest.Start(t)
			replica.Follow(s)
			replica.Kill()
			awaitExpiry()
			assert.Regexp(t, firstTerm, s.Text("HGET", "icr:state", "term"))
			assert.Less(t, l.highestValue.Load(), int64(1e6))
		}}
	})
}

func TestPoolHoldsBothPrimaries(t *testing.T) {
	play(t, func(t *testing.T) scene {
		p := startPair(t, 0)
		pool := &redis.Pool{MaxIdle: 100, Dial: func() (redis.Conn, error) { return redis.Dial("tcp", p.address.Addr) }}
		t.Cleanup(func() { _ = pool.Close() })
		return scene{
			open: func(int) (*redisid.Generator, error) { return redisid.New(ctx, pool) },
			inject: func(l *load) {
				stir(pool, 20)
				p.promoteLagging(l)
				for range 40 {
					stir(pool, 40)
					time.Sleep(50 * time.Millisecond)
				}
				assert.WithinDuration(t, p.replica.Now(), utc.Time(redisid.ID(l.highestID.Load())), 10*time.Second)
				p.primary.Do("REPLICAOF", "127.0.0.1", p.replica.Port)
			},
		}
	})
}

// stir makes the pool hold n connections, and reverses their order.
func stir(pool *redis.Pool, n int) {
	held := make([]redis.Conn, n)
	for i := range held {
		held[i] = pool.Get()
	}
	for _, c := range held {
		_ = c.Close()
	}
}

func TestFailoverCalledOff(t *testing.T) {
	play(t, func(t *testing.T) scene {
		p := startPair(t, 0)
		return scene{open: openURL(p.address.URL()), inject: func(l *load) {
			p.promoteLagging(l)
			p.address.Reset()
			l.flow()
			p.address.Point(p.primary.Addr)
			p.replica.Kill()
		}}
	})
}
