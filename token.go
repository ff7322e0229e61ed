package redisid

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"strings"
)

const (
	tokenLen = 26
	// Crockford's, which has no i, l, o or u to misread.
	tokenAlphabet = "0123456789abcdefghjkmnpqrstvwxyz"
)

var tokenEncoding = base32.NewEncoding(tokenAlphabet).WithPadding(base32.NoPadding)

// tokenDigits holds each character's place in the alphabet, or -1. It reads either
// case, and the letters that people type for 0 and 1.
var tokenDigits = func() (digits [128]int8) {
	meant := strings.NewReplacer("o", "0", "i", "1", "l", "1")
	for c := range digits {
		digits[c] = int8(strings.Index(tokenAlphabet, meant.Replace(strings.ToLower(string(rune(c))))))
	}
	return digits
}()

// Tokens turns the IDs or sequence values of one name into tokens to show outside,
// and back. A token is 26 letters and digits that reveal neither count nor order.
// It proves nothing about who holds it, so check access as you would for an ID.
//
// A token is one AES block, holding the value and the first 8 bytes of the name's
// SHA-256. Tokens needs no server, and is safe for concurrent use.
type Tokens[T ~int64] struct {
	ciphers []cipher.Block
	check   uint64 // one word, so it compares in constant time
}

// NewTokens returns the Tokens of name, with T being [ID] or, for a sequence,
// int64. A key is 16, 24 or 32 random bytes in hexadecimal, as `openssl rand -hex 32`
// prints. The first key encodes; the others are earlier ones that still decode.
func NewTokens[T ~int64](name, key string, earlierKeys ...string) (*Tokens[T], error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(name))
	t := &Tokens[T]{check: binary.BigEndian.Uint64(sum[:])}
	for i, key := range append([]string{key}, earlierKeys...) {
		secret, err := parseKey(fmt.Sprint("token key number ", i+1), key)
		if err != nil {
			return nil, err
		}
		c, err := aes.NewCipher(secret)
		if err != nil {
			return nil, err
		}
		t.ciphers = append(t.ciphers, c)
	}
	return t, nil
}

// Encode returns the token of value, which under one key is always the same.
func (t *Tokens[T]) Encode(value T) string {
	var block [aes.BlockSize]byte
	binary.BigEndian.PutUint64(block[:], uint64(value))
	binary.BigEndian.PutUint64(block[8:], t.check)
	t.ciphers[0].Encrypt(block[:], block[:])
	var text [tokenLen]byte
	tokenEncoding.Encode(text[:], block[:])
	return string(text[:])
}

// Decode returns the value of a token. It reads one as a person may type it: in any
// letter case, with O for 0, I or L for 1, and hyphens or spaces anywhere. Many
// spellings thus give one value, so compare values, not tokens. One that is otherwise
// mistyped, forged or of another name gives [ErrBadToken].
func (t *Tokens[T]) Decode(token string) (T, error) {
	var digits [tokenLen]byte
	n := 0
	for _, c := range token {
		if int(c) < len(tokenDigits) && tokenDigits[c] >= 0 {
			if n < tokenLen {
				digits[n] = byte(tokenDigits[c])
			}
			n++
		} else if !isSpacer(c) {
			return 0, fmt.Errorf("%w: no token has the character %q", ErrBadToken, c)
		}
	}
	if n != tokenLen {
		return 0, fmt.Errorf("%w: want %d letters and digits, not %d", ErrBadToken, tokenLen, n)
	}
	// Each digit holds 5 bits, and the thirteenth straddles the block's halves.
	high, low := uint64(0), uint64(digits[12]&1)
	for i := range 12 {
		high, low = high<<5|uint64(digits[i]), low<<5|uint64(digits[13+i])
	}
	high, low = high<<4|uint64(digits[12]>>1), low<<3|uint64(digits[25]>>2)
	var block [aes.BlockSize]byte
	for _, c := range t.ciphers {
		binary.BigEndian.PutUint64(block[:], high)
		binary.BigEndian.PutUint64(block[8:], low)
		c.Decrypt(block[:], block[:])
		// The last character's two spare bits must be 0.
		if binary.BigEndian.Uint64(block[8:]) == t.check && digits[25]&3 == 0 {
			return T(binary.BigEndian.Uint64(block[:])), nil
		}
	}
	return 0, fmt.Errorf("%w: it is mistyped, or made for another name or with another key", ErrBadToken)
}
