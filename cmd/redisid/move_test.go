package main

import (
	"fmt"
	"io"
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

	for _, flag := range []string{"", " --dry-run"} {
		assert.Contains(t, fail(t, exitFailed, "move finish"+flag+both), `in the last minute hosts have used the old Redis, as for "order"`)
	}
	assert.Regexp(t, `(?s)^WARNING.*add 5 IDs.*\nWARNING[^\n]*\n$`, unchanged(t, "move finish --dry-run --yes"+both, from, to))
	assert.Contains(t, succeed(t, "", "move finish --yes"+both), "Added 5 IDs")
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
	assert.Contains(t, fail(t, exitFailed, start), "clocks are")
	to.SetClock(from.Now())
	fail(t, exitFailed, "sequence next ticket"+old) // which leaves a state hash
	assert.Contains(t, fail(t, exitFailed, start), "check its URL, its database and --prefix")

	for _, url := range []string{old, fresh} {
		succeed(t, "", "sequence create ticket"+url)
	}
	assert.Contains(t, fail(t, exitBadInput, "move start --merge --to "+from.Addr+old), "same data")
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
	succeed(t, "", "sequence create another"+old)
	assert.Contains(t, fail(t, exitFailed, start), "redisid sequence restore")
	succeed(t, "", "sequence restore ticket --after 61 --max 1000"+old)
	succeed(t, "", "move start --to "+third.URL()+old)
}

func TestMoveCoversEveryPrefix(t *testing.T) {
	t.Parallel()
	from, to := redistest.StartAt(t, noon), redistest.StartAt(t, noon)
	old, fresh := " --url "+from.URL(), " --url "+to.URL()
	both := old + " --to " + to.URL()
	for _, prefix := range []string{"shop", "shop:eu", "stays"} {
		succeed(t, "", "next order --prefix "+prefix+old)
	}
	from.Do("SET", "session:state", "another program's")
	from.Do("HSET", "job:state", "about", "the same")

	for _, step := range []string{"move start", "move finish --yes"} {
		assert.Contains(t, fail(t, exitFailed, step+both), `would leave ["shop" "shop:eu" "stays"]`)
		assert.Contains(t, fail(t, exitFailed, step+" --prefix shop --leave stays"+both), `would leave ["shop:eu"]`)
		before := to.Keys("*")
		fail(t, exitFailed, step+" --prefix shop --also shop:eu --also mistyped --leave stays"+both)
		assert.Contains(t, fail(t, exitBadInput, step+" --prefix stays --also shop --also shop:eu --leave stays:"+both), "given twice")
		assert.ElementsMatch(t, before, to.Keys("*"))
		assert.Contains(t, succeed(t, "", step+" --prefix shop --also shop:eu --leave stays"+both), "names: 2")
		for _, verb := range []string{"next", "create", "restore --after 5 --yes"} {
			assert.Contains(t, fail(t, exitFailed, "sequence "+verb+" ticket --prefix stays"+old), "make it, on the new one")
		}
	}
	for _, prefix := range []string{"shop", "shop:eu"} {
		assert.Contains(t, fail(t, exitFailed, "next order --prefix "+prefix+old), "point this host at the new one")
		assert.Contains(t, succeed(t, "", "count order --json --prefix "+prefix+fresh), `"total":1`)
	}
	succeed(t, "", "next order --prefix stays"+old)
	assert.Contains(t, fail(t, exitFailed, "move start --prefix stays"+old+" --to "+redistest.StartAt(t, noon.Add(time.Hour)).URL()), "clocks are")
}

func TestSequencesAreInOneMove(t *testing.T) {
	t.Parallel()
	from, to, third := redistest.StartAt(t, noon), redistest.StartAt(t, noon), redistest.StartAt(t, noon)
	old := " --url " + from.URL()
	succeed(t, "", "next order"+old)
	succeed(t, "", "next order --prefix later"+old)
	fail(t, exitFailed, "sequence next ticket --prefix idle"+old) // which leaves only a state hash
	succeed(t, "", "move start --also idle --leave later --to "+to.URL()+old)

	second := "move start --prefix later --leave icr --leave idle --to " + third.URL() + old
	assert.Contains(t, fail(t, exitFailed, second), "in the move of another prefix")
	succeed(t, "", second+" --no-sequences")
	succeed(t, "", "move abandon --yes --prefix later"+old)
	assert.Contains(t, fail(t, exitFailed, "sequence create ticket --prefix later"+old), "on the new one")

	callOff := "move finish --yes --also idle --url " + to.URL() + " --to " + from.URL()
	assert.Contains(t, fail(t, exitFailed, callOff+" --no-sequences"), "without --no-sequences")
	succeed(t, "", callOff)
	succeed(t, "", "sequence create ticket --prefix later"+old)
}

