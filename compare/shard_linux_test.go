package compare_test

import (
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

func TestDocumentedShardInPostgres(t *testing.T) {
	t.Parallel()
	doc, err := os.ReadFile("../docs/storing.md")
	require.NoError(t, err)
	expression := regexp.MustCompile("```sql\n(ABS[^`]+)").FindSubmatch(doc)
	require.NotNil(t, expression)

	const largestRemainder = 3037000492
	ids, random := []int64{0, largestRemainder, -largestRemainder, math.MaxInt64, math.MinInt64}, rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		ids = append(ids, int64(random.Uint64())>>random.IntN(64))
	}
	_, db := startPostgres(t)
	rows, err := db.Query("SELECT id, n, "+string(expression[1])+" FROM unnest($1::BIGINT[]) id, unnest('{1,3,1000,1024,16777216}'::INT[]) n", ids)
	require.NoError(t, err)
	defer rows.Close()
	compared := 0
	for ; rows.Next(); compared++ {
		var id int64
		var n, shard int
		require.NoError(t, rows.Scan(&id, &n, &shard))
		require.Equal(t, redisid.ID(id).Shard(n), shard, "%d of %d", id, n)
	}
	require.NoError(t, rows.Err())
	require.Equal(t, 5*len(ids), compared)
}
