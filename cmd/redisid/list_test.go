package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redisid/redisid/internal/redistest"
)

func TestListAndShow(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon.Add(-time.Hour))
	url := " --url " + s.URL()
	assert.Empty(t, unchanged(t, "list"+url, s))
	succeed(t, "", "sequence create ticket --after 9 --rate 100 --max 2147483647"+url)
	s.StopClock(noon)
	succeed(t, "", "next order --epoch 2022-01-01+08:00"+url)
	succeed(t, "", "next \x1b[2J"+url)
	succeed(t, "", "sequence next ticket"+url)
	s.StopClock(noon.Add(time.Minute + 5*time.Millisecond)) // half a value, as a stopped Valkey still wavers

	const sequences = `SEQUENCE  COUNTER  RATE  MAX         NEXT SKIP
ticket    10       100   2147483647  17999
`
	assert.Equal(t, `NAME       LAST DAY    EPOCH
"\x1b[2J"  2031-05-17  2022-01-01Z
order      2031-05-17  2022-01-01+08:00

`+sequences, unchanged(t, "list"+url, s))
	assert.Equal(t, sequences, unchanged(t, "sequence show ticket"+url, s))
	assert.Contains(t, fail(t, exitFailed, "sequence show tikcet"+url), "no such sequence")

	s.Do("SAVE")
	s.Restart()
	assert.JSONEq(t, `{"kind":"sequence","name":"ticket","counter":"10","rate":100,"max":"2147483647","skip":"17999","pending":true,"counter_lost":false}`,
		succeed(t, "", "sequence show ticket --json"+url))
	succeed(t, "", "sequence alter ticket --rate 100"+url)
	assert.EqualValues(t, 10+17999, s.Int("GET", "ids_ticket"), "the skip that was shown")
}
