package upgrade

import (
	"cmp"
	"context"
	"math"

	"github.com/redisid/redisid/internal/store"
)

// In format 1, a sequence with no `room` had this many seconds of its rate, and this rate by default.
const fullRoom, defaultRate = 120, 100_000

// convertSequence keeps the fields that mean the same in format 2.
func (u *Upgrader) convertSequence(ctx context.Context, key, format string) error {
	if format != fenced {
		return thenNextStage(u.fence(ctx, key, format)) // it has gone back to a snapshot
	}
	f, err := u.read(ctx, key, "was", "server", "home", "room", "rate", "at", "refilled", "recent")
	if err != nil {
		return err
	}

	b := at(key, fenced).Add("HDEL", key, "was", "home", "refilled", "recent", "aside")
	b.PutWriter(readWriter(f))
	if f["room"] == "" {
		b.Add("HSET", key, "room", u.firstReleaseRoom(f))
	}
	if f["was"] == retired {
		b.Add("HSET", key, "retired", "1")
	}
	b.Add("HSET", key, "at", cmp.Or(f["at"], f["refilled"]), "format", store.Format)
	return u.store.Write(ctx, b)
}

// firstReleaseRoom returns the room of a sequence that has had no ceiling. Its hosts kept to no
// rate, so if they came near it, a skip that is due must be as long as theirs would have been.
func (u *Upgrader) firstReleaseRoom(f map[string]string) int64 {
	rate := cmp.Or(number(f["rate"]), defaultRate)
	room := fullRoom * rate
	lastMinute := number(f["recent"])
	if lastMinute/60 > rate/2 {
		elapsed := math.Abs(float64(u.store.Clock.Now()+1) - number(f["refilled"]))
		room = max(room, min(10*lastMinute*(1+elapsed), 1e15))
	}
	return int64(room)
}
