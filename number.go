package redisid

import (
	"crypto/aes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math"
	"strconv"
	"unicode"

	"github.com/redisid/redisid/internal/ff1"
)

// Numbers turns the values of a [Sequence] into numbers that can be read over the phone, and
// back. A number has a fixed length, no leading zero and a check digit, and shows neither how
// many there are nor their order or gaps. It is no secret: a guess is valid one time in ten.
//
// The format will never change: see docs/tokens.md. Numbers needs no server, and is safe for concurrent use.
type Numbers struct {
	cipher *ff1.Cipher
	digits int
	least  uint64 // with as many digits as come before the check
}

// NewNumbers returns the Numbers of name, with 8 to 15 digits. The key is as for [NewTokens],
// but can never be rotated: under another, the same numbers would stand for other values.
func NewNumbers(name, key string, digits int) (*Numbers, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if digits < 8 || digits > 15 {
		return nil, fmt.Errorf("%w number of digits %d: want 8 to 15", ErrInvalid, digits)
	}
	secret, err := parseKey("key", key)
	if err != nil {
		return nil, err
	}
	derive := hmac.New(sha256.New, secret)
	derive.Write([]byte("redisid number " + name))
	block, err := aes.NewCipher(derive.Sum(nil))
	if err != nil {
		return nil, err
	}
	return &Numbers{ff1.New(block, digits-1), digits, uint64(math.Pow10(digits - 2))}, nil
}

// Max returns the highest value that has a number. Give it to the sequence, by [WithMax].
func (n *Numbers) Max() int64 { return int64(9*n.least - 1) }

// Encode returns the number of a value from 0 to [Numbers.Max]. Past that it gives [ErrExhausted].
func (n *Numbers) Encode(value int64) (string, error) {
	if value < 0 {
		return "", fmt.Errorf("%w value %d: a negative one has no number", ErrInvalid, value)
	}
	if value > n.Max() {
		return "", fmt.Errorf("%w: %d has no number of %d digits, which end at %d: give its sequence that maximum", ErrExhausted, value, n.digits, n.Max())
	}
	// Going on until there is no leading zero still gives each value its own.
	body := n.cipher.Encrypt(n.least + uint64(value))
	for body < n.least {
		body = n.cipher.Encrypt(body)
	}

	var room [15]byte
	text := strconv.AppendUint(room[:0], body, 10)
	var check byte
	for _, c := range text {
		check = damm[check][c-'0']
	}
	return string(append(text, '0'+check)), nil
}

// Decode returns the value of a number. It reads one as a person may type it: in the digits of
// any script, with O for 0 and I or L for 1, and with spaces or punctuation anywhere.
// One of the wrong length, or with a wrong digit or two neighbours swapped, gives [ErrBadNumber].
func (n *Numbers) Decode(text string) (int64, error) {
	var whole uint64
	var check byte
	length := 0
	for _, c := range text {
		if digit, ok := digitOf(c); ok {
			whole, check = whole*10+uint64(digit), damm[check][digit]
			length++
		} else if !unicode.IsPunct(c) && !isSpacer(c) && c != japaneseHyphen {
			return 0, fmt.Errorf("%w: no number has the character %q", ErrBadNumber, c)
		}
	}

	body := whole / 10
	switch {
	case length != n.digits:
		return 0, fmt.Errorf("%w: its length is wrong: want %d digits, not %d", ErrBadNumber, n.digits, length)
	case check != 0 || body < n.least:
		return 0, fmt.Errorf("%w: its check fails, so a digit is mistyped or out of place", ErrBadNumber)
	}
	body = n.cipher.Decrypt(body)
	for body < n.least {
		body = n.cipher.Decrypt(body)
	}
	return int64(body - n.least), nil
}

// japaneseHyphen is what the hyphen's key gives there, which Unicode takes for a letter.
const japaneseHyphen = 'ー'

func digitOf(c rune) (digit byte, ok bool) {
	switch {
	case '0' <= c && c <= '9':
		return byte(c - '0'), true
	case c == 'O' || c == 'o' || c == '〇':
		return 0, true
	case c == 'I' || c == 'i' || c == 'L' || c == 'l':
		return 1, true
	case !unicode.IsDigit(c):
		return 0, false
	}
	// Unicode has each script's digits in order from zero, and some scripts' side by side.
	zero := c
	for unicode.IsDigit(zero - 1) {
		zero--
	}
	return byte((c - zero) % 10), true
}

// damm is the table of Damm's check digit, by the check so far and the next digit. It
// catches every single wrong digit and every swap of neighbours.
var damm = [10][10]byte{
	{0, 3, 1, 7, 5, 9, 8, 6, 4, 2},
	{7, 0, 9, 2, 1, 5, 4, 8, 6, 3},
	{4, 2, 0, 6, 8, 7, 1, 3, 5, 9},
	{1, 7, 5, 0, 9, 8, 3, 4, 2, 6},
	{6, 1, 2, 3, 0, 4, 5, 9, 7, 8},
	{3, 6, 7, 4, 2, 0, 9, 5, 8, 1},
	{5, 8, 6, 9, 7, 2, 0, 1, 3, 4},
	{8, 9, 4, 5, 3, 6, 2, 0, 1, 7},
	{9, 4, 3, 8, 6, 1, 7, 2, 0, 5},
	{2, 5, 8, 1, 4, 3, 6, 7, 9, 0},
}
