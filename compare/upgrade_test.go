package compare_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
)

// oldReleases are commits that today's tree must be able to run beside: the first, and the last that knew nothing of moves.
var oldReleases = []string{"5c0792c", "196ba04"}

const (
	// pastMemory is more values than a host's small blocks hold, so Redis served some.
	pastMemory = 50
	// pastSeconds is enough values, at a millisecond each, to see the second change twice.
	pastSeconds = 2000
)

// kinds are those that testdata/host prints.
var kinds = []string{"next", "nextn", "buffer", "buffer-small", "sequence", "sequence-small"}

// TestUpgrade runs hosts of an old release beside today's, as a rolling upgrade does.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	programs, cli := buildHosts(t)

	t.Run("through faults", func(t *testing.T) {
		t.Parallel()
		primary, replica := redistest.Start(t), redistest.Start(t)
		f := startFleet(t, primary, programs)
		f.flow(pastSeconds)

		primary.Do("SAVE")
		f.flow(pastMemory)
		primary.Restart()
		f.flow(pastMemory)

		replica.Follow(primary)
		replica.Lag()
		f.flow(pastMemory)
		primary.Kill()
		replica.Promote()
		f.address.Point(replica.Addr)
		f.flow(pastMemory)
		f.finish()
	})

	t.Run("through a move", func(t *testing.T) {
		t.Parallel()
		from, to := redistest.Start(t), redistest.Start(t)
		move := func(step string) {
			out, err := exec.Command(cli, "move", step, "--url", from.URL(), "--to", to.URL()).CombinedOutput()
			require.NoError(t, err, "%s", out)
		}
		f := startFleet(t, from, programs)
		stragglers := f.hosts
		move("start")
		for _, program := range programs[:len(oldReleases)] {
			assert.ErrorContains(t, startHost(t, "too old", program, to.URL()).wait(t), "upgrade this program")
		}
		f.hosts = append(f.hosts, startHost(t, "moved", programs[len(oldReleases)], to.URL()))
		f.flow(pastSeconds)

		move("finish")
		for _, h := range stragglers {
			assert.ErrorContains(t, h.wait(t), "retired by")
			h.err = nil
		}
		f.finish()
	})

	// No faults, because without INFO the old release cannot notice a failover.
	t.Run("without INFO", func(t *testing.T) {
		t.Parallel()
		s := redistest.Start(t, "--rename-command", "INFO", "")
		f := startFleet(t, s, programs)
		f.flow(pastSeconds)
		f.finish()
		assert.LessOrEqual(t, s.Int("HGET", "icr:state", "era"), int64(2), "each release takes the other's writes for a fault")
	})
}

// buildHosts returns testdata/host built against each old release and then today's tree, and today's command.
func buildHosts(t *testing.T) (programs []string, cli string) {
	dir := t.TempDir()
	for _, release := range oldReleases {
		if out, err := exec.Command("git", "cat-file", "-e", release+"^{commit}").CombinedOutput(); err != nil {
			t.Skipf("needs git and commit %s: %v %s", release, err, out)
		}
		shell(t, "..", []string{"DIR=" + dir, "OLD=" + release}, `
			mkdir "$DIR/$OLD-tree"
			git archive -o "$DIR/tree.tar" "$OLD"
			tar -xf "$DIR/tree.tar" -C "$DIR/$OLD-tree"
			cp -R compare/testdata/host "$DIR/$OLD-tree/host"
			go -C "$DIR/$OLD-tree" build -trimpath -o "$DIR/$OLD" ./host`)
		programs = append(programs, filepath.Join(dir, release))
	}
	shell(t, "..", []string{"DIR=" + dir}, `
		go -C compare build -o "$DIR/new" ./testdata/host
		go build -o "$DIR/redisid" ./cmd/redisid`)
	return append(programs, filepath.Join(dir, "new")), filepath.Join(dir, "redisid")
}

// host is a running testdata/host.
type host struct {
	name string
	// A file, not a pipe, so that nothing printed before a fault can arrive after it.
	output string
	stdin  io.Closer
	done   chan struct{}
	err    error // with what it wrote to stderr; set before done is closed
}

func startHost(t *testing.T, name, program, url string) *host {
	h := &host{name: name, output: filepath.Join(t.TempDir(), name), done: make(chan struct{})}
	out, err := os.Create(h.output)
	require.NoError(t, err)
	defer out.Close()

	cmd := exec.CommandContext(t.Context(), program, url)
	var errOut strings.Builder
	cmd.Stdout, cmd.Stderr = out, &errOut
	h.stdin, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	go func() {
		defer close(h.done)
		if err := cmd.Wait(); err != nil {
			h.err = fmt.Errorf("%s: %w: %s", name, err, &errOut)
		}
	}()
	t.Cleanup(func() { <-h.done })
	return h
}

func (h *host) ended() bool {
	select {
	case <-h.done:
		return true
	default:
		return false
	}
}

func (h *host) wait(t *testing.T) error {
	redistest.Await(t, h.name+" to end", h.ended)
	return h.err
}

// printed returns what the host has printed since the given offset.
func (h *host) printed(t *testing.T, offset int) string {
	text, err := os.ReadFile(h.output)
	require.NoError(t, err)
	return string(text[offset:])
}

// fleet is hosts that reach one Redis at an address that can be moved.
type fleet struct {
	t       *testing.T
	address *redistest.Proxy
	hosts   []*host
}

// startFleet starts two hosts of each program in turn, so that the later finds
// the state that the earlier has made.
func startFleet(t *testing.T, s *redistest.Server, programs []string) *fleet {
	f := &fleet{t: t, address: redistest.NewProxy(t, s.Addr)}
	s.Do("SET", "ids_order", 0)
	for _, program := range programs {
		for i := range 2 {
			f.hosts = append(f.hosts, startHost(t, fmt.Sprint(filepath.Base(program), i), program, f.address.URL()))
		}
		f.flow(pastMemory)
	}
	return f
}

// flow waits until every host has printed n more values of every kind.
func (f *fleet) flow(n int) {
	f.t.Helper()
	offsets := make([]int, len(f.hosts))
	for i, h := range f.hosts {
		offsets[i] = len(h.printed(f.t, 0))
	}
	for i, h := range f.hosts {
		redistest.Await(f.t, h.name+" to be served", func() bool {
			if h.ended() {
				require.Fail(f.t, "a host ended early", "%v", h.err)
			}
			text := h.printed(f.t, offsets[i])
			return !slices.ContainsFunc(kinds, func(kind string) bool { return strings.Count(text, "\n"+kind+" ") < n })
		})
	}
}

// finish ends the hosts, and checks all that they printed.
func (f *fleet) finish() {
	t := f.t
	ids, sequenceValues := map[int64]string{}, map[int64]string{} // to who had it
	for _, h := range f.hosts {
		_ = h.stdin.Close() // it may have ended
	}
	for _, h := range f.hosts {
		require.NoError(t, h.wait(t))
		var last int64
		for line := range strings.Lines(h.printed(t, 0)) {
			kind, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
			value, err := strconv.ParseInt(digits, 10, 64)
			require.NoError(t, err)

			seen, who := ids, h.name+" "+kind
			if strings.HasPrefix(kind, "sequence") {
				seen = sequenceValues
			}
			require.Empty(t, seen[value], "%s repeats %d", who, value)
			seen[value] = who
			if kind == "next" {
				require.Greater(t, value, last, who)
				last = value
			}
		}
	}
}
