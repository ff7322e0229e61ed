package transport

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseURL(t *testing.T) {
	tcp := dialer{network: "tcp"}
	for url, want := range map[string]target{
		"cache":                  {dialer: tcp, topology: "single", addrs: []string{"cache:6379"}},
		"[::1]:7000":             {dialer: tcp, topology: "single", addrs: []string{"[::1]:7000"}},
		"REDIS://:7000":          {dialer: tcp, topology: "single", addrs: []string{"localhost:7000"}},
		"rediss://u:p%40@h:1/2":  {dialer: dialer{"tcp", new(tls.Config), "u", "p@", 2}, topology: "single", addrs: []string{"h:1"}},
		"unix://:p@/r.sock?db=3": {dialer: dialer{"unix", nil, "", "p", 3}, topology: "single", addrs: []string{"/r.sock"}},
		"rediss+cluster://a:1?addr=b:2&addr=[::1]:3": {
			dialer: dialer{network: "tcp", tls: new(tls.Config)}, topology: "cluster", addrs: []string{"a:1", "b:2", "[::1]:3"},
		},
		"redis+sentinel://u:p@a/4?addr=b:2&master_name=main&sentinel_username=su&sentinel_password=sp": {
			dialer: dialer{"tcp", nil, "u", "p", 4}, topology: "sentinel", addrs: []string{"a:26379", "b:2"},
			masterName: "main", sentinelUser: "su", sentinelPassword: "sp",
		},
	} {
		got, err := parseURL(url)
		require.NoError(t, err, url)
		assert.Equal(t, want, got, url)
	}
}

func TestBadURLsNameTheCauseAndNotThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"\ufeff":                              "empty",
		"redis://":                            "HOST:PORT",
		"http://:hunter2@h":                   "scheme",
		"hunter2://x@h":                       "scheme",
		"redis://:hunter2%zz@h":               "percent-encode",
		"redis://:hunter2/x@h":                "percent-encode",
		"redis://u:1/hunter2@h":               "%2F",
		"redis://u:1#hunter2@h":               "percent-encode",
		"redis://u:1?hunter2@h":               "unknown parameter",
		"redis://:hunter2@h:70000":            "65535",
		"redis://:hunter2@h/-1":               "database",
		"redis://h?addr=g":                    "unknown parameter",
		"redis+cluster://a,b":                 "?addr=",
		"redis+cluster://a?addr=:hunter2@b:1": "HOST:PORT",
		"redis+cluster://a/1":                 "database 0",
		"redis+sentinel://:hunter2@a":         "master_name",
		"unix://redis.sock":                   "absolute path",
	} {
		_, err := parseURL(url)
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
