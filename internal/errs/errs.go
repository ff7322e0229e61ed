// Package errs holds the errors that every layer shares. The root package
// documents each Kind.
package errs

import (
	"errors"
	"fmt"
	"time"
)

// Kind marks an error that no retry would change.
type Kind string

// The kinds.
const (
	Invalid        Kind = "invalid"
	Closed         Kind = "the Generator is closed"
	Unavailable    Kind = "Redis is unavailable"
	Refused        Kind = "refused"
	Moved          Kind = "the fleet has moved"
	BadKey         Kind = "unusable key"
	BadReply       Kind = "malformed reply"
	Clock          Kind = "the server's clock is wrong"
	EpochMismatch  Kind = "wrong epoch"
	UnwrappedKey   Kind = "the name has a second counter"
	Exhausted      Kind = "out of range"
	NoSequence     Kind = "no such sequence"
	SequenceExists Kind = "the sequence exists"
	SequenceBehind Kind = "the sequence has gone back"
	BadToken       Kind = "bad token"
	BadNumber      Kind = "bad number"
)

func (k Kind) Error() string { return "redisid: " + string(k) }

// Lasting reports whether err has a Kind. Any other error may pass.
func Lasting(err error) bool { return errors.As(err, new(Kind)) }

// ErrRetired is what a deployment answers once a move has finished with it.
var ErrRetired = fmt.Errorf("%w: this Redis has been retired by `redisid move`: point this host at the new one", Moved)

// ErrAgain asks for another attempt at once, with what the last one taught.
var ErrAgain = errors.New("the server asked for another attempt")

// NextSecond asks for another attempt once the server's second is over.
type NextSecond struct {
	After int64 // in Unix time
	Pause time.Duration
}

func (NextSecond) Error() string { return "waiting for the server's next second" }
