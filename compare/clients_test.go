// Package compare_test holds the tests that need modules which redisid does not.
package compare_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/compare/lend"
	"github.com/redisid/redisid/internal/redistest"
)

func TestMain(m *testing.M) {
	redistest.Parallel(8)
	m.Run()
}

var ctx = context.Background()

// clients connect to an address, and return the client and how to close it.
var clients = map[string]func(t *testing.T, addr string, cluster bool) (redisid.Client, func()){
	"go-redis": func(_ *testing.T, addr string, cluster bool) (redisid.Client, func()) {
		rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{addr}, IsClusterMode: cluster})
		return lend.GoRedis(rdb, cluster), func() { _ = rdb.Close() }
	},
	"rueidis": func(t *testing.T, addr string, cluster bool) (redisid.Client, func()) {
		c, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}})
		require.NoError(t, err)
		return lend.Rueidis(c, cluster), c.Close
	},
}

// rig is a Generator on a lent client.
type rig struct {
	*redisid.Generator
	client      redisid.Client
	closeClient func()
	servers     []*redistest.Server
	cluster     *redistest.Cluster
}

func (r rig) each(command string, args ...any) {
	for _, s := range r.servers {
		s.Do(command, args...)
	}
}

func (r rig) owner(key string) *redistest.Server {
	if r.cluster == nil {
		return r.servers[0]
	}
	return r.cluster.Owner(key)
}

func (r rig) next(t *testing.T) redisid.ID {
	id, err := r.Next(ctx, "order")
	require.NoError(t, err)
	return id
}

// behaviours run in order on one rig, the last of them closing it.
var behaviours = []struct {
	name string
	test func(*testing.T, rig)
}{
	{"many callers and names", func(t *testing.T, r rig) {
		ids := make([]redisid.ID, 300*100)
		var wg sync.WaitGroup
		for i := range 300 {
			wg.Go(func() {
				for j := range 100 {
					var err error
					ids[i*100+j], err = r.Next(ctx, fmt.Sprint("名 ", i/100))
					assert.NoError(t, err)
				}
			})
		}
		wg.Wait()
		for i, ofName := range slices.Collect(slices.Chunk(ids, 10_000)) {
			slices.Sort(ofName)
			assert.Len(t, slices.Compact(slices.Clone(ofName)), 10_000)
			counts, err := r.Count(ctx, fmt.Sprint("名 ", i), redisid.Year(r.Epoch().Time(ofName[0]).Year()))
			require.NoError(t, err)
			assert.EqualValues(t, 10_000, counts.Total)
		}
	}},
	{"handles", func(t *testing.T, r rig) {
		_, err := r.Sequence("ticket").Next(ctx)
		require.ErrorIs(t, err, redisid.ErrNoSequence)
		require.NoError(t, r.CreateSequence(ctx, "ticket", 1<<60))
		var last redisid.ID
		for i := range int64(1000) {
			value, err := r.Sequence("ticket").Next(ctx)
			require.NoError(t, err)
			require.Equal(t, 1<<60+i+1, value)
			id, err := r.Buffer("event").Next(ctx)
			require.NoError(t, err)
			require.Greater(t, id, last)
			last = id
		}
	}},
	{"list", func(t *testing.T, r rig) {
		l, err := r.List(ctx)
		require.NoError(t, err)
		assert.Len(t, l.Names, 4)
		require.Len(t, l.Sequences, 1)
		assert.Greater(t, l.Sequences[0].Counter, int64(1<<60))
	}},
	{"faults", func(t *testing.T, r rig) {
		last := r.next(t)
		for _, fault := range []func(){
			func() { r.each("SCRIPT", "FLUSH") },
			func() { r.each("CLIENT", "KILL", "TYPE", "normal") },
			func() { r.each("FLUSHALL") },
			r.owner("order").Restart,
		} {
			fault()
			id := r.next(t)
			require.Greater(t, id, last)
			last = id
		}
		assert.Positive(t, r.Stats().Recoveries.StateLost)
	}},
	{"lasting errors", func(t *testing.T, r rig) {
		r.each("CONFIG", "SET", "maxmemory", 1)
		_, err := r.Next(ctx, "order")
		r.each("CONFIG", "SET", "maxmemory", 0)
		require.ErrorIs(t, err, redisid.ErrRefused)

		r.owner("ids_list").Do("RPUSH", "ids_list", 1)
		_, err = r.Sequence("list").Next(ctx)
		require.ErrorIs(t, err, redisid.ErrBadKey)
	}},
	{"a hang", func(t *testing.T, r rig) {
		r.owner("order").Freeze()
		short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		_, err := r.Next(short, "order")
		r.owner("order").Thaw()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		r.next(t)
	}},
	{"a slot migration", func(t *testing.T, r rig) {
		if last := r.next(t); r.cluster != nil {
			moved, from := 0, r.owner("order")
			r.cluster.Migrate("order", from, r.cluster.Other(from), func() {
				const keys = 3 // the state hash, the day key and the history
				isSplit := moved > 0 && moved < keys
				moved++
				if !isSplit {
					require.Greater(t, r.next(t), last)
				}
			})
			require.Greater(t, r.next(t), last)
		}
	}},
	{"closing", func(t *testing.T, r rig) {
		require.NoError(t, r.Close())
		again, err := redisid.Borrow(ctx, r.client)
		require.NoError(t, err, "the client stays open")
		defer again.Close()
		r.closeClient()
		redistest.Await(t, "an error", func() bool { // rueidis leaves open a connection that it is dialling
			_, err = again.Next(ctx, "order")
			return err != nil
		})
		require.ErrorIs(t, err, redisid.ErrRefused)
	}},
}

func TestLentClients(t *testing.T) {
	t.Parallel()
	for name, connect := range clients {
		for topology, cluster := range map[string]bool{"single": false, "Cluster": true} {
			t.Run(name+"/"+topology, func(t *testing.T) {
				t.Parallel()
				var r rig
				if cluster {
					r.cluster = redistest.StartCluster(t, redistest.Security{})
					r.servers = r.cluster.Primaries
				} else {
					r.servers = []*redistest.Server{redistest.Start(t)}
				}
				r.client, r.closeClient = connect(t, r.servers[0].Addr, cluster)
				var err error
				r.Generator, err = redisid.Borrow(ctx, r.client, redisid.WithTimeout(redistest.Patience))
				require.NoError(t, err)
				for _, b := range behaviours {
					t.Run(b.name, func(t *testing.T) { b.test(t, r) })
				}
			})
		}
	}
}

func TestDocsShowTheTestedFunctions(t *testing.T) {
	source, err := os.ReadFile("lend/lend.go")
	require.NoError(t, err)
	doc, err := os.ReadFile("../docs/clients.md")
	require.NoError(t, err)
	_, functions, _ := strings.Cut(string(source), "\n)\n\n")
	assert.Contains(t, string(doc), "```go\n"+functions+"```")
}
