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

func TestTokensDecodeAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	tokens := newTokens(t, "订单", longKey)
	for _, typed := range []string{"vdjmpr3bl96d2ggzxbac42Ibrc", "VDJMPR3BL96D2GGZXBAC42iBRC", "vdjm-pr3b-196d-2ggz-xbac-421b-rc",
		" vdjmp r3b19\t6d2gg\r\nzxbac 421brc ", "vdjm\u2013pr3b\u2011196d\u00a02ggz\u00adxbac\u200b421brc"} {
		value, err := tokens.Decode(typed)
		require.NoError(t, err, typed)
		assert.EqualValues(t, -1, value)
	}
	tokens = newTokens(t, "order", shortKey)
	value, err := tokens.Decode("sww8c2mc2t3h7O8on2azwmabyc")
	require.NoError(t, err)
	assert.EqualValues(t, 678064255299223553, value)

	_, err = tokens.Decode("sww8-c2mc-2t3h-7080-n2az-wmab-y")
	assert.ErrorContains(t, err, "want 26 letters and digits, not 25")
	_, err = tokens.Decode("suw8c2mc2t3h7080n2azwmabyc")
	assert.ErrorContains(t, err, "the character 'u'")
}

func TestEveryTypoIsRefused(t *testing.T) {
	t.Parallel()
	tokens := newTokens(t, "order", shortKey)
	token, meant := tokens.Encode(42), strings.NewReplacer("o", "0", "i", "1", "l", "1")
	bad := []string{"", token[1:], token + "0", strings.Repeat("\xff", 26), token[:24] + "Ⱥ", newTokens(t, "user", shortKey).Encode(42), newTokens(t, "order", longKey).Encode(42)}
	for i := range token {
		for c := range 256 {
			if typed := string([]byte{byte(c)}); meant.Replace(strings.ToLower(typed)) != token[i:i+1] {
				bad = append(bad, token[:i]+typed+token[i+1:])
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

func BenchmarkTokens(b *testing.B) {
	tokens := newTokens(b, "order", longKey)
	token := tokens.Encode(42)
	b.Run("Encode", func(b *testing.B) {
		for b.Loop() {
			tokens.Encode(42)
		}
	})
	b.Run("Decode", func(b *testing.B) {
		for b.Loop() {
			_, _ = tokens.Decode(token)
		}
	})
}
