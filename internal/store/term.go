package store

import (
	"strings"
	"time"

	"github.com/redisid/redisid/internal/report"
	"github.com/redisid/redisid/internal/transport"
)

// Side is a state hash's part in a move: see scripts/include/term.lua.
type Side string

// The sides.
const (
	NoSide  Side = "none"
	Low     Side = "low"
	High    Side = "high"
	Both    Side = "both"
	Retired Side = "retired"
)

// Term is a stretch of one history of the data: see scripts/include/term.lua.
type Term struct {
	Era, Offset, Opens, Resets int64
	Side                       Side
}

func parseTerm(text string) (Term, error) {
	r := reader{rest: text, separator: "."}
	return Term{r.number(), r.number(), r.number(), r.number(), Side(r.text())}, r.end()
}

func (t Term) String() string {
	return strings.Join([]string{text(t.Era), text(t.Offset), text(t.Opens), text(t.Resets), string(t.Side)}, ".")
}

// Header is the first line of a reply about a term.
type Header struct {
	Now           int64
	Term          string // "" if there is none yet
	Second, Calls int64
	Cause         report.Recovery // why the call started the term, or ""
	Replaced      string
}

func (s *Store) readHeader(r *reader) Header {
	line := words(r.text())
	h := Header{line.number(), line.optional(), line.number(), line.number(), report.Recovery(line.optional()), line.optional()}
	r.fail(line.end())
	if r.err != nil {
		return Header{}
	}
	s.Clock.Hear(h.Now)
	return h
}

// moreThanAny is a number of calls that no term has served.
const moreThanAny = 1 << 53

// Memory is the latest that a host has seen of one state hash. It is not safe for concurrent use.
type Memory struct {
	Shunning
	text          string
	boxed         any // the text
	term          Term
	second, calls int64
}

// Term returns the term that m knows, or "".
func (m *Memory) Term() string { return m.text }

// Second returns the latest second that m knows.
func (m *Memory) Second() int64 { return m.second }

// Doubt has the next call start a new term, because this one has lost writes.
func (m *Memory) Doubt() { m.calls = moreThanAny }

// Learn takes in a reply, and reports whether its IDs may be used. They may not if a reply
// that overtook it has shown a later term, a second of another term that is as late, or a loss.
func (m *Memory) Learn(h Header) bool {
	if h.Term == m.text {
		m.Answered(h.Replaced)
		m.second, m.calls = max(m.second, h.Second), max(m.calls, h.Calls)
		return m.calls != moreThanAny
	}
	term, err := parseTerm(h.Term)
	isReset := term.Resets > m.term.Resets
	isLater := term.Resets == m.term.Resets && term.Era > m.term.Era && h.Second > m.second
	if err != nil || (m.text != "" && !isReset && !isLater) {
		return false
	}
	m.Answered(h.Replaced)
	m.text = strings.Clone(h.Term)
	m.boxed, m.term, m.second, m.calls = m.text, term, h.Second, h.Calls
	return true
}

func (m *Memory) appendArgs(args []any) []any {
	if m.text == "" {
		return append(args, "", "", "", m.arg())
	}
	return append(args, m.boxed, m.second, m.calls, m.arg())
}

// A failover can be called off, and then the old primary is the right one again.
// It is shunned only this long without word from its successor.
const shunLimit = 2 * time.Second

// Shunning keeps a host off a primary that it knows was replaced. It is not safe for concurrent use.
type Shunning struct {
	replaced any // a string, or nil
	since    time.Time
}

// Answered takes in a reply, and the primary that it says was replaced, if any.
func (s *Shunning) Answered(replaced string) {
	s.since = time.Time{}
	if known, _ := s.replaced.(string); replaced != "" && replaced != known {
		s.replaced = strings.Clone(replaced)
	}
}

// IsReplaced reports whether err is that of a server which the caller shuns.
func IsReplaced(err error) bool { return transport.Code(err) == "REPLACED" }

// Failed takes in a call's error.
func (s *Shunning) Failed(err error) {
	switch {
	case !IsReplaced(err):
	case s.since.IsZero():
		s.since = time.Now()
	case time.Since(s.since) > shunLimit:
		s.replaced = nil
	}
}

func (s *Shunning) arg() any {
	if s.replaced == nil {
		return ""
	}
	return s.replaced
}
