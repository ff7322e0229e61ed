package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/redisid/redisid/internal/store"
)

// meter shows on a terminal how far a long command has got, in one line that any output wipes.
type meter struct {
	store.Progress
	terminal io.Writer
	started  time.Time

	mu      sync.Mutex
	lines   int // of output
	isShown bool
	isOver  bool
}

// patience is how long a command runs before it counts as long.
const patience = time.Second

func isTerminal(w io.Writer) bool { return hasMode(w, os.ModeCharDevice) }

// mayReachTerminal includes a pipe, whose reader may print there too, as a pager does.
func mayReachTerminal(w io.Writer) bool {
	return hasMode(w, os.ModeCharDevice|os.ModeNamedPipe|os.ModeSocket)
}

func hasMode(w io.Writer, anyOf os.FileMode) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&anyOf != 0
}

func startMeter(terminal io.Writer) *meter {
	m := &meter{terminal: terminal, started: time.Now()}
	time.AfterFunc(patience, m.show)
	return m
}

func (m *meter) show() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isOver {
		return
	}
	time.AfterFunc(patience/5, m.show)
	var work string
	switch {
	case m.Total.Load() > 0:
		work = fmt.Sprintf("%d of %d steps so far", m.Done.Load(), m.Total.Load())
	case m.lines > 0:
		work = fmt.Sprintf("%d lines", m.lines)
	default: // it may be waiting for input
		return
	}
	fmt.Fprintf(m.terminal, "\r%v: %s\x1b[K", time.Since(m.started).Truncate(time.Second), work)
	m.isShown = true
}

func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isShown {
		fmt.Fprint(m.terminal, "\r\x1b[K")
	}
	m.isShown, m.isOver = false, true
}

// metered is one of a command's outputs.
type metered struct {
	io.Writer
	meter        *meter
	isOnTerminal bool
}

func (w metered) Write(p []byte) (int, error) {
	if w.isOnTerminal { // the output itself shows progress from here on
		w.meter.stop()
	}
	w.meter.mu.Lock()
	w.meter.lines += bytes.Count(p, []byte{'\n'})
	w.meter.mu.Unlock()
	return w.Writer.Write(p)
}
