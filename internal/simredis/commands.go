package simredis

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

var commands map[string]*command

// EVAL refers back to the table, so it cannot be a plain initializer.
func init() {
	commands = map[string]*command{
		"EVAL":     {2, many, 0, scripts, "", (*Server).eval},
		"EVALSHA":  {2, many, 0, scripts, "", (*Server).evalSHA},
		"SCRIPT":   {1, 2, 0, scripts, "", (*Server).scriptFlush},
		"FLUSHALL": {0, 1, 0, writes, "", (*Server).flushAll},
		"TIME":     {0, 0, 0, reads, "", (*Server).time},
		"INFO":     {0, many, 0, reads, "", (*Server).info},
		"KEYS":     {1, 1, 0, reads, "", (*Server).matchKeys},
		"SCAN":     {1, many, 0, reads, "", (*Server).scan},
		"DEL":      {1, many, many, writes, "", (*Server).del},
		"EXISTS":   {1, many, many, reads, "", (*Server).exists},
		"TYPE":     {1, 1, 1, reads, "", (*Server).typeOf},
		"TTL":      {1, 1, 1, reads, "", (*Server).ttl},
		"EXPIREAT": {2, 2, 1, writes, "", (*Server).expireAt},
		"PERSIST":  {1, 1, 1, writes, "", (*Server).persist},
		"GET":      {1, 1, 1, reads, "string", (*Server).get},
		"MGET":     {1, many, many, reads, "", (*Server).mget},
		"SET":      {2, many, 1, grows, "", (*Server).set},
		"INCR":     {1, 1, 1, grows, "string", (*Server).incr},
		"INCRBY":   {2, 2, 1, grows, "string", (*Server).incrBy},
		"DECRBY":   {2, 2, 1, grows, "string", (*Server).decrBy},
		"HGET":     {2, 2, 1, reads, "hash", (*Server).hget},
		"HMGET":    {2, many, 1, reads, "hash", (*Server).hmget},
		"HEXISTS":  {2, 2, 1, reads, "hash", (*Server).hexists},
		"HLEN":     {1, 1, 1, reads, "hash", (*Server).hlen},
		"HKEYS":    {1, 1, 1, reads, "hash", (*Server).hkeys},
		"HGETALL":  {1, 1, 1, reads, "hash", (*Server).hgetAll},
		"HSCAN":    {2, many, 1, reads, "", (*Server).hscan},
		"HINCRBY":  {3, 3, 1, grows, "", (*Server).hincrBy},
		"HSET":     {3, many, 1, grows, "hash", (*Server).hset},
		"HDEL":     {2, many, 1, writes, "hash", (*Server).hdel},
	}
}

var (
	errNotInteger = errors.New("ERR value is not an integer or out of range")
	errOverflow   = errors.New("ERR increment or decrement would overflow")
	errSyntax     = errors.New("ERR syntax error")
)

// parseInteger is as strict as Redis: no plus sign, leading zero or minus zero.
func parseInteger(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || (text != "0" && strings.TrimPrefix(text, "-")[0] < '1') {
		return 0, errNotInteger
	}
	return n, nil
}

func (s *Server) flushAll(request) (any, error) {
	clear(s.keys)
	return status("OK"), nil
}

func (s *Server) time(request) (any, error) {
	if s.lua54 != nil {
		return []any{s.now.Unix(), s.now.UnixMilli() % 1000 * 1000}, nil
	}
	return []any{strconv.FormatInt(s.now.Unix(), 10), strconv.Itoa(s.now.Nanosecond() / 1000)}, nil
}

func (s *Server) info(r request) (any, error) {
	wants := func(section string) bool {
		return len(r.args) == 0 || slices.ContainsFunc(r.args, func(arg string) bool { return strings.EqualFold(arg, section) })
	}
	sections := make([]string, 0, 2)
	if wants("server") {
		sections = append(sections, s.serverInfo())
	}
	if wants("replication") {
		sections = append(sections, s.replicationInfo())
	}
	return strings.Join(sections, "\r\n"), nil
}

func (s *Server) del(r request) (any, error) {
	var deleted int64
	for _, key := range r.args {
		if _, found := s.lookup(key); found {
			delete(s.keys, key)
			deleted++
		}
	}
	return deleted, nil
}

func (s *Server) exists(r request) (any, error) {
	var existing int64
	for _, key := range r.args {
		if _, found := s.lookup(key); found {
			existing++
		}
	}
	return existing, nil
}

func (s *Server) typeOf(r request) (any, error) {
	if !r.found {
		return status("none"), nil
	}
	return status(r.kind()), nil
}

func (s *Server) ttl(r request) (any, error) {
	if !r.found {
		return int64(-2), nil
	} else if r.expires == 0 {
		return int64(-1), nil
	}
	return (r.expires - s.now.UnixMilli() + 500) / 1000, nil
}

