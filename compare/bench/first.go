//go:build linux

package main

import (
	"context"
	"errors"

	redigo "github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// firstRace has each call connect, take one ID and close, as a short process does. The peers
// use redigo, which sends nothing of its own on connecting. A slow link does not delay the dial.
func firstRace(title string, deploy func() deployment) race {
	ours := func(d deployment, name string, opts ...redisid.Option) contestant {
		return contestant{name: name, ours: true, call: func(ctx context.Context, name string) error {
			g, err := redisid.Open(ctx, d.url, opts...)
			if err != nil {
				return err
			}
			_, err = g.Next(ctx, name)
			return errors.Join(err, g.Close())
		}}
	}
	peer := func(d deployment, name string, f family, command string, args ...any) contestant {
		return contestant{name: name, family: f, call: func(_ context.Context, key string) error {
			c, err := redigo.Dial("tcp", d.addr)
			if err != nil {
				return err
			}
			_, err = c.Do(command, append(args, key)...)
			return errors.Join(err, c.Close())
		}}
	}
	return race{title: title, callers: 1, field: func() ([]contestant, []*redistest.Server) {
		d := deploy()
		sha := d.servers[0].Text("SCRIPT", "LOAD", unguardedScript)
		return []contestant{
			ours(d, "redisid"),
			ours(d, "redisid, WithLazyConnect", redisid.WithLazyConnect()),
			peer(d, "INCR: redigo", bare, "INCR"),
			peer(d, "script: redigo", unguarded, "EVALSHA", sha, 1),
		}, d.servers
	}}
}
