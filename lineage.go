package redisid

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/redisid/redisid/internal/transport"
)

// A failover can be called off, and then the old primary is the right one again.
// It is shunned only this long without word from its successor.
const shunLimit = 2 * time.Second

// lineage is what a caller knows of the servers that have held its keys. It is
// the Go side of scripts/server.lua.
type lineage struct {
	mu           sync.Mutex
	server       any // strings, boxed once
	replaced     any
	shunnedSince time.Time
}

// appendArgs adds ARGV[1] and ARGV[2].
func (l *lineage) appendArgs(args []any) []any {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append(args, cmp.Or(l.server, ""), cmp.Or(l.replaced, ""))
}

// answered takes in a reply's news.
func (l *lineage) answered(news string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shunnedSince = time.Time{}
	if server, predecessor, ok := strings.Cut(news, " "); ok {
		l.server = strings.Clone(server)
		if strings.Trim(predecessor, "0") != "" {
			l.replaced = strings.Clone(predecessor)
		}
	}
}

// refused takes in a call's error.
func (l *lineage) refused(err error) {
	if transport.Code(err) != "REPLACED" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shunnedSince.IsZero() {
		l.shunnedSince = time.Now()
	} else if time.Since(l.shunnedSince) > shunLimit {
		l.replaced = ""
	}
}
