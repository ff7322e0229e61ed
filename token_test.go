package redisid_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

const (
	shortKey = "000102030405060708090a0b0c0d0e0f"
	longKey  = shortKey + "101112131415161718191a1b1c1d1e1f"
)

func newTokens(t testing.TB, name, key string, earlier ...string) *redisid.Tokens[int64] {
	tokens, err := redisid.NewTokens[int64](name, key, earlier...)
	require.NoError(t, err)
	return tokens
}

// These pin the format. They were computed apart from this package, with OpenSSL.
func TestTokenVectors(t *testing.T) {
	t.Parallel()
	for _, v := range []struct {
		name, key string
		value     int64
		token     string
	}{
		{"order", shortKey, 678064255299223553, "sww8c2mc2t3h7080n2azwmabyc"},
		{"order", shortKey, 678064255299223554, "e0emtprssbx6p7nwkdbfy3mg0c"},
		{"user", shortKey, 678064255299223553, "4rmfgtyhbrqnbwacp1g9qc74fr"},
		{"订单", longKey, -1, "vdjmpr3b196d2ggzxbac421brc"},
	} {
		tokens := newTokens(t, v.name, "\ufeff"+strings.ToUpper(v.key)+"\r\n")
		assert.Equal(t, v.token, tokens.Encode(v.value))
		value, err := tokens.Decode(" " + strings.ToUpper(v.token) + "\r\n")
		require.NoError(t, err)
		assert.Equal(t, v.value, value)
	}
}

func TestTokensRoundTripAndHideOrder(t *testing.T) {
	t.Parallel()
	tokens, random, rising := newTokens(t, "order", longKey), rand.New(rand.NewPCG(5, 6)), 0
	for range 1000 {
		want := int64(random.Uint64())
		got, err := tokens.Decode(tokens.Encode(want))
		require.NoError(t, err)
		require.Equal(t, want, got)
		if tokens.Encode(want+1) > tokens.Encode(want) {
			rising++
		}
	}
	assert.InDelta(t, 500, rising, 60)
}

func TestEveryTypoIsRefused(t *testing.T) {
	t.Parallel()
	tokens := newTokens(t, "order", shortKey)
	token := tokens.Encode(42)
	bad := []string{"", token[1:], token + "0", strings.Repeat("\xff", 26), token[:24] + "Ⱥ", newTokens(t, "user", shortKey).Encode(42), newTokens(t, "order", longKey).Encode(42)}
	for i := range token {
		for c := range 256 {
			if typo := token[:i] + string([]byte{byte(c)}) + token[i+1:]; !strings.EqualFold(typo, token) {
				bad = append(bad, typo)
			}
		}
	}
	for _, token := range bad {
		_, err := tokens.Decode(token)
		require.ErrorIs(t, err, redisid.ErrBadToken, "%q", token)
	}
}

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	old, rotated := newTokens(t, "order", shortKey), newTokens(t, "order", longKey, shortKey)
	value, err := rotated.Decode(old.Encode(42))
	require.NoError(t, err)
	assert.EqualValues(t, 42, value)
	assert.Equal(t, newTokens(t, "order", longKey).Encode(42), rotated.Encode(42))
}

func TestBadKeysAreRefusedUnquoted(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"", "abcd", "hunter2-hunter2-hunter2-hunter2-", shortKey + "hunter2"} {
		_, err := redisid.NewTokens[redisid.ID]("order", shortKey, key)
		require.ErrorIs(t, err, redisid.ErrInvalid)
		assert.ErrorContains(t, err, "key number 2")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
