package simredis

import (
	"bufio"
	_ "embed" // for go:embed
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

//go:embed lua54.lua
var lua54Host string

// UseLua54 has program, a Lua 5.4 interpreter, run the scripts until stop is called. It
// panics if that fails. Meanwhile s differs from Redis as Dragonfly does:
//
//   - TIME gives integers, in whole milliseconds. INFO has no run_id or master_replid2.
//   - A float that a script returns becomes text.
//   - The errors of redis.pcall start with a minus sign, and error() loses a table's text.
func (s *Server) UseLua54(program string) (stop func()) {
	cmd := exec.Command(program, "-E", "-e"+lua54Host)
	cmd.Stderr = os.Stderr
	requests, replies := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	s.setLua54(&lua54{server: s, requests: bufio.NewWriter(requests), replies: bufio.NewReader(replies)})
	return func() {
		s.setLua54(nil)
		_ = requests.Close() // at which it exits
		_ = cmd.Wait()
	}
}

func (s *Server) setLua54(process *lua54) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lua54 = process
	s.forgetCompiled()
}

// lua54 is the process that runs lua54.lua, which describes the messages.
type lua54 struct {
	server   *Server
	requests *bufio.Writer
	replies  *bufio.Reader
}

// scriptCommand is a message from redis.call.
type scriptCommand []any

func (p *lua54) load(sha, source string) (runner, error) {
	p.send([]any{"load", sha, source})
	if err, failed := p.receive().(error); failed {
		return nil, err
	}
	return func(keys, argv []string) (any, error) { return p.run(sha, keys, argv) }, nil
}

func (p *lua54) run(sha string, keys, argv []string) (any, error) {
	p.send([]any{"run", sha, p.server.address, boxed(keys), boxed(argv)})
	session := session{server: p.server, keys: keys}
	var undeclared error // a bug, which redis.pcall must not hide
	for {
		message := p.receive()
		command, isCommand := message.(scriptCommand)
		if !isCommand {
			return conclude(sha, message.([]any), undeclared)
		}
		args := make([]string, len(command))
		for i, arg := range command {
			args[i] = arg.(string)
		}
		reply, err := session.execute(args)
		if errors.Is(err, errUndeclared) {
			undeclared = err
		}
		if err != nil {
			reply = fmt.Errorf("-%w", err)
		}
		p.send(reply)
	}
}

func conclude(sha string, outcome []any, undeclared error) (any, error) {
	const failure = "ERR Error running script (call to %s): @user_script: %s"
	raised, result := outcome[0] == nil, outcome[1]
	switch {
	case undeclared != nil:
		return nil, fmt.Errorf(failure, sha, undeclared.Error())
	case raised:
		return nil, fmt.Errorf(failure, sha, result)
	}
	if err := firstError(result); err != nil {
		return nil, err
	}
	return result, nil
}

// firstError lets an error inside an array fail all of it.
func firstError(reply any) error {
	items, _ := reply.([]any)
	for _, item := range items {
		if err := firstError(item); err != nil {
			return err
		}
	}
	err, _ := reply.(error)
	return err
}

func (p *lua54) send(message any) {
	p.write(message)
	check(p.requests.Flush())
}

func (p *lua54) write(value any) {
	switch value := value.(type) {
	case string:
		fmt.Fprintf(p.requests, "$%d\n%s", len(value), value)
	case status:
		fmt.Fprintf(p.requests, "+%d\n%s", len(value), value)
	case error:
		fmt.Fprintf(p.requests, "-%d\n%s", len(value.Error()), value)
	case int64:
		fmt.Fprintf(p.requests, ":%d\n", value)
	case []any:
		fmt.Fprintf(p.requests, "*%d\n", len(value))
		for _, item := range value {
			p.write(item)
		}
	default:
		fmt.Fprint(p.requests, "_\n")
	}
}

func (p *lua54) receive() any {
	line := must(p.replies.ReadString('\n'))
	tag, rest := line[0], line[1:len(line)-1]
	switch tag {
	case '_':
		return nil
	case ':':
		return must(strconv.ParseInt(rest, 10, 64))
	case ',':
		return shortestFloat(rest)
	case '*':
		return p.receiveArray(rest)
	case '!':
		return scriptCommand(p.receiveArray(rest))
	}
	text := make([]byte, must(strconv.Atoi(rest)))
	must(io.ReadFull(p.replies, text))
	if tag == '-' {
		return errors.New(strings.TrimPrefix(string(text), "-"))
	}
	return string(text)
}

func (p *lua54) receiveArray(length string) []any {
	array := make([]any, must(strconv.Atoi(length)))
	for i := range array {
		array[i] = p.receive()
	}
	return array
}

func shortestFloat(digits string) string {
	n, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return digits // -nan
	}
	return string(appendNumber(nil, n, 'f', -1))
}

func boxed(texts []string) []any {
	values := make([]any, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	return values
}

func check(err error) {
	if err != nil {
		panic(fmt.Errorf("simredis: the Lua process: %w", err))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
