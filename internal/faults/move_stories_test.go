package faults

import (
	"math"
	"time"

	"github.com/mna/redisc"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/move"
	"github.com/redisid/redisid/internal/redistest"
)

// moveStories say what must hold while a fleet is on two servers.
var moveStories = map[string]func(*lab){
	"sides outlast offsets": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		l.step(3 * day)
		require.Less(l, old.mint().Sequence(), uint32(1<<31))
		require.Greater(l, fresh.mint().Sequence(), uint32(1<<31))
	},
	"low side keeps its offset": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		fresh.server.Load().Do("FLUSHALL")
		_, _ = fresh.tryMint("order", 1)
		l.step(3 * day)
		old.mint()
		fresh.mint()

		_, err := m.Abandon(ctx)
		require.NoError(l, err)
		require.Less(l, l.server.Int("HGET", "icr:state", "ends"), l.now.Add(3*day).Unix())
	},
	"moved count is restored": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		old.mintN("order", 10)
		l.step(5 * time.Second)
		fresh.mint()
		l.must(m.Finish(ctx))
		fresh.server.Load().Do("DEL", noonKey)
		fresh.mint()
		require.EqualValues(l, 12, fresh.count())
	},
	"share is renewed": func(l *lab) {
		old, fresh, m := l.pair()
		old.create(0, redisid.WithRate(100))
		m.Share = 1000
		l.must(m.Start(ctx))
		l.step(time.Second)
		require.EqualValues(l, 1001, fresh.value())
		old.values(1000)
		beforeRenewal := l.snapshot()
		_, err := old.tryValues(1)
		require.ErrorContains(l, err, "`redisid move start` again")
		l.must(m.Start(ctx))
		require.EqualValues(l, 1002, old.value())
		require.EqualValues(l, 2002, fresh.value())

		beforeRenewal()
		l.restart() // whose skip is larger than a share
		old = l.host()
		old.noValue(redisid.ErrExhausted)
		l.must(m.Start(ctx))
		require.Greater(l, old.afterSkip(), int64(2002))
		require.EqualValues(l, 3003, fresh.value())
	},
	"old side keeps to its half": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		l.step(3 * day)
		l.server.Do("SET", "icr:order:2031:05:20", math.MaxInt32-5-l.server.Int("HGET", "icr:state", "offset"))
		fresh.mintN("order", 10)
		old.mintN("order", 10)
	},
	"offsets fit a half": func(l *lab) {
		old, _, m := l.pair()
		l.must(m.Start(ctx))
		for range 4 {
			l.step(time.Second)
			l.restart()
			old.mint()
			require.Less(l, l.server.Int("HGET", "icr:state", "offset"), int64(1<<31-1<<28))
		}
	},
	"change of side keeps order": func(l *lab) {
		_, fresh, m := l.pair()
		l.must(m.Start(ctx))
		l.step(3 * day)
		before := fresh.mint()
		l.must(m.Finish(ctx))
		require.Greater(l, l.lazy(fresh.server.Load(), false).mint(), before)
	},
	"side comes back from a host": func(l *lab) {
		_, fresh, m := l.pair()
		l.must(m.Start(ctx))
		l.step(time.Second)
		fresh.mint()
		fresh.server.Load().Do("FLUSHALL")
		_, _ = fresh.tryMint("order", 1)
		l.step(3 * day)
		require.Greater(l, fresh.mint().Sequence(), uint32(1<<31))
	},
	"new hash learns of the move": func(l *lab) {
		old, fresh := l.open(true), l.open(true).on(l.second())
		mark := "icr:{" + keys.TagForSlot(redisc.Slot("order")) + "}:mark"
		fresh.server.Load().Do("SET", mark, "high")
		fresh.mint()
		old.mintN("user", 1)
		l.step(3 * day)
		require.Greater(l, fresh.mint().Sequence(), uint32(1<<31))

		l.server.Do("MSET", mark, "retired by redisid move", "icr:{"+keys.TagForSlot(0)+"}:mark", "retired by redisid move")
		time.Sleep(1100 * time.Millisecond) // it goes by the mark that it has read
		old.refused(redisid.ErrMoved, "point this host at the new one")
		require.ErrorIs(l, old.Ping(ctx), redisid.ErrMoved)
	},
	"straggler": func(l *lab) {
		old, _, m := l.pair()
		l.must(m.Start(ctx))
		l.must(m.Finish(ctx))
		old.refused(redisid.ErrMoved, "point this host at the new one")
	},
	"earlier releases keep off the new side": func(l *lab) {
		_, fresh, m := l.pair()
		l.must(m.Start(ctx))
		require.NotEqual(l, "1", fresh.server.Load().Text("HGET", "icr:state", "format"))
		require.Equal(l, "1", l.server.Text("HGET", "icr:state", "format"))
		l.must(m.Finish(ctx))
		require.Equal(l, "1", fresh.server.Load().Text("HGET", "icr:state", "format"))
	},
	"moved count outlives eviction": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		l.step(2 * time.Second)
		old.mintN("order", 10)
		l.step(2 * time.Second)
		fresh.mint()
		l.must(m.Finish(ctx))
		l.step(day)
		fresh.mint()
		l.server = fresh.server.Load()
		l.evict()
		require.Equal(l, []int64{11, 1}, fresh.days())
	},
	"maximum is fixed during a move": func(l *lab) {
		old, fresh, m := l.pair()
		old.create(0)
		m.Share = 10
		l.must(m.Start(ctx))
		l.step(time.Second)
		require.EqualValues(l, 11, fresh.value())
		require.EqualValues(l, 10, old.values(10))
		old.noValue(redisid.ErrExhausted)

		lift := redisid.WithMax(1000)
		require.ErrorIs(l, old.AlterSequence(ctx, "s", lift), redisid.ErrMoved)
		require.ErrorIs(l, old.RestoreSequence(ctx, "s", 10, lift), redisid.ErrMoved)
		capped, err := m.Abandon(ctx)
		require.NoError(l, err)
		require.Equal(l, []string{"s"}, capped)
		require.ErrorIs(l, old.AlterSequence(ctx, "s", lift), redisid.ErrMoved)
		require.NoError(l, old.RestoreSequence(ctx, "s", 11, lift))
		require.EqualValues(l, 12, old.value())
		require.NoError(l, old.AlterSequence(ctx, "s", redisid.WithMax(2000)))
	},
}

// second starts another server on the lab's clock.
func (l *lab) second() *redistest.Server {
	s := redistest.StartAt(l.T, l.now)
	l.servers = append(l.servers, s)
	l.at(l.now)
	return s
}

func (l *lab) lazy(s *redistest.Server, cluster bool) *host {
	return l.open(cluster, redisid.WithLazyConnect()).on(s)
}

// pair returns a host on the lab's server, one on an empty server, and a Move between them.
func (l *lab) pair() (old, fresh *host, m *move.Move) {
	old, fresh = l.host(), l.lazy(l.second(), false)
	return old, fresh, &move.Move{From: admin.Of(old.Generator), To: admin.Of(fresh.Generator), Pause: time.Millisecond}
}

func (l *lab) must(_ move.Summary, err error) { require.NoError(l, err) }

var moveCuts = map[string]cut{}
