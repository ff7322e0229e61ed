package redisid

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	tokenLen = 26
	// Crockford's, which has no i, l, o or u to misread.
	tokenAlphabet = "0123456789abcdefghjkmnpqrstvwxyz"
)

var tokenEncoding = base32.NewEncoding(tokenAlphabet).WithPadding(base32.NoPadding)

// Tokens turns the IDs or sequence values of one name into tokens to show outside,
// and back. A token is 26 letters and digits that reveal neither count nor order.
// It proves nothing about who holds it, so check access as you would for an ID.
//
// A token is one AES block, holding the value and the first 8 bytes of the name's
// SHA-256. Tokens needs no server, and is safe for concurrent use.
type Tokens[T ~int64] struct {
	ciphers []cipher.Block
	check   [8]byte
}

// NewTokens returns the Tokens of name, with T being [ID] or, for a sequence,
// int64. A key is 16, 24 or 32 random bytes in hexadecimal, as `openssl rand -hex 32`
// prints. The first key encodes; the others are earlier ones that still decode.
func NewTokens[T ~int64](name, key string, earlierKeys ...string) (*Tokens[T], error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(name))
	t := &Tokens[T]{check: [8]byte(sum[:])}
	for i, key := range append([]string{key}, earlierKeys...) {
		secret, notHex := hex.DecodeString(strings.Trim(key, " \t\r\n\ufeff"))
		c, err := aes.NewCipher(secret)
		if notHex != nil || err != nil {
			return nil, fmt.Errorf("%w token key number %d, of %d characters: want 32, 48 or 64 hexadecimal digits, as `openssl rand -hex 32` prints",
				ErrInvalid, i+1, len(key))
		}
		t.ciphers = append(t.ciphers, c)
	}
	return t, nil
}

// Encode returns the token of value, which under one key is always the same.
func (t *Tokens[T]) Encode(value T) string {
	var block [aes.BlockSize]byte
	binary.BigEndian.PutUint64(block[:], uint64(value))
	copy(block[8:], t.check[:])
	t.ciphers[0].Encrypt(block[:], block[:])
	var text [tokenLen]byte
	tokenEncoding.Encode(text[:], block[:])
	return string(text[:])
}

// Decode returns the value of a token, whatever its letter case and the spaces
// around it. One that is mistyped, forged or of another name gives [ErrBadToken].
func (t *Tokens[T]) Decode(token string) (T, error) {
	if token = strings.ToLower(strings.TrimSpace(token)); len(token) != tokenLen {
		return 0, fmt.Errorf("%w: want %d characters, not %d", ErrBadToken, tokenLen, len(token))
	}
	var blocks [2][aes.BlockSize]byte
	sealed, block := blocks[0][:], blocks[1][:]
	// Decoding ignores the last character's two spare bits, which must be 0.
	n, err := tokenEncoding.Decode(sealed, []byte(token))
	if err == nil && n == aes.BlockSize && strings.IndexByte(tokenAlphabet, token[tokenLen-1])%4 == 0 {
		for _, c := range t.ciphers {
			if c.Decrypt(block, sealed); subtle.ConstantTimeCompare(block[8:], t.check[:]) == 1 {
				return T(binary.BigEndian.Uint64(block)), nil
			}
		}
	}
	return 0, fmt.Errorf("%w: it is mistyped, or made for another name or with another key", ErrBadToken)
}
