package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/transport"
)

// Open runs open.lua, on a layout that is not tagged.
func (s *Store) Open(ctx context.Context) (Header, error) {
	state := s.Layout.State("")
	reply, err := s.run(ctx, "open", []string{state, s.Layout.Scratch("")})
	return s.ReadMint(&Minting{State: state}, reply, err)
}

// Ping sees that every shard would mint. It leaves nothing behind.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.pingShards(ctx, false); err != nil {
		return err
	}
	return s.Epoch.CheckClock(s.Clock.Now())
}

// PingAny sees that some shard would mint.
func (s *Store) PingAny(ctx context.Context) error { return s.pingShards(ctx, true) }

func (s *Store) pingShards(ctx context.Context, oneWillDo bool) (failure error) {
	slots, err := s.Transport.Shards(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(slots))
	for _, slot := range slots {
		s.Scope.Go(func() { results <- s.PingSlot(ctx, slot) })
	}
	for range slots {
		err := <-results
		isDecided := (err == nil) == oneWillDo
		if isDecided {
			return err
		}
		if errs.Lasting(err) {
			failure = err // which says more than a shard that is down
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// PingSlot sees that the server of a slot would mint. It leaves nothing behind.
func (s *Store) PingSlot(ctx context.Context, slot int) error {
	// An identity that is an address may prove to be another at each call.
	seen := map[string]bool{}
	for range 4 {
		identity, err := s.ping(ctx, slot)
		if err != nil || seen[identity] || !strings.HasPrefix(identity, "0x") {
			return err
		}
		seen[identity] = true
	}
	return fmt.Errorf("%w: the server's identity changes from call to call, so redisid could not tell a failover from none: "+
		"use Redis or Valkey, with INFO in scripts", errs.Refused)
}

func (s *Store) ping(ctx context.Context, slot int) (identity string, err error) {
	var tag string
	if s.Layout.Tagged {
		tag = keys.TagForSlot(slot)
	}
	state := s.Layout.State(tag)
	reply, err := s.run(ctx, "ping", []string{state, s.Layout.Scratch(tag), s.Layout.Side(tag)})
	if transport.Code(err) == "WRONGTYPE" {
		return "", notAHash(state)
	}
	return s.readIdentity(reply, err)
}

func (s *Store) readIdentity(reply any, err error) (string, error) {
	r := lines(reply, err)
	r.separator = " "
	now, identity := r.number(), r.text()
	if r.end() == nil {
		s.Clock.Hear(now)
	}
	return identity, r.err
}
