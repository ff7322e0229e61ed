package redisid

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/transport"
)

// Every error matches one of these with [errors.Is], or is the context's own.
// Its text gives the cause and what to do.
var (
	// ErrInvalid is a bad name, count, URL, option, period, key or ID.
	ErrInvalid error = sentinel("invalid")
	// ErrClosed is a call after [Generator.Close].
	ErrClosed error = sentinel("the Generator is closed")
	// ErrUnavailable means that Redis could not serve the call in time. If time
	// ran out, the error also matches the context's. A later call may succeed.
	ErrUnavailable error = sentinel("Redis is unavailable")
	// ErrRefused is a refusal that no retry would change: a wrong password, a
	// denied command, a full or unsuitable server.
	ErrRefused error = sentinel("refused")
	// ErrBadKey means that a key holds something redisid did not put there. The
	// key is left as it is.
	ErrBadKey error = sentinel("unusable key")
	// ErrBadReply is an answer that Redis would not give.
	ErrBadReply error = sentinel("malformed reply")
	// ErrClock means that the server's clock stands still or is before the epoch.
	ErrClock error = sentinel("the server's clock is wrong")
	// ErrEpochMismatch means that the name was first used with another epoch.
	ErrEpochMismatch error = sentinel("wrong epoch")
	// ErrUnwrappedKey means that, on Cluster, other hosts count the name under a
	// key without a hash tag.
	ErrUnwrappedKey error = sentinel("the name has a second counter")
	// ErrExhausted means that the next ID or value would not fit an int64.
	ErrExhausted error = sentinel("out of range")
	// ErrNoSequence means that a sequence was never created, or that Redis lost it.
	ErrNoSequence error = sentinel("no such sequence")
	// ErrSequenceExists is a second [Generator.CreateSequence].
	ErrSequenceExists error = sentinel("the sequence exists")
	// ErrSequenceBehind means that a sequence's counter is below values already reserved.
	ErrSequenceBehind error = sentinel("the sequence has gone back")
	// ErrBadToken is a token that [Tokens.Encode] did not make.
	ErrBadToken error = sentinel("bad token")
)

// sentinel is the type of the errors above, which tells them from a transport's.
type sentinel string

func (s sentinel) Error() string { return "redisid: " + string(s) }

var remedies = map[string]string{
	"NOAUTH":    "put the password in the URL",
	"WRONGPASS": "check the user and password",
	"NOPERM":    "grant the ACL rule in docs/operations.md",
	"NOINFO":    "grant the user +info|replication, which lets scripts notice a failover",
	"NOTIME":    "redisid needs TIME in scripts: grant the user +time, or use a server that allows it",
	"OOM":       "free memory or raise maxmemory",
	"MISCONF":   "mend the server's persistence",
	"CROSSSLOT": "this is a Cluster: use a redis+cluster:// URL, or set Client.Cluster",
	"MOVED":     "this is a Cluster: use a redis+cluster:// URL, or set Client.Cluster",
	"FORMAT":    "a newer redisid wrote it: upgrade this program",
}

// Lent clients have error types of their own, so their lasting errors are known
// by text: a reply from Redis, or a client that was closed or cannot time out.
var lastingText = regexp.MustCompile(`^ERR |user_script|unknown command|closed pool|client is clos|ConnWithTimeout`)

// lasting returns the error to report at once, or nil if a retry may succeed.
func (g *Generator) lasting(err error) error {
	if errors.As(err, new(sentinel)) {
		return err
	}
	code := transport.Code(err)
	switch {
	case errors.As(err, new(transport.Misconfigured)):
	case code == "MOVED" && g.layout.Tagged: // a lent client ran out of redirects
		return nil
	case remedies[code] != "":
		return fmt.Errorf("%w: %w: %s", ErrRefused, err, remedies[code])
	case code != "", strings.Contains(err.Error(), "max number of clients"):
		return nil
	case !errors.As(err, new(redis.Error)) && !lastingText.MatchString(err.Error()):
		return nil
	}
	return fmt.Errorf("%w: %w", ErrRefused, err)
}
