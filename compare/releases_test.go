package compare_test

import (
	"crypto/sha1"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// build is the command and testdata/host, as one commit builds them.
type build struct{ name, cli, host string }

// The first and the last release of format 1.
const firstRelease, lastOfFormat1 = "5c0792c", "b3f8418"

func buildOld(t *testing.T, commit string) build {
	if out, err := exec.Command("git", "cat-file", "-e", commit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("needs git and commit %s: %v %s", commit, err, out)
	}
	dir := t.TempDir()
	shell(t, "..", []string{"DIR=" + dir, "OLD=" + commit}, `
		mkdir "$DIR/tree"
		git archive -o "$DIR/tree.tar" "$OLD"
		tar -xf "$DIR/tree.tar" -C "$DIR/tree"
		cp -R compare/testdata/host "$DIR/tree/host"
		go -C "$DIR/tree" build -trimpath -o "$DIR" ./host ./cmd/redisid`)
	return build{commit, filepath.Join(dir, "redisid"), filepath.Join(dir, "host")}
}

func buildNew(t *testing.T) build {
	dir := t.TempDir()
	shell(t, "..", []string{"DIR=" + dir}, `
		go -C compare build -o "$DIR" ./testdata/host
		go build -o "$DIR" ./cmd/redisid`)
	return build{"new", filepath.Join(dir, "redisid"), filepath.Join(dir, "host")}
}

// site is a deployment whose clock can be moved. It notes all that is taken from it.
type site struct {
	t       *testing.T
	url     string
	servers []*redistest.Server
	taken   map[string]string // who had each name's value
}

var siteStart = time.Date(2031, 5, 17, 12, 0, 0, 0, time.UTC)

func startSite(t *testing.T, isCluster bool) *site {
	s := &site{t: t, taken: map[string]string{}}
	if isCluster {
		c := redistest.StartClusterAt(t, siteStart)
		s.url, s.servers = c.URL, c.Primaries
	} else {
		server := redistest.StartAt(t, siteStart)
		s.url, s.servers = server.URL(), []*redistest.Server{server}
	}
	return s
}

func (s *site) isCluster() bool { return len(s.servers) > 1 }

func (s *site) doAll(command string, args ...any) {
	for _, server := range s.servers {
		server.Do(command, args...)
	}
}

// onKeys runs a command on each key that matches, and returns the replies.
func (s *site) onKeys(pattern, command string, args ...any) (replies []any) {
	for _, server := range s.servers {
		for _, key := range server.Keys(pattern) {
			replies = append(replies, server.Do(command, append([]any{key}, args...)...))
		}
	}
	return replies
}

// formats returns those that the hashes have.
func (s *site) formats() []string {
	all, err := redis.Strings(append(s.onKeys("*:state", "HGET", "format"), s.onKeys("*:seq", "HGET", "format")...), nil)
	require.NoError(s.t, err)
	slices.Sort(all)
	return slices.Compact(all)
}

// digest changes with any key's value.
func (s *site) digest() (all []string) {
	for _, server := range s.servers {
		for _, key := range server.Keys("*") {
			all = append(all, fmt.Sprintf("%s %x", key, sha1.Sum(s.content(server, key))))
		}
	}
	slices.Sort(all)
	return all
}

func (s *site) content(server *redistest.Server, key string) []byte {
	if server.Text("TYPE", key) == "string" {
		return []byte(server.Text("GET", key))
	}
	fields, err := redis.StringMap(server.Do("HGETALL", key), nil)
	require.NoError(s.t, err)
	return fmt.Append(nil, fields)
}

func (s *site) stepClock(by time.Duration) {
	for _, server := range s.servers {
		server.StepClock(by)
	}
}

// crash takes the servers back to what they last saved.
func (s *site) crash() {
	for _, server := range s.servers {
		server.Restart()
	}
}

func (s *site) open(opts ...redisid.Option) *redisid.Generator {
	g, err := redisid.Open(ctx, s.url, append(opts, redisid.WithTimeout(redistest.Patience))...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = g.Close() })
	return g
}

// try runs a release's command.
func (s *site) try(r build, args ...string) (string, error) {
	args = append([]string{"--url", s.url, "--timeout", redistest.Patience.String()}, args...)
	out, err := exec.CommandContext(s.t.Context(), r.cli, args...).CombinedOutput()
	return string(out), err
}

