//go:build unix

package transport

import (
	"net"
	"runtime"
	"syscall"
	"time"
)

const (
	pollFor       = 100 * time.Microsecond
	skipAfterMiss = 16 // reads
)

// eagerConn polls briefly for a reply before it sleeps. A server on the same
// host answers sooner than a thread can go to sleep and be woken.
type eagerConn struct {
	net.Conn
	raw  syscall.RawConn
	poll func(fd uintptr) // bound once, since a closure for each read would allocate

	skip int
	into []byte
	got  int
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
	if c.skip > 0 {
		c.skip--
		return c.Conn.Read(p)
	}
	c.into, c.got = p, 0
	if err := c.raw.Control(c.poll); err == nil && c.got > 0 {
		return c.got, nil
	}
	// Polling is waste while replies are slow. Errors too are left to an ordinary read.
	c.skip = skipAfterMiss
	return c.Conn.Read(p)
}

func (c *eagerConn) readUntilLate(fd uintptr) {
	var err error = syscall.EAGAIN
	for start := time.Now(); err == syscall.EAGAIN && time.Since(start) < pollFor; { //nolint:errorlint // a bare Errno
		c.got, err = syscall.Read(int(fd), c.into)
	}
}
