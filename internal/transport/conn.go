package transport

import (
	"slices"
	"sync"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/flight"
)

// conn is a pipelined connection: redigo allows one writer beside one reader, and
// replies come in order. It has no timeouts, since its Pipe closes it when one is due.
type conn struct {
	redis   redis.Conn
	socket  *socket
	secured bool
	scope   *flight.Scope

	mu      sync.Mutex
	unread  []*flight.Flight
	reading bool
}

func (c *conn) Close() { _ = c.socket.Close() }

func (c *conn) Carry(f *flight.Flight) {
	if err := write(c.redis, f); err != nil {
		f.Land(f, err)
		return
	}
	c.mu.Lock()
	c.unread = append(c.unread, f)
	idle := !c.reading
	c.reading = true
	c.mu.Unlock()
	switch {
	case !idle:
	case c.socket.holdsReply() && !c.secured: // under TLS, polling still spares the reader a sleep
		c.readOne() // nothing else can become unread, as one Carry runs at a time
	default:
		c.scope.Go(c.readAll)
	}
}

func (c *conn) readAll() {
	for c.readOne() {
	}
}

// readOne lands the oldest Flight, and reports whether there are more.
func (c *conn) readOne() (more bool) {
	c.mu.Lock()
	f := c.unread[0]
	c.mu.Unlock()
	err := read(c.redis, f, c.redis.Receive)
	f.Land(f, err) // before another reader can start, since IDs that a new term overtakes are wasted

	c.mu.Lock()
	defer c.mu.Unlock()
	c.unread = slices.Delete(c.unread, 0, 1)
	c.reading = len(c.unread) > 0
	return c.reading
}

func write(c redis.Conn, f *flight.Flight) error {
	for i := range f.Legs {
		// A failure sticks, and Flush reports it.
		if f.Legs[i].Asking {
			_ = c.Send("ASKING")
		}
		_ = c.Send(f.Legs[i].Name, f.Legs[i].Args...)
	}
	return c.Flush()
}

// read fills in f's replies. An error means that c is of no more use: it is broken,
// or its address may lead to the new primary when dialled again.
func read(c redis.Conn, f *flight.Flight, receive func() (any, error)) error {
	for i := range f.Legs {
		leg := &f.Legs[i]
		if leg.Asking {
			if _, err := receive(); err != nil && c.Err() != nil {
				return err
			}
		}
		if leg.Reply, leg.Err = receive(); leg.Err != nil && (c.Err() != nil || Classify(leg.Err, false).demoted()) {
			return leg.Err
		}
	}
	return nil
}
