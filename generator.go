package redisid

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/block"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/mint"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/sequence"
	"github.com/redisid/redisid/internal/store"
	"github.com/redisid/redisid/internal/transport"
	"github.com/redisid/redisid/internal/upgrade"
)

const (
	// MaxN is the most IDs that one [Generator.NextN] or [Sequence.NextN] returns.
	MaxN = mint.MaxN
	// MaxNameLen is the longest name, in bytes. A name may hold any text.
	MaxNameLen = 1024
)

// Generator mints IDs from one Redis deployment. It is safe for concurrent use,
// and faster the more callers share it, so keep one for the life of the process.
//
// Use [Generator.Next] unless a round trip is too slow; then use a [Buffer].
// For 1, 2, 3 use a [Sequence].
type Generator struct {
	// Fixed once open.
	settings
	sharded    bool
	scope      *flight.Scope
	report     *report.Reporter
	store      *store.Store
	engine     *mint.Engine
	sequences  *sequence.Client
	upgrader   *upgrade.Upgrader
	deployment *admin.Deployment

	handles handles

	calls     sync.RWMutex // read-locked by each call; locked for good by Close
	closing   chan struct{}
	closeOnce sync.Once
	closeErr  error
}

// Open connects to Redis and checks that it can mint there. The URL is a bare
// host:port or one of these, where rediss in place of redis turns on TLS:
//
//	redis://user:password@host:6379/0
//	unix://user:password@/path/to/redis.sock?db=0
//	redis+sentinel://user:password@h1:26379/0?addr=h2:26379&master_name=main
//	redis+cluster://user:password@h1:7000?addr=h2:7000
//	redis+sharded://user:password@endpoint:6379
//
// It also reads the URLs of go-redis and rueidis; docs/clients.md lists the parameters.
// On a server that redisid has not used before, Open waits up to a second. The context
// covers only Open itself. To start while Redis is away, see [WithLazyConnect].
func Open(ctx context.Context, url string, opts ...Option) (*Generator, error) {
	return open(ctx, opts, func(g *Generator) (transport.Transport, error) {
		t, sharded, err := transport.Open(g.scope, url, g.dialing)
		g.sharded = sharded
		if err != nil {
			return nil, fmt.Errorf("%w Redis URL: %w", ErrInvalid, err)
		}
		return t, nil
	})
}

// New is like [Open], on a pool that stays the caller's. Give the pool a MaxIdle
// of at least 32: with redigo's default of 0, every round trip dials.
func New(ctx context.Context, pool *redis.Pool, opts ...Option) (*Generator, error) {
	return open(ctx, opts, func(g *Generator) (transport.Transport, error) {
		if pool == nil || (pool.Dial == nil && pool.DialContext == nil) {
			return nil, fmt.Errorf("%w pool: want one with a Dial or DialContext", ErrInvalid)
		}
		return transport.Pool(g.scope, pool), g.checkBorrowed()
	})
}

func open(ctx context.Context, opts []Option, reach func(*Generator) (transport.Transport, error)) (*Generator, error) {
	s, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	g := &Generator{settings: s, scope: flight.NewScope(s.timeout), report: report.New(s.logger, s.observer), closing: make(chan struct{})}
	t, err := reach(g)
	if err != nil {
		return nil, err
	}
	g.store = store.New(store.Config{
		Script: loadScript, Transport: t, Scope: g.scope, Report: g.report,
		Layout: keys.Layout{Prefix: s.prefix, Tagged: t.Tagged(), Sharded: g.sharded},
		Epoch:  s.epoch.stored(), Retention: s.retention,
	})
	g.engine = mint.New(g.store)
	g.sequences = sequence.NewClient(g.store)
	g.upgrader = upgrade.New(g.store.Retrying(g.runAsItIs))
	g.deployment = admin.New(g.store, g.run, g.upgrader)
	if s.lazy {
		return g, nil
	}
	if err := g.connect(ctx); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Next returns a new ID of name, in one round trip that concurrent callers share.
// It is greater than every ID that Next had returned, on any host, when the call
// began. Passing failures are retried until the context's deadline.
func (g *Generator) Next(ctx context.Context, name string) (ID, error) {
	return g.next(ctx, name, 1)
}

// NextN is like [Generator.Next] for n consecutive IDs, from 1 to [MaxN].
func (g *Generator) NextN(ctx context.Context, name string, n int) ([]ID, error) {
	if err := checkN(n); err != nil {
		return nil, err
	}
	first, err := g.next(ctx, name, int64(n))
	if err != nil {
		return nil, err
	}
	ids := make([]ID, n)
	for i := range ids {
		ids[i] = first + ID(i)
	}
	return ids, nil
}

func (g *Generator) next(ctx context.Context, name string, n int64) (ID, error) {
	if err := checkName(name); err != nil {
		return 0, err
	}
	var first int64
	err := g.run(ctx, func(ctx context.Context) (err error) {
		first, err = g.engine.Reserve(ctx, name, n)
		return err
	})
	return ID(first), err
}

// Epoch returns the epoch of the Generator's IDs.
func (g *Generator) Epoch() Epoch { return g.epoch }

// Close waits for calls in flight, and for Buffers to report what they handed out. If Redis
// answers nothing for two seconds, its error says how many IDs went uncounted. Then it ends the
// Generator's goroutines, handles and own connections. Later calls fail with [ErrClosed], as do
// those that are waiting for Redis to come back. A borrowed pool or client stays open.
func (g *Generator) Close() error {
	g.closeOnce.Do(func() {
		close(g.closing)
		g.calls.Lock()
		dispensers := g.handles.dispensers()
		cause := block.Close(dispensers)
		g.scope.Close()
		if cause != nil {
			g.closeErr = uncounted(block.Uncounted(dispensers), cause)
		}
	})
	g.report.Close()
	return g.closeErr
}

func uncounted(n int64, cause error) error {
	if n == 0 {
		return nil
	}
	if !errs.Lasting(cause) {
		cause = fmt.Errorf("%w: %w", ErrUnavailable, cause)
	}
	return fmt.Errorf("%w: up to %d IDs that Buffers handed out went uncounted", cause, n)
}

func checkN(n int) error {
	if n < 1 || n > MaxN {
		return fmt.Errorf("%w number %d: want 1 to %d at a time", ErrInvalid, n, MaxN)
	}
	return nil
}

func checkName(name string) error {
	if name == "" || len(name) > MaxNameLen {
		return fmt.Errorf("%w name %.40q: want 1 to %d bytes, not %d", ErrInvalid, name, MaxNameLen, len(name))
	}
	return nil
}
