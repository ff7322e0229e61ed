package transport

import (
	"sync"
	"time"

	"github.com/redisid/redisid/internal/flight"
)

// maxMisses is how often a call relies on another's EVAL before it sends its own. It may miss
// again because the script was flushed again, or was loaded on another server behind a proxy.
const maxMisses = 4

// loader answers NOSCRIPT. One call goes again as EVAL, which both runs and loads the
// script, so no flush can come between the two. The others wait for it, and go again as EVALSHA.
type loader struct {
	mu    sync.Mutex
	loads map[any]*load // by SHA-1
}

// load is the latest EVAL of a script.
type load struct {
	underWay bool
	waiters  []waiter
	ended    time.Duration // a flight.Now
}

type waiter struct {
	pipe *flight.Pipe
	call *resent
}

// resend takes over a call whose script was missing, and reports whether that was the trouble.
func (l *loader) resend(p *flight.Pipe, f flight.Failure, err *Error) bool {
	cmd := f.Command
	if err.Code != "NOSCRIPT" || cmd == nil || cmd.Name != "EVALSHA" || cmd.Source == nil {
		return false
	}
	r := again(f.Call, cmd)
	r.misses++
	if r.misses > maxMisses {
		r.useSource()
		p.Send(r, false)
		return true
	}

	l.mu.Lock()
	latest := l.latest(cmd.Args[0])
	switch {
	case latest.underWay:
		latest.waiters = append(latest.waiters, waiter{p, r})
		l.mu.Unlock()
	case f.Sent < latest.ended: // the answer may be out of date
		l.mu.Unlock()
		p.Send(r, false)
	default:
		latest.underWay = true
		l.mu.Unlock()
		r.useSource()
		r.Call = &loading{Call: r.Call, loader: l, load: latest}
		p.SendFirst(r)
	}
	return true
}

// latest needs l.mu.
func (l *loader) latest(sha any) *load {
	if l.loads == nil {
		l.loads = map[any]*load{}
	}
	if l.loads[sha] == nil {
		l.loads[sha] = &load{}
	}
	return l.loads[sha]
}

func (r *resent) useSource() {
	r.cmd.Name = "EVAL"
	r.cmd.Args = append([]any{r.cmd.Source}, r.cmd.Args[1:]...)
}

// loading is the call that carries a script's source.
type loading struct {
	flight.Call
	loader *loader
	load   *load
}

// Land releases the waiters whatever the outcome: a script that fails is loaded all the same.
func (c *loading) Land(reply any, err error) {
	c.loader.mu.Lock()
	waiters := c.load.waiters
	*c.load = load{ended: flight.Now()}
	c.loader.mu.Unlock()

	c.Call.Land(reply, err)
	for _, w := range waiters {
		w.pipe.Send(w.call, false)
	}
}
