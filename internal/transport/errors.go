package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/redisid/redisid/internal/errs"
)

// Error is a failure of Redis or of the way there, classified once and alike for
// every client. It matches errs.Refused if it is known to last. Any other may
// pass: proxies and hosted services each have words of their own for that.
type Error struct {
	// Code is Redis's or a script's, or "".
	Code string
	// Unreachable means that nothing took a connection at an address that the user gave.
	Unreachable bool
	Err         error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Code returns the code of the Error in err, or "".
func Code(err error) string {
	if err == nil { // which spares a call that succeeds the allocation below
		return ""
	}
	if e := (*Error)(nil); errors.As(err, &e) {
		return e.Code
	}
	return ""
}

// Unreachable reports whether err holds an Error that is.
func Unreachable(err error) bool {
	var e *Error
	return errors.As(err, &e) && e.Unreachable
}

// Redis 6.2 and lent clients bury the code in the text. The first one counts:
// a key's name may follow it.
var errorCode = regexp.MustCompile(`\b(ASK|BUSY|CLUSTERDOWN|CROSSSLOT|FORMAT|LOADING|MASTERDOWN|MISCONF|MOVED|NOAUTH|NOIDENTITY|` +
	`NOINFO|NOPERM|NOREPLICAS|NOSCRIPT|NOTIME|OOM|READONLY|REFUSED|REPLACED|RETIRED|TRYAGAIN|WRONGPASS|WRONGTYPE|ACL failure|script can't)\b`)

// remedies holds the codes that last.
var remedies = map[string]string{
	"NOAUTH":     "put the password in the URL",
	"WRONGPASS":  "check the user and password",
	"NOPERM":     "grant the ACL rule in docs/operations.md",
	"NOINFO":     "grant the user +info, which lets scripts notice a failover",
	"NOIDENTITY": "redisid could not notice a restart or a failover here, and would repeat IDs: use Redis or Valkey, with INFO in scripts",
	"NOTIME":     "redisid needs TIME in scripts: grant the user +time, or use a server that allows it",
	"OOM":        "free memory or raise maxmemory",
	"MISCONF":    "mend the server's persistence",
	"CROSSSLOT":  "the server is sharded: use a redis+cluster:// URL for a Cluster, or redis+sharded:// for a service with one endpoint, or set Client.Cluster or Client.Sharded",
	"MOVED":      "this is a Cluster: use a redis+cluster:// URL, or set Client.Cluster",
	"FORMAT":     "this program knows only format 2",
	"WRONGTYPE":  "move the key away",
}

// These last though they have no code: a wrong set-up, a script that fails, and a
// lent client that was closed or cannot time out.
var lastingText = regexp.MustCompile(`(?i)unknown command|unknown subcommand|DB index|SELECT is not allowed|tls: [\w ]*certificate|` +
	`invalid password|without any password|no password is set|user_script|closed pool|client is clos|ConnWithTimeout`)

// Under cluster-allow-reads-when-down a script starts, and its first write fails with no code.
var clusterDown = regexp.MustCompile(`(?i)cluster is down`)

var noCluster = regexp.MustCompile(`(?i)cluster support disabled|unknown command .cluster`)

// Classify returns err as an Error. On a Cluster, MOVED is a redirect that may yet be followed.
func Classify(err error, cluster bool) *Error {
	if e := (*Error)(nil); errors.As(err, &e) {
		return e
	}
	e := &Error{Code: errorCode.FindString(err.Error()), Err: err}
	if strings.Contains(e.Code, " ") {
		e.Code = "NOPERM" // a denial inside a script has no code
	}
	if e.Code == "" && clusterDown.MatchString(err.Error()) {
		e.Code = "CLUSTERDOWN"
	}
	switch remedy := remedies[e.Code]; {
	case e.Code == "RETIRED":
		e.Err = errs.ErrRetired
	case remedy != "" && (e.Code != "MOVED" || !cluster):
		e.Err = fmt.Errorf("%w: %w: %s", errs.Refused, err, remedy)
	case e.Code == "" && noCluster.MatchString(err.Error()):
		return misconfigured(fmt.Errorf("%w: this is no Cluster: use a redis:// URL, or redis+sharded:// for a sharded service with one endpoint", err))
	case e.Code == "" && strings.Contains(err.Error(), "bad lua script"):
		return misconfigured(fmt.Errorf("%w: a proxy is checking scripts: on Alibaba Cloud, set script_check_enable to 0", err))
	case e.Code == "" && lastingText.MatchString(err.Error()):
		return misconfigured(err)
	}
	return e
}

func misconfigured(err error) *Error { return &Error{Err: fmt.Errorf("%w: %w", errs.Refused, err)} }

// classifyDial is Classify for a failure to connect. It keeps passwords out of it.
func classifyDial(err error) *Error {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		op          *net.OpError
	)
	switch {
	case strings.Contains(err.Error(), "unknown command"): // the reply quotes the arguments
		return misconfigured(errors.New("the server does not know AUTH or SELECT"))
	case errors.As(err, new(*url.Error)), strings.HasPrefix(err.Error(), "invalid "): // from redis.DialURL
		return misconfigured(errors.New("the pool's Redis URL is malformed: percent-encode its password"))
	case errors.As(err, &certificate), errors.As(err, &notTLS):
		return misconfigured(fmt.Errorf("%w: check the URL's scheme and the TLS settings", err))
	case errors.As(err, &op) && op.Op == "dial":
		return &Error{Unreachable: true, Err: err}
	}
	return Classify(err, false)
}

func (e *Error) answered() bool { return e.Code != "" || errs.Lasting(e) }

// demoted reports whether the primary is elsewhere by now.
func (e *Error) demoted() bool {
	return e.Code == "READONLY" || e.Code == "RETIRED" || e.Code == "REPLACED" || e.Code == "MASTERDOWN" || e.Code == "NOREPLICAS"
}

// discovered is e for a server that the user did not name: another may be about to take its place.
func (e *Error) discovered() *Error { return &Error{Code: e.Code, Err: e.Err} }
