package redisid_test

import (
	"database/sql"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

func TestIDSurvivesEveryEncoding(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	ids := []redisid.ID{0, 1, math.MaxInt64}
	for range 1000 {
		ids = append(ids, redisid.ID(random.Int64()>>random.IntN(63)))
	}
	for _, id := range ids {
		digits := strconv.FormatInt(int64(id), 10)
		require.Equal(t, digits, id.String())
		encoded, err := json.Marshal(map[redisid.ID]redisid.ID{id: id})
		require.NoError(t, err)
		require.Equal(t, `{"`+digits+`":"`+digits+`"}`, string(encoded))

		var decoded []redisid.ID
		require.NoError(t, json.Unmarshal([]byte(`["`+digits+`", `+digits+`, null]`), &decoded))
		require.Equal(t, []redisid.ID{id, id, 0}, decoded)

		value, err := id.Value()
		require.NoError(t, err)
		require.Equal(t, int64(id), value)
		for _, column := range []any{value, uint64(id), digits, []byte(digits)} {
			var scanned sql.Null[redisid.ID]
			require.NoError(t, scanned.Scan(column))
			require.Equal(t, id, scanned.V)
		}
	}
}

func TestBadIDsAreRefused(t *testing.T) {
	t.Parallel()
	id := redisid.ID(7)
	for _, text := range []string{"", "-1", "+1", "01", " 1", "1.0", "6.78E+17", "0x1f", "1_0", "１", "9223372036854775808", "18446744073709551617"} {
		_, err := redisid.ParseID(text)
		assert.ErrorIs(t, err, redisid.ErrInvalid, text)
		assert.ErrorIs(t, id.Scan(text), redisid.ErrInvalid, text)
		assert.ErrorIs(t, json.Unmarshal([]byte(`"`+text+`"`), &id), redisid.ErrInvalid, text)
	}
	for _, text := range []string{"1.5", "1e3", "-1", "true", "[1]"} {
		assert.ErrorIs(t, json.Unmarshal([]byte(text), &id), redisid.ErrInvalid, text)
	}
	for _, column := range []any{nil, 1.0, int64(-1), uint64(1 << 63), noon} {
		assert.ErrorIs(t, id.Scan(column), redisid.ErrInvalid)
	}
	assert.EqualValues(t, 7, id)
}

func FuzzParseID(f *testing.F) {
	f.Add("678104251216953345")
	f.Add("9223372036854775808")
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && want >= 0 && strconv.FormatInt(want, 10) == text
		id, err := redisid.ParseID(text)
		require.Equal(t, canonical, err == nil)
		if canonical {
			require.EqualValues(t, want, id)
		}
	})
}

func TestEpoch(t *testing.T) {
	t.Parallel()
	const id = redisid.ID(90061<<32 | 42)
	assert.EqualValues(t, 42, id.Sequence())
	assert.Equal(t, time.Date(2022, 1, 2, 1, 1, 1, 0, time.UTC), utc.Time(id))

	east, err := redisid.NewEpoch(utc8)
	require.NoError(t, err)
	assert.Equal(t, "2022-01-02T01:01:01+08:00", east.Time(id).Format(time.RFC3339))
	assert.Equal(t, "2022-01-01+08:00", east.String())
	assert.Equal(t, id-42, east.MinID(east.Time(id).Add(999*time.Millisecond)))
	assert.Zero(t, east.MinID(time.Time{}))
	assert.Equal(t, redisid.ID(math.MaxInt64), east.MinID(noon.AddDate(100, 0, 0)))

	same, err := redisid.NewEpoch(time.Date(2022, 1, 1, 0, 0, 0, 0, time.UTC))
	require.NoError(t, err)
	assert.Equal(t, utc, same)
	_, err = redisid.NewEpoch(utc8.UTC())
	assert.ErrorIs(t, err, redisid.ErrInvalid)
}

func TestIDAt(t *testing.T) {
	t.Parallel()
	first, last := utc.Time(0), utc.Time(math.MaxInt64)
	for want, at := range map[redisid.ID]time.Time{0: first, math.MaxInt64: last.Add(time.Second - 1), 678064255299223553: utc.Time(678064255299223553)} {
		id, err := utc.IDAt(at, want.Sequence())
		require.NoError(t, err)
		assert.Equal(t, want, id)
	}
	for _, at := range []time.Time{first.Add(-1), last.Add(time.Second), {}} {
		_, err := utc.IDAt(at, 1)
		require.ErrorIs(t, err, redisid.ErrInvalid)
		assert.ErrorContains(t, err, "run from 2022-01-01T00:00:00Z to 2090-01-19T03:14:07Z")
	}
}
