package simredis_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/internal/simredis"
)

func newLua54(t *testing.T, clock func() time.Time) *simredis.Server {
	s := simredis.New(clock, 1)
	t.Cleanup(s.UseLua54(redistest.Need(t, "lua5.4")))
	return s
}

func TestLua54Replies(t *testing.T) {
	s := newLua54(t, func() time.Time { return time.Unix(1800000000, 123456789) })
	long := strings.Repeat("x\n\x00", 100_000) // more than a pipe holds
	for source, want := range map[string]any{
		"return {KEYS, ARGV, {}, true, false, {ok = 'fine'}}": []any{[]any{"a"}, []any{"", long}, []any{}, int64(1), nil, "fine"},
		"return": nil,
		"return {6 // 2, 6 / 2, 0.1, 6 / 2 .. ''}":   []any{int64(3), "3", "0.1", "3.0"},
		"return {unpack({math.maxinteger})}":         []any{int64(1<<63 - 1)},
		"return redis.call('TIME')":                  []any{int64(1800000000), int64(123000)},
		"return math.type(redis.call('INCR', 'a'))":  "integer",
		"return redis.call('GET', 'a') == false":     int64(1),
		"return redis.call('SET', 'a', ARGV[1]).ok":  "OK",
		"return redis.call('INFO'):match('run_id')":  nil,
		"return redis.call('INFO'):match('replid2')": nil,

		"return redis.pcall('INCRBY', 'a', 0.5).err":                    "-ERR value is not an integer or out of range",
		"redis.call('SET', 'a', 2^53) return redis.call('GET', 'a')":    "9007199254740992",
		"return #redis.call('INFO'):match('role:master.*replid:(%x+)')": int64(40),
	} {
		do(t, s, "FLUSHALL")
		assert.Equal(t, want, do(t, s, "EVAL", source, "1", "a", "", long), source)
	}
}

func TestLua54Errors(t *testing.T) {
	s := newLua54(t, time.Now)
	for source, want := range map[string]string{
		"return (":                          "^ERR Error compiling",
		"return redis.error_reply('MINE')":  "^MINE$",
		"return {1, {err = 'MINE x'}}":      "^MINE x$",
		"return redis.pcall('GET')":         "^ERR Wrong number",
		"redis.call('INCRBY', 'a', 'x')":    "^ERR Error running script.*-ERR value is not an integer",
		"redis.call('GET', nil)":            "must be strings or integers",
		"error('MINE x', 0)":                "^ERR Error running script.*user_script.*MINE x$",
		"error({err = 'MINE x'})":           "concatenate a table value",
		"redis.pcall('GET', 'b')":           "not in KEYS",
		"return os":                         "nonexistent global variable 'os'",
		"x = 1":                             "create global variable 'x'",
		"return string.format('%d', 3 / 2)": "no integer representation",
	} {
		_, err := s.Do(t.Context(), "", []string{"EVAL", source, "1", "a"})
		require.Error(t, err, source)
		assert.Regexp(t, want, err.Error(), source)
	}
}

func TestLua54TakesFaultsInABubble(t *testing.T) {
	redistest.Need(t, "lua5.4")
	synctest.Test(t, func(t *testing.T) {
		s := newLua54(t, time.Now)
		eval := func(source string) any { return do(t, s, "EVAL", source, "1", "a") }
		before := eval("return redis.call('TIME')[1]").(int64)
		time.Sleep(time.Hour)
		assert.Equal(t, before+3600, eval("return redis.call('TIME')[1]"))

		const identify = "return {tostring(redis.call), redis.call('INFO', 'replication')}"
		first := eval(identify).([]any)
		assert.Equal(t, first, eval(identify))
		s.Restart(simredis.Data{})
		restarted := eval(identify).([]any)
		assert.NotEqual(t, first[0], restarted[0])
		assert.NotEqual(t, first[1], restarted[1])

		s.HideInfo()
		assert.Contains(t, eval("return redis.pcall('INFO').err"), "Unknown")
		s.Refuse("READONLY no writes")
		assert.Equal(t, "-READONLY no writes", eval("return redis.pcall('INCR', 'a').err"))

		eval("return 1")
		s.Rewrite(func(source string) string { return source + " + 1" })
		assert.Equal(t, int64(2), do(t, s, "EVALSHA", "e0e1f9fabfc9d4800c877a703b823ac0578ff8db", "0"))
	})
}
