package mint

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/script"
	"github.com/redisid/redisid/internal/transport"
)

// Greet makes one attempt to check the server and learn the date. With a shared state
// hash it also learns the term, and sees that the term holds. Of several shards one will do.
func (e *Engine) Greet(ctx context.Context) error {
	if !e.Layout.Tagged {
		return e.lane(e.Layout.State("")).greet(ctx)
	}
	return e.pingShards(ctx, true)
}

// Ping makes one attempt to see that every shard would mint.
func (e *Engine) Ping(ctx context.Context) error {
	return cmp.Or(e.pingShards(ctx, false), e.CheckClock())
}

func (e *Engine) pingShards(ctx context.Context, oneWillDo bool) (failure error) {
	slots, err := e.Transport.Shards(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(slots))
	for _, slot := range slots {
		e.Scope.Go(func() { results <- e.PingSlot(ctx, slot) })
	}
	for range slots {
		err := <-results
		if (err == nil) == oneWillDo {
			return err
		} else if errs.Lasting(err) {
			failure = err // which says more than a shard that is down
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// PingSlot makes one attempt to see that the server of a slot would mint. It leaves nothing behind.
func (e *Engine) PingSlot(ctx context.Context, slot int) error {
	// An identity that is an address may prove to be another at each call.
	seen := map[string]bool{}
	for range 4 {
		identity, err := e.ping(ctx, slot)
		if err != nil || seen[identity] || !strings.HasPrefix(identity, "0x") {
			return err
		}
		seen[identity] = true
	}
	return fmt.Errorf("%w: the server's identity changes from call to call, so redisid could not tell a failover from none: "+
		"use Redis or Valkey, with INFO in scripts", errs.Refused)
}

func (e *Engine) ping(ctx context.Context, slot int) (identity string, err error) {
	var tag string
	if e.Layout.Tagged {
		tag = keys.TagForSlot(slot)
	}
	state := e.Layout.State(tag)
	cmd := e.Scripts.Ping.Command(state, 3, 1)
	cmd.Args = append(cmd.Args, state, e.Layout.Ping(tag), e.Layout.Mark(tag), "")
	reply, err := e.do(ctx, cmd)
	if transport.Code(err) == "WRONGTYPE" {
		return "", notAHash(state)
	} else if err != nil {
		return "", err
	}
	r := script.Read(reply, 2)
	if now := r.Number(); r.Err == nil {
		e.clock.heard(now, flight.Now())
	}
	return r.Text(), r.Err
}

// CheckClock returns why no ID can be minted at the time that Redis last gave, or nil.
func (e *Engine) CheckClock() error { return e.checkClock(e.clock.now()) }

// checkClock returns why no ID can be minted at a Unix time, or nil.
func (e *Engine) checkClock(now int64) error {
	if now < e.Epoch.Unix() {
		return fmt.Errorf("%w: it reads %s, before the epoch %s: set the clock, or use an earlier epoch", errs.Clock, e.format(now), e.EpochText)
	} else if now > e.Epoch.Unix()+math.MaxInt32 {
		return e.exhausted(now)
	}
	return nil
}

func (e *Engine) exhausted(now int64) error {
	return fmt.Errorf("%w: IDs of epoch %s end at %s, and the server's clock reads %s: check the clock",
		errs.Exhausted, e.EpochText, e.format(e.Epoch.Unix()+math.MaxInt32), e.format(now))
}

func (e *Engine) format(unix int64) string { return e.at(unix).Format(time.RFC3339) }

func notAHash(key string) error {
	return fmt.Errorf("%w: %s is no hash: move it away, or use another prefix", errs.BadKey, key)
}
