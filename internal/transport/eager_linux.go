package transport

import (
	"errors"
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	pollFor    = 100 * time.Microsecond
	maxBackoff = 2047 // reads
)

// polling is set while any connection polls, so that it never takes more than one core.
var polling atomic.Bool

// eagerConn polls briefly for a reply before it sleeps. A server on the same
// host answers sooner than a thread can go to sleep and be woken.
type eagerConn struct {
	net.Conn
	raw  syscall.RawConn
	poll func(fd uintptr) // bound once, since a closure for each read would allocate

	skip, backoff int // reads to leave unpolled: now, and after the next miss
	into          []byte
	got           int
}

// eager returns c as it is unless its peer is on this host, with a core to run on.
func eager(c net.Conn) net.Conn {
	if tcp, ok := c.RemoteAddr().(*net.TCPAddr); (ok && !tcp.IP.IsLoopback()) || runtime.GOMAXPROCS(0) == 1 {
		return c
	}
	raw, err := c.(syscall.Conn).SyscallConn()
	if err != nil {
		return c
	}
	e := &eagerConn{Conn: c, raw: raw}
	e.poll = e.readUntilLate
	return e
}

func (c *eagerConn) Read(p []byte) (int, error) {
	c.into, c.got = p, 0
	if c.skip > 0 {
		c.skip--
	} else if polling.CompareAndSwap(false, true) {
		_ = c.raw.Control(c.poll) // errors are left for an ordinary read to report
		polling.Store(false)
	}
	if c.got > 0 {
		return c.got, nil
	}
	return c.Conn.Read(p)
}

func (c *eagerConn) readUntilLate(fd uintptr) {
	for start := time.Now(); ; {
		// The server may be waiting for this very core.
		_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
		var err error
		c.got, err = syscall.Read(int(fd), c.into)
		switch took := time.Since(start); {
		case took > 10*pollFor: // the host is busy, and yielding gave the core away
			c.skip = maxBackoff
		case took > pollFor: // the server is slow
			c.skip, c.backoff = c.backoff, min(2*c.backoff+1, maxBackoff)
		case errors.Is(err, syscall.EAGAIN):
			continue
		default:
			c.backoff /= 2
		}
		return
	}
}
