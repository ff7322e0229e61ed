package faults

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/redistest"
)

// caller is a program in another language, which knows only what mint.lua's first lines say.
// It checks nothing itself, so it shows what the script alone guarantees.
type caller struct {
	source, sha string
	tag         string // with its braces, or ""
	remembers   bool

	date   int64
	memory []any
}

func dateOf(t time.Time) int64 { return t.Unix() / 86400 }

// keys returns the state hash, and the day key and history of each name.
func (c *caller) keys(names ...string) []any {
	keys := []any{"icr:state"}
	if c.tag != "" {
		keys[0] = "icr:" + c.tag + ":state"
	}
	for _, name := range names {
		keys = append(keys, "icr:"+name+time.Unix(c.date*86400, 0).UTC().Format(":2006:01:02"), "icr:"+name+":history")
	}
	return keys
}

// eval makes one call, and returns the lines of its reply.
func (c *caller) eval(s *redistest.Server, keys []any, args ...any) ([]string, error) {
	all := redis.Args{c.sha, len(keys)}.Add(keys...).Add(args...)
	reply, err := redis.String(s.Try("EVALSHA", all...))
	if err != nil && strings.HasPrefix(err.Error(), "NOSCRIPT") {
		if c.sha, err = redis.String(s.Try("SCRIPT", "LOAD", c.source)); err == nil {
			return c.eval(s, keys, args...)
		}
	}
	return strings.Split(reply, "\n"), err
}

const (
	epochArg     = 1640995200
	retentionArg = 800 * 86400
)

// mint calls again only as it is told to. It goes on after a wait if `wait` returns true.
func (c *caller) mint(s *redistest.Server, name string, n int64, wait func(time.Duration) bool) (span, error) {
	side := ""
	for range 20 {
		args := []any{epochArg, 0, c.date, retentionArg, n}
		if side != "" || c.memory != nil {
			args = append(append(args, side), c.memory...)
		}
		lines, err := c.eval(s, c.keys(name), args...)
		if err != nil {
			return span{}, fmt.Errorf("%w: %w", redisid.ErrUnavailable, err)
		}
		if header := strings.Fields(lines[0]); c.remembers && header[1] != "-" {
			c.memory = []any{header[1], header[2], header[3]}
		}

		word, detail, _ := strings.Cut(lines[1], " ")
		number, _ := strconv.ParseInt(detail, 10, 64)
		switch word {
		case "wait":
			if !wait(time.Duration(number) * time.Microsecond) {
				return span{}, errToldToWait
			}
		case "date":
			c.date = number
		case "side":
			side = "none"
		case "again":
		default:
			first, err := strconv.ParseInt(word, 10, 64)
			return span{first, n}, err
		}
	}
	return span{}, fmt.Errorf("%q is never served", name)
}

var errToldToWait = fmt.Errorf("%w: told to wait", redisid.ErrUnavailable)

// outsider is a caller in a lab.
type outsider struct {
	caller
	lab    *lab
	server *redistest.Server
	last   int64
}

// stranger returns a caller that remembers nothing.
func (l *lab) stranger() *outsider {
	return &outsider{caller: caller{source: l.script("mint"), date: dateOf(l.now)}, lab: l, server: l.server}
}

// witness returns a caller that sends back what it last saw, so its IDs must increase.
func (l *lab) witness() *outsider {
	o := l.stranger()
	o.remembers = true
	return o
}

// script returns the lab's version of a script.
func (l *lab) script(name string) string { return l.rewrite(admin.Script(name).Source()) }

// try mints n IDs of order, unless it is told to wait.
func (o *outsider) try(n int64) (last redisid.ID, isServed bool) {
	got, err := o.mint(o.server, "order", n, func(time.Duration) bool { return false })
	if err != nil {
		require.ErrorIs(o.lab, err, errToldToWait)
		return 0, false
	}
	o.lab.took("order", got)
	if o.remembers {
		require.Greater(o.lab, got.first, o.last, "one caller's order")
	}
	o.last = got.last()
	return redisid.ID(o.last), true
}

// take mints n IDs of order, and returns the last.
func (o *outsider) take(n int64) redisid.ID {
	last, isServed := o.try(n)
	require.True(o.lab, isServed, "told to wait")
	return last
}

// answers makes one call, and returns the reply's lines after the first.
func (o *outsider) answers(names []string, date any, amounts ...any) []string {
	lines, err := o.eval(o.server, o.keys(names...), append([]any{epochArg, 0, date, retentionArg}, amounts...)...)
	require.NoError(o.lab, err)
	return lines[1:]
}

func TestCallerWithNoMemory(t *testing.T) {
	t.Parallel()
	for title, tag := range map[string]string{"no hash tag": "", "under a hash tag": "{order}"} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, 0)
			var current atomic.Pointer[redistest.Server]
			current.Store(p.primary)
			client := redisid.Client{Cluster: tag != "", Do: func(_ context.Context, _ string, args []string) (any, error) {
				return current.Load().Try(args[0], redis.Args{}.AddFlat(args[1:])...)
			}}
			l := newLoad(t, scene{open: func(int) (*redisid.Generator, error) { return redisid.Borrow(ctx, client) }})

			name := "order"
			if tag != "" {
				name = tag
			}
			for host := range 2 {
				l.start(&worker{name: "order", take: takeNext(l.longLived(host), name, 20), pause: 5 * time.Millisecond, quota: 5})
				l.start(&worker{name: "order", unordered: true, pause: 5 * time.Millisecond, quota: 5, take: strangers(&current, tag, name)})
			}

			midnight := noon.Add(12 * time.Hour)
			l.scene.inject = func(l *load) {
				repeatedly(2, func() { p.primary.Do("FLUSHALL") })(l)
				p.primary.Do("SAVE")
				l.flow()
				repeatedly(2, p.primary.Restart)(l)
				p.replica.Follow(p.primary)
				p.promoteLagging(l)
				current.Store(p.replica)
				l.flow()
				p.replica.SetClock(midnight.Add(-100 * time.Millisecond))
				redistest.Await(t, "midnight", func() bool { return l.highestID.Load() > int64(utc.MinID(midnight)) })
			}
			assert.Zero(t, l.endure(), "repeats")
			assert.Len(t, p.replica.Keys("*state"), 1, "all share one state hash")
			assert.Len(t, p.replica.Keys("*:2031:05:*"), 2, "and the day keys")
		})
	}
}

// strangers mints each time as a new caller, whose own clock is a day slow.
func strangers(current *atomic.Pointer[redistest.Server], tag, name string) func(context.Context) (span, error) {
	script := admin.Script("mint").Source()
	sha := redis.NewScript(0, script).Hash()
	return func(context.Context) (span, error) {
		c := caller{source: script, sha: sha, tag: tag, date: dateOf(noon) - 1}
		return c.mint(current.Load(), name, 20, func(pause time.Duration) bool {
			time.Sleep(pause)
			return true
		})
	}
}
