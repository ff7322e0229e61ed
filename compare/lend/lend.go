// Package lend holds the functions that lend go-redis and rueidis to redisid.
// They are meant to be copied: docs/clients.md shows them.
package lend

import (
	"context"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/redisid/redisid"
)

// GoRedis lends a go-redis client.
func GoRedis(rdb redis.UniversalClient, cluster bool) redisid.Client {
	return redisid.Client{Cluster: cluster, Do: func(ctx context.Context, _ string, args []string) (any, error) {
		cmd := make([]any, len(args))
		for i, arg := range args {
			cmd[i] = arg
		}
		return rdb.Do(ctx, cmd...).Result()
	}}
}

// Rueidis lends a rueidis client.
func Rueidis(c rueidis.Client, cluster bool) redisid.Client {
	return redisid.Client{Cluster: cluster, Do: func(ctx context.Context, key string, args []string) (any, error) {
		return c.Do(ctx, c.B().Arbitrary(args[0]).Args(args[1:]...).Build().SetSlot(key)).ToAny()
	}}
}
