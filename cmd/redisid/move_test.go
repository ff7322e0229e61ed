package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/internal/store"
)

// asOperator returns a URL flag's value for a user with the two ACL rules of docs/operations.md.
func asOperator(t *testing.T, s *redistest.Server) string {
	doc, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	rules := regexp.MustCompile("(?s)ACL SETUSER redisid ([^\n]+).*operator[^\n]*\\| `([^`]+)`").FindStringSubmatch(string(doc))
	require.NotNil(t, rules)
	s.Do("ACL", redis.Args{"SETUSER", "operator"}.AddFlat(strings.Fields(rules[1]+" "+rules[2]))...)
	return "redis://operator:PASSWORD@" + s.Addr
}

func TestMove(t *testing.T) {
	t.Parallel()
	from, to := redistest.StartAt(t, noon), redistest.StartAt(t, noon)
	old, fresh := " --url "+asOperator(t, from), " --url "+asOperator(t, to)
	both := old + " --to " + asOperator(t, to)
	succeed(t, "", "next order -n 5"+old)
	succeed(t, "", "sequence create ticket --after 41872 --rate 100"+old)
	assert.Contains(t, fail(t, exitFailed, "move finish"+both), "`redisid move start` first")

	assert.Regexp(t, `ticket +41872 +60521872\n`, unchanged(t, "move start --dry-run"+both, from, to))
	for range 2 {
		assert.Regexp(t, `ticket +41872 +42872\n`, succeed(t, "", "move start --share 1000"+both))
	}
	assert.Contains(t, succeed(t, "", "check"+old), "this Redis is leaving")
	assert.Equal(t, "41873\n", succeed(t, "", "sequence next ticket"+old))
	assert.Equal(t, "42873\n", succeed(t, "", "sequence next ticket"+fresh))
	succeed(t, "", "next order -n 2"+fresh)

	out := unchanged(t, "move finish --dry-run"+both, from, to)
	assert.Contains(t, out, `in the last minute. Its names of today: 1, such as "order"`)
	assert.Contains(t, out, "add 5 IDs")
	assert.Contains(t, succeed(t, "", "move finish"+both), "Added 5 IDs")
	assert.Contains(t, succeed(t, "", "move finish --json"+both), `"ids":0`)
	assert.Contains(t, succeed(t, "", "count order --json"+fresh), `"total":7`)
	for _, command := range []string{"next order", "sequence next ticket", "move start --to " + to.URL()} {
		assert.Contains(t, fail(t, exitFailed, command+old), "point this host at the new one")
	}
	assert.Contains(t, fail(t, exitFailed, "move finish"+fresh+" --to "+from.URL()), "retired")
	assert.NotContains(t, succeed(t, "", "check"+fresh), "move")
	succeed(t, "", "repair retention order forever"+fresh)
	to.StepClock(-time.Hour)
	assert.Contains(t, succeed(t, "", "repair reset order"+fresh), "done: take")
}

func TestMoveRefuses(t *testing.T) {
	t.Parallel()
	from, to, third := redistest.StartAt(t, noon), redistest.StartAt(t, noon.Add(time.Hour)), redistest.StartAt(t, noon)
	old, fresh := " --url "+from.URL(), " --url "+to.URL()
	start := "move start --to " + to.URL() + old
	assert.Contains(t, fail(t, exitBadInput, "move start --to "+from.Addr+old), "same data")
	assert.Contains(t, fail(t, exitFailed, start), "clocks are")
	to.SetClock(from.Now())

	for _, url := range []string{old, fresh} {
		succeed(t, "", "sequence create ticket"+url)
	}
	succeed(t, "", "sequence next ticket -n 50"+fresh)
	mint(t, old)
	mint(t, "--epoch 2022-01-01+08:00"+fresh)
	assert.Contains(t, fail(t, exitFailed, start), "redisid repair epoch")
	succeed(t, "", "repair epoch order 2022-01-01"+fresh)
	assert.Contains(t, fail(t, exitFailed, start), "--merge")
	succeed(t, "", start+" --merge --share 10")
	from.StepClock(store.NoticeOfRaise)
	assert.Equal(t, "51\n", succeed(t, "", "sequence next ticket"+old))
	assert.Equal(t, "61\n", succeed(t, "", "sequence next ticket"+fresh))

	assert.Contains(t, fail(t, exitFailed, "move start --to "+third.URL()+old), "is leaving in move")
	to.Do("DEL", "ids_ticket", "ids:ticket:seq")
	assert.Contains(t, fail(t, exitFailed, start), "has lost it")
	to.Do("FLUSHALL")
	assert.Contains(t, fail(t, exitFailed, start), "move abandon")
	assert.Contains(t, unchanged(t, "move abandon --dry-run"+old, from), `"ticket" stops`)
	succeed(t, "", "move abandon --yes"+old)
	assert.Contains(t, fail(t, exitFailed, start), "redisid sequence restore")
	succeed(t, "", "sequence restore ticket --after 61 --max 1000"+old)
	succeed(t, "", "move start --to "+third.URL()+old)
}
