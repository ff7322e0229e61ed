package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
)

func TestMain(m *testing.M) {
	ofTests := []string{"REDISID_NO_SKIP", "REDISID_LONG"}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name == "REDIS_URL" || (strings.HasPrefix(name, "REDISID_") && !slices.Contains(ofTests, name)) {
			_ = os.Unsetenv(name)
		}
	}
	redistest.Parallel(8)
	m.Run()
}

var noon = time.Date(2031, 5, 17, 12, 0, 0, 0, time.UTC)

func execute(input, args string) (out, errOut string, code int) {
	var o, e strings.Builder
	code = run(strings.Fields(args), iotest.OneByteReader(strings.NewReader(input)), &o, &e)
	return o.String(), e.String(), code
}

func succeed(t *testing.T, input, args string) string {
	t.Helper()
	out, errOut, code := execute(input, args)
	require.Empty(t, errOut)
	require.Zero(t, code)
	return out
}

// fail returns what a command that must end with code complains of.
func fail(t *testing.T, code int, args string) string {
	t.Helper()
	_, errOut, got := execute("", args)
	require.Equal(t, code, got, errOut)
	return errOut
}

func TestNext(t *testing.T) {
	s := redistest.StartAt(t, noon.Add(5*time.Hour))
	t.Setenv("REDIS_URL", s.URL())
	t.Setenv("REDISID_EPOCH", "2022-01-01+08:00")
	ids := succeed(t, "", "--prefix shop next order --retention 1d -n 3")
	assert.Regexp(t, `^(\d+\t2031-05-18T01:\d\d:\d\d\+08:00\t[123]\n){3}$`, succeed(t, ids, "inspect"))
	assert.InDelta(t, 47*3600, s.Int("TTL", "shop:order:2031:05:18"), 100)
	assert.Regexp(t, `^\{"id":"\d+"\}\n$`, succeed(t, "", "next --json user --retention forever"))
	assert.EqualValues(t, -1, s.Int("TTL", "icr:user:2031:05:18"))
}

func TestConsecutiveNumbersPrintAsAnyOthers(t *testing.T) {
	t.Parallel()
	numbers := []int64{-11, -10, -9, -2, -1, 0, 1, 8, 9, 10, 11, 13, 99, 100, 101, 1<<63 - 2, 1<<63 - 1}
	for asJSON, format := range map[bool]string{false: "%d\n", true: `{"id":"%d"}` + "\n"} {
		var got, want strings.Builder
		s := &session{settings: settings{JSON: asJSON}, out: bufio.NewWriter(&got)}
		require.NoError(t, errors.Join(printAll(s, "id", numbers), s.out.Flush()))
		for _, n := range numbers {
			fmt.Fprintf(&want, format, n)
		}
		assert.Equal(t, want.String(), got.String())
	}
}

type heapWatcher struct {
	writes, bytes int
	highest       uint64
}

func (w *heapWatcher) Write(p []byte) (int, error) {
	if w.writes, w.bytes = w.writes+1, w.bytes+len(p); w.writes%100 == 0 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		w.highest = max(w.highest, stats.HeapAlloc)
	}
	return len(p), nil
}

// Not parallel: it weighs the whole heap.
func TestNextStreams(t *testing.T) {
	var w heapWatcher
	require.Zero(t, run([]string{"next", "order", "-n", "10000000", "--url", redistest.StartAt(t, noon).URL()}, nil, &w, io.Discard))
	assert.Equal(t, 20*10_000_000, w.bytes)
	assert.Less(t, w.highest, uint64(16<<20))
}

func TestSequence(t *testing.T) {
	t.Parallel()
	url := " --url " + redistest.Any(t).URL()
	_, errOut, code := execute("", "sequence next ticket"+url)
	assert.Equal(t, exitFailed, code)
	assert.Contains(t, errOut, "`redisid sequence create`")

	succeed(t, "", "sequence create ticket --after 9"+url)
	assert.Equal(t, "10\n11\n", succeed(t, "", "sequence next ticket -n 2"+url))
	assert.Equal(t, `{"value":"12"}`+"\n", succeed(t, "", "sequence next ticket --json"+url))
	assert.Regexp(t, `ticket +5000000000 +100000 +9223372036854775807 +12\d{6}\n`, succeed(t, "", "sequence restore ticket --after 5000000000"+url))
	assert.Equal(t, "5000000001\n", succeed(t, "", "sequence next ticket --timeout 1m"+url))

	succeed(t, "", "sequence create small --rate 1000 --max 5000"+url)
	out, errOut, code := execute("", "sequence next small -n 6000"+url)
	assert.Equal(t, exitFailed, code)
	assert.Contains(t, errOut, "maximum, 5000: raise it with `redisid sequence alter`")
	assert.Equal(t, 5000, strings.Count(out, "\n"))
	succeed(t, "", "sequence alter small --max 6000"+url)
	assert.Equal(t, "5001\n", succeed(t, "", "sequence next small"+url))
}

