package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

var unprotected redistest.Security

func TestSentinelAutomaticFailover(t *testing.T) {
	play(t, func(t *testing.T) scene {
		d := redistest.StartSentinels(t, unprotected, 3)
		return scene{open: openURL(d.URL), inject: func(l *load) {
			d.Replica.CatchUp(d.Primary)
			d.Replica.Lag()
			l.flow()
			d.Primary.Kill()
			d.AwaitFailover()
		}}
	})
}

func TestSentinelPrimaryHangs(t *testing.T) {
	redistest.Long(t)
	play(t, func(t *testing.T) scene {
		d := redistest.StartSentinels(t, unprotected, 1)
		return scene{open: openURL(d.URL), inject: func(l *load) {
			d.Replica.CatchUp(d.Primary)
			d.Primary.Freeze()
			d.AwaitFailover()
			l.flow()
			d.Primary.Thaw()
		}}
	})
}

func TestSentinelManualFailover(t *testing.T) {
	play(t, func(t *testing.T) scene {
		d := redistest.StartSentinels(t, unprotected, 1)
		return scene{open: openURL(d.URL), inject: func(l *load) {
			d.Replica.CatchUp(d.Primary)
			redistest.Await(t, "the Sentinel to agree", func() bool {
				_, err := d.Watchers[0].Try("SENTINEL", "FAILOVER", "main")
				return err == nil
			})
			d.AwaitFailover()
			// With no Sentinel left to demote it, the old primary gives no error.
			d.Primary.Do("ACL", "SETUSER", "default", "-replicaof", "-slaveof")
			redistest.Await(t, "every host to leave the old primary", func() bool {
				before := d.Primary.Info("cmdstat_evalsha")
				l.flow()
				return d.Primary.Info("cmdstat_evalsha") == before
			})
		}}
	})
}

func TestSentinelWithTLSCredentialsAndBadAddresses(t *testing.T) {
	t.Parallel()
	sec := redistest.NewSecurity(t, "hunter2")
	d := redistest.StartSentinels(t, sec, 1)
	dead, hung := fmt.Sprint("127.0.0.1:", redistest.FreePort(t)), sec.Start(t)
	hung.Freeze()
	url := strings.Replace(d.URL, d.Watchers[0].Addr, dead, 1) + "&addr=" + hung.Addr + "&addr=" + d.Watchers[0].Addr
	g := newLoad(t, scene{open: openURL(url, redisid.WithTLS(sec.TLS))}).longLived(0)
	_, err := g.Next(ctx, "order")
	require.NoError(t, err)
	assert.Len(t, d.Primary.Keys("icr:order:????:??:??"), 1)

	for wrong, want := range map[[2]string]string{
		{"master_name=main", "master_name=other"}: `no Sentinel monitors "other"`,
		{"hunter2-sentinel", "hunter2-wrong"}:     "sentinel_password",
		{":hunter2@", ":hunter2-wrong@"}:          "check the user and password",
	} {
		_, err := redisid.Open(ctx, strings.Replace(d.URL, wrong[0], wrong[1], 1), redisid.WithTLS(sec.TLS))
		require.ErrorIs(t, err, redisid.ErrRefused)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
