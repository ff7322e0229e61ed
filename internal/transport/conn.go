package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// dialer holds what a connection needs, apart from its address.
type dialer struct {
	network        string
	tls            *tls.Config
	user, password string
	db             int
}

// conn is a connection that we dialled, and so can interrupt.
type conn struct {
	redis.Conn
	abort func() // closes the socket, from any goroutine
}

func (d dialer) dial(ctx context.Context, addr string, timeout time.Duration) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var socket net.Conn
	connect := func(ctx context.Context, network, addr string) (_ net.Conn, err error) {
		if socket, err = new(net.Dialer).DialContext(ctx, network, addr); err != nil {
			return nil, err
		}
		if d.tls == nil {
			return eager(socket), nil
		}
		// redigo's own handshake ignores the context.
		config := d.tls.Clone()
		host, _, _ := net.SplitHostPort(addr)
		config.ServerName = cmp.Or(config.ServerName, host)
		secured := tls.Client(eager(socket), config)
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		return secured, nil
	}
	c, err := redis.DialContext(ctx, d.network, addr, redis.DialContextFunc(connect),
		redis.DialReadTimeout(timeout), redis.DialWriteTimeout(timeout),
		redis.DialUsername(d.user), redis.DialPassword(d.password), redis.DialDatabase(d.db))
	if err != nil {
		return nil, markDialError(err)
	}
	return &conn{Conn: c, abort: func() { _ = socket.Close() }}, nil
}

// markDialError tells what kind of failure err is, and keeps passwords out of it.
func markDialError(err error) error {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		op          *net.OpError
	)
	switch {
	case strings.Contains(err.Error(), "unknown command"): // the reply quotes the arguments
		return redis.Error("ERR the server does not know AUTH or SELECT")
	case errors.As(err, new(*url.Error)), strings.HasPrefix(err.Error(), "invalid "): // from redis.DialURL
		return Misconfigured{errors.New("the pool's Redis URL is malformed: percent-encode its password")}
	case errors.As(err, &certificate), errors.As(err, &notTLS):
		return Misconfigured{fmt.Errorf("%w: check the URL's scheme and the TLS settings", err)}
	case errors.As(err, &op) && op.Op == "dial":
		return Unreachable{err}
	}
	return err
}

// exchange sends the requests in one write and fills in their replies. After an
// error the connection is closed.
func (c *conn) exchange(ctx context.Context, requests []request) (err error) {
	stop := context.AfterFunc(ctx, c.abort)
	defer func() {
		if !stop() {
			err = context.Cause(ctx)
		}
		if err != nil {
			c.abort()
		}
	}()
	for _, r := range requests {
		_ = c.Send(r.Name, r.Args...) // a failure sticks, and Flush reports it
	}
	if err := c.Flush(); err != nil {
		return err
	}
	for i := range requests {
		r := &requests[i]
		if r.reply, r.err = c.Receive(); r.err != nil && c.Err() != nil {
			return r.err
		}
	}
	return nil
}