func (s *Server) expireAt(r request) (any, error) {
	second, err := parseInteger(r.args[1])
	switch {
	case err != nil:
		return nil, err
	case second > math.MaxInt64/1000 || second < math.MinInt64/1000:
		return nil, errors.New("ERR invalid expire time in 'expireat' command")
	case !r.found:
		return int64(0), nil
	case second <= s.now.Unix():
		delete(s.keys, r.args[0])
	default:
		r.expires = second * 1000
		s.keys[r.args[0]] = r.entry
	}
	return int64(1), nil
}

func (s *Server) persist(r request) (any, error) {
	if r.expires == 0 {
		return int64(0), nil
	}
	r.expires = 0
	s.keys[r.args[0]] = r.entry
	return int64(1), nil
}

func (s *Server) get(r request) (any, error) {
	if !r.found {
		return nil, nil
	}
	return r.text, nil
}

func (s *Server) mget(r request) (any, error) {
	reply := make([]any, len(r.args))
	for i, key := range r.args {
		if e, found := s.lookup(key); found && e.hash == nil {
			reply[i] = e.text
		}
	}
	return reply, nil
}

func (s *Server) set(r request) (any, error) {
	e := entry{text: r.args[1]}
	if options := r.args[2:]; len(options) > 0 {
		if len(options) != 2 || !strings.EqualFold(options[0], "EX") {
			return nil, errSyntax
		}
		seconds, err := parseInteger(options[1])
		if err != nil {
			return nil, err
		} else if seconds <= 0 || seconds >= math.MaxInt64/1000-s.now.Unix() {
			return nil, errors.New("ERR invalid expire time in 'set' command")
		}
		e.expires = s.now.UnixMilli() + seconds*1000
	}
	s.keys[r.args[0]] = e
	return status("OK"), nil
}

func (s *Server) incr(r request) (any, error) { return s.add(r, 1) }

func (s *Server) incrBy(r request) (any, error) {
	by, err := parseInteger(r.args[1])
	if err != nil {
		return nil, err
	}
	return s.add(r, by)
}

func (s *Server) decrBy(r request) (any, error) {
	by, err := parseInteger(r.args[1])
	if err != nil {
		return nil, err
	} else if by == math.MinInt64 {
		return nil, errors.New("ERR decrement would overflow")
	}
	return s.add(r, -by)
}

func (s *Server) add(r request, by int64) (any, error) {
	if !r.found {
		r.text = "0"
	}
	n, err := parseInteger(r.text)
	if err != nil {
		return nil, err
	} else if overflows(n, by) {
		return nil, errOverflow
	}
	r.text = strconv.FormatInt(n+by, 10)
	s.keys[r.args[0]] = r.entry
	return n + by, nil
}

func overflows(n, by int64) bool { return (n+by < n) != (by < 0) }

func (s *Server) hexists(r request) (any, error) {
	if _, found := r.hash[r.args[1]]; found {
		return int64(1), nil
	}
	return int64(0), nil
}

func (s *Server) hlen(r request) (any, error) { return int64(len(r.hash)), nil }

// hincrBy checks the increment before the key's type, as Redis does.
func (s *Server) hincrBy(r request) (any, error) {
	by, err := parseInteger(r.args[2])
	if err != nil {
		return nil, err
	}
	if r.found && r.hash == nil {
		return nil, errWrongType
	}
	value, found := r.hash[r.args[1]]
	if !found {
		value = "0"
	}
	n, err := parseInteger(value)
	if err != nil {
		return nil, errors.New("ERR hash value is not an integer")
	}
	if overflows(n, by) {
		return nil, errOverflow
	}
	r.args = []string{r.args[0], r.args[1], strconv.FormatInt(n+by, 10)}
	_, err = s.hset(r)
	return n + by, err
}

func (s *Server) hget(r request) (any, error) {
	if value, found := r.hash[r.args[1]]; found {
		return value, nil
	}
	return nil, nil
}

func (s *Server) hmget(r request) (any, error) {
	reply := make([]any, len(r.args)-1)
	for i, field := range r.args[1:] {
		if value, found := r.hash[field]; found {
			reply[i] = value
		}
	}
	return reply, nil
}

func (s *Server) hset(r request) (any, error) {
	if len(r.args)%2 == 0 {
		return nil, errArity("hset")
	}
	if !r.found {
		r.hash = map[string]string{}
		s.keys[r.args[0]] = r.entry
	}
	before := len(r.hash)
	for i := 1; i < len(r.args); i += 2 {
		r.hash[r.args[i]] = r.args[i+1]
	}
	return int64(len(r.hash) - before), nil
}

func (s *Server) hdel(r request) (any, error) {
	before := len(r.hash)
	for _, field := range r.args[1:] {
		delete(r.hash, field)
	}
	if len(r.hash) == 0 {
		delete(s.keys, r.args[0])
	}
	return int64(before - len(r.hash)), nil
}
