package main

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
)

func TestScriptNeedsNoServer(t *testing.T) {
	t.Parallel()
	source := succeed(t, "", "script")
	assert.NotRegexp(t, `(?m)^ *-- include `, source)

	var printed struct{ Script string }
	require.NoError(t, json.Unmarshal([]byte(succeed(t, "", "script --json")), &printed))
	assert.Equal(t, source, printed.Script)
}

func TestScriptMintsBesideTheLibrary(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, noon)
	s.StopClock(noon.Add(500 * time.Millisecond))
	sha := s.Text("SCRIPT", "LOAD", succeed(t, "", "script"))
	const zone, retention, amount = 0, 86400, 3
	epoch, date := time.Date(2022, 1, 1, 0, 0, 0, 0, time.UTC), noon.Unix()/86400
	call := func() string {
		reply := s.Text("EVALSHA", sha, 3, "icr:state", "icr:order:2031:05:17", "icr:order:history", epoch.Unix(), zone, date, retention, amount)
		_, line, _ := strings.Cut(reply, "\n")
		return line
	}

	assert.Regexp(t, `^wait \d+$`, call())
	s.StopClock(noon.Add(1500 * time.Millisecond))
	first := (noon.Unix()+1-epoch.Unix())<<32 | 1
	assert.Equal(t, strconv.FormatInt(first, 10), call())
	assert.Equal(t, first+amount, mint(t, "--url "+s.URL()))
}
