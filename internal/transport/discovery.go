package transport

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sync/singleflight"

	"github.com/redisid/redisid/internal/flight"
)

const (
	// headStart is how long one server may take to answer before the next is asked too.
	headStart = 100 * time.Millisecond
	// lookUpRest spaces the look-ups that failures call for.
	lookUpRest = 20 * time.Millisecond
)

// discovery keeps a view of a topology fresh, by asking servers that know it.
type discovery struct {
	scope   *flight.Scope
	refresh func(context.Context) error
	every   time.Duration

	starting singleflight.Group
	watching atomic.Bool
	used     chan struct{}
	doubted  chan struct{}
	first    atomic.Uint32 // which server to ask first
}

func newDiscovery(scope *flight.Scope, every time.Duration, refresh func(context.Context) error) *discovery {
	return &discovery{scope: scope, refresh: refresh, every: every, used: make(chan struct{}, 1), doubted: make(chan struct{}, 1)}
}

// Ready implements Transport. Concurrent callers share one look-up, which outlives any that give up.
func (d *discovery) Ready(ctx context.Context) error {
	if d.watching.Load() {
		return nil
	}
	select {
	case result := <-d.starting.DoChan("", func() (any, error) { return nil, d.start() }):
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// start takes the first view, whose errors belong to the callers, then watches.
func (d *discovery) start() error {
	if d.watching.Load() { // another look-up has ended since Ready checked
		return nil
	}
	if err := d.refresh(d.scope.Context()); err != nil {
		return err
	}
	d.watching.Store(true)
	d.scope.Go(d.watch)
	return nil
}

// watch looks the topology up at intervals, but only while it is in use.
func (d *discovery) watch() {
	ctx := d.scope.Context()
	for flight.Sleep(ctx, lookUpRest) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(d.every):
			if !d.awaitUse(ctx) {
				return
			}
		case <-d.doubted:
			d.first.Add(1) // the last server asked may itself be out of date
		}
		_ = d.refresh(ctx) // the old view serves until a look-up succeeds
	}
}

func (d *discovery) awaitUse(ctx context.Context) bool {
	select {
	case <-d.used:
		return true
	case <-ctx.Done():
		return false
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (d *discovery) use()   { signal(d.used) }
func (d *discovery) doubt() { signal(d.doubted) }

// observe calls for a look-up if err suggests that the view is out of date.
func (d *discovery) observe(err *Error) {
	if !err.answered() || err.demoted() || err.Code == "MOVED" || err.Code == "CLUSTERDOWN" {
		d.doubt()
	}
}

// answer is a server's reply that is neither an error nor empty.
type answer struct {
	reply any
	from  *node
}

// ask returns the first answer to cmd or, with all, those that come within a head start of it.
func (d *discovery) ask(ctx context.Context, nodes []*node, cmd flight.Command, all bool) (answers []answer, failure error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		reply any
		err   error
		from  int
	}
	outcomes := make(chan outcome, len(nodes))
	first := int(d.first.Load() % uint32(len(nodes)))
	for asked, heard := 0, 0; heard < len(nodes); {
		for once := true; asked < len(nodes) && (once || all); once, asked = false, asked+1 {
			from := (first + asked) % len(nodes)
			d.scope.Go(func() {
				reply, err := nodes[from].Do(ctx, cmd)
				outcomes <- outcome{reply, err, from}
			})
		}
		select {
		case <-time.After(headStart):
			if len(answers) > 0 {
				return answers, nil
			}
		case o := <-outcomes:
			heard++
			if values, _ := o.reply.([]any); o.err == nil && len(values) > 0 {
				d.first.Store(uint32(o.from))
				if answers = append(answers, answer{o.reply, nodes[o.from]}); !all {
					return answers, nil
				}
			} else if failure == nil || Unreachable(failure) { // a server that answered says more than one that is down
				failure = fmt.Errorf("%s: %w", nodes[o.from].addr, cmp.Or(o.err, redis.ErrNil))
			}
		}
	}
	if len(answers) > 0 {
		return answers, nil
	}
	return nil, failure
}
