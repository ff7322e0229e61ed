package redistest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"
)

// Follow makes s a replica of primary, and waits until it has caught up.
func (s *Server) Follow(primary *Server) {
	s.t.Helper()
	s.Do("REPLICAOF", "127.0.0.1", primary.Port)
	s.CatchUp(primary)
}

// CatchUp waits until the replica s has all that primary has now.
func (s *Server) CatchUp(primary *Server) {
	s.t.Helper()
	Await(s.t, "the replica to connect", func() bool {
		return s.Info("master_link_status") == "up" && s.Info("master_replid") == primary.Info("master_replid")
	})
	offset := func(of *Server) (n int64) {
		_, _ = fmt.Sscan(of.Info("master_repl_offset"), &n)
		return n
	}
	target := offset(primary)
	Await(s.t, "the replica to catch up", func() bool { return offset(s) >= target })
}

// Lag cuts the replica s off from its primary, until it is promoted.
func (s *Server) Lag() {
	s.t.Helper()
	s.Do("CONFIG", "SET", "masteruser", "nobody")
	s.Do("CONFIG", "SET", "masterauth", "wrong")
	s.Do("CLIENT", "KILL", "TYPE", "master")
}

// Promote makes the replica s a primary.
func (s *Server) Promote() {
	s.t.Helper()
	s.Do("REPLICAOF", "NO", "ONE")
}

// Sentinels is a primary and its replica under the name "main".
type Sentinels struct {
	URL              string
	Primary, Replica *Server
	Watchers         []*Server
}

// StartSentinels starts a primary, a replica and n Sentinels that know of each
// other. With a password, the Sentinels' own is that with "-sentinel" added.
func StartSentinels(t T, sec Security, n int) *Sentinels {
	t.Helper()
	d := &Sentinels{Primary: sec.Start(t), Replica: sec.Start(t)}
	d.Replica.Follow(d.Primary)
	config := fmt.Sprintf("sentinel monitor main 127.0.0.1 %d %d\nsentinel down-after-milliseconds main 1500\n"+
		"sentinel failover-timeout main 3000\n", d.Primary.Port, n/2+1)
	own, params := sec, "master_name=main"
	if sec.Password != "" {
		config += "sentinel auth-pass main " + sec.Password + "\n"
		own.Password += "-sentinel"
		params += "&sentinel_password=" + own.Password
	}
	if HideInfo {
		config += "sentinel rename-command main INFO " + d.Primary.info + "\n"
	}
	for range n {
		d.Watchers = append(d.Watchers, own.protect(newServer(t, nil)))
	}
	for _, s := range d.Watchers {
		file := filepath.Join(s.Dir, "sentinel.conf")
		require.NoError(t, os.WriteFile(file, []byte(config+d.introductions(s)), 0o600))
		s.args = append([]string{file, "--sentinel"}, s.args...)
		s.start()
	}
	for _, s := range d.Watchers {
		Await(t, "the Sentinels to meet", func() bool {
			return strings.HasSuffix(s.Info("master0"), fmt.Sprintf("slaves=1,sentinels=%d", n)) &&
				strings.Contains(s.Text("SENTINEL", "REPLICAS", "main"), "master-link-status ok")
		})
	}
	d.URL = sec.url("+sentinel", d.Watchers, params)
	return d
}

// introductions tells s of the other Sentinels, which would take two seconds to announce themselves.
func (d *Sentinels) introductions(s *Server) string {
	config := fmt.Sprintf("sentinel myid %040d\n", s.Port)
	for _, other := range d.Watchers {
		if other != s {
			config += fmt.Sprintf("sentinel known-sentinel main 127.0.0.1 %d %040d\n", other.Port, other.Port)
		}
	}
	return config
}

// AwaitFailover waits until every Sentinel names the replica as the primary.
func (d *Sentinels) AwaitFailover() {
	for _, s := range d.Watchers {
		Await(s.t, "the failover", func() bool {
			addr, _ := redis.Strings(s.Try("SENTINEL", "get-master-addr-by-name", "main"))
			return strings.Join(addr, ":") == d.Replica.Addr
		})
	}
}
