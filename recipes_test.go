package redisid_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
	"github.com/redisid/redisid/redisidtest"
)

func setUpOrders(ctx context.Context, g *redisid.Generator, numbers *redisid.Numbers) error { // once, as a migration
	return g.CreateSequence(ctx, "order", 0, redisid.WithRate(100), redisid.WithMax(numbers.Max()))
}

func newOrderNumber(ctx context.Context, g *redisid.Generator, numbers *redisid.Numbers) (string, error) {
	value, err := g.Sequence("order").Next(ctx)
	if err != nil {
		return "", err
	}
	return numbers.Encode(value) // "34755040800"
}

// highest is SELECT COALESCE(MAX(number), 0) FROM tickets WHERE tenant = $1.
func nextTicket(ctx context.Context, g *redisid.Generator, tenant string, highest func() (int64, error)) (int64, error) {
	name := "ticket:" + tenant
	tickets := g.Sequence(name, redisid.WithBlockSize(1))
	if value, err := tickets.Next(ctx); !errors.Is(err, redisid.ErrNoSequence) {
		return value, err
	}
	after, err := highest()
	if err != nil {
		return 0, err
	}
	if value, err := tickets.Next(ctx); !errors.Is(err, redisid.ErrNoSequence) { // another host has made it meanwhile
		return value, err
	}
	if after == 0 { // the tenant's first
		err = g.CreateSequence(ctx, name, 0, redisid.WithRate(10))
	}
	if after > 0 || errors.Is(err, redisid.ErrSequenceBehind) { // Redis has lost it
		err = g.RestoreSequence(ctx, name, after, redisid.WithRate(10))
	}
	if err != nil && !errors.Is(err, redisid.ErrSequenceExists) { // another host was quicker
		return 0, err
	}
	return tickets.Next(ctx)
}

func mintForJob(ctx context.Context, url string, rows int) ([]redisid.ID, error) {
	g, err := redisid.Open(ctx, url, redisid.WithLazyConnect())
	if err != nil {
		return nil, err
	}
	defer g.Close()
	return g.NextN(ctx, "order", rows) // one round trip in all
}

// created is in order, and firstLive is the name's first minted ID.
func backfill(epoch redisid.Epoch, created []time.Time, firstLive redisid.ID) ([]redisid.ID, error) {
	ids := make([]redisid.ID, len(created))
	for i, t := range created {
		if !t.Before(epoch.Time(firstLive)) {
			return nil, fmt.Errorf("row %d is too new: mint its ID with Next", i)
		}
		id, err := epoch.IDAt(t, uint32(i+1)) // the row's place keeps a second's rows apart
		if err != nil {
			return nil, err
		}
		ids[i] = id
	}
	return ids, nil
}

var pastSnowflakes = redisid.WithEpoch(time.Date(2010, 11, 4, 0, 0, 0, 0, time.UTC))

func TestRecipesAreTestedAsTheyStand(t *testing.T) {
	t.Parallel()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	tests := read("recipes_test.go") + read("compare/recipes_test.go")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("docs/recipes.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.Contains(t, tests, block[1])
	}
}

func TestRecipeForOrderNumbers(t *testing.T) {
	t.Parallel()
	g, _ := redisidtest.New(t)
	numbers := newNumbers(t, "order", 11)
	require.NoError(t, setUpOrders(ctx, g, numbers))
	for _, want := range []string{"89668162746", "71480073855"} {
		text, err := newOrderNumber(ctx, g, numbers)
		require.NoError(t, err)
		assert.Equal(t, want, text)
	}
}

func TestRecipeForTickets(t *testing.T) {
	onFakeTime(t, time.Millisecond, func(t *testing.T, s *simulated) {
		hosts := []*redisid.Generator{s.open(t), s.open(t), s.open(t)}
		var table []int64
		take := func(host int) (int64, error) {
			return nextTicket(ctx, hosts[host], "acme", func() (int64, error) { return slices.Max(append([]int64{0}, table...)), nil })
		}
		table = gather(t, len(hosts), 4, take)
		assert.Equal(t, []int64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, table)

		time.Sleep(time.Hour)
		hosts[0] = s.open(t)
		_, err := s.Do(ctx, "", []string{"FLUSHALL"})
		require.NoError(t, err)
		later := gather(t, len(hosts), 4, take)
		requireDistinct(t, later)
		assert.Greater(t, later[0], int64(12))
	})
}

func TestRecipeForTicketsRestoresNoLiveSequence(t *testing.T) {
	t.Parallel()
	slow, server := redisidtest.New(t)
	quick := server.Open(t)
	second, err := nextTicket(ctx, slow, "acme", func() (int64, error) {
		require.NoError(t, quick.CreateSequence(ctx, "ticket:acme", 0, redisid.WithRate(50)))
		return quick.Sequence("ticket:acme", redisid.WithBlockSize(1)).Next(ctx)
	})
	require.NoError(t, err)
	assert.EqualValues(t, 2, second)
	info, err := slow.DescribeSequence(ctx, "ticket:acme")
	require.NoError(t, err)
	assert.EqualValues(t, 50, info.Rate, "which a restore would have set")
}

func TestRecipeForAShortProcess(t *testing.T) {
	t.Parallel()
	url := redistest.Any(t).URL()
	ids, err := mintForJob(ctx, url, 500)
	require.NoError(t, err)
	requireDistinct(t, ids)
	assert.EqualValues(t, 500, total(t, open(t, url), "order"))
}

func TestRecipeForABackfill(t *testing.T) {
	t.Parallel()
	start := time.Date(2018, 1, 1, 0, 0, 0, 0, time.UTC)
	g, server := redisidtest.New(t, redisid.WithEpoch(start))
	server.SetTime(noon)
	firstLive := next(t, g, "order")
	var created []time.Time
	for at := start; at.Before(noon); at = at.Add(day) {
		created = append(created, at, at)
	}
	ids, err := backfill(g.Epoch(), append(created, noon.Add(-1)), firstLive)
	require.NoError(t, err)
	requireDistinct(t, ids)
	assert.True(t, slices.IsSorted(append(ids, firstLive)))

	_, err = backfill(g.Epoch(), []time.Time{noon}, firstLive)
	require.ErrorContains(t, err, "too new")
	_, err = backfill(utc, created, firstLive)
	assert.ErrorIs(t, err, redisid.ErrInvalid, "the default epoch is too late for 2018")
}

func TestRecipeForSnowflakes(t *testing.T) {
	t.Parallel()
	g, server := redisidtest.New(t, pastSnowflakes)
	for _, year := range []int{2026, 2050, 2078} {
		at := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		server.SetTime(at)
		const twitterEpoch = 1288834974657
		highest := (at.Add(time.Hour).UnixMilli()-twitterEpoch+1)<<22 - 1
		assert.Greater(t, int64(next(t, g, "order")), highest)
	}
}
