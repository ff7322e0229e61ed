package compare_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/redistest"
)

const (
	aDay         = 24 * time.Hour
	leastOffset  = 1 << 29
	namesCommand = "`redisid upgrade`"
)

// upgrading is a site that goes from an old release to today's tree.
type upgrading struct {
	*site
	old, current build
}

// TestUpgrade has the real hosts and commands of format 1 write the data.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	current := buildNew(t)
	stories := map[string]func(*testing.T, upgrading){
		"healthy data":      healthyData,
		"data after faults": dataAfterFaults,
		"hosts migrate":     hostsMigrate,
		"busy fleet":        busyFleet,
		"move":              oldMove,
	}
	for _, commit := range []string{firstRelease, lastOfFormat1} {
		old := buildOld(t, commit)
		for name, story := range stories {
			for topology, isCluster := range map[string]bool{"single": false, "Cluster": true} {
				if name == "move" && commit == firstRelease {
					continue
				}
				t.Run(fmt.Sprint(commit, "/", topology, "/", name), func(t *testing.T) {
					t.Parallel()
					story(t, upgrading{startSite(t, isCluster), old, current})
				})
			}
		}
	}
}

// hasLedgers reports whether the old release keeps copies of its counts, and has repairs and limits.
func (u upgrading) hasLedgers() bool { return u.old.name != firstRelease }

// days returns a name's count for each recorded day of the year.
func (u upgrading) days(r build, name string, flags ...string) map[string]int64 {
	var counts struct{ Days map[string]*int64 }
	out := u.run(r, append([]string{"count", name, "2031", "--json"}, flags...)...)
	require.NoError(u.t, json.Unmarshal([]byte(out), &counts), out)
	days := map[string]int64{}
	for date, count := range counts.Days {
		if count != nil {
			days[date] = *count
		}
	}
	require.NotEmpty(u.t, days, name)
	return days
}

func second(id redisid.ID) int64 { return int64(id) >> 32 }

func healthyData(t *testing.T, u upgrading) {
	flags := map[string][]string{
		"order": nil, "a}b {c": nil, "{tag}x": nil, "name:kept:é *\n": nil,
		"east":    {"--epoch", "2022-01-01+13:00"},
		"west":    {"--epoch", "2020-01-01-05:00"},
		"forever": {"--retention", "forever"},
		"long":    {"--retention", "2000d"},
	}
	u.run(u.old, "sequence", "create", "order")
	u.run(u.old, "sequence", "create", "ticket", "--after", "1000")
	if u.hasLedgers() {
		u.run(u.old, "sequence", "alter", "ticket", "--rate", "100", "--max", "2000000000")
	}
	last := map[string]redisid.ID{}
	for range 2 {
		u.stepClock(aDay)
		u.startHost(u.old, kinds...).stop() // which leaves IDs unused
		for name, its := range flags {
			last[name] = u.mint(u.old, name, its...)
		}
	}
	lastValue := u.values(u.old, "ticket")
	days := map[string]map[string]int64{}
	for name, its := range flags {
		days[name] = u.days(u.old, name, its...)
	}
	if u.hasLedgers() {
		require.NotEmpty(t, u.onKeys("icr:*:2031:05:1?*", "DEL"))
	}

	before := u.digest()
	assert.Contains(t, u.run(u.current, "upgrade", "--dry-run"), "sequences: 2\nWould upgrade")
	for _, command := range []string{"list", "count order", "check", "sequence show ticket", "repair reset order --dry-run"} {
		assert.Contains(t, u.refuses(u.current, strings.Fields(command)...), namesCommand, command)
	}
	require.Equal(t, before, u.digest())

	u.run(u.current, "upgrade")
	assert.Equal(t, []string{"2"}, u.formats())
	assert.Contains(t, u.refuses(u.old, "next", "order"), "has format 2")
	assert.Contains(t, u.refuses(u.old, "sequence", "next", "ticket"), "has format 2")
	assert.Contains(t, u.refuses(u.current, "next", "east"), "2022-01-01+13:00")
	for name, its := range flags {
		assert.Equal(t, days[name], u.days(u.current, name, its...), name)
		id := u.mint(u.current, name, its...)
		assert.Greater(t, id, last[name], name)
		assert.Equal(t, last[name].Sequence()+3, id.Sequence(), "%s goes on with its count and offset", name)
		assert.Equal(t, u.isCluster(), id.Sequence() > leastOffset, name)
	}

	listing, err := u.open().List(ctx)
	require.NoError(t, err)
	assert.Len(t, listing.Names, len(flags))
	assert.Empty(t, listing.Damaged)
	ticket := listing.Sequences[1]
	assert.False(t, ticket.Pending)
	assert.GreaterOrEqual(t, ticket.Counter, lastValue)
	assert.Equal(t, ticket.Counter+3, u.values(u.current, "ticket"))
	if u.hasLedgers() {
		assert.Equal(t, []int64{100, 2000000000}, []int64{ticket.Rate, ticket.Max})
	} else {
		assert.EqualValues(t, math.MaxInt64, ticket.Max)
	}

	// Hosts with the default retention keep to the longer ones.
	u.stepClock(aDay)
	u.mint(u.current, "forever")
	u.mint(u.current, "long")
	assert.Equal(t, []any{int64(-1)}, u.onKeys("icr:*forever*:05:20", "TTL"))
	assert.InDelta(t, 2000.5*aDay.Seconds(), u.onKeys("icr:*long*:05:20", "TTL")[0], 1000)
}

