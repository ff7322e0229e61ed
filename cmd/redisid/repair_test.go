package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func mint(t *testing.T, args string) int64 {
	id, err := strconv.ParseInt(strings.TrimSpace(succeed(t, "", "next order "+args)), 10, 64)
	require.NoError(t, err)
	return id
}

// unchanged runs a command that must write nothing to the servers, and returns what it prints.
func unchanged(t *testing.T, args string, servers ...*redistest.Server) string {
	dump := func() (all []any) {
		for _, s := range servers {
			for _, key := range s.Keys("*") {
				if fields, err := redis.StringMap(s.Try("HGETALL", key)); err == nil {
					all = append(all, key, fields)
				} else {
					all = append(all, key+s.Text("DUMP", key))
				}
			}
		}
		return all
	}
	before := dump()
	out := succeed(t, "", args)
	assert.ElementsMatch(t, before, dump())
	return out
}

func TestRepairReset(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	url, future := " --url "+s.URL(), noon.Add(72*time.Hour)
	first := mint(t, url)
	assert.Contains(t, unchanged(t, "repair reset order"+url, s), "not ahead")
	assert.Contains(t, fail(t, exitBadInput, "repair reset odrer"+url), "redisid list")
	s.StopClock(future)
	ahead := mint(t, url)
	s.StopClock(noon.Add(time.Hour))

	assert.Regexp(t, `^would take "order" back to the clock, by 7[01]h`, unchanged(t, "repair reset order --dry-run"+url, s))
	assert.Greater(t, mint(t, url), ahead)
	succeed(t, "", "repair reset order"+url)
	id := mint(t, url)
	assert.True(t, first < id && id < ahead)
	s.Do("DEL", "icr:order:2031:05:20") // as volatile-lru may
	s.StopClock(future)
	again := mint(t, url)
	assert.Equal(t, ahead>>32, again>>32)
	assert.NotContains(t, []int64{ahead, ahead + 1}, again)
	assert.Contains(t, succeed(t, "", "count order --json"+url), `"total":3,`)

	s.Do("HSET", "icr:state", "icr:order:history", "junk")
	s.StopClock(future.Add(24 * time.Hour)) // a day's first call reads the record
	assert.Contains(t, fail(t, exitFailed, "next order"+url), "redisid repair reset")
	assert.Contains(t, succeed(t, "", "repair reset order"+url), "damaged record")
	s.Do("DEL", "icr:order:2031:05:20")
	assert.Greater(t, mint(t, url), again)
	assert.Contains(t, succeed(t, "", "count order 2031-05-20 --json"+url), `"total":3,`)
}

func TestRepairResetWhileAHostMints(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	g, err := redisid.Open(t.Context(), s.URL(), redisid.WithTimeout(redistest.Patience))
	require.NoError(t, err)
	defer g.Close()

	var hosts errgroup.Group
	var isDone atomic.Bool
	var minted sync.Map
	takes := []func(context.Context) (redisid.ID, error){
		func(ctx context.Context) (redisid.ID, error) { return g.Next(ctx, "order") },
		g.Buffer("order").Next,
	}
	latest := make([]atomic.Int64, len(takes))
	for i, take := range takes {
		hosts.Go(func() error {
			for ; !isDone.Load(); time.Sleep(time.Millisecond) {
				id, err := take(t.Context())
				if err != nil {
					return err
				}
				if _, isRepeat := minted.Swap(id, true); isRepeat {
					return fmt.Errorf("%d repeats", id)
				}
				latest[i].Store(redisid.Epoch{}.Time(id).Unix())
			}
			return nil
		})
	}
	defer func() {
		isDone.Store(true)
		assert.NoError(t, hosts.Wait())
	}()
	awaitIDsOf := func(at time.Time) {
		for i := range latest {
			redistest.Await(t, "IDs of "+at.String(), func() bool { return time.Unix(latest[i].Load(), 0).Sub(at).Abs() < time.Hour })
		}
	}

	awaitIDsOf(noon)
	future := noon.Add(72 * time.Hour)
	s.SetClock(future)
	awaitIDsOf(future)
	s.SetClock(noon.Add(2 * time.Hour))
	assert.Contains(t, succeed(t, "", "repair reset order --url "+s.URL()), "done: take")
	awaitIDsOf(noon.Add(2 * time.Hour))
	assert.Contains(t, succeed(t, "", "repair reset order --url "+s.URL()), "not ahead")
	s.SetClock(future)
	awaitIDsOf(future)
}

