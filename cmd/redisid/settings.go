package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/transport"
)

// settings are the flags of every command.
type settings struct {
	URL       string        `env:"REDIS_URL" help:"The server, as redis://USER:PASSWORD@HOST:PORT/DB, rediss://, unix://, redis+sentinel://, redis+cluster:// or redis+sharded://."`
	Epoch     epoch         `env:"REDISID_EPOCH" default:"2022-01-01" help:"The midnight that IDs count from, such as 2022-01-01+08:00."`
	Prefix    string        `env:"REDISID_PREFIX" default:"icr" help:"The start of day keys."`
	Retention retention     `env:"REDISID_RETENTION" default:"800d" help:"How long counts are kept after their day: 30d, 12h or forever."`
	Timeout   time.Duration `env:"REDISID_TIMEOUT" default:"5s" help:"How long to wait for Redis."`
	JSON      bool          `help:"Print a JSON object for each result, one to a line."`
}

var errNoURL = fmt.Errorf("%w server: none is given: pass --url or set REDIS_URL", redisid.ErrInvalid)

// with runs f on a Generator.
func (s *session) with(f func(*redisid.Generator) error) error { return s.open(s.URL, f) }

func (s *session) open(url string, f func(*redisid.Generator) error, opts ...redisid.Option) error {
	if url == "" {
		return errNoURL
	}
	g, err := redisid.Open(s.ctx, url, append(opts, redisid.WithEpoch(s.Epoch.Time(0)), redisid.WithPrefix(s.Prefix),
		redisid.WithRetention(time.Duration(s.Retention)), redisid.WithTimeout(s.Timeout))...)
	if err != nil {
		return err
	}
	return errors.Join(f(g), g.Close())
}

// withLazy runs f on a Generator that has found its server, but has written nothing and judged nothing.
// It does not upgrade the data by itself.
func (s *session) withLazy(url string, f func(*redisid.Generator) error) error {
	return s.open(url, func(g *redisid.Generator) error {
		deployment := admin.Of(g)
		deployment.Upgrader.IsManual = true
		key := deployment.Layout.Move()
		_, err := deployment.Transport.Do(s.ctx, flight.Command{Key: key, Name: "EXISTS", Args: []any{key}})
		switch code := transport.Code(err); {
		case code == "NOAUTH", code == "WRONGPASS", code == "" && errs.Lasting(err):
			return err
		case code == "" && err != nil && (transport.Unreachable(err) || !deployment.Layout.Tagged): // else one shard may be down
			return fmt.Errorf("%w: %w: check the address and that Redis is running", redisid.ErrUnavailable, err)
		}
		return f(g)
	}, redisid.WithLazyConnect())
}

func (s *session) withDeployment(url string, f func(*admin.Deployment) error) error {
	return s.withLazy(url, func(g *redisid.Generator) error { return f(admin.Of(g)) })
}

type epoch struct{ redisid.Epoch }

func (e *epoch) UnmarshalText(text []byte) (err error) {
	for _, layout := range []string{time.DateOnly, "2006-01-02Z07:00", time.RFC3339} {
		if midnight, mismatch := time.Parse(layout, strings.TrimSpace(string(text))); mismatch == nil {
			e.Epoch, err = redisid.NewEpoch(midnight)
			return err
		}
	}
	return fmt.Errorf("%q is no epoch: write 2022-01-01 or 2022-01-01+08:00", text)
}

type retention time.Duration

func (r *retention) UnmarshalText(raw []byte) error {
	text := strings.TrimSpace(string(raw))
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * 24 * time.Hour
	}
	if text != "forever" && (err != nil || d <= 0) {
		return fmt.Errorf("%q is no retention: write 30d, 12h or forever", text)
	}
	*r = retention(d)
	return nil
}