func dataAfterFaults(t *testing.T, u upgrading) {
	restart := func() {
		u.doAll("SAVE")
		u.crash()
	}
	u.run(u.old, "sequence", "create", "ticket")
	u.mint(u.old, "order")
	restart()
	order := u.mint(u.old, "order")
	require.Greater(t, order.Sequence(), uint32(leastOffset))
	lastValue := u.values(u.old, "ticket")

	u.stepClock(3 * aDay)
	ahead, reset := u.mint(u.old, "ahead"), u.mint(u.old, "reset")
	u.stepClock(-3 * aDay)
	var reEpoched redisid.ID
	if u.hasLedgers() {
		u.run(u.old, "repair", "reset", "reset")
		reEpoched = u.mint(u.old, "epoch", "--epoch", "2020-01-01")
		u.run(u.old, "repair", "epoch", "epoch", "2020-01-02")
	}
	days := u.days(u.old, "order")
	restart()

	u.upgradeWithInterruptions()
	assert.Equal(t, []string{"2"}, u.formats())
	assert.Equal(t, days, u.days(u.current, "order"))
	id := u.mint(u.current, "order")
	assert.Greater(t, id, order)
	assert.Greater(t, id.Sequence()-order.Sequence(), uint32(1<<28), "the restart has started a term")
	assert.Greater(t, u.mint(u.current, "ahead"), ahead)
	ticket, err := u.open().DescribeSequence(ctx, "ticket")
	require.NoError(t, err)
	assert.True(t, ticket.Pending)
	assert.Positive(t, ticket.Skip)
	assert.Greater(t, u.values(u.current, "ticket"), lastValue+ticket.Skip)
	if !u.hasLedgers() {
		return
	}

	assert.Greater(t, u.mint(u.current, "epoch", "--epoch", "2020-01-02"), reEpoched)
	_, _ = u.try(u.current, "repair", "reset", "epoch") // on Cluster there is nothing to take back
	assert.Greater(t, u.mint(u.current, "epoch", "--epoch", "2020-01-02"), reEpoched, "no reset undoes a change of epoch")

	// The clock comes to the day that the reset gave up, and its key is gone.
	u.stepClock(3 * aDay)
	require.NotEmpty(t, u.onKeys("icr:*reset*:05:20", "DEL"))
	assert.GreaterOrEqual(t, second(u.mint(u.current, "reset")), second(reset))
	assert.EqualValues(t, 6, u.days(u.current, "reset")["2031-05-20"])
}

