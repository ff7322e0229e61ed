package redisid

import (
	"context"
	"time"

	"github.com/redisid/redisid/internal/block"
)

// Buffer serves a name's IDs from memory. They are as unique as those of
// [Generator.Next], and mix freely with them, but they increase only within the
// Buffer. It holds a minute or more of recent demand, and about once a second has
// Redis confirm that and give it the present second. While Redis is away, the last
// confirmed second serves. It is safe for concurrent use.
type Buffer handle

// Offsets are 2^29 apart, and what a Buffer holds must stay well short of that.
var bufferPolicy = block.Policy{Block: 20, Lasts: time.Minute, Most: 1 << 27}

// Buffer returns the Buffer of name. The same name and options give the same
// Buffer, which lasts until the Generator is closed and sends nothing while idle.
func (g *Generator) Buffer(name string, opts ...BlockOption) *Buffer {
	if h, ok := g.handles.buffers.Load(name); ok && len(opts) == 0 {
		return (*Buffer)(h.(*handle))
	}
	return (*Buffer)(g.handle(&g.handles.buffers, handleKey{name: name, policy: bufferPolicy}, opts))
}

// Next returns the next ID. It waits for Redis only if it has none in memory or, for
// up to a second or half of ctx's deadline, after ten seconds without a call. While it has
// IDs it never fails for want of an answer, unless [WithMaxAge] forbids them.
func (b *Buffer) Next(ctx context.Context) (ID, error) {
	n, ticket := b.blocks.Take()
	if ticket.Empty() {
		return ID(n), nil
	}
	n, err := (*handle)(b).redeem(ctx, ticket)
	return ID(n), err
}
