package faults

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/mna/redisc"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/move"
	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/internal/store"
)

// moveStories say what must hold while a fleet is on two servers.
var moveStories = map[string]func(*lab){
	"each side keeps to its half": func(l *lab) {
		old, fresh, m := l.pair()
		old.mint()
		l.must(m.Start(ctx))
		l.step(3 * day)
		require.Less(l, old.mint().Sequence(), uint32(1<<31))
		fresh.keepsToTheHighHalf()
	},
	"finish right after start": func(l *lab) {
		old, _, m := l.pair()
		old.mint()
		l.must(m.Start(ctx))
		l.finishWaitsAMinute(m)
	},
	"hosts take only sequence values": func(l *lab) {
		old, _, m := l.sharing()
		old.value()
		l.finishWaitsAMinute(m)
	},
	"hosts serve only held values": func(l *lab) {
		old, fresh, m := l.sharing()
		l.outwaitRaise()
		held := fresh.holdValues()
		l.step(2 * time.Minute)
		back := reversed(m)
		back.Confirmed, back.DryRun = false, true
		whileUsing(l, held, func(int64) bool {
			_, err := back.Finish(ctx)
			return errors.Is(err, redisid.ErrRefused)
		})
		old.value()
	},
	"sequence is made on the new side": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		fresh.create(0)
		for range 2 {
			old.noValue(redisid.ErrMoved)
			_, err := old.DescribeSequence(ctx, "s")
			require.ErrorIs(l, err, redisid.ErrMoved)
			require.ErrorIs(l, old.AlterSequence(ctx, "s", slow), redisid.ErrMoved)
			l.must(m.Finish(ctx))
		}
	},
	"new side is emptied": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		fresh.server.Load().Do("FLUSHALL")
		_, _ = fresh.tryMint("order", 1)
		l.step(3 * day)
		old.mint()
		fresh.mint()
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
		l.outwaitRaise()
		require.EqualValues(l, 1002, old.value())
		require.EqualValues(l, 2002, fresh.value())

		beforeRenewal()
		l.restart() // whose skip is larger than a share
		old = l.host()
		old.noValue(redisid.ErrExhausted)
		l.must(m.Start(ctx))
		l.outwaitRaise()
		require.Greater(l, old.afterSkip(), int64(2002))
		require.EqualValues(l, 3003, fresh.value())
	},
	"old side keeps to its half": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		l.step(3 * day)
		low := old.mint().Sequence()
		require.Less(l, low, uint32(1<<31))
		l.server.Do("INCRBY", "icr:order:2031:05:20", math.MaxInt32-5-low)
		fresh.mintN("order", 10)
		require.Less(l, old.mintN("order", 10).Sequence(), uint32(1<<31))
	},
	"offsets fit a half": func(l *lab) {
		old, _, m := l.pair()
		l.must(m.Start(ctx))
		for range 4 {
			l.step(time.Second)
			l.restart()
			require.Less(l, old.mint().Sequence(), uint32(1<<31-1<<28))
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
		fresh.keepsToTheHighHalf()
	},
	"new hash learns of the move": func(l *lab) {
		old, fresh := l.open(true), l.open(true).on(l.second())
		mark := "icr:{" + keys.TagForSlot(redisc.Slot("order")) + "}:mark"
		fresh.server.Load().Do("SET", mark, "high")
		fresh.mint()
		old.mintN("user", 1)
		fresh.keepsToTheHighHalf()

		l.server.Do("MSET", mark, "retired by redisid move", "icr:{"+keys.TagForSlot(0)+"}:mark", "retired by redisid move")
		time.Sleep(1100 * time.Millisecond) // it goes by the mark that it has read
		old.refused(redisid.ErrMoved, "point this host at the new one")
		require.ErrorIs(l, old.Ping(ctx), redisid.ErrMoved)
	},
	"side from a later release": func(l *lab) {
		l.server.Do("SET", "icr:{"+keys.TagForSlot(redisc.Slot("order"))+"}:mark", "third")
		l.open(true).refused(redisid.ErrRefused, "upgrade this program")
	},
	"straggler": func(l *lab) {
		old, _, m := l.pair()
		old.create(0)
		l.must(m.Start(ctx))
		l.must(m.Finish(ctx))
		old.refused(redisid.ErrMoved, "point this host at the new one")
		old.noValue(redisid.ErrMoved)
	},
	"old side is ahead at the finish": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		l.step(time.Hour)
		last := old.mint()
		l.step(-time.Minute)
		l.must(m.Finish(ctx))
		require.Greater(l, fresh.mint()>>32, last>>32, "their seconds")
	},
	"change of epoch moves too": func(l *lab) {
		old, _, m := l.pair()
		old.mint()
		later := store.EpochAt(time.Date(2022, 2, 1, 0, 0, 0, 0, time.UTC))
		repair, err := m.From.SetEpoch(ctx, "order", later, false)
		require.NoError(l, err)
		require.NoError(l, repair.Apply(ctx))
		l.must(m.Start(ctx))
		_, err = m.To.Reset(ctx, "order")
		require.ErrorContains(l, err, "would use seconds twice")
	},
	"second start keeps a count": func(l *lab) {
		old, fresh, m := l.pair()
		old.mint()
		l.must(m.Start(ctx))
		l.step(5 * time.Second)
		fresh.mintN("order", 100)
		l.step(day)
		old.mint()
		l.must(m.Start(ctx))
		require.Equal(l, []int64{100}, fresh.days())
		l.server = fresh.server.Load()
		l.evict()
		require.Equal(l, []int64{100}, fresh.days())
		l.must(m.Start(ctx))
		l.step(5 * time.Second)
		fresh.mint()
		require.Equal(l, []int64{100, 1}, fresh.days())
	},
	"count left only in a tally moves": func(l *lab) {
		old, fresh, m := l.pair()
		old.mintN("order", 10)
		l.must(m.Start(ctx))
		l.server.Do("DEL", noonKey, "icr:order:history")
		l.must(m.Finish(ctx))
		require.EqualValues(l, 10, fresh.count())
	},
	"moved count ends with its retention": func(l *lab) {
		_, fresh, m := l.pair()
		l.open(false, redisid.WithRetention(2*day)).mintN("order", 10)
		l.must(m.Start(ctx))
		l.must(m.Finish(ctx))
		l.at(noon.Add(2*day + 12*time.Hour - time.Minute))
		require.Equal(l, []int64{10}, fresh.days())
		l.step(2 * time.Minute)
		require.Empty(l, fresh.days())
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
		l.outwaitRaise()
		require.EqualValues(l, 12, old.value())
		require.NoError(l, old.AlterSequence(ctx, "s", redisid.WithMax(2000)))
	},
	"called off after the new side has lost values": func(l *lab) {
		old, fresh, m := l.sharing()
		fresh.server.Load().Do("SAVE")
		fresh.values(100)
		fresh.server.Load().Restart()
		l.must(reversed(m).Finish(ctx))
		l.outwaitRaise()
		old.values(2000)
	},
	"called off, and then the old side is lost": func(l *lab) {
		old, fresh, m := l.pair()
		l.must(m.Start(ctx))
		fresh.create(0, slow).value()
		l.must(reversed(m).Finish(ctx))
		old.value()
		_, err := reversed(m).Abandon(ctx)
		require.NoError(l, err)
		fresh.noValue(redisid.ErrExhausted)
	},
	"host goes over to a merged sequence": func(l *lab) {
		old, fresh, m := l.pair()
		old.create(0)
		fresh.create(0)
		m.Merge, m.Share = true, 1000
		l.must(m.Start(ctx))
		l.outwaitRaise()
		old.value()
		require.EqualValues(l, 1001, old.on(fresh.server.Load()).value())
	},
	"old side forgets a share that it has used": func(l *lab) {
		old, fresh, m := l.pair()
		old.create(0, slow)
		l.server.Do("SAVE")
		m.Share = 10_000
		l.must(m.Start(ctx))
		fresh.value()
		m.Share++
		l.must(m.Start(ctx))
		l.outwaitRaise()
		old.values(6000)
		require.NoError(l, old.Close())

		l.server.Restart() // whose skip lands in the first half of that share
		old = l.host()
		m.From, m.Merge = admin.Of(old.Generator), true
		l.must(m.Start(ctx))
		l.outwaitRaise()
		old.afterSkip()
	},
	"idle host misses a share": func(l *lab) {
		old, fresh, m := l.sharing()
		fresh.value()
		m.Share = 50_000
		l.must(m.Start(ctx))
		l.outwaitRaise()
		old.values(100)
		fresh.server.Load().Do("FLUSHALL")
		fresh.noValue(redisid.ErrNoSequence)
	},
	"share just before a loss": func(l *lab) {
		_, fresh, m := l.sharing()
		fresh.value()
		m.Share = 20_000
		l.must(m.Start(ctx))
		_, _ = l.lazy(fresh.server.Load(), false).tryValues(100)
		fresh.rebuildAndTakeAll()
	},
	"share is lost before it is granted": func(l *lab) {
		old, fresh, m := l.sharing()
		fresh.value()
		there := fresh.server.Load()
		aside := there.Text("HGET", "ids:s:seq", "aside")
		m.Share = 50_000
		isLost := false
		retry := m.To.Retry
		m.To = admin.New(m.To.Direct, func(ctx context.Context, attempt func(context.Context) error) error {
			if !isLost && there.Text("HGET", "ids:s:seq", "aside") != aside {
				isLost = true
				there.Do("FLUSHALL")
				_, _ = fresh.tryValues(1)
			}
			return retry(ctx, attempt)
		}, nil)
		_, err := m.Start(ctx)
		require.Error(l, err)
		l.outwaitRaise()
		require.EqualValues(l, 1000, old.values(1000))
		old.noValue(redisid.ErrExhausted)
	},
	"share is set aside once": func(l *lab) {
		s := admin.Of(l.host().create(0).Generator).Sequence("s")
		for range 2 {
			q, err := s.SetAside(ctx, "move", store.Aside{}, 0, 10, store.Limits{})
			require.NoError(l, err)
			require.EqualValues(l, 10, q.Highest)
		}
	},
	"share must fit": func(l *lab) {
		s := admin.Of(l.host().create(0, redisid.WithMax(9)).Generator).Sequence("s")
		_, err := s.SetAside(ctx, "move", store.Aside{}, 0, 10, store.Limits{})
		require.ErrorIs(l, err, redisid.ErrExhausted)
	},
	"earlier share comes late": func(l *lab) {
		h := l.host().create(0)
		for _, share := range []store.Aside{{Move: "move", Bottom: 20, Top: 30}, {Move: "move", Top: 10}} {
			_, err := admin.Of(h.Generator).Sequence("s").Share(ctx, share)
			require.NoError(l, err)
		}
		l.outwaitRaise()
		require.EqualValues(l, 21, h.value())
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
	l.server.Do("SET", "icr:bystander:2031:05:17", 0) // since a move refuses to take nothing
	return old, fresh, &move.Move{From: admin.Of(old.Generator), To: admin.Of(fresh.Generator), Pause: time.Millisecond, Confirmed: true}
}

