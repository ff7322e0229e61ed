package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/flight"
)

// Options are what a program adds to a URL. Any may be nil.
type Options struct {
	TLS         *tls.Config // turns TLS on, whatever the scheme
	Credentials func(context.Context) (user, password string, err error)
	Dial        func(ctx context.Context, network, addr string) (net.Conn, error)
}

type login struct {
	user, password string
	isLoneWord     bool // the URL had just the password before its @
}

// with returns l with the user and the password of a URL's parameters, where they are given.
func (l login) with(user, password string) login {
	if l.isLoneWord && password != "" { // so that word is the user
		l = login{user: l.password}
	}
	l.user = cmp.Or(user, l.user)
	l.password = cmp.Or(password, l.password)
	return l
}

// send logs in, unless there is neither a user nor a password. A user may have an empty one.
func (l login) send(ctx context.Context, c redis.Conn) (err error) {
	switch {
	case l.user != "":
		_, err = redis.DoContext(c, ctx, "AUTH", l.user, l.password)
	case l.password != "":
		_, err = redis.DoContext(c, ctx, "AUTH", l.password)
	}
	if l.isLoneWord && errors.As(err, new(redis.Error)) {
		return fmt.Errorf("%w (the lone word before the URL's @ was sent as a password, as redis-cli does, and go-redis and rueidis "+
			"read it as a user: write redis://:PASSWORD@HOST or redis://USER:@HOST)", err)
	}
	return err
}

// dialer holds what a connection needs, apart from its address.
type dialer struct {
	Options
	network string
	login   login
	db      int
	timeout time.Duration // if above 0, it shortens an attempt's
	// aliases are the addresses that the user gave, where servers are discovered. Hosted
	// Clusters announce IP addresses, while their certificates name only the URL's host.
	aliases []string
	// wantsOwnName keeps a certificate for an alias from serving.
	wantsOwnName bool
}

func (d dialer) dial(ctx context.Context, scope *flight.Scope, addr string) (_ flight.Wire, err error) {
	if d.Credentials != nil {
		d.login = login{}
		if d.login.user, d.login.password, err = d.Credentials(ctx); err != nil {
			return nil, &Error{Err: fmt.Errorf("getting credentials: %w", err)}
		}
	}
	if d.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.timeout)
		defer cancel()
	}
	c, err := d.connect(ctx, scope, addr, hostOf(addr))
	if mismatch := (x509.HostnameError{}); errors.As(err, &mismatch) && d.TLS.ServerName == "" && !d.wantsOwnName {
		for _, alias := range d.aliases {
			if mismatch.Certificate.VerifyHostname(hostOf(alias)) == nil {
				c, err = d.connect(ctx, scope, addr, hostOf(alias))
				break
			}
		}
	}
	if err != nil {
		return nil, classifyDial(err)
	}
	return c, nil
}

func (d dialer) connect(ctx context.Context, scope *flight.Scope, addr, serverName string) (*conn, error) {
	dial := d.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	raw, err := dial(ctx, d.network, addr)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: newSocket(raw), secured: d.TLS != nil, scope: scope}
	var stream net.Conn = c.socket
	if c.secured {
		config := d.TLS.Clone()
		config.ServerName = cmp.Or(config.ServerName, serverName)
		secured := tls.Client(c.socket, config)
		stream, err = secured, secured.HandshakeContext(ctx)
	}
	if err == nil {
		c.redis, err = redis.DialContext(ctx, d.network, addr,
			redis.DialContextFunc(func(context.Context, string, string) (net.Conn, error) { return stream, nil }))
	}
	if err == nil {
		err = d.login.send(ctx, c.redis)
	}
	if err == nil && d.db != 0 {
		_, err = redis.DoContext(c.redis, ctx, "SELECT", d.db)
	}
	if err != nil {
		c.Close()
	}
	return c, err
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr) // a socket's path has none
	return host
}
