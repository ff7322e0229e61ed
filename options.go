package redisid

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/transport"
)

// Option changes a setting of a Generator.
type Option func(*settings) error

type settings struct {
	epoch     Epoch
	prefix    string
	retention time.Duration
	timeout   time.Duration
	lazy      bool
	dialing   transport.Options
	observer  func(report.Event) // nil for none
	logger    *slog.Logger       // nil for none
}

func newSettings(opts []Option) (settings, error) {
	s := settings{
		prefix:    keys.DefaultPrefix,
		retention: 800 * 24 * time.Hour,
		timeout:   5 * time.Second,
	}
	err := apply(&s, opts)
	return s, err
}

func apply[S any, O ~func(*S) error](s *S, opts []O) error {
	for _, opt := range opts {
		if opt == nil {
			return notNil("option", true)
		}
		if err := opt(s); err != nil {
			return err
		}
	}
	return nil
}

// WithEpoch sets the midnight that seconds count from, and with its zone the
// dates of the day keys: see [NewEpoch]. Every host that mints a name must use
// the same. The default is 2022-01-01 00:00 UTC.
func WithEpoch(midnight time.Time) Option {
	return func(s *settings) (err error) {
		s.epoch, err = NewEpoch(midnight)
		return err
	}
}

// WithPrefix replaces "icr" at the start of day keys and of the state hash. One
// name under two prefixes is two names, whose IDs may be equal. A sequence's key
// is ids_NAME under any prefix.
func WithPrefix(prefix string) Option {
	return func(s *settings) error {
		s.prefix = keys.CleanPrefix(prefix)
		if s.prefix == "" || len(s.prefix) > MaxNameLen || strings.ContainsAny(prefix, "{}") || strings.HasPrefix(prefix, keys.SequencePrefix) {
			return fmt.Errorf("%w prefix %.40q: want 1 to %d bytes, without braces and not starting with %s", ErrInvalid, prefix, MaxNameLen, keys.SequencePrefix)
		}
		return nil
	}
}

// WithRetention sets how long a day's key, and so its count, outlives the day.
// A TTL is never shortened. Zero keeps the counts of the names that this Generator mints
// for ever, whatever other hosts set. The default is 800 days.
func WithRetention(d time.Duration) Option {
	return func(s *settings) error {
		if d != 0 && d < time.Second {
			return fmt.Errorf("%w retention %v: want a second or more, or 0 for no TTL", ErrInvalid, d)
		}
		s.retention = d
		return nil
	}
}

// WithTimeout sets how long a call may take if its context has no deadline. One
// attempt gets two fifths of it, deadline or not; then the connection is dropped
// and the primary looked up again. The default is 5 seconds.
func WithTimeout(d time.Duration) Option {
	return func(s *settings) error {
		if d < time.Millisecond {
			return fmt.Errorf("%w timeout %v: want a millisecond or more", ErrInvalid, d)
		}
		s.timeout = d
		return nil
	}
}

// WithTLS makes [Open] use TLS with config, whatever the URL's scheme. Without
// it, rediss:// URLs trust the system's roots. A URL's own TLS parameters override it.
func WithTLS(config *tls.Config) Option {
	return func(s *settings) error {
		s.dialing.TLS = config.Clone()
		return notNil("TLS config", config == nil)
	}
}

// WithCredentials makes [Open] ask for the user and password at each dial, in place of
// the URL's, so that they can be rotated. An error is retried like a failed dial. get must
// return when its context ends. Sentinels' own credentials still come from the URL.
func WithCredentials(get func(ctx context.Context) (user, password string, err error)) Option {
	return func(s *settings) error {
		s.dialing.Credentials = get
		return notNil("credentials function", get == nil)
	}
}

// WithDialer makes [Open] connect through dial, as for a tunnel or a proxy. TLS and the
// login go on top of what it returns. dial must return when its context ends.
func WithDialer(dial func(ctx context.Context, network, addr string) (net.Conn, error)) Option {
	return func(s *settings) error {
		s.dialing.Dial = dial
		return notNil("dialler", dial == nil)
	}
}

// WithLazyConnect makes [Open], [New] and [Borrow] return at once. The first call
// connects, and is retried while Redis is away like any other. It is as safe: each call that
// mints checks the server.
func WithLazyConnect() Option {
	return func(s *settings) error {
		s.lazy = true
		return nil
	}
}

// WithLogger sets a logger to warn of each recovery, of refills that fail, and of IDs
// that are far ahead of the server's clock. It runs on a goroutine of its own, so it may
// block or call the Generator. By default nothing is logged.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) error {
		s.logger = logger
		return notNil("logger", logger == nil)
	}
}

func notNil(what string, isNil bool) error {
	if isNil {
		return fmt.Errorf("%w %s: it is nil", ErrInvalid, what)
	}
	return nil
}