// sharing is pair for a move that has started, and left the old side 1,000 values of the sequence.
func (l *lab) sharing() (old, fresh *host, m *move.Move) {
	old, fresh, m = l.pair()
	old.create(0, slow)
	m.Share = 1000
	l.must(m.Start(ctx))
	return old, fresh, m
}

func (l *lab) finishWaitsAMinute(m *move.Move) {
	m.Confirmed = false
	l.step(50 * time.Second)
	_, err := m.Finish(ctx)
	require.ErrorContains(l, err, "--yes")
	l.step(25 * time.Second)
	l.must(m.Finish(ctx))
}

// reversed returns the Move whose Finish calls m off.
func reversed(m *move.Move) *move.Move {
	return &move.Move{From: m.To, To: m.From, Pause: m.Pause, Confirmed: true}
}

// keepsToTheHighHalf takes the day's count once round all 32 bits, so that no offset can pass for a side.
func (h *host) keepsToTheHighHalf() {
	h.lab.step(3 * day)
	dayKey := admin.Of(h.Generator).Layout.Name("order").Day(h.lab.now)
	for range 4 {
		require.GreaterOrEqual(h.lab, h.mint().Sequence(), uint32(1<<31))
		h.server.Load().Do("INCRBY", dayKey, 1<<30)
		h.lab.step(5 * time.Second)
	}
}

