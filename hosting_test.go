package redisid_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func TestCredentialsAreAskedForAtEachDial(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	var generation, asked atomic.Int64
	rotate := func() {
		s.Do("ACL", "SETUSER", "app", "on", "resetpass", fmt.Sprint(">hunter", generation.Add(1)), "~*", "+@all")
		s.Do("CLIENT", "KILL", "USER", "app")
	}
	rotate()
	g := open(t, "nobody:stale@"+s.Addr, redisid.WithCredentials(func(context.Context) (string, string, error) {
		if asked.Add(1)%2 == 1 {
			return "", "", errors.New("NOAUTH the vault is busy") // the user's words are not Redis's
		}
		return "app", fmt.Sprint("hunter", generation.Load()), nil
	}))
	for range 3 {
		rotate()
		next(t, g, "order")
	}

	_, err := redisid.New(ctx, newPool(t, s.Addr), redisid.WithCredentials(func(context.Context) (_, _ string, _ error) { return }))
	assert.ErrorIs(t, err, redisid.ErrInvalid)
}

func TestOwnDiallerGetsTheURLsAddressAndTimeout(t *testing.T) {
	t.Parallel()
	s := redistest.Any(t)
	g := open(t, "redis://tunnel.invalid:1?family=4&dial_timeout=10s", redisid.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		deadline, _ := ctx.Deadline()
		assert.LessOrEqual(t, time.Until(deadline), 10*time.Second)
		assert.Equal(t, "tcp4 tunnel.invalid:1", network+" "+addr)
		return net.Dial("tcp", s.Addr)
	}))
	next(t, g, "order")
}

func TestTLSByURLAlone(t *testing.T) {
	t.Parallel()
	sec := redistest.NewHostedSecurity(t)
	s := sec.Start(t)
	s.Do("CONFIG", "SET", "tls-auth-clients", "yes")
	pem, err := os.ReadFile(sec.CertFile)
	require.NoError(t, err)
	saved := filepath.Join(t.TempDir(), "as saved.pem")
	require.NoError(t, os.WriteFile(saved, []byte("\ufeff"+strings.ReplaceAll(string(pem), "\n", " \r\n  ")), 0o600))
	base, file := "valkeys://"+s.Addr+"?", url.QueryEscape(saved)

	next(t, open(t, base+"tls_server_name=localhost&tls_ca_file="+file+"&tls_cert_file="+file+"&tls_key_file="+file), "order")
	next(t, open(t, base+"skip_verify=true&tls_cert_file="+file), "order")
	for _, params := range []string{"tls_cert_file=" + file, "tls_ca_file=" + file + "&tls_cert_file=" + file} {
		_, err := redisid.Open(ctx, base+params)
		require.ErrorIs(t, err, redisid.ErrRefused, params)
		assert.ErrorContains(t, err, "certificate")
	}
}

// serves shows that each call works for many names, and counts right.
func serves(t *testing.T, g *redisid.Generator, names ...string) {
	t.Helper()
	require.NoError(t, g.Ping(ctx))
	for i := range 30 {
		names = append(names, strings.Repeat("n", 1+i))
	}
	for i, name := range names {
		ids, err := g.NextN(ctx, name, 1+i)
		require.NoError(t, err, name)
		_, err = g.Buffer(name).Next(ctx)
		require.NoError(t, err, name)
		counts, err := g.Count(ctx, name, redisid.Year(g.Epoch().Time(ids[0]).Year()))
		require.NoError(t, err, name)
		assert.EqualValues(t, 1+i+20, counts.Reserved, name)

		require.NoError(t, g.CreateSequence(ctx, name, 0), name)
		assert.EqualValues(t, 1, nextValue(t, g.Sequence(name)), name)
	}
}

func TestTLSClusterThatAnnouncesAddresses(t *testing.T) {
	t.Parallel()
	sec := redistest.NewHostedSecurity(t)
	c := redistest.StartCluster(t, sec)
	serves(t, open(t, fmt.Sprint("rediss+cluster://localhost:", c.Primaries[0].Port, "?family=4"), redisid.WithTLS(sec.TLS), middayEpoch()))
}

func TestShardedServiceBehindOneEndpoint(t *testing.T) {
	t.Parallel()
	addr := redistest.StartSharded(t)
	_, err := redisid.Open(ctx, addr)
	assert.ErrorContains(t, err, "redis+sharded://")
	_, err = redisid.Open(ctx, "redis+cluster://"+addr)
	assert.ErrorContains(t, err, "redis+sharded://")
	serves(t, open(t, "redis+sharded://"+addr, middayEpoch()), "{shop}order", "a{b")
}

func TestTwemproxy(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"redis://", "redis+sharded://"} {
		serves(t, open(t, scheme+redistest.StartTwemproxy(t), middayEpoch()))
	}
}

// needsVersion skips a test of what older servers lack.
func needsVersion(t *testing.T, field string, major int) {
	var got int
	if _, _ = fmt.Sscanf(redistest.Start(t).Info(field), "%d", &got); got < major {
		t.Skipf("needs a server whose %s is %d or more", field, major)
	}
}

func TestClusterOfUnknownHosts(t *testing.T) {
	t.Parallel()
	needsVersion(t, "redis_version", 7)
	c := redistest.StartCluster(t, redistest.Security{}, "--cluster-preferred-endpoint-type", "hostname")
	require.Contains(t, c.Primaries[0].Text("CLUSTER", "SLOTS"), "[? ")
	g := open(t, c.URL, middayEpoch())
	serves(t, g)
	last, from := next(t, g, "order"), c.Owner("order")
	c.Migrate("order", from, c.Other(from), func() {})
	assert.Greater(t, next(t, g, "order"), last)
}

func TestClusterWithDatabases(t *testing.T) {
	t.Parallel()
	needsVersion(t, "valkey_version", 9)
	c := redistest.StartCluster(t, redistest.Security{}, "--cluster-databases", "4")
	serves(t, open(t, c.URL+"&db=3", middayEpoch()))
	assert.NotEmpty(t, c.Primaries[0].Info("db3"))
	assert.Empty(t, c.Primaries[0].Info("db0"))

	_, err := redisid.Open(ctx, c.URL+"&db=4")
	assert.ErrorIs(t, err, redisid.ErrRefused)
}

func TestStaleSentinelIsOutvoted(t *testing.T) {
	t.Parallel()
	// Two that know nothing of each other disagree for good, as one that is cut off does.
	stale, live := redistest.StartSentinels(t, redistest.Security{}, 1), redistest.StartSentinels(t, redistest.Security{}, 1)
	redistest.Await(t, "the Sentinel to agree", func() bool {
		_, err := live.Watchers[0].Try("SENTINEL", "FAILOVER", "main")
		return err == nil
	})
	redistest.Await(t, "the failover to end", func() bool { return strings.Contains(live.Watchers[0].Info("master0"), live.Replica.Addr) })

	// On a busy machine the stale one may be alone to answer the first look-up in time.
	reaches := func(url, name string) {
		g := open(t, url)
		redistest.Await(t, "the new primary to be chosen "+name, func() bool {
			next(t, g, name)
			return len(live.Replica.Keys("icr:"+name+":*")) > 0
		})
	}
	oneAgainstOne := stale.URL + "&addr=" + live.Watchers[0].Addr
	reaches(oneAgainstOne, "by epoch")
	live.Watchers[0].Do("ACL", "SETUSER", "default", "-@all", "+sentinel|get-master-addr-by-name")
	reaches(oneAgainstOne+"&addr="+redistest.NewProxy(t, live.Watchers[0].Addr).Addr, "by majority")
}
