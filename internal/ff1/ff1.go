// Package ff1 is the format-preserving cipher FF1 of NIST SP 800-38G, for decimal numbers
// of 6 to 18 digits and an empty tweak. Each half then fits a word, and each round is one AES block.
package ff1

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math"
	"math/bits"
)

const rounds, radix = 10, 10

// Cipher permutes the numbers below a power of ten. It is safe for concurrent use.
type Cipher struct {
	block     cipher.Block
	sizes     [2]uint64 // of the left half and the right, as powers of ten
	halfBytes int
	start     [aes.BlockSize]byte // the CBC-MAC of the standard's block P
}

// New returns the Cipher for numbers of so many digits, counting leading zeros.
func New(block cipher.Block, digits int) *Cipher {
	left := digits / 2
	c := &Cipher{block: block, sizes: [2]uint64{uint64(math.Pow10(left)), uint64(math.Pow10(digits - left))}}
	c.halfBytes = (bits.Len64(c.sizes[1]-1) + 7) / 8
	c.start = [aes.BlockSize]byte{1, 2, 1, 0, 0, radix, rounds, byte(left), 0, 0, 0, byte(digits)}
	block.Encrypt(c.start[:], c.start[:])
	return c
}

// Encrypt returns the number that x becomes.
func (c *Cipher) Encrypt(x uint64) uint64 {
	scratch := make([]byte, aes.BlockSize)
	a, b := x/c.sizes[1], x%c.sizes[1]
	for round := range rounds {
		size := c.sizes[round%2]
		a, b = b, (a+c.mix(scratch, round, b)%size)%size
	}
	return a*c.sizes[1] + b
}

// Decrypt undoes Encrypt.
func (c *Cipher) Decrypt(x uint64) uint64 {
	scratch := make([]byte, aes.BlockSize)
	a, b := x/c.sizes[1], x%c.sizes[1]
	for round := rounds - 1; round >= 0; round-- {
		size := c.sizes[round%2]
		a, b = (b+size-c.mix(scratch, round, a)%size)%size, a
	}
	return a*c.sizes[1] + b
}

// mix is the round function. The standard's block Q is zeros, the round and the half.
func (c *Cipher) mix(scratch []byte, round int, half uint64) uint64 {
	q := uint64(round)<<(8*c.halfBytes) | half
	copy(scratch, c.start[:8])
	binary.BigEndian.PutUint64(scratch[8:], binary.BigEndian.Uint64(c.start[8:])^q)
	c.block.Encrypt(scratch, scratch)
	return binary.BigEndian.Uint64(scratch)
}
