package redisid_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

// The vectors were computed apart from this package, with Python's integers.
func TestDocumentedShardVectors(t *testing.T) {
	t.Parallel()
	doc, err := os.ReadFile("docs/storing.md")
	require.NoError(t, err)
	rows := regexp.MustCompile(`(?m)^\| -?\d+ \|.*`).FindAllString(string(doc), -1)
	require.Len(t, rows, 7)
	for _, row := range rows {
		var id redisid.ID
		_, err := fmt.Sscanf(row, "| %d", &id)
		require.NoError(t, err)
		assert.Equal(t, row, fmt.Sprintf("| %d | %d | %d | %d |", id, id.Shard(10), id.Shard(1024), id.Shard(1<<24)))
	}
}

func TestShardIsItsFormula(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 8))
	for range 10_000 {
		id, n := int64(random.Uint64())>>random.IntN(64), 1+random.Int64N(1<<24)>>random.IntN(25)
		want := big.NewInt(id)
		want.Abs(want).Exp(want, big.NewInt(3), nil).Mul(want, big.NewInt(1876969528)).Mod(want, big.NewInt(3037000493))
		require.EqualValues(t, want.Int64()%n, redisid.ID(id).Shard(int(n)), "%d of %d", id, n)
	}
}

// unevenness is chi-squared as a normal deviate (Wilson and Hilferty): chance seldom takes it past 5.
func unevenness(ids []redisid.ID, n int, shard func(redisid.ID, int) int) float64 {
	counts := make([]float64, n)
	for _, id := range ids {
		counts[shard(id, n)]++
	}
	chi, even, freedom := 0.0, float64(len(ids))/float64(n), float64(n-1)
	for _, count := range counts {
		chi += (count - even) * (count - even) / even
	}
	variance := 2 / (9 * freedom)
	return (math.Cbrt(chi/freedom) - 1 + variance) / math.Sqrt(variance)
}

func TestShardSpreadsEveryPattern(t *testing.T) {
	t.Parallel()
	const first, aDay = 678064255299223553, 86400
	random, patterns := rand.New(rand.NewPCG(9, 10)), map[string][]redisid.ID{}
	add := func(name string, nth func(i int64) int64) {
		ids := make([]redisid.ID, 30_000)
		for i := range ids {
			ids[i] = redisid.ID(nth(int64(i)))
		}
		patterns[name] = ids
	}
	for _, daily := range []int64{2, 10, 100, 5000, aDay} {
		gap := aDay / daily
		add(fmt.Sprint(daily, " a day, on the clock"), func(i int64) int64 { return (i/daily*aDay+i%daily*gap)<<32 | (i%daily + 1) })
		add(fmt.Sprint(daily, " a day, at random"), func(i int64) int64 {
			return (i/daily*aDay+i%daily*gap+random.Int64N(gap))<<32 | (i%daily + 1)
		})
	}
	strides := []int64{3, 10, 20, 100, 1000, 1e6, 1<<32 + 20, 1<<32 + 1024, 60<<32 + 1}
	for k := range 48 {
		strides = append(strides, 1<<k)
	}
	for _, stride := range strides {
		for _, from := range []int64{0, 1, first, math.MinInt64} {
			add(fmt.Sprint("from ", from, " by ", stride), func(i int64) int64 { return from + i*stride })
		}
	}
	for name, ids := range patterns {
		for _, n := range []int{2, 3, 7, 10, 16, 100, 256, 1000, 1024, 4096} {
			assert.Less(t, unevenness(ids, n, redisid.ID.Shard), 5.0, "%s, over %d shards", name, n)
		}
	}
	remainder := func(id redisid.ID, n int) int { return int(id % redisid.ID(n)) }
	assert.Greater(t, unevenness(patterns["100 a day, at random"], 1024, remainder), 100.0, "the measure can tell")
}

func TestShardRefusesBadCounts(t *testing.T) {
	t.Parallel()
	for _, n := range []int{math.MinInt, -1, 0, 1<<24 + 1} {
		assert.PanicsWithValue(t, fmt.Sprintf("redisid: Shard(%d): want from 1 to 16777216 shards", n), func() { redisid.ID(1).Shard(n) })
	}
}

func BenchmarkShard(b *testing.B) {
	b.ReportAllocs()
	for id := redisid.ID(678064255299223553); b.Loop(); id++ {
		id.Shard(1000)
	}
}
