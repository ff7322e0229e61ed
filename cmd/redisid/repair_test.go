package main

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	assert.Equal(t, ahead+2, mint(t, url))

	s.Do("HSET", "icr:state", "name:order", "junk")
	assert.Contains(t, fail(t, exitFailed, "next order"+url), "redisid repair reset")
	assert.Contains(t, succeed(t, "", "repair reset order"+url), "junk")
	s.Do("DEL", "icr:order:2031:05:20")
	assert.Greater(t, mint(t, url), ahead+2)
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
	s.Do("SET", "icr:order:2031:05:01", 40, "EX", 1000) // as an earlier release leaves it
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
	assert.Empty(t, s.Text("HGET", "icr:state", "days:name:order"))
}
