package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
)

// check returns the findings that are not "ok", by check, and the exit code.
func check(t *testing.T, url string) (map[string]finding, int) {
	out, _, code := execute("", "check --json --url "+url)
	problems := map[string]finding{}
	for line := range strings.Lines(out) {
		var f finding
		require.NoError(t, json.Unmarshal([]byte(line), &f))
		if f.Status != fine && f.Check != "round trip" {
			problems[f.Check] = f
		}
	}
	return problems, code
}

func TestCheckAdvises(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon, "--appendonly", "yes")
	problems, code := check(t, s.URL())
	assert.Empty(t, problems)
	assert.Zero(t, code)
	assert.Empty(t, s.Keys("*"))

	succeed(t, "", "next order --url "+s.URL())
	succeed(t, "", "next east --epoch 2022-01-01+08:00 --url "+s.URL())
	succeed(t, "", "sequence create small --max 1000 --url "+s.URL())
	s.StepClock(-time.Hour)
	s.Do("CONFIG", "SET", "appendonly", "no")
	s.Do("CONFIG", "SET", "maxmemory", "1gb")
	s.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	problems, code = check(t, s.URL())
	assert.Regexp(t, `"order" is ahead of it by (59m|1h)`, problems["clock"].Found)
	assert.Equal(t, `"east" has epoch 2022-01-01+08:00`, problems["epoch"].Found)
	assert.Equal(t, "allkeys-lru", problems["eviction"].Found)
	assert.Equal(t, warning, problems["persistence"].Status)
	assert.Contains(t, problems["sequences"].Found, `"small" past its maximum`)
	assert.Zero(t, code)
}

func TestCheckFailsWhereMintingDoes(t *testing.T) {
	t.Parallel()
	deny := func(rule string) func(*testing.T, *redistest.Server) {
		return func(_ *testing.T, s *redistest.Server) { s.Do("ACL", "SETUSER", "default", rule) }
	}
	for says, harm := range map[string]func(*testing.T, *redistest.Server){
		"free memory": func(_ *testing.T, s *redistest.Server) { s.Do("CONFIG", "SET", "maxmemory", 1) },
		"NOREPLICAS": func(t *testing.T, s *redistest.Server) {
			if strings.HasPrefix(s.Info("redis_version"), "6.") {
				t.Skip("scripts ignore it")
			}
			s.Do("CONFIG", "SET", "min-replicas-to-write", 1)
		},
		"TIME in scripts": deny("-time"), "+info": deny("-info"), "ACL rule": deny("-hset"),
		"could not notice": func(_ *testing.T, s *redistest.Server) {
			s.FixAddresses()
			s.RestartWithoutInfo()
		},
		"replica":          func(t *testing.T, s *redistest.Server) { s.Follow(redistest.Start(t)) },
		"before the epoch": func(_ *testing.T, s *redistest.Server) { s.SetClock(time.Unix(1e9, 0)) },
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			s := redistest.StartAt(t, noon)
			harm(t, s)
			_, _, code := execute("", "next order --timeout 1s --url "+s.URL())
			assert.NotZero(t, code)
			problems, code := check(t, s.URL())
			assert.Contains(t, problems["minting"].Found, says)
			assert.Equal(t, exitCheck, code)
		})
	}
}

func TestCheckFindsLostAndDamagedData(t *testing.T) {
	t.Parallel()
	for says, harm := range map[string][]any{
		`the counter of "ticket" is gone`:  {"DEL", "ids_ticket"},
		`has gone back`:                    {"DECR", "ids_ticket"},
		`upgrade this program`:             {"HSET", "ids:ticket:seq", "format", 3},
		`ids_ticket is no counter`:         {"SET", "ids_ticket", "x"},
		`"ticket" can give no value`:       {"HSET", "ids:ticket:seq", "max", 0},
		`the record of "order" is damaged`: {"HSET", "icr:state", "icr:order:history", "x"},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t)
			s.Do("SET", "ids_of another program", "x")
			succeed(t, "", "sequence create ticket --url "+s.URL())
			succeed(t, "", "check --url "+s.URL())
			s.Do(harm[0].(string), harm[1:]...)
			out, _, code := execute("", "check --url "+s.URL())
			assert.Contains(t, out, says)
			assert.Equal(t, exitCheck, code)
		})
	}
}

func TestCheckOnCluster(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, redistest.Security{})
	mint(t, "--url "+c.URL)
	c.Owner("order").Do("HINCRBY", "icr:{order}:state", "second", 3600)
	out := succeed(t, "", "check --url "+c.URL)
	assert.Equal(t, 3, strings.Count(out, "would work"))
	assert.Contains(t, out, `"order" is ahead`)

	c.Primaries[1].Do("CONFIG", "SET", "maxmemory", 1)
	problems, code := check(t, c.URL)
	assert.Equal(t, c.Primaries[1].Addr, problems["minting"].Server)
	assert.Equal(t, exitCheck, code)
	problems, _ = check(t, c.Primaries[0].URL())
	assert.Contains(t, problems["minting"].Found, "redis+cluster://")
}

func TestCheckThroughAProxy(t *testing.T) {
	t.Parallel()
	url := " --url redis+sharded://" + redistest.StartTwemproxy(t)
	succeed(t, "", "next order"+url)
	assert.Contains(t, succeed(t, "", "check"+url), "names: 1")
}
