package compare_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/redistest"
)

func TestRecipeForGoRedis(t *testing.T) {
	t.Parallel()
	ctx, id := t.Context(), sample
	rdb := redis.NewClient(&redis.Options{Addr: redistest.Start(t).Addr})
	defer rdb.Close()
	require.ErrorContains(t, rdb.Set(ctx, "last order", id, 0).Err(), "can't marshal redisid.ID")

	err := rdb.Set(ctx, "last order", int64(id), 0).Err()
	require.NoError(t, err)
	assert.Equal(t, id.String(), rdb.Get(ctx, "last order").Val())
}