func TestRepairEpochThatPutsOtherNamesAhead(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	url := " --url " + s.URL()
	last := mint(t, url)
	succeed(t, "", "next user"+url)

	later := "repair epoch order 2022-02-01" + url
	assert.Contains(t, unchanged(t, later+" --dry-run", s), "and the other names of icr:state")
	assert.Contains(t, fail(t, exitFailed, later), "--yes")
	assert.Contains(t, unchanged(t, "repair reset user"+url, s), "not ahead")
	succeed(t, "", later+" --yes")
	assert.Greater(t, mint(t, "--epoch 2022-02-01"+url), last)
	assert.Contains(t, fail(t, exitFailed, "repair reset user"+url), "would use seconds twice")
	assert.Contains(t, unchanged(t, later, s), "nothing to do")

	succeed(t, "", "repair epoch user 2021-01-01"+url) // an earlier one puts nothing ahead
}

func TestRepairEpoch(t *testing.T) {
	t.Parallel()
	c := redistest.StartClusterAt(t, noon)
	url := " --url " + c.URL
	last := mint(t, url)
	for _, epoch := range []string{"2022-01-01+08:00", "2022-01-01"} { // to an earlier epoch, then to a later one
		assert.Contains(t, fail(t, exitFailed, "next order --epoch "+epoch+url), "redisid repair epoch")
		out := unchanged(t, "repair epoch order "+epoch+" --dry-run"+url, c.Primaries...)
		assert.Equal(t, epoch == "2022-01-01", strings.Contains(out, "ahead of the clock"), out)
		succeed(t, "", "repair epoch order "+epoch+url)
		id := mint(t, "--epoch "+epoch+url)
		assert.Greater(t, id, last)
		last = id
	}
	assert.Contains(t, fail(t, exitFailed, "repair reset order"+url), "would use seconds twice")

	succeed(t, "", "repair epoch order 2021-12-01"+url)
	assert.Greater(t, mint(t, "--epoch 2021-12-01"+url), last)
	assert.Contains(t, succeed(t, "", "count order 2031 --json"+url), `"total":4,`)
}

func TestRepairRetention(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	url := " --url " + s.URL()
	mint(t, url)
	s.Do("SET", "icr:order:2031:05:01", 40, "EX", 1000) // as a Java host leaves it
	assert.Contains(t, unchanged(t, "repair retention order forever --dry-run"+url, s), "for ever")
	succeed(t, "", "repair retention order forever"+url)
	s.StepClock(24 * time.Hour)
	mint(t, url)
	assert.Contains(t, s.Text("INFO", "keyspace"), "expires=0")
	s.Do("DEL", "icr:order:2031:05:01")
	assert.Contains(t, succeed(t, "", "count order 2031 --json"+url), `"total":42`)

	succeed(t, "", "repair retention order 2d"+url)
	s.StepClock(24 * time.Hour)
	mint(t, "--retention 2d"+url)
	assert.InDelta(t, 60*3600, s.Int("TTL", "icr:order:2031:05:19"), 100)
}

func TestRepairCounts(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	url := " --url " + s.URL()
	mint(t, "--retention 2d"+url)
	s.Do("INCRBY", "icr:order:2031:05:17", 10) // by Java hosts
	s.Do("SET", "icr:order:2031:05:16", 100)
	unchanged(t, "repair counts --dry-run"+url, s)
	succeed(t, "", "repair counts"+url)
	s.Do("DEL", "icr:order:2031:05:17", "icr:order:2031:05:16")
	s.Do("INCR", "icr:order:2031:05:17")
	assert.Contains(t, succeed(t, "", "count order 2031 --json"+url), `"total":111,`)

	s.Do("DEL", "icr:order:2031:05:17")
	s.StepClock(5 * 24 * time.Hour)
	succeed(t, "", "repair counts"+url)
	assert.NotRegexp(t, `\d`, s.Text("HKEYS", "icr:order:history"), "days")
}
