package faults

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

// serverStories say which servers are refused, and which count as a new primary.
var serverStories = map[string]func(*lab){
	"no TIME": func(l *lab) {
		l.server.Do("ACL", "SETUSER", "default", "-time")
		l.host().refused(redisid.ErrRefused, "TIME in scripts")
	},
	"INFO denied": func(l *lab) {
		l.server.Do("ACL", "SETUSER", "default", "-info")
		l.host().refused(redisid.ErrRefused, "+info")
	},
	"INFO without a replid": func(l *lab) {
		l.server.RestartWithoutInfo("--rename-command", "ECHO", "INFO")
		l.host().refused(redisid.ErrRefused, "no master_replid")
	},
	"replid of zeros": func(l *lab) {
		l.server.RestartWithoutInfo("--rename-command", "GETEX", "INFO")
		l.server.Do("SET", "replication", "role:master\r\nmaster_replid:"+strings.Repeat("0", 40))
		l.host().refused(redisid.ErrRefused, "master_replid of zeros")
	},
	"fixed addresses": func(l *lab) {
		l.server.FixAddresses()
		l.server.RestartWithoutInfo()
		l.host().refused(redisid.ErrRefused, "not randomised")
	},
	"writable replica": func(l *lab) {
		replica, h := l.replica("--replica-read-only", "no"), l.host()
		h.mint()
		replica.CatchUp(l.server)
		h.on(replica).refused(redisid.ErrUnavailable, "replica")
	},
	"replaced primary": func(l *lab) {
		successor, h := l.replica(), l.host()
		successor.Promote()
		h.on(successor).mint()
		h.on(l.server).refused(redisid.ErrUnavailable, "taken over")
	},
	"backup": func(l *lab) {
		h := l.host().create(0)
		h.mint()
		l.server.Backup()
		require.EqualValues(l, 2, h.mint().Sequence())
		require.EqualValues(l, 1, h.value())
	},
	"crash": crash,
	"crash without INFO": func(l *lab) {
		l.server.Do("SAVE")
		l.server.RestartWithoutInfo()
		crash(l)
	},
	"crash with run_id denied": func(l *lab) {
		l.server.Do("SAVE")
		for range 3 {
			l.server.Restart()
			l.server.Do("ACL", "SETUSER", "default", "-info", "+info|replication")
			l.step(10 * time.Millisecond)
			h := l.host()
			h.mintN("user", 1)
			l.server.Do("SAVE")
			h.mint()
		}
		require.Regexp(l, `^3\.`, l.server.Text("HGET", "icr:state", "term"), "a term for each start")
	},
	"failover and back": func(l *lab) {
		other, h := l.replica(), l.host()
		h.mint()
		other.CatchUp(l.server)
		other.Promote()
		h.mint()
		l.follow(l.server, other)
		l.server.Promote()
		l.host().mint()
	},
}

func crash(l *lab) {
	h := l.host().create(0)
	h.mint()
	l.server.Do("SAVE")
	lost := l.host()
	lost.mint()
	lost.value()
	l.step(10 * time.Millisecond)
	l.server.Restart()
	h.mint()
	h.afterSkip()
}
