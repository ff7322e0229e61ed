package redisid_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
)

const numberKey = "000102030405060708090a0b0c0d0e0f"

func newNumbers(t require.TestingT, name string, digits int) *redisid.Numbers {
	numbers, err := redisid.NewNumbers(name, numberKey, digits)
	require.NoError(t, err)
	return numbers
}

// These were worked out with another FF1, that of @noble/ciphers. They must never change.
func TestNumberVectors(t *testing.T) {
	t.Parallel()
	for _, v := range []struct {
		name   string
		digits int
		value  int64
		text   string
	}{
		{"order", 8, 1, "63128576"},
		{"order", 9, 1, "446377777"},
		{"order", 10, 1, "5312060363"},
		{"order", 11, 1, "89668162746"},
		{"order", 12, 1, "471556889742"},
		{"order", 13, 1, "3099898970920"},
		{"order", 14, 1, "59458867166622"},
		{"order", 15, 1, "747204198136686"},
		{"order", 11, 0, "87661631580"},
		{"order", 11, 2, "71480073855"},
		{"order", 11, 41872, "34755040800"},
		{"order", 11, 8999999999, "33294362663"},
		{"ticket", 11, 1, "68855137078"},
		{"订单", 15, 89999999999999, "382818349268911"},
	} {
		numbers := newNumbers(t, v.name, v.digits)
		text, err := numbers.Encode(v.value)
		require.NoError(t, err)
		assert.Equal(t, v.text, text)
		value, err := numbers.Decode(v.text)
		require.NoError(t, err)
		assert.Equal(t, v.value, value)
	}
}

func TestNumbersRoundTripAndCatchEachSlip(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for digits := 8; digits <= 15; digits++ {
		numbers := newNumbers(t, "order", digits)
		for i := range int64(300) {
			value := []int64{i, numbers.Max() - i, random.Int64N(numbers.Max())}[i%3]
			text, err := numbers.Encode(value)
			require.NoError(t, err)
			require.Len(t, text, digits)
			require.NotEqual(t, byte('0'), text[0])
			back, err := numbers.Decode(text)
			require.NoError(t, err)
			require.Equal(t, value, back)

			for _, slip := range slipsOf(text) {
				if _, err := numbers.Decode(slip); err == nil {
					require.Equal(t, text, slip, "a slip was read as a number")
				}
			}
		}
	}
}

// slipsOf returns text with each digit replaced by each other, and each pair of neighbours swapped.
func slipsOf(text string) (slips []string) {
	for i := range text {
		for _, digit := range "0123456789" {
			slips = append(slips, text[:i]+string(digit)+text[i+1:])
		}
		if i > 0 {
			slips = append(slips, text[:i-1]+text[i:i+1]+text[i-1:i]+text[i+1:])
		}
	}
	return slips
}

func TestNumbersAreReadAsTyped(t *testing.T) {
	t.Parallel()
	numbers := newNumbers(t, "order", 11)
	typed := []string{"3475-5040-800", " 347 550 408 00\r\n", "#34.755.040.800", "\ufeff3475\u20115O4o\u00a08OO", "３４７５ー５０４０ー８００",
		"(347) 550-40800", "34'755'040'800", "34٬755٬040٬800", "3475・5040・800"}
	for zero := rune(0); zero <= unicode.MaxRune; zero++ {
		if unicode.IsDigit(zero) {
			typed = append(typed, strings.Map(func(c rune) rune { return zero + c - '0' }, "34755040800"))
			zero += 9
		}
	}
	require.Greater(t, len(typed), 60)
	for _, text := range typed {
		value, err := numbers.Decode(text)
		require.NoError(t, err, text)
		assert.EqualValues(t, 41872, value, text)
	}

	for text, says := range map[string]string{
		"": "length", "3475504080": "want 11 digits, not 10", strings.Repeat("9", 99): "not 99",
		"34755040801": "check", "00000000000": "check", "3475504080x": "'x'", "3475504080²": "'²'",
	} {
		_, err := numbers.Decode(text)
		require.ErrorIs(t, err, redisid.ErrBadNumber, text)
		assert.ErrorContains(t, err, says)
	}
}

func TestNumbersRefuseWhatIsOutOfRange(t *testing.T) {
	t.Parallel()
	numbers := newNumbers(t, "order", 8)
	assert.EqualValues(t, 8_999_999, numbers.Max())
	_, err := numbers.Encode(numbers.Max() + 1)
	assert.ErrorIs(t, err, redisid.ErrExhausted)
	_, err = numbers.Encode(-1)
	assert.ErrorIs(t, err, redisid.ErrInvalid)

	for _, digits := range []int{7, 16} {
		_, err := redisid.NewNumbers("order", numberKey, digits)
		assert.ErrorIs(t, err, redisid.ErrInvalid)
	}
	for key, says := range map[string]string{"": "0 characters", numberKey + " # mine": "comment", "KEY=" + numberKey: "NAME=", "AAECAwQFBgcICQoLDA0ODw==": "hexadecimal"} {
		_, err := redisid.NewNumbers("order", key, 11)
		require.ErrorIs(t, err, redisid.ErrInvalid)
		assert.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), numberKey[:8])
	}
}

func BenchmarkNumbers(b *testing.B) {
	numbers := newNumbers(b, "order", 11)
	b.Run("Encode", func(b *testing.B) {
		for value := int64(0); b.Loop(); value++ {
			_, _ = numbers.Encode(value)
		}
	})
	b.Run("Decode", func(b *testing.B) {
		for b.Loop() {
			_, _ = numbers.Decode("3475-5040-800")
		}
	})
}
