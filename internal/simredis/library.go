package simredis

import (
	"math"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// openLibraries puts Lua's libraries in globals, replacing the functions that
// gopher-lua has slow or wrong. There is no pcall or xpcall: after a caught error,
// gopher-lua's closures can lose track of their upvalues.
func openLibraries(l *lua.LState, globals *lua.LTable) {
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenString, lua.OpenTable, lua.OpenMath} {
		l.Push(l.NewFunction(open))
		l.Call(0, 0)
	}
	for name := range strings.FieldsSeq("assert error getmetatable ipairs math next pairs rawequal rawget rawset select setmetatable string table type unpack") {
		globals.RawSetString(name, l.GetGlobal(name))
	}
	library := func(name string) *lua.LTable { return globals.RawGetString(name).(*lua.LTable) }
	l.SetFuncs(library("string"), map[string]lua.LGFunction{"find": find, "match": match, "gmatch": gmatch, "format": format})
	l.SetFuncs(library("table"), map[string]lua.LGFunction{"concat": tableConcat})
	library("math").RawSetString("huge", lua.LNumber(math.Inf(1)))

	precede := func(in, name string, prepare func(*lua.LState)) {
		original := library(in).RawGetString(name).(*lua.LFunction).GFunction
		library(in).RawSetString(name, l.NewFunction(func(l *lua.LState) int {
			prepare(l)
			return original(l)
		}))
	}
	for _, name := range []string{"abs", "ceil", "floor", "fmod", "max", "min"} {
		precede("math", name, func(l *lua.LState) { coerceNumbers(l, 1) })
	}
	precede("string", "sub", func(l *lua.LState) {
		l.Replace(1, lua.LString(text(l, l.Get(1))))
		coerceNumbers(l, 2)
	})
	precede("table", "insert", func(l *lua.LState) {
		if l.GetTop() > 3 {
			l.RaiseError("wrong number of arguments to 'insert'")
		}
	})

	inBase := l.GetGlobal("tonumber").(*lua.LFunction).GFunction
	globals.RawSetString("tonumber", l.NewFunction(func(l *lua.LState) int {
		if l.OptInt(2, 10) != 10 {
			return inBase(l)
		} else if n, ok := parseNumber(l.CheckAny(1)); ok {
			return push(l, lua.LNumber(n))
		}
		return push(l, lua.LNil)
	}))
}

// coerceNumbers converts the strings among the arguments from first on. gopher-lua would
// refuse them, or read a leading zero as octal.
func coerceNumbers(l *lua.LState, first int) {
	for i := first; i <= l.GetTop(); i++ {
		if arg := l.Get(i); arg.Type() == lua.LTString {
			l.Replace(i, lua.LNumber(number(l, arg)))
		}
	}
}

func push(l *lua.LState, result lua.LValue) int {
	l.Push(result)
	return 1
}

func modulo(l *lua.LState) int {
	a, b := number(l, l.Get(1)), number(l, l.Get(2))
	return push(l, lua.LNumber(a-float64(math.Floor(a/b)*b))) // the conversion forbids a fused multiply
}

func concat(l *lua.LState) int {
	b := make([]byte, 0, 256)
	for i := range l.GetTop() {
		b = append(b, text(l, l.Get(i+1))...)
	}
	return push(l, lua.LString(b))
}

func tableConcat(l *lua.LState) int {
	table, separator := l.CheckTable(1), l.OptString(2, "")
	b := make([]byte, 0, 256)
	for i, last := l.OptInt(3, 1), l.OptInt(4, table.Len()); i <= last; i++ {
		b = append(b, text(l, table.RawGetInt(i))...)
		if i < last {
			b = append(b, separator...)
		}
	}
	return push(l, lua.LString(b))
}

// format knows %d, %x, %s, %e, %f and %g, with a width, a precision and the flag 0.
func format(l *lua.LState) int {
	rest, b := l.CheckString(1), make([]byte, 0, 256)
	digits := func() (n int) {
		for ; rest != "" && isDigit(rest[0]); rest = rest[1:] {
			n = 10*n + int(rest[0]-'0')
		}
		return n
	}
	for arg := 2; ; rest = rest[1:] {
		literal, spec, found := strings.Cut(rest, "%")
		b, rest = append(b, literal...), spec
		if !found {
			return push(l, lua.LString(b))
		} else if strings.HasPrefix(spec, "%") {
			b = append(b, '%')
			continue
		}
		width, precision := digits(), -1
		if rest, found = strings.CutPrefix(rest, "."); found {
			precision = digits()
		}
		start := len(b)
		switch verb := rest[:min(1, len(rest))]; {
		case verb == "d" && precision < 0:
			b = strconv.AppendInt(b, truncate(number(l, l.Get(arg))), 10)
		case verb == "x" && precision < 0:
			b = strconv.AppendUint(b, uint64(truncate(number(l, l.Get(arg)))), 16)
		case verb == "s" && precision < 0:
			b = append(b, text(l, l.Get(arg))...)
		case verb == "e" || verb == "f" || verb == "g":
			if precision < 0 {
				precision = 6
			}
			b = appendNumber(b, number(l, l.Get(arg)), verb[0], precision)
		default:
			l.RaiseError("simredis lacks the format '%%%s'", spec)
		}
		b, arg = pad(b, start, width, spec[0] == '0' && rest[0] != 's'), arg+1
	}
}

// pad widens b[start:] from the left. Zeros go after a sign.
func pad(b []byte, start, width int, zeros bool) []byte {
	end, filler := start+width, byte(' ')
	if zeros {
		filler = '0'
		if b[start] == '-' {
			start++
		}
	}
	for len(b) < end {
		b = slices.Insert(b, start, filler)
	}
	return b
}
