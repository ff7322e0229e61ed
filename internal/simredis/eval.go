package simredis

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// script is Lua that a Server has loaded.
type script struct {
	source, sha string
	run         runner // nil until it is compiled
}

type runner func(keys, argv []string) (any, error)

func digest(source string) string {
	sum := sha1.Sum([]byte(source))
	return hex.EncodeToString(sum[:])
}

func (s *Server) eval(r request) (any, error) {
	return s.runScript(&script{source: r.args[0], sha: digest(r.args[0])}, r.args[1:])
}

func (s *Server) evalSHA(r request) (any, error) {
	loaded := s.scripts[strings.ToLower(r.args[0])]
	if loaded == nil {
		return nil, errors.New("NOSCRIPT No matching script. Please use EVAL.") //nolint:revive,staticcheck // Redis's text
	}
	return s.runScript(loaded, r.args[1:])
}

func (s *Server) scriptFlush(r request) (any, error) {
	if !strings.EqualFold(r.args[0], "FLUSH") {
		return nil, fmt.Errorf("ERR unknown subcommand '%s'", r.args[0])
	}
	clear(s.scripts)
	return status("OK"), nil
}

// runScript takes the number of keys, the keys and ARGV.
func (s *Server) runScript(sc *script, args []string) (any, error) {
	keys, err := parseInteger(args[0])
	switch {
	case err != nil:
		return nil, err
	case keys < 0:
		return nil, errors.New("ERR Number of keys can't be negative")
	case keys >= int64(len(args)):
		return nil, errors.New("ERR Number of keys can't be greater than number of args")
	}
	if sc.run == nil {
		sc.run, err = s.load(sc)
		if err != nil {
			return nil, fmt.Errorf("ERR Error compiling script (new function): %w", err)
		}
		s.scripts[sc.sha] = sc
	}
	return sc.run(args[1:1+keys], args[1+keys:])
}

func (s *Server) load(sc *script) (runner, error) {
	source := sc.source
	if s.rewrite != nil {
		source = s.rewrite(source)
	}
	if s.lua54 != nil {
		return s.lua54.load(sc.sha, source)
	}
	if s.lua == nil {
		s.lua = newInterpreter(s)
	}
	return s.lua.load(sc.sha, source)
}

func (s *Server) forgetCompiled() {
	for _, loaded := range s.scripts {
		loaded.run = nil
	}
}

// session is one run of a script.
type session struct {
	server *Server
	keys   []string
	wrote  bool
}

var errUndeclared = errors.New("not in KEYS")

// execute runs a command for the script.
func (s *session) execute(words []string) (any, error) {
	if len(words) == 0 {
		return nil, errors.New("ERR Please specify at least one argument for this redis lib call")
	}
	c, args := s.server.command(words[0]), words[1:]
	switch {
	case c == nil:
		return nil, errors.New("ERR Unknown Redis command called from script")
	case !c.takes(args):
		return nil, errors.New("ERR Wrong number of args calling Redis command from script")
	case c.effect == scripts:
		return nil, errors.New("ERR This Redis command is not allowed from script")
	}
	for _, key := range args[:min(c.keys, len(args))] {
		if !slices.Contains(s.keys, key) {
			return nil, fmt.Errorf("ERR Script attempted to access key '%s', which is %w", key, errUndeclared)
		}
	}
	reply, err := s.server.execute(c, args, s.wrote)
	s.wrote = s.wrote || c.effect == writes || (c.effect == grows && err == nil)
	return reply, err
}
