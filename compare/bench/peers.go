//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"time"

	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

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
	return must(rueidis.NewClient(option))
}

func next(name string, g *redisid.Generator) contestant {
	return contestant{name: name, ours: true, call: func(ctx context.Context, name string) error {
		_, err := g.Next(ctx, name)
		return err
	}}
}

// peers send a bare INCR. No setting is best for every load, so each client runs
// in several, and redisid is compared with whichever wins.
func (d deployment) peers() []contestant {
	viaGoRedis := func(name string, option *redis.AutoPipelineOptions) contestant {
		pipe := must(d.goRedis().AutoPipelineWithOptions(option))
		return contestant{name: name, call: func(ctx context.Context, key string) error { return pipe.Incr(ctx, key).Err() }}
	}
	viaRueidis := func(name string, option rueidis.ClientOption) contestant {
		c := d.rueidis(option)
		return contestant{name: name, call: func(ctx context.Context, key string) error {
			return c.Do(ctx, c.B().Incr().Key(key).Build()).Error()
		}}
	}
	peers := []contestant{
		viaGoRedis("go-redis AutoPipeline", redis.DefaultBlockingAutoPipelineOptions()),
		viaGoRedis("go-redis AutoPipeline, unordered", &redis.AutoPipelineOptions{MaxBatchSize: 300, MaxConcurrentBatches: 4, Unordered: true}),
		viaRueidis("rueidis", rueidis.ClientOption{}),
		viaRueidis("rueidis, one connection", rueidis.ClientOption{PipelineMultiplex: -1}),
		viaRueidis("rueidis, 20µs flush delay", rueidis.ClientOption{PipelineMultiplex: -1, MaxFlushDelay: 20 * time.Microsecond}),
	}
	if d.cluster {
		return peers
	}
	pool := d.pool()
	return append(peers,
		viaGoRedis("go-redis AutoPipeline, full duplex", &redis.AutoPipelineOptions{FullDuplex: true}),
		// Without the context, which would cost redigo a goroutine for each call.
		contestant{name: "redigo pool", call: func(_ context.Context, key string) error {
			return do(pool, "INCR", key)
		}})
}

func do(pool *redigo.Pool, command string, args ...any) error {
	c := pool.Get()
	defer c.Close()
	_, err := c.Do(command, args...)
	return err
}
