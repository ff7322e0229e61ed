// Package transport carries commands to Redis, whatever the topology and
// whoever owns the connections.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"regexp"
	"strings"

	"github.com/redisid/redisid/internal/flight"
)

// ErrTimeout is an attempt that ran out of time.
var ErrTimeout = errors.New("no reply in time")

// Command is a Redis command. Each argument is a string or an int64.
type Command struct {
	Key  string // routes it on Cluster; empty for any node
	Name string
	Args []any
}

// Transport makes one attempt at a command. Backing off is the caller's job.
type Transport interface {
	// Do returns as soon as ctx ends, or a server takes longer than the Scope's timeout.
	Do(ctx context.Context, cmd Command) (any, error)
	// Tagged reports whether the keys of one command must share a hash tag.
	Tagged() bool
	// Close releases the connections, once the Scope has closed.
	Close()
}

// Open returns the Transport for a URL. It dials at first use. A config turns
// TLS on, whatever the scheme.
func Open(scope *flight.Scope, rawURL string, config *tls.Config) (Transport, error) {
	t, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	if config != nil {
		t.tls = config
	}
	switch t.topology {
	case "sentinel":
		return newSentinel(scope, t), nil
	case "cluster":
		return newCluster(scope, t), nil
	default:
		return newNode(scope, t.dialer, t.addrs[0]), nil
	}
}

// Redis 6.2 and lent clients bury the code in the text. The first one counts:
// a key's name may follow it.
var errorCode = regexp.MustCompile(`\b(ASK|BUSY|CLUSTERDOWN|CROSSSLOT|FORMAT|LOADING|MASTERDOWN|MISCONF|MOVED|NOAUTH|` +
	`NOINFO|NOPERM|NOREPLICAS|NOSCRIPT|NOTIME|OOM|READONLY|REPLACED|TRYAGAIN|WRONGPASS|WRONGTYPE|ACL failure|script can't)\b`)

// Code returns the Redis error code in err, or "".
func Code(err error) string {
	if err == nil {
		return ""
	}
	code := errorCode.FindString(err.Error())
	if strings.Contains(code, " ") {
		return "NOPERM" // a denial inside a script has no code
	}
	return code
}

// Demoted reports whether err says that the primary is elsewhere by now.
func Demoted(err error) bool {
	switch Code(err) {
	case "READONLY", "REPLACED", "MASTERDOWN", "NOREPLICAS":
		return true
	}
	return false
}

// Misconfigured marks an error of set-up, which no retry can mend.
type Misconfigured struct{ error }

// Unreachable marks a failure to connect to any address that the user gave.
type Unreachable struct{ error }

func (e Misconfigured) Unwrap() error { return e.error }
func (e Unreachable) Unwrap() error   { return e.error }