func TestRestoreOfAnUnknownNameNeedsConfirming(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	assert.Contains(t, fail(t, exitBadInput, "sequence restore tikcet --after 41872 --url "+s.URL()), "--yes")
	assert.Empty(t, s.Keys("ids*"))
	assert.Contains(t, succeed(t, "", "sequence restore ticket --after 41872 --rate 100 --yes --json --url "+s.URL()), `"counter":"53872"`)
}

func TestCount(t *testing.T) {
	t.Parallel()
	s := redistest.StartAt(t, time.Date(2031, 3, 3, 12, 0, 0, 0, time.UTC))
	s.Do("MSET", "icr:order:2031:01:05", 1, "icr:order:2031:03:01", 800, "icr:order:2031:03:03", 200)
	count := func(args string) string { return succeed(t, "", "count order --url "+s.URL()+" "+args) }
	bar := func(n int) string { return strings.Repeat("█", n) }
	assert.Equal(t, "2031-03-03        200  "+bar(40)+"\n", count(""))
	assert.Equal(t, fmt.Sprintf(`2031-03-01        800  %s
2031-03-02  no record
2031-03-03        200  %s
total            1000  (no record of 1 of 3 days)
`, bar(40), bar(10)), count("2031-03"))
	assert.Equal(t, fmt.Sprintf(`2031-01          1  █ (no record of 30 of 31 days)
2031-02  no record
2031-03       1000  %s (no record of 1 of 3 days)
total         1001  (no record of 59 of 62 days)
`, bar(40)), count("2031"))
	assert.Contains(t, count("2040"), "yet to come")
	assert.JSONEq(t, `{"name":"order","total":1000,"reserved":1000,"unrecorded":1,"days":{"2031-03-01":800,"2031-03-02":null,"2031-03-03":200}}`, count("2031-03 --json"))
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	nowhere := fmt.Sprint(" --url redis://:hunter2@127.0.0.1:", redistest.FreePort(t))
	for _, c := range []struct {
		args, says string
		code       int
	}{
		{"", "--help", exitBadInput},
		{"nxet", "next", exitBadInput},
		{"next order", "REDIS_URL", exitBadInput},
		{"check", "REDIS_URL", exitBadInput},
		{"next order -n 0" + nowhere, "1 or more", exitBadInput},
		{"sequence alter ticket" + nowhere, "--rate", exitBadInput},
		{"next order --epoch tuesday" + nowhere, "2022-01-01+08:00", exitBadInput},
		{"next order --retention 0" + nowhere, "forever", exitBadInput},
		{"count order 01/02/2027" + nowhere, "2027-01-02", exitBadInput},
		{"next order redis://:hunter2@h", "--url", exitBadInput},
		{"inspect redis://:hunter2@a-host-with-a-name-longer-than-errors-quote", "--url", exitBadInput},
		{`inspect redis://u:"hunter2@h`, "--url", exitBadInput},
		{"next order --url redis://:hunter2/@h", "percent-encode", exitBadInput},
		{"token encode order 1", "REDISID_TOKEN_KEY", exitBadInput},
		{"next order" + nowhere, "Redis is running", exitUnavailable},
		{"check" + nowhere, "unavailable", exitUnavailable},
		{"list" + nowhere, "unavailable", exitUnavailable},
		{"move start" + nowhere, "--to", exitBadInput},
		{"move start --to redis://:hunter2@h --share=-1" + nowhere, "--share", exitBadInput},
		{"move abandon" + nowhere, "--yes", exitBadInput},
		{"repair epoch order tuesday" + nowhere, "2022-01-01+08:00", exitBadInput},
	} {
		out, errOut, code := execute("", c.args)
		assert.Empty(t, out, c.args)
		assert.Contains(t, errOut, c.says, c.args)
		assert.NotContains(t, errOut, "hunter2", c.args)
		assert.Equal(t, c.code, code, c.args)
	}
	assert.Contains(t, succeed(t, "", "--help"), "redisid next order -n 3")
	assert.Contains(t, succeed(t, "", "token encode --help"), "openssl rand")
	assert.Regexp(t, `^redisid \S*\n$`, succeed(t, "", "--version"))
}
