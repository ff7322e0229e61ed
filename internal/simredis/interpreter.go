package simredis

import (
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// interpreter runs one Server's scripts, and is their redis table.
type interpreter struct {
	server  *Server
	state   *lua.LState
	globals *lua.LTable // scripts see them through an empty table, which catches writes

	session session
	args    []string // reused by each redis.call
}

func newInterpreter(s *Server) *interpreter {
	l := lua.NewState(lua.Options{SkipOpenLibs: true, RegistrySize: 256, RegistryGrowStep: 1024, RegistryMaxSize: 1 << 16})
	in := &interpreter{server: s, state: l, globals: l.NewTable()}
	openLibraries(l, in.globals)

	redis := l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{
		"call":         func(l *lua.LState) int { return in.call(l, false) },
		"pcall":        func(l *lua.LState) int { return in.call(l, true) },
		"error_reply":  errorReply,
		"status_reply": func(l *lua.LState) int { return push(l, tagged(l, "ok", l.CheckString(1))) },
	})
	in.globals.RawSetString("redis", redis)
	in.globals.RawSetString("tostring", l.NewFunction(func(l *lua.LState) int {
		if value := l.CheckAny(1); value == redis.RawGetString("call") {
			return push(l, lua.LString(s.address))
		} else if value.Type() == lua.LTNumber {
			return push(l, lua.LString(text(l, value)))
		}
		return push(l, l.ToStringMeta(l.Get(1)))
	}))

	in.globals.Metatable = l.SetFuncs(l.CreateTable(0, 1), map[string]lua.LGFunction{"__index": func(l *lua.LState) int {
		l.RaiseError("Script attempted to access nonexistent global variable '%s'", l.Get(2))
		return 0
	}})
	guard := l.SetFuncs(l.CreateTable(0, 2), map[string]lua.LGFunction{"__newindex": func(l *lua.LState) int {
		l.RaiseError("Attempt to modify a readonly table")
		return 0
	}})
	guard.RawSetString("__index", in.globals)
	l.Env = l.SetFuncs(l.CreateTable(0, 2), map[string]lua.LGFunction{concatName: concat, moduloName: modulo})
	l.Env.Metatable = guard
	return in
}

func (in *interpreter) load(sha, source string) (runner, error) {
	proto, err := compile(source)
	if err != nil {
		return nil, err
	}
	function := in.state.NewFunctionFromProto(proto)
	return func(keys, argv []string) (any, error) { return in.run(sha, function, keys, argv) }, nil
}

func (in *interpreter) run(sha string, function *lua.LFunction, keys, argv []string) (any, error) {
	l := in.state
	in.session = session{server: in.server, keys: keys}
	in.globals.RawSetString("KEYS", textTable(l, keys))
	in.globals.RawSetString("ARGV", textTable(l, argv))
	l.Push(function)
	if err := l.PCall(0, 1, nil); err != nil {
		var raised *lua.ApiError
		errors.As(err, &raised)
		message := "ERR " + raised.Object.String()
		if _, err := fromLua(raised.Object); err != nil {
			message = err.Error()
		}
		return nil, fmt.Errorf("%s script: %s, on @user_script", message, sha)
	}
	defer l.Pop(1)
	return fromLua(l.Get(-1))
}

// call is redis.call or, if protected, redis.pcall.
func (in *interpreter) call(l *lua.LState, protected bool) int {
	reply, err := in.execute(l)
	if err == nil {
		return push(l, toLua(l, reply))
	}
	if errors.Is(err, errUndeclared) { // a bug, which redis.pcall must not hide
		l.RaiseError("%s", err)
	}
	failure := tagged(l, "err", err.Error())
	if !protected {
		l.Error(failure, 0)
	}
	return push(l, failure)
}

func (in *interpreter) execute(l *lua.LState) (any, error) {
	in.args = in.args[:0]
	for i := range l.GetTop() {
		switch arg := l.Get(i + 1).(type) {
		case lua.LString:
			in.args = append(in.args, string(arg))
		case lua.LNumber:
			in.args = append(in.args, string(appendNumber(nil, float64(arg), 'g', 17)))
		default:
			return nil, errors.New("ERR Lua redis lib command arguments must be strings or integers")
		}
	}
	return in.session.execute(in.args)
}

func errorReply(l *lua.LState) int {
	message := strings.TrimPrefix(l.CheckString(1), "-")
	if !strings.Contains(message, " ") {
		message = "ERR " + message
	}
	return push(l, tagged(l, "err", message))
}
