package store

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func heardAt(asked time.Time, highest int64, memory string) Recollection {
	return Recollection{Sight{Revision: 7, Highest: highest, clock: 1000, sighted: asked}, memory, asked}
}

// told returns what a script is told of a Recollection: the memory, its age, and until when it is trusted.
func told(r Recollection) [3]any {
	args := SequenceCall{store: new(Store), Memory: r}.sharedArgs(false)
	return [3]any{args[1], args[2], args[4]}
}

func TestRecollectionKeepsTheLatestStateAndAgesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Recollection
		assert.Equal(t, [3]any{"", "", ""}, told(r))

		start := time.Now()
		r.Learn(heardAt(start, -5, "first"))
		assert.Equal(t, [3]any{"first", "0.000000", "1003.000000"}, told(r))
		r.Learn(heardAt(start.Add(2*time.Second), 40, "latest"))
		r.Learn(heardAt(start.Add(time.Second), 40, "overtaken"))
		r.Learn(heardAt(start.Add(3*time.Second), 20, "of an old primary"))
		time.Sleep(time.Minute)
		assert.Equal(t, [3]any{"latest", "58.000000", ""}, told(r))
	})
}

func TestRecollectionIsTrustedOnlyWhileConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.False(t, new(Recollection).Confirm(Sight{}))

		start := time.Now()
		r := heardAt(start, 40, "state")
		time.Sleep(NoticeOfRaise)
		assert.False(t, r.Confirm(Sight{8, 40, 1003, time.Now()}), "an operator has changed it")
		assert.False(t, r.Confirm(Sight{7, 39, 1003, time.Now()}), "it has gone back")
		assert.Equal(t, [3]any{"state", "3.000000", ""}, told(r))

		assert.True(t, r.Confirm(Sight{7, 50, 1003, time.Now()}))
		assert.True(t, r.Confirm(Sight{7, 45, 1001, start.Add(time.Second)}), "which was overtaken")
		assert.Equal(t, [3]any{"state", "3.000000", "1006.000000"}, told(r))
	})
}
