//go:build linux

package main

import (
	"context"
	"crypto/tls"
	_ "embed" // for go:embed
	"time"

	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

//go:embed unguarded.lua
var unguardedScript string

// deployment is where a race runs.
type deployment struct {
	url     string
	addr    string // of the primary or, on Cluster, of one
	cluster bool
	tls     *tls.Config
	servers []*redistest.Server
}

func single(s *redistest.Server) deployment {
	return deployment{url: s.URL(), addr: s.Addr, servers: []*redistest.Server{s}}
}

func clustered(c *redistest.Cluster) deployment {
	return deployment{url: c.URL, addr: c.Primaries[0].Addr, cluster: true, servers: c.Primaries}
}

func (d deployment) open() *redisid.Generator {
	var opts []redisid.Option
	if d.tls != nil {
		opts = append(opts, redisid.WithTLS(d.tls))
	}
	return must(redisid.Open(context.Background(), d.url, opts...))
}

func (d deployment) pool() *redigo.Pool {
	return &redigo.Pool{MaxIdle: 300, MaxActive: 300, Wait: true, Dial: func() (redigo.Conn, error) {
		return redigo.Dial("tcp", d.addr, redigo.DialUseTLS(d.tls != nil), redigo.DialTLSConfig(d.tls))
	}}
}

// autoPipelining is a go-redis client, single or Cluster.
type autoPipelining interface {
	redis.UniversalClient
	AutoPipelineWithOptions(*redis.AutoPipelineOptions) (*redis.AutoPipeliner, error)
}

func (d deployment) goRedis() autoPipelining {
	if d.cluster {
		return redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{d.addr}, PoolSize: 300})
	}
	return redis.NewClient(&redis.Options{Addr: d.addr, TLSConfig: d.tls, PoolSize: 300})
}

func (d deployment) rueidis(option rueidis.ClientOption) rueidis.Client {
	option.InitAddress, option.TLSConfig, option.DisableCache = []string{d.addr}, d.tls, true
	option.Dialer.KeepAlive = -1 // or idle clients ping, and Redis's CPU for that counts against whoever is running
	return must(rueidis.NewClient(option))
}

func next(name string, g *redisid.Generator) contestant {
	return contestant{name: name, ours: true, call: func(ctx context.Context, name string) error {
		_, err := g.Next(ctx, name)
		return err
	}}
}

// sender sends one command about a key, and returns the number in the reply.
type sender func(ctx context.Context, key string) (int64, error)

// client is a library in one setting.
type client struct {
	name       string
	incr, eval sender
}

// clients returns each library in several settings, as none is best for every load.
func (d deployment) clients() []client {
	var sha string
	for _, s := range d.servers {
		sha = s.Text("SCRIPT", "LOAD", unguardedScript)
	}
	viaGoRedis := func(name string, option *redis.AutoPipelineOptions) client {
		pipe := must(d.goRedis().AutoPipelineWithOptions(option))
		return client{
			name: name,
			incr: func(ctx context.Context, key string) (int64, error) { return pipe.Incr(ctx, key).Result() },
			eval: func(ctx context.Context, key string) (int64, error) {
				return pipe.EvalSha(ctx, sha, []string{key}).Int64()
			},
		}
	}
	viaRueidis := func(name string, option rueidis.ClientOption) client {
		c := d.rueidis(option)
		return client{
			name: name,
			incr: func(ctx context.Context, key string) (int64, error) {
				return c.Do(ctx, c.B().Incr().Key(key).Build()).AsInt64()
			},
			eval: func(ctx context.Context, key string) (int64, error) {
				return c.Do(ctx, c.B().Evalsha().Sha1(sha).Numkeys(1).Key(key).Build()).AsInt64()
			},
		}
	}
	clients := []client{
		viaGoRedis("go-redis AutoPipeline", redis.DefaultBlockingAutoPipelineOptions()),
		viaGoRedis("go-redis AutoPipeline, unordered", &redis.AutoPipelineOptions{MaxBatchSize: 300, MaxConcurrentBatches: 4, Unordered: true}),
		viaRueidis("rueidis", rueidis.ClientOption{}),
		viaRueidis("rueidis, one connection", rueidis.ClientOption{PipelineMultiplex: -1}),
		viaRueidis("rueidis, 20µs flush delay", rueidis.ClientOption{PipelineMultiplex: -1, MaxFlushDelay: 20 * time.Microsecond}),
	}
	if d.cluster {
		return clients
	}
	pool := d.pool()
	return append(clients,
		viaGoRedis("go-redis AutoPipeline, full duplex", &redis.AutoPipelineOptions{FullDuplex: true}),
		// Without the context, which would cost redigo a goroutine for each call.
		client{
			name: "redigo pool",
			incr: func(_ context.Context, key string) (int64, error) { return redigo.Int64(do(pool, "INCR", key)) },
			eval: func(_ context.Context, key string) (int64, error) {
				return redigo.Int64(do(pool, "EVALSHA", sha, 1, key))
			},
		})
}

// peers returns a contestant for each client in each of the families.
func (d deployment) peers(families ...family) (peers []contestant) {
	clients := d.clients()
	for _, f := range families {
		for _, c := range clients {
			name, send := "INCR: "+c.name, c.incr
			if f == unguarded {
				name, send = "script: "+c.name, c.eval
			}
			peers = append(peers, contestant{name: name, family: f, call: func(ctx context.Context, key string) error {
				_, err := send(ctx, key)
				return err
			}})
		}
	}
	return peers
}

func do(pool *redigo.Pool, command string, args ...any) (any, error) {
	c := pool.Get()
	defer c.Close()
	return c.Do(command, args...)
}
