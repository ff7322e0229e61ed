package store

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
)

// none stands for an empty word in a reply.
const none = "-"

// Script is Lua that Redis runs by its hash. It is sent in full only to a server that lacks it.
type Script struct{ source, sha any } // strings, boxed once

// NewScript returns the Script with this source.
func NewScript(source string) Script {
	sum := sha1.Sum([]byte(source))
	return Script{source: source, sha: hex.EncodeToString(sum[:])}
}

// Source returns the Lua.
func (s Script) Source() string { return s.source.(string) }

// start begins a call with so many keys and room for so many arguments. Append both to its Args.
func (s Script) start(route string, keys, args int) flight.Command {
	all := append(make([]any, 0, 2+keys+args), s.sha, int64(keys))
	return flight.Command{Key: route, Name: "EVALSHA", Source: s.source, Args: all}
}

// call returns a whole call. Each argument is a string or an int64.
func (s Script) call(keys []string, args ...any) flight.Command {
	cmd := s.start(keys[0], len(keys), len(args))
	for _, key := range keys {
		cmd.Args = append(cmd.Args, key)
	}
	cmd.Args = append(cmd.Args, args...)
	return cmd
}

func text(n int64) string { return strconv.FormatInt(n, 10) }

func flag(isSet bool) string {
	if isSet {
		return "1"
	}
	return ""
}

// reader takes a script's reply apart, and keeps the first mismatch. Scripts answer with
// one text, which costs Redis and every client less than an array.
type reader struct {
	rest, separator string
	isDone          bool
	err             error
}

// lines starts on a reply, or on the error that came in its place.
func lines(reply any, err error) reader {
	if err != nil {
		return reader{err: err, isDone: true}
	}
	text, err := redis.String(reply, nil)
	if err != nil {
		return reader{err: malformed(reply), isDone: true}
	}
	return reader{rest: text, separator: "\n"}
}

func words(line string) reader { return reader{rest: line, separator: " "} }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) text() string {
	if r.isDone {
		r.fail(malformed("too short"))
	}
	part, rest, hasMore := strings.Cut(r.rest, r.separator)
	r.rest, r.isDone = rest, !hasMore || r.isDone
	return part
}

// optional is text for a word that may stand for none.
func (r *reader) optional() string {
	if word := r.text(); word != none {
		return word
	}
	return ""
}

func (r *reader) number() int64 {
	part := r.text()
	n, err := strconv.ParseInt(part, 10, 64)
	if err != nil {
		r.fail(malformed(part))
	}
	return n
}

func (r *reader) float() float64 {
	part := r.text()
	n, err := strconv.ParseFloat(part, 64)
	if err != nil {
		r.fail(malformed(part))
	}
	return n
}

// end returns the first mismatch. Anything left unread is one.
func (r *reader) end() error {
	if !r.isDone {
		r.fail(malformed(r.rest))
	}
	return r.err
}

// malformed is the error for a reply that no script gives.
func malformed(reply any) error {
	return fmt.Errorf("%w (%.80s): check that the address leads to Redis, and that no proxy rewrites replies",
		errs.BadReply, fmt.Sprintf("%q", reply))
}
