package redisid

import "github.com/redisid/redisid/internal/errs"

// Every error matches one of these with [errors.Is], or is the context's own.
// Its text gives the cause and what to do.
var (
	// ErrInvalid is a bad name, count, URL, option, period, key or ID.
	ErrInvalid error = errs.Invalid
	// ErrClosed is a call after [Generator.Close].
	ErrClosed error = errs.Closed
	// ErrUnavailable means that Redis could not serve the call in time, or that demand
	// outran a sequence's rate. If time ran out, the error also matches the context's.
	// A later call may succeed.
	ErrUnavailable error = errs.Unavailable
	// ErrRefused is a refusal that no retry would change: a wrong password, a
	// denied command, a full or unsuitable server.
	ErrRefused error = errs.Refused
	// ErrMoved means that `redisid move` has taken the fleet to another Redis, or is doing
	// so and the call belongs there.
	ErrMoved error = errs.Moved
	// ErrBadKey means that a key holds something redisid did not put there. The
	// key is left as it is.
	ErrBadKey error = errs.BadKey
	// ErrBadReply is an answer that Redis would not give.
	ErrBadReply error = errs.BadReply
	// ErrClock means that the server's clock stands still or is before the epoch.
	ErrClock error = errs.Clock
	// ErrEpochMismatch means that the name was first used with another epoch.
	ErrEpochMismatch error = errs.EpochMismatch
	// ErrUnwrappedKey means that, on Cluster, other hosts count the name under a
	// key without a hash tag.
	ErrUnwrappedKey error = errs.UnwrappedKey
	// ErrExhausted means that the next ID or value would not fit an int64, or would pass
	// its sequence's maximum.
	ErrExhausted error = errs.Exhausted
	// ErrNoSequence means that a sequence was never created, or that Redis lost it and
	// this host had not just heard from it.
	ErrNoSequence error = errs.NoSequence
	// ErrSequenceExists is a second [Generator.CreateSequence].
	ErrSequenceExists error = errs.SequenceExists
	// ErrSequenceBehind is a [Generator.CreateSequence] below values already reserved.
	ErrSequenceBehind error = errs.SequenceBehind
	// ErrBadToken is a token that [Tokens.Encode] did not make.
	ErrBadToken error = errs.BadToken
)
