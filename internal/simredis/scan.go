package simredis

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Keys and fields are listed in sorted order, so that a simulation repeats. A scan
// gives all in one page.

func (s *Server) matchKeys(r request) (any, error) {
	pattern, err := compileGlob(r.args[0])
	if err != nil {
		return nil, err
	}
	return s.keysMatching(pattern), nil
}

func (s *Server) scan(r request) (any, error) {
	if err := checkCursor(r.args[0]); err != nil {
		return nil, err
	}
	pattern, err := parseScanOptions(r.args[1:])
	if err != nil {
		return nil, err
	}
	return []any{"0", s.keysMatching(pattern)}, nil
}

func (s *Server) keysMatching(pattern *regexp.Regexp) []any {
	s.deleteExpired()
	reply := []any{}
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		if pattern.MatchString(key) {
			reply = append(reply, key)
		}
	}
	return reply
}

func (s *Server) hkeys(r request) (any, error) {
	reply := []any{}
	for _, field := range slices.Sorted(maps.Keys(r.hash)) {
		reply = append(reply, field)
	}
	return reply, nil
}

func (s *Server) hgetAll(r request) (any, error) { return pairsMatching(r.hash, anything), nil }

// hscan finds faults in Redis's order: the cursor, the key, and then the options.
func (s *Server) hscan(r request) (any, error) {
	if err := checkCursor(r.args[1]); err != nil {
		return nil, err
	}
	if !r.found {
		return []any{"0", []any{}}, nil
	}
	if r.hash == nil {
		return nil, errWrongType
	}
	pattern, err := parseScanOptions(r.args[2:])
	if err != nil {
		return nil, err
	}
	return []any{"0", pairsMatching(r.hash, pattern)}, nil
}

func pairsMatching(hash map[string]string, pattern *regexp.Regexp) []any {
	reply := []any{}
	for _, field := range slices.Sorted(maps.Keys(hash)) {
		if pattern.MatchString(field) {
			reply = append(reply, field, hash[field])
		}
	}
	return reply
}

func checkCursor(cursor string) error {
	if _, err := strconv.ParseUint(cursor, 10, 64); err != nil {
		return errors.New("ERR invalid cursor")
	}
	return nil
}

var anything = regexp.MustCompile("")

// parseScanOptions returns the pattern of MATCH, and only checks COUNT.
func parseScanOptions(options []string) (*regexp.Regexp, error) {
	glob := "*"
	for option := range slices.Chunk(options, 2) {
		switch {
		case len(option) < 2:
			return nil, errSyntax
		case strings.EqualFold(option[0], "MATCH"):
			glob = option[1]
		case strings.EqualFold(option[0], "COUNT"):
			count, err := parseInteger(option[1])
			if err != nil {
				return nil, err
			}
			if count < 1 {
				return nil, errSyntax
			}
		default:
			return nil, errSyntax
		}
	}
	return compileGlob(glob)
}

var globToken = regexp.MustCompile(`(?s)\\.|\[[^\]]+\]|.`)

// compileGlob knows *, ?, [set] and \, in patterns that are UTF-8.
func compileGlob(glob string) (*regexp.Regexp, error) {
	expression := globToken.ReplaceAllStringFunc(glob, func(token string) string {
		switch {
		case token == "*":
			return ".*"
		case token == "?":
			return "."
		case len(token) > 1 && token[0] == '[':
			return token
		case len(token) > 1 && token[0] == '\\':
			return regexp.QuoteMeta(token[1:])
		}
		return regexp.QuoteMeta(token)
	})
	pattern, err := regexp.Compile("(?s)^" + expression + "$")
	if err != nil {
		return nil, errors.New("ERR " + err.Error())
	}
	return pattern, nil
}
