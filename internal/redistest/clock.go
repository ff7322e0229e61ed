package redistest

import (
	_ "embed" // for go:embed
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"
)

//go:embed shim/clock.c
var clockSource string

var clockLibrary struct {
	sync.Mutex
	built []byte
}

// shifts holds how far from the real time each test's clocks started.
var shifts sync.Map // clockStart → time.Duration

type clockStart struct {
	t  T
	at int64 // in Unix nanoseconds
}

// StartAt is Start for a server whose clock can be moved. It read at when the test first
// asked for that time, so servers agree however long apart they start.
func StartAt(t T, at time.Time, args ...string) *Server {
	t.Helper()
	return newServerAt(t, at, args).start()
}

func newServerAt(t T, at time.Time, args []string) *Server {
	t.Helper()
	s := newServer(t, args)
	if runtime.GOOS != "linux" {
		t.Skip("moving a server's clock needs Linux")
	}
	s.preloadClock()
	key := clockStart{t, at.UnixNano()}
	shift, _ := shifts.LoadOrStore(key, time.Until(at))
	t.Cleanup(func() { shifts.Delete(key) })
	s.StepClock(shift.(time.Duration))
	return s
}

func (s *Server) hasMovableClock() bool { return s.env != nil }

func canMoveClocks() bool {
	_, err := exec.LookPath("cc")
	return err == nil && runtime.GOOS == "linux"
}

// preloadClock lets the clock of s be moved, once it starts.
func (s *Server) preloadClock() {
	s.t.Helper()
	library := filepath.Join(s.Dir, "clock.so")
	writeClockLibrary(s.t, library)
	s.env = []string{"LD_PRELOAD=" + library, "CLOCK_SHIFT=" + filepath.Join(s.Dir, "shift")}
	s.writeClock(0)
}

func writeClockLibrary(t T, path string) {
	t.Helper()
	clockLibrary.Lock()
	defer clockLibrary.Unlock()
	if clockLibrary.built != nil {
		require.NoError(t, os.WriteFile(path, clockLibrary.built, 0o700))
		return
	}
	cc := exec.Command(Need(t, "cc"), "-shared", "-fPIC", "-o", path, "-x", "c", "-")
	cc.Stdin = strings.NewReader(clockSource)
	out, err := cc.CombinedOutput()
	require.NoError(t, err, "%s", out)
	clockLibrary.built, err = os.ReadFile(path)
	require.NoError(t, err)
}

// SetClock makes the clock of a server from StartAt read at, and run on from there.
func (s *Server) SetClock(at time.Time) {
	s.t.Helper()
	s.StepClock(time.Until(at) - s.shift)
}

// StepClock moves the clock of a server from StartAt.
func (s *Server) StepClock(by time.Duration) {
	s.t.Helper()
	s.shift += by
	s.writeClock(0)
}

// StopClock makes the clock of a server from StartAt stand still at the given time.
func (s *Server) StopClock(at time.Time) {
	s.t.Helper()
	s.writeClock(at.UnixMicro())
}

func (s *Server) writeClock(stoppedAt int64) {
	s.t.Helper()
	f, err := os.OpenFile(filepath.Join(s.Dir, "shift"), os.O_WRONLY|os.O_CREATE, 0o600)
	require.NoError(s.t, err)
	defer f.Close()
	require.NoError(s.t, binary.Write(f, binary.NativeEndian, [2]int64{s.shift.Microseconds(), stoppedAt}))
	time.Sleep(2 * time.Millisecond) // Valkey looks at the wall clock once a millisecond
}

// Now reads the server's clock.
func (s *Server) Now() time.Time {
	s.t.Helper()
	clock, err := redis.Int64s(s.Do("TIME"), nil)
	require.NoError(s.t, err)
	return time.Unix(clock[0], clock[1]*1000).UTC()
}
