package upgrade

import (
	"cmp"
	"context"

	"github.com/redisid/redisid/internal/store"
)

// In format 1, a sequence with no `room` had this many seconds of its rate, and this rate by default.
const fullRoom, defaultRate = 120, 100_000

// convertSequence keeps the fields that mean the same in format 2.
func (u *Upgrader) convertSequence(ctx context.Context, key, format string) error {
	if format != fenced {
		return thenNextStage(u.fence(ctx, key, format)) // it has gone back to a snapshot
	}
	f, err := u.read(ctx, key, []any{"was", "server", "home", "room", "rate", "at", "refilled"})
	if err != nil {
		return err
	}

	b := at(key, fenced).Add("HDEL", key, "was", "home", "refilled", "recent", "aside").PutWriter(readWriter(f))
	if f["room"] == "" {
		b.Add("HSET", key, "room", fullRoom*cmp.Or(integer(f["rate"]), defaultRate))
	}
	if f["was"] == retired {
		b.Add("HSET", key, "retired", "1")
	}
	return u.store.Write(ctx, b.Add("HSET", key, "at", cmp.Or(f["at"], f["refilled"]), "format", store.Format))
}
