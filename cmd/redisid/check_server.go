package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/transport"
)

// server is one primary, or all that are behind one endpoint.
type server struct {
	*session
	deployment *admin.Deployment
	addr       string // on Cluster
	slot       int
}

// examine asks the library whether it would mint there. Nothing else can fail: the rest is advice.
func (s server) examine() []finding {
	err := s.ping()
	findings := []finding{{s.addr, "minting", fine, "would work", ""}}
	if err != nil {
		findings[0].Status, findings[0].Found = failure, err.Error()
		if transport.Code(err) == "" && !errs.Lasting(err) {
			return findings // it does not answer
		}
	}
	for _, c := range []struct {
		name string
		run  func() (finding, error)
	}{
		{"version", s.version}, {"role", s.role}, {"eviction", s.eviction}, {"persistence", s.persistence}, {"round trip", s.roundTrip},
	} {
		f, err := c.run()
		if err != nil {
			f = unknown(err)
		}
		f.Server, f.Check = s.addr, c.name
		findings = append(findings, f)
	}
	return findings
}

func (s server) ping() error {
	if s.addr == "" {
		return s.deployment.Upgrader.Meet(s.ctx, s.deployment.Direct.Ping(s.ctx))
	}
	direct := s.deployment.Direct
	return cmp.Or(s.deployment.Upgrader.Meet(s.ctx, direct.PingSlot(s.ctx, s.slot)), direct.Epoch.CheckClock(direct.Clock.Now()))
}

func found(s status, what, advice string) finding {
	return finding{Status: s, Found: what, Advice: advice}
}

func unknown(err error) finding {
	if transport.Code(err) == "NOPERM" {
		return found(warning, "unknown: this user may not look", "Grant it the operator's rule in docs/operations.md.")
	}
	return found(warning, "unknown: "+err.Error(), "")
}

// key leads to the server.
func (s server) key() string { return s.deployment.Layout.Scratch(keys.TagForSlot(s.slot)) }

func (s server) do(command, arg string) (any, error) {
	return s.deployment.Transport.Do(s.ctx, flight.Command{Key: s.key(), Name: command, Args: []any{arg}})
}

func (s server) info(section string) (map[string]string, error) {
	text, err := redis.String(s.do("INFO", section))
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	return fields, err
}

func (s server) version() (finding, error) {
	info, err := s.info("server")
	if version := info["valkey_version"]; version != "" {
		return found(fine, "Valkey "+version, ""), err
	}
	version := make([]int, 2)
	if _, _ = fmt.Sscanf(info["redis_version"], "%d.%d", &version[0], &version[1]); slices.Compare(version, []int{6, 2}) < 0 {
		return found(warning, "Redis "+info["redis_version"], "Upgrade: redisid is tested from 6.2 on."), err
	}
	return found(fine, "Redis "+info["redis_version"], ""), err
}

func (s server) role() (finding, error) {
	info, err := s.info("replication")
	if info["role"] != "master" {
		return found(warning, cmp.Or(strings.Replace(info["role"], "slave", "a replica", 1), "not reported"),
			"Point the URL at the primary, or use redis+sentinel://."), err
	}
	return found(fine, "primary, replicas: "+info["connected_slaves"], ""), err
}

func (s server) eviction() (finding, error) {
	info, err := s.info("memory")
	switch policy := info["maxmemory_policy"]; {
	case info["maxmemory"] == "0":
		return found(fine, "no memory limit", ""), err
	case strings.HasPrefix(policy, "allkeys"):
		return found(warning, policy, "IDs stay unique, but sequences and counts can be evicted. Set maxmemory-policy noeviction."), err
	default:
		return found(fine, policy, ""), err
	}
}

func (s server) persistence() (finding, error) {
	info, err := s.info("persistence")
	switch {
	case info["rdb_last_bgsave_status"] == "err" || info["aof_last_write_status"] == "err":
		return found(warning, "the last write to disk failed", "See Redis's log."), err
	case info["aof_enabled"] != "1":
		return found(warning, "no append-only file", "IDs stay unique, but a crash can lose sequences and counts. Set appendonly yes."), err
	}
	return found(fine, "append-only file", ""), err
}

func (s server) roundTrip() (finding, error) {
	samples := make([]time.Duration, 11)
	for i := range samples {
		start := time.Now()
		if _, err := s.do("EXISTS", s.key()); err != nil {
			return finding{}, err
		}
		samples[i] = time.Since(start).Round(time.Microsecond)
	}
	slices.Sort(samples)
	median := samples[len(samples)/2]
	if median > 5*time.Millisecond {
		return found(warning, median.String(), "Each Next takes this long. Use a Buffer, or a nearer server."), nil
	}
	return found(fine, median.String(), ""), nil
}
