package redisid_test

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// fromOperations returns the first group that a pattern finds in docs/operations.md.
func fromOperations(t *testing.T, pattern string) string {
	doc, err := os.ReadFile("docs/operations.md")
	require.NoError(t, err)
	found := regexp.MustCompile(pattern).FindSubmatch(doc)
	require.NotNil(t, found, pattern)
	return string(found[1])
}

func grant(s *redistest.Server, rule []string) {
	s.Do("ACL", redis.Args{"SETUSER", "redisid", "reset"}.AddFlat(rule)...)
}

// useEverything takes every path that needs a command of its own.
func useEverything(s *redistest.Server, url, name string) error {
	s.Do("SCRIPT", "FLUSH")
	g, err := redisid.Open(ctx, url)
	if err != nil {
		return err
	}
	defer g.Close()
	_, first := g.NextN(ctx, name, 5)
	for _, key := range s.Keys("icr:*" + name + "*:*:*:*") {
		s.Do("INCRBY", key, 1<<32) // a wrap
	}
	_, second := g.Next(ctx, name)
	_, buffered := g.Buffer(name).Next(ctx)
	_, counted := g.Count(ctx, name, redisid.Year(2024))
	created := g.CreateSequence(ctx, name, 0)
	_, value := g.Sequence(name).Next(ctx)
	return errors.Join(first, second, buffered, counted, created, value, g.Ping(ctx))
}

func TestDocumentedACLIsEnoughAndTheLeast(t *testing.T) {
	t.Parallel()
	rule := strings.Fields(fromOperations(t, `ACL SETUSER redisid ([^\n]+)`))
	s := redistest.StartAt(t, noon)
	url := "redisid:PASSWORD@" + s.Addr
	grant(s, rule)
	open(t, url)
	s.StopClock(noon.Add(time.Minute))
	require.NoError(t, useEverything(s, url, "order"))
	for i, word := range rule[2:] {
		s.StopClock(noon.Add(time.Duration(2+i) * time.Minute))
		grant(s, slices.Delete(slices.Clone(rule), 2+i, 3+i))
		assert.ErrorIs(t, useEverything(s, url, word), redisid.ErrRefused, "without %s", word)
	}
}

func TestInfoReplicationIsEnough(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	rule := strings.Replace(fromOperations(t, `ACL SETUSER redisid ([^\n]+)`), "+info", "+info|replication", 1)
	grant(s, strings.Fields(rule))
	require.NoError(t, useEverything(s, "redisid:PASSWORD@"+s.Addr, "order"))
}

func TestDocumentedACLOnClusterAndSentinel(t *testing.T) {
	t.Parallel()
	rule := strings.Fields(fromOperations(t, `ACL SETUSER redisid ([^\n]+)`))
	c := redistest.StartCluster(t, redistest.Security{})
	for _, s := range c.Primaries {
		grant(s, append(rule, strings.Fields(fromOperations(t, "Cluster \\| `([^`]+)`"))...))
	}
	url := strings.Replace(c.URL, "://", "://redisid:PASSWORD@", 1)
	require.NoError(t, useEverything(c.Owner("order"), url, "order"))
	g, from := open(t, url), c.Owner("user")
	next(t, g, "user")
	steps := 0
	c.Migrate("user", from, c.Other(from), func() {
		if steps++; steps == 4 {
			next(t, g, "user") // its three keys have moved, so this follows ASK
		}
	})

	d := redistest.StartSentinels(t, redistest.Security{}, 1)
	grant(d.Primary, append(rule, fromOperations(t, "other than 0 \\| `([^`]+)`")))
	grant(d.Watchers[0], strings.Fields("on >other "+fromOperations(t, "own user \\| `([^`]+)`")))
	d.Watchers[0].Do("ACL", "SETUSER", "default", "off")
	next(t, open(t, strings.Replace(d.URL, "://", "://redisid:PASSWORD@", 1)+"&db=2&sentinel_username=redisid&sentinel_password=other"), "order")
}