func (l *lab) must(_ move.Summary, err error) { require.NoError(l, err) }

var moveCuts = map[string]cut{
	"abandon-retired":    {story: "called off, and then the old side is lost"},
	"aside-stores-max":   {story: "host goes over to a merged sequence"},
	"aside-once":         {story: "share is set aside once"},
	"aside-fits":         {story: "share must fit"},
	"aside-announced":    {story: "share just before a loss"},
	"inherit":            {story: "called off after the new side has lost values"},
	"move-called-off":    {story: "called off after the new side has lost values"},
	"restore-ends-share": {story: "maximum is fixed during a move"},
	"retire-skips":       {story: "called off after the new side has lost values"},
	"later-share-stands": {story: "earlier share comes late"},
	"share-floor":        {story: "share is renewed"},
	"share-ends-skip":    {story: "share is renewed"},
	"sequence-retired":   {story: "straggler"},
	"share-is-fixed":     {story: "maximum is fixed during a move"},
	"side-changes":       {story: "straggler"},
	"side-goes-past":     {story: "old side is ahead at the finish"},
	"side-keeps-use":     {story: "finish right after start"},
	"reserve-notes-use":  {story: "hosts take only sequence values"},
	"watch-notes-use":    {story: "hosts serve only held values"},
	"side-floor":         {story: "change of epoch moves too"},
	"retired":            {story: "straggler"},
	"ping-side":          {story: "new hash learns of the move"},
	"unknown-side":       {story: "side from a later release"},
	"side-unknown":       {story: "new hash learns of the move"},
	"side-from-caller":   {story: "side comes back from a host"},
	"half":               {story: "old side keeps to its half"},
	"high-half":          {story: "each side keeps to its half"},
}
