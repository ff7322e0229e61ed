package mint

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOverlappingCalls(t *testing.T) {
	var r received
	require.Equal(t, accepted, r.add("term", span{11, 20}, 0, true))
	require.Equal(t, accepted, r.add("term", span{1, 10}, 0, true), "a reply that was overtaken")
	for i := range int64(2 * maxRecent) {
		require.Equal(t, accepted, r.add("term", span{30 + i, 30 + i}, 0, true))
	}
	assert.Equal(t, tooLate, r.add("term", span{25, 25}, 0, true))
	assert.Equal(t, repeated, r.add("term", span{25, 25}, 29, true), "it is below what had been received when it left")
	assert.Equal(t, repeated, r.add("term", span{r.highest, r.highest + 5}, 0, true), "another call got one of them")
	assert.Zero(t, r.floor("after a reset"))
	assert.Equal(t, accepted, r.add("after a reset", span{1, 1}, 0, false))
}
