//go:build linux

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/compare/lend"
	"github.com/redisid/redisid/internal/redistest"
)

type group struct {
	title string
	races []race
}

type field = func() ([]contestant, []*redistest.Server)

// against sets up, at first use, the peers on a deployment beside our contestants.
func against(deploy func() deployment, ours func(deployment) []contestant) field {
	return sync.OnceValues(func() ([]contestant, []*redistest.Server) {
		d := deploy()
		return append(ours(d), d.peers(bare, unguarded)...), d.servers
	})
}

func opened(d deployment) []contestant { return []contestant{next("redisid", d.open())} }

func lent(d deployment) []contestant {
	ctx := context.Background()
	return []contestant{
		next("redisid, New", must(redisid.New(ctx, d.pool()))),
		next("redisid, lent go-redis", must(redisid.Borrow(ctx, lend.GoRedis(d.goRedis(), false)))),
		next("redisid, lent rueidis", must(redisid.Borrow(ctx, lend.Rueidis(d.rueidis(rueidis.ClientOption{PipelineMultiplex: -1}), false)))),
	}
}

// loads returns a race for each pair of callers and names.
func loads(f field, pairs ...[2]int) (races []race) {
	for _, pair := range pairs {
		r := race{title: fmt.Sprint(pair[0], " callers"), callers: pair[0], names: pair[1], field: f}
		if r.callers == 1 {
			r.title = "1 caller"
		}
		if r.names > 1 {
			r.title += fmt.Sprint(", ", r.names, " names")
		}
		races = append(races, r)
	}
	return races
}

func groups(t *run, s *redistest.Server) []group {
	local := func() deployment { return single(s) }
	loopback := against(local, opened)
	distant := sync.OnceValue(func() deployment {
		addr := slowLink(t, s.Addr)
		return deployment{url: addr, addr: addr, servers: []*redistest.Server{s}}
	})
	slow := against(distant, opened)
	replicated := against(func() deployment {
		primary := redistest.Start(t)
		for range 2 {
			redistest.Start(t).Follow(primary)
		}
		return single(primary) // only its CPU counts
	}, opened)
	sentinel := against(func() deployment {
		sentinels := redistest.StartSentinels(t, redistest.Security{}, 1)
		d := single(sentinels.Primary)
		d.url = sentinels.URL
		return d
	}, opened)
	cluster := against(func() deployment {
		return clustered(redistest.StartCluster(t, redistest.Security{}))
	}, opened)
	secure := against(func() deployment {
		security := redistest.NewSecurity(t, "")
		d := single(security.Start(t))
		d.tls = security.TLS
		return d
	}, opened)

	one, crowd, spread := [2]int{1, 1}, [2]int{300, 1}, [2]int{300, 100}
	var arrivals []race
	for _, rate := range []int{500, 5000, 20000} {
		arrivals = append(arrivals, race{title: fmt.Sprint(rate, " a second"), perSecond: rate, field: slow})
	}
	working := append(loads(loopback, [2]int{8, 1}, [2]int{64, 1}, crowd, spread),
		race{title: "64 callers, a link of 1 ms", callers: 64, field: slow})
	for i := range working {
		working[i].work = 50 * time.Microsecond
	}
	return []group{
		{"Next", loads(loopback, one, [2]int{8, 1}, [2]int{64, 1}, crowd, spread)},
		{"A primary with two replicas", loads(replicated, one, [2]int{64, 1}, crowd, spread)},
		{"A fresh process's first ID", []race{firstRace("loopback", local), firstRace("a link of 1 ms", distant)}},
		{"From memory", memoryRaces(local)},
		{"With 50 µs of work between calls", working},
		{"Many callers or names", loads(loopback, [2]int{8, 100}, [2]int{10000, 1}, [2]int{300, 10000})},
		{"Names used less than once a second", []race{rareRace(s)}},
		{"Borrowed connections", loads(against(local, lent), one, crowd)},
		{"Sentinel", loads(sentinel, one, crowd)},
		{"Cluster", append(loads(cluster, one, crowd, spread),
			race{title: "the same under one hash tag", callers: 300, names: 100, tag: "{shop}", field: cluster})},
		{"TLS", loads(secure, one, crowd)},
		{"A link of 1 ms", append(arrivals, loads(slow, one, [2]int{8, 1}, crowd)...)},
		{"NextN and counts", batchRaces(s)},
		{"Text", textRaces()},
		{"The command line", commandRaces(t, s)},
		// Last, because the buffers of its clients would make collections rarer for the rest.
		{"A fleet", []race{fleetRace(s)}},
	}
}