// upgradeWithInterruptions cuts an upgrade short after one command, then after two, and so on until it ends.
func (u upgrading) upgradeWithInterruptions() {
	client, closeClient := clients["go-redis"](u.t, u.servers[0].Addr, u.isCluster())
	defer closeClient()
	var left atomic.Int64
	left.Store(math.MaxInt64)
	send := client.Do
	client.Do = func(ctx context.Context, key string, args []string) (any, error) {
		if left.Add(-1) < 0 {
			return nil, errors.New("NOPERM from here on")
		}
		return send(ctx, key, args)
	}
	g, err := redisid.Borrow(ctx, client, redisid.WithLazyConnect(), redisid.WithTimeout(redistest.Patience))
	require.NoError(u.t, err)
	defer g.Close()

	upgrader := admin.Of(g).Upgrader
	survey, err := upgrader.Survey(ctx)
	require.NoError(u.t, err)
	for n := int64(1); ; n++ {
		left.Store(n)
		err := upgrader.Run(ctx, survey)
		if err == nil {
			return
		}
		require.ErrorContains(u.t, err, "from here on")
	}
}

func hostsMigrate(t *testing.T, u upgrading) {
	u.run(u.old, "sequence", "create", "order")
	u.startHost(u.old, kinds...).stop()
	u.doAll("SAVE")

	const hostRule = "+evalsha +eval +time +info +hmget +hgetall +hset +hincrby +hdel +incrby +ttl +expireat +mget +exists +get +set"
	as := func(rule string) *site {
		u.doAll("ACL", toAny("SETUSER app reset on >secret ~icr:* ~ids_* ~ids:* +cluster|slots "+rule)...)
		limited := *u.site
		limited.url = strings.Replace(u.url, "://", "://app:secret@", 1)
		return &limited
	}
	before := u.digest()
	rules := []string{hostRule, hostRule + " +scan", hostRule + " +scan +hscan -hincrby"}
	if u.isCluster() {
		rules = rules[:1] // each survey there takes a call for each slot
	}
	for _, rule := range rules {
		_, err := as(rule).open(redisid.WithLazyConnect()).Next(ctx, "order")
		assert.ErrorIs(t, err, redisid.ErrRefused, rule)
		assert.ErrorContains(t, err, namesCommand, rule)
	}
	if !u.isCluster() {
		_, err := redisid.Open(ctx, as(hostRule+" -hgetall -hincrby -hdel").url)
		assert.ErrorContains(t, err, namesCommand, "with the rights of format 1")
	}
	require.Equal(t, before, u.digest())
	u.mint(u.old, "order")

	// Each kind of call may be the first to meet it.
	entitled := as(hostRule + " +scan +hscan")
	var hosts sync.WaitGroup
	ids := make([]redisid.ID, 2)
	var value int64
	for _, call := range []func(*redisid.Generator) error{
		func(g *redisid.Generator) (err error) { ids[0], err = g.Next(ctx, "order"); return err },
		func(g *redisid.Generator) (err error) { ids[1], err = g.Buffer("order").Next(ctx); return err },
		func(g *redisid.Generator) (err error) { value, err = g.Sequence("order").Next(ctx); return err },
	} {
		g := entitled.open(redisid.WithLazyConnect())
		hosts.Go(func() { assert.NoError(t, errors.Join(call(g), g.Close())) })
	}
	hosts.Wait()
	u.note("Next", "ID of order", int64(ids[0]))
	u.note("Buffer", "ID of order", int64(ids[1]))
	u.note("Sequence", "value of order", value)
	assert.Equal(t, []string{"2"}, u.formats())

	// A host that runs through a crash to format 1 migrates that too.
	survivor := u.startHost(u.current, kinds...)
	u.crash()
	survivor.flow()
	survivor.stop()
	assert.NotContains(t, survivor.printed(), "refused")
	if u.isCluster() {
		return // where Open and Ping read no name's hash
	}

	u.crash()
	u.open()
	assert.Equal(t, []string{"2"}, u.formats())
	u.mint(u.current, "order")
	u.values(u.current, "order")

	u.crash()
	require.NoError(t, u.open(redisid.WithLazyConnect()).Ping(ctx))
	assert.Equal(t, []string{"2"}, u.formats())
	u.mint(u.current, "order")
}

