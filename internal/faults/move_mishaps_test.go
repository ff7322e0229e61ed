package faults

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/move"
	"github.com/redisid/redisid/internal/redistest"
)

// moving is a move between two single servers, the old of which has the sequence "ticket".
type moving struct {
	*testing.T
	from, to site
	old      *redisid.Generator
	must     func(move.Summary, error) move.Summary
}

func (p moving) move() *move.Move {
	m := newMove(p.T, p.from, p.to)
	m.Share = 1000
	return m
}

func (p moving) show(s site, name string) redisid.SequenceInfo {
	info, err := s.open(p.T).DescribeSequence(ctx, name)
	require.NoError(p, err)
	return info
}

// requireApart sees that the old side's range of a sequence ends where the new side has been.
func (p moving) requireApart(name string) {
	require.LessOrEqual(p, p.show(p.from, name).Max, p.show(p.to, name).Counter)
}

var moveMishaps = map[string]func(moving){
	"a sequence is made while start looks around": func(p moving) {
		m, once := p.move(), sync.Once{}
		retry := m.To.Retry
		m.To.Retry = func(ctx context.Context, attempt func(context.Context) error) error {
			once.Do(func() { assert.NoError(p, p.old.CreateSequence(ctx, "late", 0)) })
			return retry(ctx, attempt)
		}
		p.must(m.Start(ctx))
		p.requireApart("late")
	},
	"a sequence is made while finish looks around": func(p moving) {
		p.must(p.move().Start(ctx))
		back, fresh, once := reversed(p.move()), p.to.open(p.T), sync.Once{}
		retry := back.To.Retry
		back.To.Retry = func(ctx context.Context, attempt func(context.Context) error) error {
			once.Do(func() { assert.NoError(p, fresh.CreateSequence(ctx, "late", 7)) })
			return retry(ctx, attempt)
		}
		p.must(back.Finish(ctx))
		assert.EqualValues(p, 7, p.show(p.from, "late").Counter)
	},
	"two operators start at once": func(p moving) {
		var both sync.WaitGroup
		for _, m := range []*move.Move{p.move(), p.move()} {
			both.Go(func() { _, _ = m.Start(ctx) }) // either may lose
		}
		both.Wait()
		p.must(p.move().Start(ctx))
		p.requireApart("ticket")
	},
	"the new side loses a sequence, and it is restored too low": func(p moving) {
		p.must(p.move().Start(ctx))
		p.to.servers[0].Do("DEL", "ids_ticket", "ids:ticket:seq")
		_, err := p.move().Start(ctx)
		require.ErrorContains(p, err, "--after 1000")
		require.NoError(p, p.to.open(p.T).RestoreSequence(ctx, "ticket", 0, redisid.WithRate(1)))
		p.must(p.move().Start(ctx))
		p.requireApart("ticket")
	},
	"the old side goes back to before the start": func(p moving) {
		p.from.servers[0].Do("SAVE")
		p.must(p.move().Start(ctx))
		p.from.servers[0].Restart()
		m := p.move()
		_, err := m.Start(ctx)
		require.ErrorContains(p, err, "--merge")
		m.Merge = true
		p.must(m.Start(ctx))
		p.requireApart("ticket")
		assert.Regexp(p, `\.low$`, p.from.servers[0].Text("HGET", "icr:state", "term"))
	},
	"the new side is lost after the finish": func(p moving) {
		p.must(p.move().Start(ctx))
		p.must(p.move().Finish(ctx))
		capped, err := p.move().Abandon(ctx)
		require.NoError(p, err)
		assert.Equal(p, []string{"ticket"}, capped)
		_, err = p.old.Next(ctx, "order")
		require.NoError(p, err)
		_, err = p.old.Sequence("ticket").Next(ctx)
		require.ErrorIs(p, err, redisid.ErrExhausted)
		require.NoError(p, p.old.RestoreSequence(ctx, "ticket", 5000, redisid.WithMax(1e6)))
	},
	"the address is switched under a host": func(p moving) {
		address := redistest.NewProxy(p, p.from.servers[0].Addr)
		c := startCrew(p.T, site{url: address.URL()}, "order")
		m := p.move()
		m.Share = 0
		p.must(m.Start(ctx))
		c.flow()
		address.Point(p.to.servers[0].Addr)
		p.must(m.Finish(ctx))
		c.flow()
		assert.Zero(p, c.repeats())
		assert.Greater(p, address.Dials(), int64(1))
	},
	"another fleet has a longer prefix": func(p moving) {
		for _, g := range []*redisid.Generator{p.old, p.from.open(p.T, redisid.WithPrefix("icr:eu"))} {
			_, err := g.Next(ctx, "eu:order")
			require.NoError(p, err)
		}
		p.must(p.move().Start(ctx))
		assert.EqualValues(p, 1, p.must(p.move().Finish(ctx)).IDs)
	},
}

func TestMoveMishaps(t *testing.T) {
	t.Parallel()
	for name, befall := range moveMishaps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := moving{T: t, from: singleSite(t), to: singleSite(t), must: succeeds(t)}
			p.old = p.from.open(t)
			require.NoError(t, p.old.CreateSequence(ctx, "ticket", 0))
			befall(p)
		})
	}
}
