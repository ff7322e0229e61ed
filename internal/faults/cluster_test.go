package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func TestClusterFailover(t *testing.T) {
	for _, key := range []string{"{order}", "ids_ticket"} {
		t.Run(key, func(t *testing.T) {
			if key == "ids_ticket" {
				redistest.Long(t)
			}
			play(t, func(t *testing.T) scene {
				c := redistest.StartCluster(t, unprotected)
				primary := c.Owner(key)
				replica := c.AddReplica(primary)
				return scene{open: openURL(c.URL), inject: func(l *load) {
					replica.CatchUp(primary)
					replica.Lag()
					l.flow()
					primary.Kill()
				}}
			})
		})
	}
}

func TestClusterSlotMigration(t *testing.T) {
	play(t, func(t *testing.T) scene {
		c := redistest.StartCluster(t, unprotected)
		return scene{open: openURL(c.URL), ordered: true, inject: func(l *load) {
			g := l.longLived(0)
			for _, key := range []string{"{order}", "ids_ticket"} {
				from, to, moved := c.Owner(key), c.Other(c.Owner(key)), 0
				c.Migrate(key, from, to, func() {
					// While its keys are on two nodes a name waits. Before that, Next is served.
					if moved++; moved == 1 {
						_, err := g.Next(ctx, "order")
						require.NoError(t, err)
					}
					time.Sleep(100 * time.Millisecond / time.Duration(moved))
				})
				l.flow()
			}
		}}
	})
}

func TestClusterFlushAll(t *testing.T) {
	play(t, func(t *testing.T) scene {
		c := redistest.StartCluster(t, unprotected)
		return scene{open: openURL(c.URL), losesCounter: true, inject: repeatedly(4, func() {
			for _, s := range c.Primaries {
				s.Do("FLUSHALL")
			}
		})}
	})
}

func TestClusterSpreadsNamesAndOutlivesANode(t *testing.T) {
	t.Parallel()
	sec := redistest.NewSecurity(t, "hunter2")
	c := redistest.StartCluster(t, sec)
	open := openURL(c.URL, redisid.WithTLS(sec.TLS), redisid.WithTimeout(redistest.Patience))
	g := newLoad(t, scene{open: open}).longLived(0)
	for i := range 300 {
		_, err := g.Next(ctx, fmt.Sprint("name", i))
		require.NoError(t, err)
	}
	assert.Zero(t, g.Stats().Retries, "new names do not wait")
	for _, s := range c.Primaries {
		assert.Greater(t, len(s.Keys("*:state")), 50)
	}

	down := c.Primaries[0] // the URL's first address
	down.Freeze()
	for _, g := range []*redisid.Generator{g, newLoad(t, scene{open: open}).longLived(0)} {
		for i := 295; i < 305; i++ { // old names and new
			name := fmt.Sprint("name", i)
			if c.Owner(name) != down {
				_, err := g.Next(ctx, name)
				require.NoError(t, err)
				continue
			}
			short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			_, err := g.Next(short, name)
			cancel()
			require.ErrorIs(t, err, redisid.ErrUnavailable)
		}
		assert.Zero(t, g.Stats().Retries)
	}
}

func TestClusterOutlivesItsOnlySeed(t *testing.T) {
	t.Parallel()
	redistest.Long(t)
	c := redistest.StartCluster(t, unprotected)
	primary := c.Owner("order")
	seed, heir := c.AddReplica(c.Other(primary)), c.AddReplica(primary)
	l := newLoad(t, scene{open: openURL("redis+cluster://" + seed.Addr), inject: func(*load) {
		seed.Do("CLUSTER", "RESET", "SOFT") // as when it is removed: it answers, but knows of no slot
		heir.CatchUp(primary)
		primary.Kill()
	}})
	l.start(&worker{name: "order", take: takeNext(l.longLived(0), "order", 1), pause: time.Millisecond, quota: 5})
	assert.Zero(t, l.endure())
}

func TestSecondCounterIsWatchedFor(t *testing.T) {
	t.Parallel()
	l := newLab(t, whole)
	require.Empty(t, l.tell(func(l *lab) {
		h := l.open(true)
		h.mint()
		l.server.Do("INCR", noonKey)
		l.step(2 * time.Minute)
		redistest.Await(l, "the refusal", func() bool {
			_, err := h.Next(ctx, "order")
			return errors.Is(err, redisid.ErrUnwrappedKey)
		})

		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		_, err := h.Next(cancelled, "order")
		require.ErrorIs(l, err, context.Canceled)
		h.lose.Store(true)
		h.refused(redisid.ErrUnwrappedKey, noonKey)

		l.step(3 * day)
		h.mint()
	}))
}

func TestClusterRefusesASecondCounter(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, unprotected)
	g := newLoad(t, scene{open: openURL(c.URL)}).longLived(0)
	var keys []string
	for _, at := range []time.Time{time.Now(), time.Now().Add(time.Hour)} { // in case midnight passes
		key := at.UTC().Format("icr:order:2006:01:02")
		c.Owner(key).Do("INCR", key)
		keys = append(keys, key)
	}
	for _, name := range []string{"order", "{order}"} {
		// A look that takes too long is put off, so on a busy machine it may take a few calls.
		redistest.Await(t, "the refusal", func() bool {
			_, err := g.Next(ctx, name)
			return errors.Is(err, redisid.ErrUnwrappedKey) && strings.Contains(err.Error(), "{order}")
		})
	}
	for _, key := range keys {
		c.Owner(key).Do("DEL", key)
	}
	plain, err := g.Next(ctx, "order")
	require.NoError(t, err)
	tagged, err := g.Next(ctx, "{order}")
	require.NoError(t, err)
	assert.Greater(t, tagged, plain)
	assert.Len(t, c.Owner("order").Keys("*:state"), 1)

	_, err = redisid.Open(ctx, c.Other(c.Owner("icr:state")).URL())
	require.ErrorIs(t, err, redisid.ErrRefused)
	assert.ErrorContains(t, err, "redis+cluster://")
}
