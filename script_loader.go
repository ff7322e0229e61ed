package redisid

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/transport"
)

// script is Lua that Redis runs by its hash.
type script struct{ source, sha any } // strings, boxed once

func newScript(source string) script {
	sum := sha1.Sum([]byte(source))
	return script{source: source, sha: hex.EncodeToString(sum[:])}
}

// scriptArgs starts the arguments of a call: a place for the script, then the
// number of keys. Append the keys and ARGV to it.
func scriptArgs(keys, argv int) []any {
	return append(make([]any, 0, 2+keys+argv), nil, int64(keys))
}

// eval runs s. A server that lacks it is sent the source, which both runs and
// loads it, so no flush or failover can come between the two.
func (g *Generator) eval(ctx context.Context, s script, key string, args []any) (any, error) {
	args[0] = s.sha
	reply, err := g.send(ctx, transport.Command{Key: key, Name: "EVALSHA", Args: args})
	if transport.Code(err) == "NOSCRIPT" {
		args[0] = s.source
		return g.send(ctx, transport.Command{Key: key, Name: "EVAL", Args: args})
	}
	return reply, err
}

func (g *Generator) send(ctx context.Context, cmd transport.Command) (any, error) {
	g.tally.roundTrips.Add(1)
	return g.transport.Do(ctx, cmd)
}

// replyReader checks a script's reply while reading it, a line at a time. Scripts
// answer with one text, which costs Redis and every client less than an array.
type replyReader struct {
	rest string
	err  error // the first mismatch
}

func readReply(reply any, lines int) replyReader {
	text, err := redis.String(reply, nil)
	if err != nil || strings.Count(text, "\n") != lines-1 {
		return replyReader{err: badReply(reply)}
	}
	return replyReader{rest: text}
}

func (r *replyReader) text() (line string) {
	line, r.rest, _ = strings.Cut(r.rest, "\n")
	return line
}

func (r *replyReader) number() int64 {
	line := r.text()
	n, err := strconv.ParseInt(line, 10, 64)
	if err != nil && r.err == nil {
		r.err = badReply(line)
	}
	return n
}

func badReply(reply any) error {
	return fmt.Errorf("%w (%.80s): check that the address leads to Redis, and that no proxy rewrites replies", ErrBadReply, fmt.Sprintf("%q", reply))
}
