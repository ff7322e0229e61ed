package simredis

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// matcher matches a Lua pattern without compiling it, which gopher-lua does at
// every call. It lacks %b, %f and back references.
type matcher struct {
	l        *lua.LState
	subject  string
	captures [32]struct{ start, end int }
	opened   int
}

const unclosed, position = -1, -2 // as the end of a capture

func find(l *lua.LState) int {
	m := matcher{l: l, subject: l.CheckString(1)}
	start, end := m.search(l.CheckString(2), m.origin(), lua.LVAsBool(l.Get(4)))
	if end < 0 {
		return push(l, lua.LNil)
	}
	return push(l, lua.LNumber(start+1)) + push(l, lua.LNumber(end)) + m.pushCaptures()
}

func match(l *lua.LState) int {
	m := matcher{l: l, subject: l.CheckString(1)}
	start, end := m.search(l.CheckString(2), m.origin(), false)
	if end < 0 {
		return push(l, lua.LNil)
	}
	return m.pushMatch(start, end)
}

func gmatch(l *lua.LState) int {
	subject, pattern, from := l.CheckString(1), l.CheckString(2), 0
	if strings.HasPrefix(pattern, "^") { // here it is no anchor
		pattern = "%" + pattern
	}
	return push(l, l.NewFunction(func(l *lua.LState) int {
		m := matcher{l: l, subject: subject}
		start, end := m.search(pattern, from, false)
		if end < 0 {
			return 0
		}
		from = max(end, start+1)
		return m.pushMatch(start, end)
	}))
}

func (m *matcher) pushMatch(start, end int) int {
	if m.opened == 0 {
		return push(m.l, lua.LString(m.subject[start:end]))
	}
	return m.pushCaptures()
}

func (m *matcher) pushCaptures() int {
	for _, c := range m.captures[:m.opened] {
		switch c.end {
		case unclosed:
			m.l.RaiseError("unfinished capture")
		case position:
			m.l.Push(lua.LNumber(c.start + 1))
		default:
			m.l.Push(lua.LString(m.subject[c.start:c.end]))
		}
	}
	return m.opened
}

// origin returns where argument 3 says to start.
func (m *matcher) origin() int {
	from := m.l.OptInt(3, 1)
	if from < 0 {
		from += len(m.subject) + 1
	}
	return min(max(from-1, 0), len(m.subject))
}

// search returns the first match at or after from, or an end of -1.
func (m *matcher) search(pattern string, from int, plain bool) (start, end int) {
	start = from
	prefix := pattern // what every match starts with
	if !plain {
		if rest, anchored := strings.CutPrefix(pattern, "^"); anchored {
			return start, m.match(start, rest)
		} else if special := strings.IndexAny(pattern, "$%()*+-.?["); special >= 0 {
			prefix = pattern[:max(special-1, 0)]
		}
	}
	for ; start <= len(m.subject); start++ {
		skip := strings.Index(m.subject[start:], prefix)
		if skip < 0 {
			break
		}
		start += skip
		if end = m.match(start+len(prefix), pattern[len(prefix):]); end >= 0 {
			return start, end
		}
	}
	return 0, -1
}

// match returns where a match that starts at i ends, or -1.
func (m *matcher) match(i int, pattern string) int {
	switch {
	case pattern == "", pattern == "$" && i == len(m.subject):
		return i
	case pattern == "$":
		return -1
	case pattern[0] == '(':
		c, rest := &m.captures[m.opened], pattern[1:]
		c.start, c.end = i, unclosed
		if strings.HasPrefix(rest, ")") {
			c.end, rest = position, rest[1:]
		}
		m.opened++
		if i = m.match(i, rest); i < 0 {
			m.opened--
		}
		return i
	case pattern[0] == ')':
		for n := m.opened - 1; n >= 0; n-- {
			if c := &m.captures[n]; c.end == unclosed {
				c.end = i
				if i = m.match(i, pattern[1:]); i < 0 {
					c.end = unclosed
				}
				return i
			}
		}
		m.l.RaiseError("invalid pattern capture")
	}

	item, rest := m.cutItem(pattern)
	fewest, most, lazy := 1, 1, false
	if rest != "" && strings.IndexByte("*+-?", rest[0]) >= 0 {
		if rest[0] != '+' {
			fewest = 0
		}
		if rest[0] != '?' {
			most = len(m.subject)
		}
		lazy, rest = rest[0] == '-', rest[1:]
	}
	run := 0
	for run < most && i+run < len(m.subject) && itemHas(item, m.subject[i+run]) {
		run++
	}
	for n := run; n >= fewest; n-- {
		taken := n
		if lazy {
			taken = run - n
		}
		if end := m.match(i+taken, rest); end >= 0 {
			return end
		}
	}
	return -1
}

// cutItem splits off what matches one byte: a byte, a class or a set.
func (m *matcher) cutItem(pattern string) (item, rest string) {
	last := 0
	switch pattern[0] {
	case '%':
		if last = 1; len(pattern) > 1 && (pattern[1] == 'b' || pattern[1] == 'f' || isDigit(pattern[1])) {
			m.l.RaiseError("simredis lacks the pattern '%s'", pattern[:2])
		}
	case '[':
		first := len(pattern) - len(strings.TrimPrefix(pattern[1:], "^"))
		for last = first; last < len(pattern) && (last == first || pattern[last] != ']'); last++ {
			if pattern[last] == '%' {
				last++
			}
		}
	}
	if last >= len(pattern) {
		m.l.RaiseError("malformed pattern")
	}
	return pattern[:last+1], pattern[last+1:]
}

func itemHas(item string, c byte) bool {
	switch item[0] {
	case '%':
		return classHas(item[1], c)
	case '[':
		set, negated := strings.CutPrefix(item[1:len(item)-1], "^")
		return setHas(set, c) != negated
	}
	return item[0] == '.' || item[0] == c
}

func setHas(set string, c byte) (has bool) {
	for set != "" && !has {
		switch {
		case set[0] == '%' && len(set) > 1:
			has, set = classHas(set[1], c), set[2:]
		case len(set) > 2 && set[1] == '-':
			has, set = set[0] <= c && c <= set[2], set[3:]
		default:
			has, set = set[0] == c, set[1:]
		}
	}
	return has
}

// classes holds each class as a set. Its capital is the complement.
var classes = [256]string{
	'a': "a-zA-Z", 'c': "\x00-\x1f\x7f", 'd': "0-9", 'l': "a-z", 'p': "!-/:-@[-`{-~",
	's': " \t-\r", 'u': "A-Z", 'w': "0-9a-zA-Z", 'x': "0-9a-fA-F", 'z': "\x00",
}

func classHas(class, c byte) bool {
	const lower = 'a' - 'A'
	if set := classes[class|lower]; set != "" {
		return setHas(set, c) == (class&lower != 0)
	}
	return class == c
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
