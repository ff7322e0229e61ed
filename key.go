package redisid

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// parseKey reads a key of [Tokens] or [Numbers]. Its errors give the cause, and no part of the key.
func parseKey(what, key string) ([]byte, error) {
	const want = "want 32, 48 or 64 hexadecimal digits, as `openssl rand -hex 32` prints"
	key = strings.Trim(key, " \t\r\n\ufeff")
	secret, err := hex.DecodeString(key)
	var cause string
	switch {
	case strings.Contains(key, "#"), strings.HasPrefix(key, "//"):
		cause = "it has a comment: give the key alone"
	case strings.ContainsAny(strings.TrimRight(key, "="), "=:"): // base64 ends in =
		cause = "it has a NAME= before it: give the key alone"
	case errors.As(err, new(hex.InvalidByteError)):
		cause = "it has other characters, perhaps a comment: " + want
	case err != nil, len(secret) != 16 && len(secret) != 24 && len(secret) != 32:
		cause = fmt.Sprintf("it has %d characters: %s", len(key), want)
	default:
		return secret, nil
	}
	return nil, fmt.Errorf("%w %s: %s", ErrInvalid, what, cause)
}

// isSpacer reports whether people put c between the characters of a code. Some are invisible, as a soft hyphen is.
func isSpacer(c rune) bool { return unicode.In(c, unicode.White_Space, unicode.Dash, unicode.Cf) }
