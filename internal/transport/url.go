package transport

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// topology is what the addresses of a URL lead to.
type topology string

const (
	single    topology = ""
	sharded   topology = "+sharded"
	clustered topology = "+cluster"
	monitored topology = "+sentinel"
)

// target is a parsed URL.
type target struct {
	dialer
	topology topology
	addrs    []string

	masterName    string
	sentinelLogin login
}

const urlForm = "redis://USER:PASSWORD@HOST:PORT/DB"

var (
	schemeForm       = regexp.MustCompile(`^(?:(?:redis|valkey)(s?)(\+sharded|\+cluster|\+sentinel)?|unix)$`)
	connectionString = regexp.MustCompile(`^[^@/]*[,; ]\s*\w+\s*=`)
)

// parseURL never quotes the URL in an error: in a mistyped one, any part may be
// the password.
func parseURL(raw string, base Options) (target, error) {
	switch raw = strings.Trim(raw, " \t\r\n\ufeff\"'"); {
	case raw == "":
		return target{}, errors.New("it is empty: write " + urlForm)
	case connectionString.MatchString(raw):
		return target{}, errors.New("it is a connection string: write " + urlForm + ", with rediss:// for ssl=true")
	case !strings.Contains(raw, "://"):
		raw = "redis://" + raw
	}
	u, err := url.Parse(raw)
	if err != nil || u.Fragment != "" {
		return target{}, errors.New("it is malformed: write " + urlForm + ", and percent-encode the password")
	}
	scheme := schemeForm.FindStringSubmatch(u.Scheme)
	if scheme == nil {
		return target{}, errors.New("its scheme must be unix, or redis, rediss, valkey or valkeys, alone or with +sentinel, +cluster or +sharded")
	}
	p, err := parseParams(u.RawQuery)
	if err = cmp.Or(err, p.checkValues()); err != nil {
		return target{}, err
	}

	t := target{dialer: dialer{Options: base, network: "tcp"}, topology: topology(scheme[2])}
	if password, ok := u.User.Password(); ok {
		t.login = login{user: u.User.Username(), password: password}
	} else if word := u.User.Username(); word != "" {
		t.login = login{password: word, isLoneWord: true}
	}
	if t.TLS, err = p.secure(base.TLS, scheme[1] != ""); err != nil {
		return target{}, err
	}
	db := p.take("db")
	if u.Scheme == "unix" {
		if u.Host != "" || u.Path == "" {
			return target{}, errors.New("it needs an absolute path: write unix:///path/to/redis.sock")
		}
		t.network, t.addrs = "unix", []string{u.Path}
	} else {
		db = cmp.Or(db, strings.Trim(u.Path, "/"))
		err = t.readServers(u.Host, p)
	}
	if err = cmp.Or(err, p.tune(&t.dialer), p.leftOver()); err != nil {
		return target{}, err
	}
	if t.db, err = strconv.Atoi(cmp.Or(db, "0")); err != nil || t.db < 0 {
		return target{}, errors.New("its database must be a number from 0; a / in a password is written %2F")
	}
	return t, nil
}

// readServers reads the addresses and what they lead to. go-redis and rueidis say that
// by parameters alone, so under a plain scheme those are read as theirs.
func (t *target) readServers(first string, p params) error {
	if t.topology == single && p.Has("master_name") {
		// go-redis gives the Sentinels the login before the @, and Redis the one in parameters.
		t.sentinelLogin, t.login = t.login, login{}
	}
	if t.topology == single && (p.Has("master_name") || p.Has("master_set")) {
		t.topology = monitored
	} else if t.topology == single && p.Has("addr") {
		t.topology = clustered
	}

	hosts, port := []string{first}, "6379"
	if t.topology == clustered || t.topology == monitored {
		hosts = append(hosts, p.Values["addr"]...)
		p.Del("addr")
	}
	if t.topology == monitored {
		port, t.masterName = "26379", cmp.Or(p.take("master_name"), p.take("master_set"))
		t.sentinelLogin = t.sentinelLogin.with(p.take("sentinel_username"), p.take("sentinel_password"))
		if t.masterName == "" {
			return errors.New("it needs ?master_name=NAME")
		}
	}
	name := cmp.Or((&url.URL{Host: first}).Hostname(), "localhost")
	for _, host := range hosts {
		addr, err := parseAddr(host, name, port)
		if err != nil {
			return err
		}
		t.addrs = append(t.addrs, addr)
	}
	return nil
}

func parseAddr(hostPort, defaultHost, defaultPort string) (string, error) {
	u := url.URL{Host: hostPort}
	port := cmp.Or(u.Port(), defaultPort)
	number, err := strconv.ParseUint(port, 10, 16)
	strayColon := strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(hostPort, "[")
	if err != nil || number == 0 || hostPort == "" || strayColon || strings.ContainsAny(hostPort, ",@ ") {
		return "", errors.New("each address must be one HOST:PORT, with a port from 1 to 65535; add more with ?addr=")
	}
	return net.JoinHostPort(cmp.Or(u.Hostname(), defaultHost), port), nil
}