func toAny(words string) (args []any) {
	for word := range strings.FieldsSeq(words) {
		args = append(args, word)
	}
	return args
}

func busyFleet(t *testing.T, u upgrading) {
	u.run(u.old, "sequence", "create", "order")
	u.mint(u.old, "quiet")
	isKeptOut := func(h *host) {
		out := u.refuses(u.current, "next", "quiet")
		assert.Contains(t, out, namesCommand)
		assert.Contains(t, out, "hosts of an earlier release are using it")
		h.flow()
		h.stop()
		assert.NotContains(t, h.printed(), "refused")
		assert.Equal(t, []string{"1"}, u.formats())
	}
	isKeptOut(u.startHost(u.old, "sequence-small"))
	isKeptOut(u.startHost(u.old, "next"))

	old := u.startHost(u.old, kinds...)
	u.doAll("SAVE")
	upgradeUnderLoad := func() {
		u.run(u.current, "upgrade")
		current := u.startHost(u.current, kinds...)
		old.await(1, "refused next", "refused nextn", "refused buffer-small", "refused sequence-small")
		current.flow()
		current.stop()
		assert.NotContains(t, current.printed(), "refused")
	}
	upgradeUnderLoad()

	// The old host has outlived the new format.
	u.crash()
	old.flow()
	upgradeUnderLoad()
	old.stop()
}

func oldMove(t *testing.T, u upgrading) {
	to := upgrading{startSite(t, false), u.old, u.current}
	to.taken = u.taken
	for _, server := range append(to.servers, u.servers...) {
		server.SetClock(siteStart.Add(time.Minute))
	}
	u.run(u.old, "sequence", "create", "ticket")
	u.mint(u.old, "order")
	u.values(u.old, "ticket")

	u.run(u.old, "move", "start", "--to", to.url)
	for _, side := range []upgrading{u, to} {
		assert.Contains(t, side.refuses(u.current, "upgrade"), "middle of a move")
		assert.Contains(t, side.refuses(u.current, "next", "order"), "middle of a move")
		side.mint(u.old, "order")
		side.values(u.old, "ticket")
	}
	days := u.days(u.old, "order")
	u.run(u.old, "move", "finish", "--to", to.url)

	arrived := to.days(u.old, "order")
	to.run(u.current, "upgrade")
	assert.Equal(t, arrived, to.days(u.current, "order"))
	to.mint(u.current, "order")
	lastValue := to.values(u.current, "ticket")

	isRetired := func() {
		for _, command := range []string{"next order", "next new", "sequence next ticket"} {
			assert.Contains(t, u.refuses(u.current, strings.Fields(command)...), "retired by", command)
		}
	}
	isRetired()
	u.run(u.current, "upgrade")
	isRetired()
	assert.Equal(t, days, u.days(u.current, "order"))

	assert.Contains(t, u.run(u.current, "move", "abandon", "--yes"), `Sequence "ticket" stops`)
	u.mint(u.current, "order")
	assert.Contains(t, u.refuses(u.current, "sequence", "next", "ticket"), "restore")
	u.run(u.current, "sequence", "restore", "ticket", "--after", fmt.Sprint(lastValue), "--max", "9000000000000000")
	u.values(u.current, "ticket")
}
