package transport

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseURL(t *testing.T) {
	plain, secure := dialer{network: "tcp"}, dialer{network: "tcp", Options: Options{TLS: new(tls.Config)}}
	as := func(d dialer, user, password string, db int) dialer {
		d.login, d.db = login{user: user, password: password}, db
		return d
	}
	h := []string{"h:6379"}
	sentinels := target{dialer: as(plain, "u", "p", 4), topology: monitored, addrs: []string{"a:26379", "b:2"}, masterName: "main", sentinelLogin: login{user: "su", password: "sp"}}
	for url, want := range map[string]target{
		"h":                      {dialer: plain, addrs: h},
		`"valkey://h"`:           {dialer: plain, addrs: h},
		"[::1]:7000":             {dialer: plain, addrs: []string{"[::1]:7000"}},
		"REDIS://:7000":          {dialer: plain, addrs: []string{"localhost:7000"}},
		"valkeys://u:p%40@h/2":   {dialer: as(secure, "u", "p@", 2), addrs: h},
		"redis://h?ssl=True":     {dialer: secure, addrs: h},
		"redis://u@h?password=p": {dialer: as(plain, "u", "p", 0), addrs: h},
		"redis://h?password=p":   {dialer: as(plain, "", "p", 0), addrs: h},
		"redis+sharded://h":      {dialer: plain, topology: sharded, addrs: h},
		"valkey+cluster://h/3":   {dialer: as(plain, "", "", 3), topology: clustered, addrs: h},
		"unix://:p@/r.sock?db=3": {dialer: as(dialer{network: "unix"}, "", "p", 3), addrs: []string{"/r.sock"}},

		"redis://h?protocol=3&pool_size=20&read_timeout=2s&client_name=a%40b&family=0": {dialer: plain, addrs: h},
		"redis://h?family=6&dial_timeout=3":                                            {dialer: dialer{network: "tcp6", timeout: 3 * time.Second}, addrs: h},
		"rediss://h?ssl_cert_reqs=required&dial_timeout=0":                             {dialer: secure, addrs: h},
		"rediss://h?skip_verify=true&skip_verify=true&tls_server_name=n":               {dialer: dialer{network: "tcp", Options: Options{TLS: &tls.Config{InsecureSkipVerify: true, ServerName: "n"}}}, addrs: h},
		"rediss+cluster://a:1?addr=b:2&addr=[::1]:3":                                   {dialer: secure, topology: clustered, addrs: []string{"a:1", "b:2", "[::1]:3"}},
		"redis://a:1?addr=:2":                                                          {dialer: plain, topology: clustered, addrs: []string{"a:1", "a:2"}},
		"redis://u:@h?unstable_resp3=true&pool_size=1&pool_size=2&client_name=":        {dialer: as(plain, "u", "", 0), addrs: h},
		"rediss://h?tls_verify_node_host=true":                                         {dialer: dialer{network: "tcp", Options: secure.Options, wantsOwnName: true}, addrs: h},
		"redis://a:1?addr=b:2":                                                         {dialer: plain, topology: clustered, addrs: []string{"a:1", "b:2"}},

		"redis+sentinel://u:p@a/4?addr=b:2&master_name=main&sentinel_username=su&sentinel_password=sp": sentinels,
		"redis://su:sp@a/4?addr=b:2&master_name=main&username=u&password=p":                            sentinels, // go-redis
		"redis://u:p@a/4?addr=b:2&master_set=main&sentinel_username=su&sentinel_password=sp":           sentinels, // rueidis
	} {
		got, err := parseURL(url, Options{})
		require.NoError(t, err, url)
		assert.Equal(t, want, got, url)
	}
}

func TestBadURLsNameTheCauseAndNotThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"\ufeff":                                        "empty",
		"redis://":                                      "HOST:PORT",
		"http://:hunter2@h":                             "scheme",
		"hunter2://x@h":                                 "scheme",
		"redis://:hunter2%zz@h":                         "percent-encode",
		"redis://:hunter2/x@h":                          "percent-encode",
		"redis://u:1/hunter2@h":                         "%2F",
		"redis://u:1#hunter2@h":                         "percent-encode",
		"redis://u:1?hunter2@h":                         "unknown parameter",
		"redis://:hunter2@h:70000":                      "65535",
		"redis://:hunter2@h/-1":                         "database",
		"redis+sharded://h?addr=g":                      "does not take: addr",
		"redis://h?dial_timout=1s":                      "dial_timout",
		"redis://u:1?a=hunter2@h":                       "not shown",
		"redis://u:1?hunter2":                           "unknown parameter",
		"redis://h?dial_timeout=hunter2":                "dial_timeout must be",
		"redis://h?family=5":                            "0, 4 or 6",
		"redis://h?skip_verify=true":                    "rediss",
		"rediss://h?skip_verify=hunter2":                "true or false",
		"rediss://h?ssl_cert_reqs=none":                 "skip_verify=true",
		"rediss://h?skip_verify=":                       "go-redis reads as false and rueidis as true",
		"rediss://h?skip_verify":                        "go-redis reads as false and rueidis as true",
		"rediss://h?skip_verify=true&skip_verify=false": "skip_verify different values",
		"redis://h?db=1&db=2":                           "db different values",
		"redis://h?password=hunter2&password=b":         "password different values",
		"redis://h?password=":                           "password is empty",
		"redis://h?ssl=":                                "ssl is empty",
		"redis://h/1?db=":                               "db is empty",
		"rediss://h?tls_ca_file=":                       "tls_ca_file is empty",
		"rediss://h?ssl=false":                          "turns it off",
		"redis://h?master_name=a&master_set=b":          "give one",
		"rediss://h?tls_key_file=hunter2":               "cannot be read",
		"rediss://h?tls_ca_file=url.go":                 "no certificate",
		"rediss://h?tls_cert_file=url.go":               "no pair",
		"h:6380,password=hunter2@/=,ssl=True":           "connection string: write redis://USER",
		"Host=h;Password=hunter2":                       "connection string",
		"rediss://h:6380,password=hunter2":              "redis://USER",
		"redis+cluster://a,b":                           "?addr=",
		"redis+cluster://a?addr=:hunter2@b:1":           "HOST:PORT",
		"redis+sentinel://:hunter2@a":                   "master_name",
		"unix://redis.sock":                             "absolute path",
	} {
		_, err := parseURL(url, Options{})
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
