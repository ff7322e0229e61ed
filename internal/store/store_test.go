package store

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/transport"
)

func TestReaderKeepsItsFirstMismatch(t *testing.T) {
	r := lines([]byte("7\n\nseven\neight"), nil)
	assert.EqualValues(t, 7, r.number())
	assert.Empty(t, r.text())
	assert.NoError(t, r.err)
	r.number()
	r.number()
	assert.ErrorContains(t, r.end(), "seven")

	for _, reply := range []any{nil, int64(7), "7", "7\n8\n9"} {
		r := lines(reply, nil)
		r.number()
		r.number()
		assert.ErrorIs(t, r.end(), errs.BadReply, reply)
	}
}

func TestReplacedPrimaryIsShunnedOnlyWhileItsSuccessorAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Shunning
		refusal := transport.Classify(errors.New("REPLACED another primary has taken over"), false)
		s.Answered("old")
		for range 5 {
			s.Failed(refusal)
			time.Sleep(shunLimit)
			s.Failed(refusal)
			s.Answered("")
		}
		assert.Equal(t, "old", s.arg())

		s.Failed(refusal)
		time.Sleep(shunLimit + 1)
		s.Failed(refusal)
		assert.Empty(t, s.arg())
	})
}

func TestMemoryTakesRepliesInAnyOrder(t *testing.T) {
	var m Memory
	learn := func(era, resets, second, calls int64) bool {
		return m.Learn(Header{Term: Term{Era: era, Resets: resets, Side: NoSide}.String(), Second: second, Calls: calls})
	}
	assert.True(t, learn(1, 0, 100, 9))
	assert.True(t, learn(1, 0, 99, 8), "a reply that was overtaken")
	assert.Equal(t, []any{"1.0.0.0.none", int64(100), int64(9), ""}, m.appendArgs(nil))
	assert.False(t, learn(2, 0, 100, 1), "another primary's IDs of the same second may be lower")
	assert.True(t, learn(2, 0, 101, 1))
	assert.False(t, learn(1, 0, 102, 10), "the old primary")

	m.Doubt()
	assert.False(t, learn(2, 0, 101, 2))
	assert.True(t, learn(3, 1, 50, 1), "a reset")
	assert.False(t, learn(9, 0, 200, 1), "from before the reset")
	assert.EqualValues(t, 50, m.Second())
}
