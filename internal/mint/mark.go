package mint

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/script"
)

// MarkLasts is how long a host goes by a mark that it has read.
const MarkLasts = time.Second

var errMarkUnknown = errors.New("a new state hash must know whether a move is under way")

// mark is what a move has left for the state hashes that are yet to be made, where each
// hash tag has its own. No script can be sure to reach it, so Go fetches it for recover.lua.
type mark struct{ last atomic.Pointer[reading] }

type reading struct {
	text string
	at   time.Duration
}

// markArg is recover.lua's ARGV[6].
func (e *Engine) markArg() string {
	if !e.Layout.Tagged {
		return ""
	} else if r := e.mark.last.Load(); r != nil && flight.Now()-r.at < MarkLasts {
		return r.text
	}
	return "?"
}

// readMark reads the copy in the slot of a state hash, so that no other node has to be up.
func (e *Engine) readMark(ctx context.Context, state string) error {
	key := e.Layout.Mark(keys.TagForSlot(redisc.Slot(state)))
	reply, err := e.do(ctx, flight.Command{Key: key, Name: "MGET", Args: []any{key}})
	if err != nil {
		return err
	}
	texts, err := redis.Strings(reply, nil)
	if err != nil || len(texts) != 1 {
		return script.Malformed(reply)
	}
	e.mark.last.Store(&reading{texts[0], flight.Now()})
	return errs.ErrAgain
}
