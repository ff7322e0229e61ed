package redisid

import "fmt"

// These are fixed for good: users' rows are placed by them.
const (
	// The largest prime whose square fits an int64, so SQL computes the same without overflow.
	// It is 2 modulo 3, so no two remainders have the same cube.
	shardPrime = 3037000493
	// The prime over the golden ratio. It scatters the cubes of small values too.
	shardFactor = 1876969528
	// Up to here the shards' shares differ by less than 0.6%.
	maxShards = 1 << 24
)

// Shard returns which of n shards id belongs to, from 0 to n-1. Unlike id % n, it
// spreads IDs evenly however few a day has, and whatever the step between them. For a
// sequence value, negative or not, use ID(value).Shard(n).
//
// The result is 1876969528 × |id|³ mod 3037000493 mod n, and will never change.
// docs/storing.md has it in SQL and Java. Shard panics unless n is from 1 to 16,777,216.
func (id ID) Shard(n int) int {
	if n < 1 || n > maxShards {
		panic(fmt.Sprintf("redisid: Shard(%d): want from 1 to %d shards", n, maxShards))
	}
	x := uint64(max(id%shardPrime, -(id % shardPrime)))
	cube := x * x % shardPrime * (x * shardFactor % shardPrime) % shardPrime
	return int(uint32(cube) % uint32(n))
}
