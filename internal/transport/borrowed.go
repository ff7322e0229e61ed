package transport

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/mna/redisc"

	"github.com/redisid/redisid/internal/flight"
)

// exchange fills in a Flight's replies through the user's code.
type exchange func(context.Context, *flight.Flight) error

// borrowed is a Transport over connections that are not ours.
type borrowed struct {
	scope    *flight.Scope
	exchange exchange
	tagged   bool
	// On Cluster each slot has a Pipe, so that a node that hangs holds up no other.
	pipes sync.Map // slot → *flight.Pipe
	// The Pipes share it, since thousands of them may lead to one server.
	loader loader
}

func (b *borrowed) Ready(context.Context) error { return nil }

func (b *borrowed) Tagged() bool { return b.tagged }

func (b *borrowed) Shards(context.Context) ([]int, error) { return someShards(b.tagged), nil }

func (b *borrowed) Do(ctx context.Context, cmd flight.Command) (any, error) {
	return do(ctx, b.scope, b, cmd)
}

func (b *borrowed) Send(key string, call flight.Call, _ bool) {
	slot := 0
	if b.tagged {
		slot = redisc.Slot(key)
	}
	p, ok := b.pipes.Load(slot)
	if !ok {
		fresh := b.newPipe()
		if p, ok = b.pipes.LoadOrStore(slot, fresh); ok {
			fresh.Close()
		}
	}
	p.(*flight.Pipe).Send(call, true) // a loan never writes on the caller's goroutine
}

func (b *borrowed) newPipe() (p *flight.Pipe) {
	p = flight.NewPipe(b.scope, flight.Route{
		Window: 16, Independent: true,
		Dial: func(context.Context) (flight.Wire, error) {
			l := &loan{borrowed: b}
			l.ctx, l.cancel = context.WithCancel(b.scope.Context())
			return l, nil
		},
		Failed: func(f flight.Failure) {
			err := Classify(f.Err, b.tagged)
			if !b.loader.resend(p, f, err) && !redial(p, f, err) {
				f.Call.Land(nil, err)
			}
		},
	})
	return p
}

// loan is a borrowed Wire. The user's code may ignore its context, so it runs in a
// goroutine that callers can walk away from. It never sees a caller's own deadline,
// at which a client would close its connection.
type loan struct {
	*borrowed
	ctx    context.Context
	cancel context.CancelFunc
}

func (l *loan) Close() { l.cancel() }

func (l *loan) Carry(f *flight.Flight) {
	l.scope.Go(func() { f.Land(f, l.exchange(&attempt{l.ctx, time.Now().Add(l.scope.Attempt())}, f)) })
}

// attempt tells a client when the Pipe will cancel its context, without a timer of its own.
type attempt struct {
	context.Context
	deadline time.Time
}

func (a *attempt) Deadline() (time.Time, bool) { return a.deadline, true }

// Client returns a Transport over another library's client.
func Client(scope *flight.Scope, tagged bool, do func(ctx context.Context, key string, args []string) (any, error)) Transport {
	send := func(ctx context.Context, leg *flight.Leg) {
		args := append(make([]string, 0, 1+len(leg.Args)), leg.Name)
		for _, arg := range leg.Args {
			if number, ok := arg.(int64); ok {
				args = append(args, strconv.FormatInt(number, 10))
			} else {
				args = append(args, arg.(string))
			}
		}
		leg.Reply, leg.Err = do(ctx, leg.Key, args)
	}
	return &borrowed{scope: scope, tagged: tagged, exchange: func(ctx context.Context, f *flight.Flight) error {
		if len(f.Legs) == 1 {
			send(ctx, &f.Legs[0])
		} else {
			var legs sync.WaitGroup
			for i := range f.Legs {
				legs.Go(func() { send(ctx, &f.Legs[i]) })
			}
			legs.Wait()
		}
		// A client does not say whether the server answered. With no reply and no code, take it that it did not.
		for _, leg := range f.Legs {
			if leg.Err == nil || Classify(leg.Err, tagged).answered() {
				return nil
			}
		}
		return f.Legs[0].Err
	}}
}

// Pool returns a Transport over a redigo pool.
func Pool(scope *flight.Scope, pool *redis.Pool) Transport {
	return &borrowed{scope: scope, exchange: func(ctx context.Context, f *flight.Flight) error {
		// Every idle connection may be dead or lead to an old primary: work through them.
		for spare := pool.IdleCount(); ; spare-- {
			c, err := pool.GetContext(ctx)
			for errors.Is(err, redis.ErrPoolExhausted) && flight.Sleep(ctx, time.Millisecond) {
				c, err = pool.GetContext(ctx) // our own other Flights may be what has exhausted it
			}
			if err != nil {
				return classifyDial(err)
			}
			if err = exchangePooled(ctx, c, f); err == nil || spare == 0 || ctx.Err() != nil {
				return err
			}
		}
	}}
}

func exchangePooled(ctx context.Context, c redis.Conn, f *flight.Flight) error {
	defer c.Close()
	deadline, _ := ctx.Deadline()
	err := write(c, f)
	if err == nil {
		// A millisecond late, so that the Pipe's own timeout is the error reported.
		err = read(c, f, func() (any, error) { return redis.ReceiveWithTimeout(c, max(time.Until(deadline), 0)+time.Millisecond) })
	}
	// A pool discards only broken connections, and a read that times out breaks one.
	for range len(f.Legs) + 1 {
		if err != nil && c.Err() == nil {
			_, _ = redis.ReceiveWithTimeout(c, time.Nanosecond)
		}
	}
	return err
}