func TestMoveTellsACopyFromAnotherDatabase(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	for _, db := range []string{"/0", "/1"} {
		succeed(t, "", "next order -n 2 --url "+s.URL()+db)
	}
	both := " --url " + s.URL() + "/0 --to " + s.URL() + "/1"
	assert.Contains(t, fail(t, exitFailed, "move start"+both), "does not look like a copy")
	assert.Contains(t, succeed(t, "", "move start --copy"+both), "is a copy")
	assert.Contains(t, succeed(t, "", "move finish --yes"+both), "Added 0 IDs")
}

func TestMoveSumsUpLongLists(t *testing.T) {
	t.Parallel()
	from, to := redistest.StartAt(t, noon), redistest.StartAt(t, noon)
	for i := range 25 {
		from.Do("SET", fmt.Sprint("ids_", i), 5)
	}
	start := "move start --dry-run --url " + from.URL() + " --to " + to.URL()
	assert.Contains(t, succeed(t, "", start), "\nand 5 more, which --json shows\n")
	assert.Equal(t, 26, strings.Count(succeed(t, "", start+" --json"), "\n"))
}

func TestMoveAgainAfterCallingOff(t *testing.T) {
	t.Parallel()
	from, to := redistest.StartAt(t, noon), redistest.StartAt(t, noon)
	old, fresh := " --url "+from.URL(), " --url "+to.URL()
	start := "move start --to " + to.URL() + old
	succeed(t, "", "sequence create ticket"+old)
	succeed(t, "", start)
	assert.Contains(t, succeed(t, "", "move finish --yes --to "+from.URL()+fresh), "The move's new Redis is retired.")

	assert.Contains(t, fail(t, exitFailed, start), "first empty it")
	succeed(t, "", "move abandon --yes"+fresh)
	assert.Contains(t, fail(t, exitFailed, start+" --copy"), "`redisid sequence restore` there")
	succeed(t, "", "sequence restore ticket --after 2000000000 --max 9000000000"+fresh)
	succeed(t, "", start+" --copy --dry-run")
	to.Do("FLUSHALL")
	succeed(t, "", start)
}

func TestMoveSaysWhichPrefixAndSide(t *testing.T) {
	t.Parallel()
	from, to := redistest.StartAt(t, noon), redistest.StartAt(t, noon)
	old := " --url " + from.URL()
	succeed(t, "", "next order"+old)
	succeed(t, "", "move start --to "+to.URL()+old)
	assert.Contains(t, fail(t, exitFailed, "move finish --to "+from.URL()+old), "the same side")

	succeed(t, "", "next order --prefix late"+old)
	assert.Contains(t, fail(t, exitFailed, "move finish --yes --also late --to "+to.URL()+old), `no move of the prefix "late"`)
	assert.Contains(t, fail(t, exitFailed, "move abandon --yes --prefix late"+old), `no move of the prefix "late"`)
	assert.Contains(t, succeed(t, "", "move abandon --yes"+old), `the prefix "icr" is over`)
}

func TestCheckSeesAMoveThatWouldExpire(t *testing.T) {
	t.Parallel()
	from, to := redistest.StartAt(t, noon), redistest.StartAt(t, noon)
	old := " --url " + from.URL()
	succeed(t, "", "next order"+old)
	succeed(t, "", "move start --to "+to.URL()+old)
	from.Do("EXPIRE", "icr:move", 3600)
	var out strings.Builder
	assert.NotZero(t, run(strings.Fields("check"+old), strings.NewReader(""), &out, io.Discard))
	assert.Contains(t, out.String(), `"icr:move" has a TTL`)
}
