// Package redistest starts Redis servers for tests and benchmarks, on free
// loopback ports, and breaks them on request.
package redistest

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"
)

// T is the part of testing.TB that this package needs.
type T interface {
	require.TestingT
	Helper()
	Cleanup(func())
	TempDir() string
	Skip(...any)
}

// Patience is how long a test waits for something that must happen.
const Patience = 60 * time.Second

// HideInfo makes every server start without INFO under that name, as hosted
// services have none in scripts.
var HideInfo = os.Getenv("REDISID_HIDE_INFO") != ""

// Parallel lets n tests run at once, unless -parallel is given. Ours mostly wait
// for servers, so one for each core is too few. Call it from TestMain.
func Parallel(n int) {
	if err := flag.Set("test.parallel", strconv.Itoa(n)); err != nil {
		panic(err)
	}
}

// Server is one Redis.
type Server struct {
	Addr string
	Port int
	Dir  string

	t    T
	args []string
	env  []string
	dial []redis.DialOption
	cmd  *exec.Cmd
	done chan struct{} // closed when cmd has ended

	shift    time.Duration
	info     string   // what INFO is called here, if not that
	launcher []string // a program that starts the server
}

// Need returns the path of a program. Without it the test is skipped, or fails
// if REDISID_NO_SKIP is set.
func Need(t T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		require.Empty(t, os.Getenv("REDISID_NO_SKIP"), "%s is not on PATH", program)
		t.Skip("needs " + program + " on PATH")
	}
	return path
}

// Any starts a real server if there is one, and miniredis otherwise. Only its
// address and commands may be used.
func Any(t T) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err == nil || os.Getenv("REDISID_NO_SKIP") != "" {
		return Start(t)
	}
	mini, err := miniredis.Run()
	require.NoError(t, err)
	t.Cleanup(mini.Close)
	return &Server{Addr: mini.Addr(), t: t}
}

// Start starts redis-server without persistence. The arguments are added to its own.
func Start(t T, args ...string) *Server {
	t.Helper()
	return newServer(t, args).start()
}

func newServer(t T, args []string) *Server {
	t.Helper()
	Need(t, "redis-server")
	s := &Server{t: t, Dir: t.TempDir(), Port: FreePort(t)}
	s.Addr = net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port))
	s.args = append([]string{
		"--port", strconv.Itoa(s.Port), "--bind", "127.0.0.1", "--dir", s.Dir, "--logfile", "log",
		"--save", "", "--repl-diskless-sync-delay", "0",
	}, args...)
	if HideInfo {
		s.hideInfo()
	}
	t.Cleanup(s.Kill)
	return s
}

// FreePort reserves a loopback port until the test ends. It and its Cluster bus
// port are below those that outgoing connections take, so a server can restart on it.
func FreePort(t T) int {
	for {
		port := 10000 + rand.IntN(10000)
		// Holding the UDP port of the same number tells other test processes.
		claim, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if canListen(port) && canListen(port+10000) {
			return port
		}
	}
}

func canListen(port int) bool {
	// A fork meanwhile would hold the socket open until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	return err == nil && l.Close() == nil
}

func (s *Server) start() *Server {
	s.t.Helper()
	words := slices.Concat(s.launcher, []string{Need(s.t, "redis-server")}, s.args)
	s.cmd, s.done = exec.Command(words[0], words[1:]...), make(chan struct{})
	s.cmd.Env = append(os.Environ(), s.env...)
	dieWithParent(s.cmd)
	require.NoError(s.t, s.cmd.Start())
	go func(cmd *exec.Cmd, done chan struct{}) {
		_ = cmd.Wait()
		close(done)
	}(s.cmd, s.done)

	Await(s.t, "the server to start", func() bool {
		select {
		case <-s.done:
			log, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
			require.Fail(s.t, "redis-server stopped", "%q\n%s", s.args, log)
		default:
		}
		_, err := s.Try("PING")
		return err == nil
	})
	return s
}

// Await waits until done reports true.
func Await(t T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// URL returns the server's redis:// URL.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Dial opens a connection with full rights.
func (s *Server) Dial() (redis.Conn, error) {
	return redis.Dial("tcp", s.Addr, append(s.dial, redis.DialReadTimeout(Patience))...)
}

// Try sends one command on a new connection.
func (s *Server) Try(command string, args ...any) (any, error) {
	c, err := s.Dial()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Do(command, args...)
}

// Do is Try for a command that must succeed.
func (s *Server) Do(command string, args ...any) any {
	s.t.Helper()
	reply, err := s.Try(command, args...)
	require.NoError(s.t, err, "%s %v", command, args)
	return reply
}

// Int is Do for a reply that is a number.
func (s *Server) Int(command string, args ...any) int64 {
	s.t.Helper()
	n, err := redis.Int64(s.Do(command, args...), nil)
	require.NoError(s.t, err, "%s %v", command, args)
	return n
}

// Text is Do for a reply that is text.
func (s *Server) Text(command string, args ...any) string {
	s.t.Helper()
	return fmt.Sprintf("%s", s.Do(command, args...))
}

// Keys returns the keys that match a pattern.
func (s *Server) Keys(pattern string) []string {
	s.t.Helper()
	keys, err := redis.Strings(s.Do("KEYS", pattern), nil)
	require.NoError(s.t, err)
	return keys
}

// Info returns one field of INFO, or "" if the server does not give it.
func (s *Server) Info(field string) string {
	info, _ := redis.String(s.Try(cmp.Or(s.info, "INFO"), "all"))
	_, rest, _ := strings.Cut(info, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	if s.cmd != nil && s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		<-s.done
	}
}

// Restart kills the server and starts it again, from whatever it had saved.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.start()
}

func (s *Server) hideInfo() {
	s.info = "HIDDEN-INFO"
	s.args = append(s.args, "--rename-command", "INFO", s.info)
}

// RestartWithoutInfo is Restart for a server that from then on hides INFO. The
// arguments are added to its own.
func (s *Server) RestartWithoutInfo(args ...string) {
	s.t.Helper()
	s.hideInfo()
	s.args = append(s.args, args...)
	s.Restart()
}

// FixAddresses turns address randomisation off for the server's later starts.
func (s *Server) FixAddresses() {
	s.t.Helper()
	s.launcher = []string{Need(s.t, "setarch"), "-R"}
	if runtime.GOARCH != "amd64" || exec.Command(s.launcher[0], "-R", "true").Run() != nil {
		s.t.Skip("needs x86-64, and the right to turn address randomisation off")
	}
}

// Backup reads the server's data as redis-cli --rdb does. The first time, that changes its master_replid.
func (s *Server) Backup() {
	s.t.Helper()
	c, err := net.Dial("tcp", s.Addr)
	require.NoError(s.t, err)
	defer c.Close()
	before := s.Info("master_replid")
	_, err = c.Write([]byte("SYNC\r\n"))
	require.NoError(s.t, err)
	Await(s.t, "the replid to change", func() bool { return s.Info("master_replid") != before })
}

// Freeze stops the server's process, leaving its connections open.
func (s *Server) Freeze() { s.signal("-STOP") }

// Thaw lets a frozen server go on.
func (s *Server) Thaw() { s.signal("-CONT") }

func (s *Server) signal(name string) {
	s.t.Helper()
	require.NoError(s.t, exec.Command(Need(s.t, "sh"), "-c", `kill "$0" "$1"`, name, strconv.Itoa(s.cmd.Process.Pid)).Run())
}
