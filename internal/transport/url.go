package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// target is a parsed URL.
type target struct {
	dialer
	topology string
	addrs    []string

	masterName, sentinelUser, sentinelPassword string
}

type scheme struct {
	topology, network, port string
	params                  []string
}

var schemes = map[string]scheme{
	"redis":          {"single", "tcp", "6379", []string{"db"}},
	"unix":           {"single", "unix", "", []string{"db"}},
	"redis+cluster":  {"cluster", "tcp", "6379", []string{"addr"}},
	"redis+sentinel": {"sentinel", "tcp", "26379", []string{"addr", "db", "master_name", "sentinel_username", "sentinel_password"}},
}

// parseURL never quotes the URL in an error: in a mistyped one, any part may be
// the password.
func parseURL(raw string) (target, error) {
	raw = strings.Trim(raw, " \t\r\n\ufeff")
	if raw == "" {
		return target{}, errors.New("it is empty: write redis://HOST:PORT")
	}
	if !strings.Contains(raw, "://") {
		raw = "redis://" + raw
	}
	u, err := url.Parse(raw)
	if err != nil || u.Fragment != "" {
		return target{}, errors.New("it is malformed: write redis://USER:PASSWORD@HOST:PORT/DB, and percent-encode the password")
	}
	plain := strings.Replace(u.Scheme, "rediss", "redis", 1)
	s, known := schemes[plain]
	if !known {
		return target{}, errors.New("its scheme must be redis, rediss, unix, redis[s]+sentinel or redis[s]+cluster")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return target{}, errors.New("its parameters are malformed: percent-encode their values")
	}
	for name := range query {
		if !slices.Contains(s.params, name) {
			return target{}, fmt.Errorf("it has an unknown parameter: %s takes only %s", u.Scheme, strings.Join(s.params, ", "))
		}
	}

	t := target{
		dialer:           dialer{network: s.network},
		topology:         s.topology,
		masterName:       query.Get("master_name"),
		sentinelUser:     query.Get("sentinel_username"),
		sentinelPassword: query.Get("sentinel_password"),
	}
	if plain != u.Scheme {
		t.tls = new(tls.Config)
	}
	if password, ok := u.User.Password(); ok {
		t.user, t.password = u.User.Username(), password
	} else {
		t.password = u.User.Username() // as redis-cli reads it
	}
	if s.topology == "sentinel" && t.masterName == "" {
		return target{}, errors.New("it needs ?master_name=NAME")
	}

	db := query.Get("db")
	if s.network == "unix" {
		if u.Host != "" || u.Path == "" {
			return target{}, errors.New("it needs an absolute path: write unix:///path/to/redis.sock")
		}
		t.addrs = []string{u.Path}
	} else {
		db = cmp.Or(db, strings.Trim(u.Path, "/"))
		for _, host := range append([]string{u.Host}, query["addr"]...) {
			addr, err := parseAddr(host, s.port)
			if err != nil {
				return target{}, err
			}
			t.addrs = append(t.addrs, addr)
		}
	}
	if t.db, err = strconv.Atoi(cmp.Or(db, "0")); err != nil || t.db < 0 {
		return target{}, errors.New("its database must be a number from 0; a / in a password is written %2F")
	}
	if s.topology == "cluster" && t.db != 0 {
		return target{}, errors.New("a Cluster has only database 0")
	}
	return t, nil
}

func parseAddr(hostPort, defaultPort string) (string, error) {
	u := url.URL{Host: hostPort}
	port := cmp.Or(u.Port(), defaultPort)
	number, err := strconv.ParseUint(port, 10, 16)
	strayColon := strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(hostPort, "[")
	if err != nil || number == 0 || hostPort == "" || strayColon || strings.ContainsAny(hostPort, ",@ ") {
		return "", errors.New("each address must be one HOST:PORT, with a port from 1 to 65535; add more with ?addr=")
	}
	return net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), port), nil
}
