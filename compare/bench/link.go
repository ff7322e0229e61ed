//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const linkDelay = time.Millisecond

// slowLink returns an address that leads to target, a millisecond further away.
// The relay is a process of its own, so that no contestant's goroutines delay it.
func slowLink(t *run, target string) string {
	cmd := exec.Command(must(os.Executable()), "-relay", target)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=32") // each sleeper holds a thread
	lifeline, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	t.Cleanup(func() {
		_ = lifeline.Close()
		_ = cmd.Wait()
	})
	return strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))
}

// relay serves until its standard input closes.
func relay(target string) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(l.Addr())
	go func() {
		for {
			client, server := must(l.Accept()), must(net.Dial("tcp", target))
			go func() {
				_, _ = io.Copy(server, client)
				_ = server.Close()
			}()
			go delay(client, server)
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// delay copies each chunk linkDelay after it arrived, as a long wire would.
func delay(to, from net.Conn) {
	type chunk struct {
		data string
		due  time.Time
	}
	wire := make(chan chunk, 4096)
	defer close(wire)
	go func() {
		for c := range wire {
			sleepUntil(c.due)
			_, _ = io.WriteString(to, c.data)
		}
		_ = to.Close()
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		wire <- chunk{string(buffer[:n]), time.Now().Add(linkDelay)}
	}
}

// sleepUntil is finer than time.Sleep, which rounds up to a millisecond when idle.
func sleepUntil(t time.Time) {
	for left := time.Until(t); left > 0; left = time.Until(t) {
		spec := syscall.NsecToTimespec(left.Nanoseconds())
		_ = syscall.Nanosleep(&spec, nil)
	}
}
