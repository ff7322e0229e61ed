package ff1

import (
	"crypto/aes"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// NIST's FF1 samples 1, 4 and 7 are those in decimal with no tweak.
func TestSamplesOfTheStandard(t *testing.T) {
	key, err := hex.DecodeString("2B7E151628AED2A6ABF7158809CF4F3CEF4359D8D580AA4F7F036D6F04FC6A94")
	require.NoError(t, err)
	for keyBytes, want := range map[int]uint64{16: 2433477484, 24: 2830668132, 32: 6657667009} {
		block, err := aes.NewCipher(key[:keyBytes])
		require.NoError(t, err)
		c := New(block, 10)
		assert.Equal(t, want, c.Encrypt(123456789))
		assert.EqualValues(t, 123456789, c.Decrypt(want))
	}
}
