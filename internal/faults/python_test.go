package faults

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/redistest"
)

// pythonHost prints an ID for each line that it reads, or 0 while Redis is away.
const pythonHost = `
import logging, sys, redis, redisid
logging.disable()  # the Cluster client logs each NOSCRIPT that it handles
url, script, cluster = sys.argv[1], open(sys.argv[2]).read(), sys.argv[3] == "true"
minter = redisid.Minter((redis.RedisCluster if cluster else redis.Redis).from_url(url), script, prefix="icr:", cluster=cluster)
for _ in sys.stdin:
    try:
        print(minter.next("order", 3), flush=True)
    except (redis.ConnectionError, redis.ReadOnlyError, redis.BusyLoadingError):
        print(0, flush=True)
`

// python returns a worker that mints by the client in examples/python.
func python(t *testing.T, url string, isCluster bool) *worker {
	program := redistest.Need(t, "python3")
	if exec.Command(program, "-c", "import redis").Run() != nil {
		require.Empty(t, os.Getenv("REDISID_NO_SKIP"), "%s lacks redis-py", program)
		t.Skip("needs redis-py")
	}
	script := filepath.Join(t.TempDir(), "mint.lua")
	require.NoError(t, os.WriteFile(script, []byte(admin.Script("mint").Source()), 0o600))
	cmd := exec.CommandContext(t.Context(), program, "-B", "-c", pythonHost, url, script, fmt.Sprint(isCluster))
	cmd.Dir, cmd.Stderr = "../../examples/python", os.Stderr
	ask, err := cmd.StdinPipe()
	require.NoError(t, err)
	answers, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it

	lines := bufio.NewReader(answers)
	return &worker{name: "order", unordered: true, quota: 10, pause: time.Millisecond, take: func(context.Context) (span, error) {
		got := span{n: 3}
		_, _ = fmt.Fprintln(ask) // the read fails too
		_, err := fmt.Fscanln(lines, &got.first)
		if err == nil && got.first == 0 {
			err = redisid.ErrUnavailable
		}
		return got, err
	}}
}

func TestPythonBesideGoHosts(t *testing.T) {
	t.Parallel()
	p := startPair(t, 0)
	l := newLoad(t, scene{open: openURL(p.address.URL()), inject: func(l *load) {
		p.primary.Do("FLUSHALL")
		l.flow()
		p.primary.Do("SAVE")
		l.flow()
		p.primary.Restart()
		l.flow()
		p.promoteLagging(l)
		p.primary.Kill()
		l.flow()
		midnight := noon.Add(12 * time.Hour)
		p.replica.SetClock(midnight.Add(-200 * time.Millisecond))
		for p.replica.Now().Before(midnight.Add(200 * time.Millisecond)) {
			l.flow()
		}
	}})
	for host := range 2 {
		l.start(&worker{name: "order", take: takeNext(l.longLived(host), "order", 3), quota: 10, pause: time.Millisecond})
		l.start(python(t, p.address.URL(), false))
	}
	assert.Zero(t, l.endure())
}

func TestPythonSharesANameOnCluster(t *testing.T) {
	t.Parallel()
	if redistest.HideInfo {
		t.Skip("redis-py's Cluster client needs INFO")
	}
	c := redistest.StartClusterAt(t, noon)
	first, err := python(t, c.Primaries[0].URL(), true).take(ctx)
	require.NoError(t, err)
	next, err := newLoad(t, scene{open: openURL(c.URL)}).longLived(0).Next(ctx, "order")
	require.NoError(t, err)
	assert.Equal(t, redisid.ID(first.last()).Sequence()+1, next.Sequence())
}