func (s *site) run(r build, args ...string) string {
	s.t.Helper()
	out, err := s.try(r, args...)
	require.NoError(s.t, err, "%s %q: %s", r.name, args, out)
	return out
}

// refuses returns what a command that must fail says.
func (s *site) refuses(r build, args ...string) string {
	s.t.Helper()
	out, err := s.try(r, args...)
	require.Error(s.t, err, "%s %q: %s", r.name, args, out)
	return out
}

// mint has the command mint three IDs, and returns the last.
func (s *site) mint(r build, name string, flags ...string) redisid.ID {
	s.t.Helper()
	return redisid.ID(s.noteAll(r, "ID of "+name, s.run(r, append([]string{"next", name, "-n", "3"}, flags...)...)))
}

// values has the command take three values of a sequence, and returns the last.
func (s *site) values(r build, name string) int64 {
	s.t.Helper()
	return s.noteAll(r, "value of "+name, s.run(r, "sequence", "next", name, "-n", "3"))
}

func (s *site) noteAll(r build, what, out string) (last int64) {
	for line := range strings.Lines(out) {
		if value, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64); err == nil { // else it is a warning
			s.note(r.name, what, value)
			last = value
		}
	}
	require.NotZero(s.t, last, out)
	return last
}

func (s *site) note(who, what string, value int64) {
	key := fmt.Sprint(what, " ", value)
	require.Empty(s.t, s.taken[key], "%s repeats %s", who, key)
	s.taken[key] = who
}

// kinds are all that testdata/host takes.
var kinds = []string{"next", "nextn", "buffer", "buffer-small", "sequence", "sequence-small"}

// hostsName is the name of their IDs, and of their sequence.
const hostsName = "order"

// host is a running testdata/host.
type host struct {
	site    *site
	release build
	kinds   []string
	// A file, not a pipe, so that nothing printed before a fault can arrive after it.
	output string
	stdin  io.Closer
	done   chan struct{}
	err    error // with what it wrote to stderr; set before done is closed
}

func (s *site) startHost(r build, kinds ...string) *host {
	t := s.t
	h := &host{site: s, release: r, kinds: kinds, output: filepath.Join(t.TempDir(), "output"), done: make(chan struct{})}
	out, err := os.Create(h.output)
	require.NoError(t, err)
	defer out.Close()

	cmd := exec.CommandContext(t.Context(), r.host, append([]string{s.url, hostsName}, kinds...)...)
	var errOut strings.Builder
	cmd.Stdout, cmd.Stderr = out, &errOut
	h.stdin, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	go func() {
		defer close(h.done)
		if err := cmd.Wait(); err != nil {
			h.err = fmt.Errorf("%s: %w: %s", r.name, err, &errOut)
		}
	}()
	t.Cleanup(func() { <-h.done })
	h.flow()
	return h
}

func (h *host) printed() string {
	text, err := os.ReadFile(h.output)
	require.NoError(h.site.t, err)
	return string(text)
}

// await waits until the host has printed n more lines that start with each of the given words.
func (h *host) await(n int, starts ...string) {
	t, offset := h.site.t, len(h.printed())
	t.Helper()
	redistest.Await(t, fmt.Sprintf("%s to print %q", h.release.name, starts), func() bool {
		select {
		case <-h.done:
			require.Fail(t, "a host ended early", "%v", h.err)
		default:
		}
		text := h.printed()[offset:]
		return !slices.ContainsFunc(starts, func(start string) bool { return strings.Count(text, "\n"+start+" ") < n })
	})
}

// flow waits for more values of each kind than small blocks hold, so that Redis has served some.
func (h *host) flow() { h.await(20, h.kinds...) }

// stop ends the host, and checks all that it printed.
func (h *host) stop() {
	t := h.site.t
	require.NoError(t, h.stdin.Close())
	<-h.done
	require.NoError(t, h.err)
	var last int64
	for line := range strings.Lines(h.printed()) {
		kind, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if kind == "refused" {
			continue
		}
		value, err := strconv.ParseInt(digits, 10, 64)
		require.NoError(t, err)
		what := "ID of "
		if strings.HasPrefix(kind, "sequence") {
			what = "value of "
		}
		h.site.note(h.release.name+" "+kind, what+hostsName, value)
		if kind == "next" {
			require.Greater(t, value, last, h.release.name)
			last = value
		}
	}
}
