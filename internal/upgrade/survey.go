package upgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/store"
	"github.com/redisid/redisid/internal/transport"
)

// Survey is what there is to upgrade.
type Survey struct {
	States, Sequences int
	// IsInUse says that hosts of an earlier release may have called in the last two seconds.
	IsInUse bool
	// Others are the other prefixes that are in format 1.
	Others []string

	servers []store.Server
	hashes  []hash // to upgrade
	watched []hash // whose hosts that would stop
}

// hash is one that is not yet in format 2.
type hash struct {
	key, format string
	isState     bool
	isOthers    bool    // it is the state hash of another prefix
	lastUse     float64 // by the server's clock
	activity    string  // changes as hosts of an earlier release call
}

// isServing reports whether hosts of an earlier release can still use h.
func (h hash) isServing() bool { return h.format == first || h.format == arriving }

var errMoving = fmt.Errorf("%w: this Redis is in the middle of a move: finish that with the release that started it, and then run `redisid upgrade`",
	errs.Refused)

// Survey finds the hashes of the prefix, and those of all sequences, and refuses if they cannot be upgraded. It changes nothing.
func (u *Upgrader) Survey(ctx context.Context) (*Survey, error) {
	if err := u.checkNotMoving(ctx); err != nil {
		return nil, err
	}
	servers, err := u.store.Servers(ctx)
	if err != nil {
		return nil, err
	}
	if err := u.checkRights(ctx, servers); err != nil {
		return nil, err
	}
	return u.survey(ctx, servers)
}

func (u *Upgrader) checkNotMoving(ctx context.Context) error {
	f, err := u.read(ctx, u.store.Layout.Move(), "plan", "format")
	role, _, _ := strings.Cut(f["plan"], " ")
	isMoving := store.Role(role) == store.Leaving || store.Role(role) == store.Arriving
	isOldMove := f["format"] == ""
	if isMoving && isOldMove {
		return errMoving
	}
	return err
}

// checkRights tries the commands that an upgrade needs, and those that hosts have not needed
// before. One that was denied later would leave no host able to mint.
func (u *Upgrader) checkRights(ctx context.Context, servers []store.Server) error {
	return store.Each(ctx, servers, func(ctx context.Context, _ int, server store.Server) error {
		key := u.store.Layout.Scratch(keys.TagForSlot(server.Slot))
		b := store.NewBatch(key, "").Add("HSCAN", key, "0").Add("HGETALL", key).Add("TTL", key).Add("EXPIREAT", key, "1")
		b.Add("HDEL", key, "field") // first, so that a denial leaves nothing behind
		b.Add("HSET", key, "field", "0").Add("HDEL", key, "field")
		b.Add("HINCRBY", key, "field", "0").Add("HDEL", key, "field")
		return u.store.Write(ctx, b)
	})
}

func (u *Upgrader) survey(ctx context.Context, servers []store.Server) (*Survey, error) {
	hashes, err := u.findHashes(ctx, servers)
	if err != nil {
		return nil, err
	}
	// Before the reading, which may take longer than that.
	quietSince := float64(u.store.Clock.Now()) - quiet.Seconds()
	err = store.Each(ctx, hashes, func(ctx context.Context, i int, _ hash) error { return u.examine(ctx, &hashes[i]) })
	if err != nil {
		return nil, err
	}

	survey := &Survey{servers: servers}
	survey.sort(slices.DeleteFunc(hashes, func(h hash) bool { return !isOld(h.format) }))
	survey.IsInUse = slices.ContainsFunc(survey.watched, func(h hash) bool { return h.isServing() && h.lastUse > quietSince })
	return survey, nil
}

// sort takes in the hashes of format 1.
func (s *Survey) sort(hashes []hash) {
	for _, h := range hashes {
		switch {
		case h.isOthers:
			s.Others = append(s.Others, keys.PrefixOfState(h.key))
			continue
		case h.isState:
			s.States++
		default:
			s.Sequences++
		}
		s.hashes = append(s.hashes, h)
	}
	slices.Sort(s.Others)
	s.Others = slices.Compact(s.Others)

	s.watched = s.hashes
	if s.Sequences > 0 { // which hosts of any prefix may be about to use
		s.watched = hashes
	}
}

func (u *Upgrader) findHashes(ctx context.Context, servers []store.Server) ([]hash, error) {
	states, err := u.store.StateKeys(ctx, servers)
	if err != nil {
		return nil, err
	}
	found := map[string]hash{}
	err = u.store.Scan(ctx, servers, "*:state", func(key string) {
		if keys.PrefixOfState(key) != u.store.Layout.Prefix {
			found[key] = hash{key: key, isOthers: true}
		}
	})
	if err != nil {
		return nil, err
	}
	for _, key := range states {
		found[key] = hash{key: key, isState: true}
	}
	// In any topology's spelling, since a counter that was copied here looks for its old hash.
	err = u.store.Scan(ctx, servers, "ids:*:seq", func(key string) { found[key] = hash{key: key} })
	return slices.Collect(maps.Values(found)), err
}

func (u *Upgrader) examine(ctx context.Context, h *hash) error {
	f, err := u.read(ctx, h.key, "format", "latest", "calls", "at", "refilled", "move")
	if transport.Code(err) == "WRONGTYPE" { // another program's key
		return nil
	}
	if transport.Code(err) == "NOPERM" && h.isOthers {
		return nil
	}
	h.format = f["format"]
	h.activity = strings.Join([]string{f["latest"], f["calls"], f["at"], f["refilled"]}, " ")
	h.lastUse = max(number(f["latest"])+1, number(f["at"]), number(f["refilled"])) // `latest` is rounded down

	hasShare := f["move"] != "" && f["move"] != store.Abandoned
	if h.isServing() && hasShare {
		return errMoving // of another prefix
	}
	return err
}

// Lead returns how far ahead of the clock an upgrade would put all the names, because one is. It
// is 0 where each hash tag has a state hash of its own.
func (u *Upgrader) Lead(ctx context.Context, survey *Survey) (time.Duration, error) {
	i := slices.IndexFunc(survey.hashes, func(h hash) bool { return h.isState && h.format != converted })
	if i < 0 || u.store.Layout.Tagged {
		return 0, nil
	}
	used, err := u.readSeconds(ctx, survey.hashes[i].key, survey.hashes[i].format)
	if transport.Code(err) == "FORMAT" { // another upgrade is under way
		return 0, nil
	}
	return store.State{Second: used.last}.Lead(u.store.Clock.Now()), err
}
