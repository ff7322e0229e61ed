// Package simredis is a Redis inside the process, for simulations. It runs real
// Lua scripts, and has no goroutines, timers or sockets.
package simredis

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
)

// Server is one Redis. It is safe for concurrent use.
type Server struct {
	clock func() time.Time

	mu     sync.Mutex
	random *rand.Rand
	now    time.Time // read once for each command, so it stands still in a script
	keys   map[string]entry

	runID, address      string
	replID, predecessor string
	refusal             string
	infoHidden          bool

	scripts map[string]*script // by SHA-1
	rewrite func(source string) string
	lua     *interpreter
	lua54   *lua54 // takes the place of lua, unless nil
}

// New returns an empty primary. Its identities follow from seed, so give each
// Server its own.
func New(clock func() time.Time, seed uint64) *Server {
	s := &Server{clock: clock, random: rand.New(rand.NewPCG(seed, 0))}
	s.Restart(Data{})
	return s
}

// Do runs one command, as redisid.Client.Do does. A reply is an int64, a string,
// nil, or []any of those.
func (s *Server) Do(ctx context.Context, _ string, args []string) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.clock()
	reply, err := s.dispatch(args)
	if text, ok := reply.(status); ok {
		return string(text), nil
	}
	return reply, err
}

// Snapshot returns a copy of all keys, after deleting those that have expired.
func (s *Server) Snapshot() Data {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.clock()
	s.deleteExpired()
	return Data{fork(s.keys)}
}

// Load replaces the keys of the running process.
func (s *Server) Load(data Data) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = fork(data.keys)
}

// Restart makes s a new process that holds data, with no predecessor or scripts.
// What Refuse, HideInfo and Rewrite have set stays.
func (s *Server) Restart(data Data) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys, s.scripts = fork(data.keys), map[string]*script{}
	s.runID = s.drawID()
	s.address = fmt.Sprintf("function: 0x56%010x", s.random.Uint64N(1<<40))
	s.beginHistory(noReplID)
}

// Promote makes s the successor of another primary, holding data.
func (s *Server) Promote(of *Server, data Data) {
	of.mu.Lock()
	predecessor := of.replID
	of.mu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = fork(data.keys)
	s.beginHistory(predecessor)
}

// ChangeReplID changes the replid and loses nothing, as a first replica does.
func (s *Server) ChangeReplID() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beginHistory(noReplID)
}

// Refuse fails writes with the given error, until it is given "". As in Redis, OOM
// spares the writes that need no memory, and a script that has made one.
func (s *Server) Refuse(err string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = err
}

// HideInfo makes INFO an unknown command.
func (s *Server) HideInfo() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.infoHidden = true
}

// Rewrite has every script, loaded or not, pass through f before it is compiled.
// Its SHA-1 stays that of the original.
func (s *Server) Rewrite(f func(source string) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rewrite = f
	s.forgetCompiled()
}

var noReplID = strings.Repeat("0", 40)

func (s *Server) beginHistory(predecessor string) {
	s.replID = s.drawID()
	s.predecessor = predecessor
}

func (s *Server) serverInfo() string {
	const common = "# Server\r\nredis_version:7.0.15\r\n"
	if s.lua54 != nil {
		return common
	}
	return common + "run_id:" + s.runID + "\r\n"
}

func (s *Server) replicationInfo() string {
	const common = "# Replication\r\nrole:master\r\nconnected_slaves:0\r\nmaster_replid:"
	if s.lua54 != nil {
		return common + s.replID + "\r\n"
	}
	return common + s.replID + "\r\nmaster_replid2:" + s.predecessor + "\r\n"
}

func (s *Server) drawID() string {
	return fmt.Sprintf("%016x%016x%08x", s.random.Uint64(), s.random.Uint64(), s.random.Uint32())
}
