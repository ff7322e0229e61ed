package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// startInFormat1 starts a server whose name order was last minted at the given time.
func startInFormat1(t *testing.T, last time.Time) (s *redistest.Server, url string) {
	s = redistest.StartAt(t, noon)
	epoch := redisid.Epoch{}.Time(0)
	record := fmt.Sprintf("%s %d 0 0 50", epoch.Format("2006-01-02Z07:00"), last.Unix()-epoch.Unix())
	s.Do("HSET", "icr:state", "format", 1, "latest", last.Unix(), "name:order", record)
	s.Do("HSET", "ids:ticket:seq", "format", 1, "highest", 500)
	s.Do("SET", "ids_ticket", 500)
	return s, " --url " + s.URL()
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	s, url := startInFormat1(t, noon.Add(-time.Hour))
	assert.Equal(t, "state hashes: 1, sequences: 1\nWould upgrade these. Nothing was changed.\n", succeed(t, "", "upgrade --dry-run"+url))
	assert.JSONEq(t, `{"states": 1, "sequences": 1, "in_use": false, "lead_seconds": 0, "other_prefixes": null, "dry_run": true}`,
		succeed(t, "", "upgrade --dry-run --json"+url))
	for _, command := range []string{
		"list", "count order", "check", "sequence show ticket", "repair reset order --dry-run",
		"repair retention order 1d --dry-run", "repair epoch order 2020-01-01 --dry-run", "move abandon --dry-run",
		"repair counts --dry-run", "move start --dry-run --to " + redistest.Start(t).URL(),
	} {
		out, errOut, code := execute("", command+url)
		assert.NotZero(t, code, command)
		assert.Contains(t, out+errOut, "`redisid upgrade`", command)
	}
	assert.Equal(t, "1", s.Text("HGET", "icr:state", "format"))
	assert.Equal(t, "1", s.Text("HGET", "ids:ticket:seq", "format"))
	assert.Len(t, s.Keys("*"), 3)

	assert.Contains(t, succeed(t, "", "upgrade"+url), "now in format 2")
	assert.Contains(t, succeed(t, "", "count order --json"+url), `"total":50`)
	assert.Equal(t, "Nothing of prefix icr is in format 1.\n", succeed(t, "", "upgrade"+url))

	s.Do("HSET", "shop:state", "format", 1)
	assert.Contains(t, succeed(t, "", "upgrade"+url), `["shop"] are in format 1`)
	assert.Equal(t, "1", s.Text("HGET", "shop:state", "format"))
}

func TestUpgradeWarnsOfALead(t *testing.T) {
	t.Parallel()
	_, url := startInFormat1(t, noon.Add(time.Hour))
	out := succeed(t, "", "upgrade --dry-run"+url)
	assert.Contains(t, out, "ahead of the clock, and in format 2 all are")
	assert.Contains(t, out, "stop the hosts")

	succeed(t, "", "upgrade"+url)
	assert.Contains(t, succeed(t, "", "repair reset order"+url), "done: take")
}
