package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/script"
)

// Server is one primary.
type Server struct {
	Slot     int    // one of its own
	Key      string // leads to it, and holds nothing
	identity string
}

type page struct {
	identity, cursor string
	now              int64
	keys             []string
}

func (s *Store) step(ctx context.Context, key, cursor, pattern string) (p page, err error) {
	cmd := s.Admin.Scan.Command(key, 1, 2)
	cmd.Args = append(cmd.Args, key, cursor, pattern)
	reply, err := s.Do(ctx, cmd)
	if err != nil {
		return p, err
	}
	values, _ := reply.([]any)
	if len(values) != 4 {
		return p, script.Malformed(reply)
	}
	if _, err = redis.Scan(values, &p.identity, &p.now, &p.cursor); err == nil {
		p.keys, err = redis.Strings(values[3], nil)
		s.skew.Store(p.now - time.Now().Unix())
	}
	return p, err
}

// Servers finds the primaries. A proxy or a lent client does not tell, so it asks who serves each slot.
func (s *Store) Servers(ctx context.Context) ([]Server, error) {
	all := []Server{{Key: s.Layout.Ping("")}}
	if s.Layout.Tagged {
		all = make([]Server, redisc.HashSlots)
		for slot := range all {
			all[slot] = Server{Slot: slot, Key: s.Layout.Ping(keys.TagForSlot(slot))}
		}
	}
	err := each(ctx, all, func(ctx context.Context, i int, server Server) error {
		p, err := s.step(ctx, server.Key, "", "")
		all[i].identity = p.identity
		return err
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(server Server) bool {
		defer func() { seen[server.identity] = true }()
		return seen[server.identity]
	}), err
}

func (s *Store) readClock(ctx context.Context, key string) error {
	_, err := s.step(ctx, key, "", "")
	return err
}

// Now returns the server's Unix time, to within a second or two. Servers must have been called.
func (s *Store) Now() int64 { return time.Now().Unix() + s.skew.Load() }

var escapeGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

// scan gives found each key that matches, perhaps more than once. Each step takes Redis about a millisecond.
func (s *Store) scan(ctx context.Context, servers []Server, pattern string, found func(key string)) error {
	for _, server := range servers {
		for p := (page{cursor: "0"}); ; {
			var err error
			if p, err = s.step(ctx, server.Key, p.cursor, pattern); err != nil {
				return err
			} else if p.identity != server.identity {
				return fmt.Errorf("%w: a server was replaced or restarted during a scan of its keys: try again", errs.Unavailable)
			}
			for _, key := range p.keys {
				found(key)
			}
			if p.cursor == "0" {
				break
			}
		}
	}
	return nil
}

// states returns the state hashes. The one of an untagged layout need not exist.
func (s *Store) states(ctx context.Context, servers []Server) (states []string, err error) {
	if !s.Layout.Tagged {
		return []string{s.Layout.State("")}, nil
	}
	err = s.scan(ctx, servers, escapeGlob(s.Layout.Prefix)+":{*}:state", func(key string) { states = append(states, key) })
	slices.Sort(states)
	return slices.Compact(states), err
}
