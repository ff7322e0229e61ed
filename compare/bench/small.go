//go:build linux

package main

import (
	"context"
	"crypto/aes"
	"encoding/base32"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/snowflake"
	"github.com/rs/xid"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// loop is how many times one call repeats work too quick to be timed alone.
const loop = 1000

func fixed(contestants func() []contestant, servers ...*redistest.Server) field {
	return sync.OnceValues(func() ([]contestant, []*redistest.Server) { return contestants(), servers })
}

// entry is a contestant that needs no name to work on.
func entry(name string, call func(ctx context.Context) error) contestant {
	return contestant{name: name, ours: strings.HasPrefix(name, "redisid"), call: func(ctx context.Context, _ string) error { return call(ctx) }}
}

func looped[T any](name string, once func(ctx context.Context) (T, error)) contestant {
	return entry(name, func(ctx context.Context) (err error) {
		for i := 0; i < loop && err == nil; i++ {
			_, err = once(ctx)
		}
		return err
	})
}

func memoryRaces(deploy func() deployment) []race {
	f := fixed(func() []contestant {
		g, node, counter := deploy().open(), must(snowflake.NewNode(1)), new(atomic.Int64)
		check(g.CreateSequence(context.Background(), "memory", 0, redisid.WithRate(1e9)))
		add := looped("atomic add, no IDs", func(context.Context) (int64, error) { return counter.Add(1), nil })
		add.ours = true // a floor to show, not a peer to beat
		return []contestant{
			looped("redisid Buffer", g.Buffer("memory").Next),
			looped("redisid Sequence", g.Sequence("memory").Next),
			add,
			looped("xid", func(context.Context) (xid.ID, error) { return xid.New(), nil }),
			looped("bwmarrin/snowflake", func(context.Context) (snowflake.ID, error) { return node.Generate(), nil }),
		}
	})
	return []race{
		{title: "1 goroutine", callers: 1, batch: loop, field: f, showAll: true},
		{title: "8 goroutines", callers: 8, batch: loop, field: f, showAll: true},
		buffersRace(deploy()),
	}
}

// buffersRace sets a few goroutines that look up a Buffer for each ID against the
// crowd that an INCR needs to be at its best.
func buffersRace(d deployment) race {
	r := race{title: "10000 names; INCR has 300 callers", callers: 300, names: 10_000}
	r.field = fixed(func() []contestant {
		var g *redisid.Generator
		names, turn := r.keys(contestant{}), new(atomic.Int64)
		buffers := entry("redisid Buffer, 8 goroutines", func(ctx context.Context) (err error) {
			first := int(turn.Add(loop))
			for i := 0; i < loop && err == nil; i++ {
				_, err = g.Buffer(names[(first+i)%len(names)]).Next(ctx)
			}
			return err
		})
		buffers.callers, buffers.batch, buffers.session = 8, loop, func() func() {
			g = d.open()
			return func() { check(g.Close()) }
		}
		return append([]contestant{buffers}, d.peers(bare)...)
	}, d.servers...)
	return r
}

func batchRaces(s *redistest.Server) (races []race) {
	g, pool := sync.OnceValue(single(s).open), single(s).pool()
	for _, n := range []int{1, 100, 10_000, redisid.MaxN} {
		var kept atomic.Pointer[[]int64]
		races = append(races, race{title: fmt.Sprint("NextN of ", n), callers: 1, batch: n, field: fixed(func() []contestant {
			return []contestant{
				entry("redisid", func(ctx context.Context) error {
					_, err := g().NextN(ctx, "batch", n)
					return err
				}),
				entry("redigo INCRBY, filling a slice", func(context.Context) error {
					_, err := do(pool, "INCRBY", "batch", n)
					values := make([]int64, n)
					for i := range values {
						values[i] = int64(i)
					}
					kept.Store(&values)
					return err
				}),
			}
		}, s)})
	}
	races = append(races, race{title: "a day's count, of a name with 700", callers: 1, field: fixed(func() []contestant {
		var ledger strings.Builder
		for day := range 700 {
			fmt.Fprintf(&ledger, " %d=%d", 19300+day, 1000*day)
		}
		s.Do("HSET", "icr:state", "days:name:day", ledger.String(), "kept:name:day", 0)
		s.Do("SET", "icr:day:2024:01:01", 1_000_000)
		return []contestant{
			entry("redisid", func(ctx context.Context) error {
				_, err := g().Count(ctx, "day", redisid.Day(2024, 1, 1))
				return err
			}),
			entry("redigo GET", func(context.Context) error {
				_, err := do(pool, "GET", "icr:day:2024:01:01")
				return err
			}),
		}
	}, s)})
	return append(races, race{title: "a year's counts", callers: 1, field: fixed(func() []contestant {
		var keys []any
		for day := range 366 {
			keys = append(keys, time.Date(2024, 1, 1+day, 0, 0, 0, 0, time.UTC).Format("icr:year:2006:01:02"))
			s.Do("SET", keys[day], 1000*day)
		}
		return []contestant{
			entry("redisid", func(ctx context.Context) error {
				_, err := g().Count(ctx, "year", redisid.Year(2024))
				return err
			}),
			entry("redigo MGET of ready-made keys", func(context.Context) error {
				_, err := do(pool, "MGET", keys...)
				return err
			}),
		}
	}, s)})
}

func textRaces() []race {
	const id = 678064255299223553
	digits, quoted := strconv.Itoa(id), []byte(`"`+strconv.Itoa(id)+`"`)
	tokens, cipher := must(redisid.NewTokens[redisid.ID]("order", strings.Repeat("5a", 32))), must(aes.NewCipher(make([]byte, 32)))
	token, letters := tokens.Encode(id), base32.StdEncoding.WithPadding(base32.NoPadding)
	sealed, block := letters.EncodeToString(make([]byte, aes.BlockSize)), make([]byte, aes.BlockSize)
	versus := func(title string, contestants ...contestant) race {
		return race{title: title, callers: 1, batch: loop, field: fixed(func() []contestant { return contestants })}
	}
	type ctx = context.Context
	turn := new(atomic.Int64)
	numbers := must(redisid.NewNumbers("order", strings.Repeat("5a", 32), 11))
	typed := make([]string, 1000)
	for i := range typed {
		typed[i] = must(numbers.Encode(int64(i)))
	}
	tenBlocks := func(ctx) ([]byte, error) {
		for range 10 {
			cipher.Encrypt(block, block)
		}
		return block, nil
	}
	return []race{
		versus("parse",
			looped("redisid", func(ctx) (redisid.ID, error) { return redisid.ParseID(digits) }),
			looped("strconv.ParseInt", func(ctx) (int64, error) { return strconv.ParseInt(digits, 10, 64) })),
		versus("write JSON",
			looped("redisid", func(ctx) ([]byte, error) { return json.Marshal(redisid.ID(id)) }),
			looped("bwmarrin/snowflake", func(ctx) ([]byte, error) { return json.Marshal(snowflake.ID(id)) })),
		versus("read JSON",
			looped("redisid", func(ctx) (v redisid.ID, _ error) { return v, json.Unmarshal(quoted, &v) }),
			looped("bwmarrin/snowflake", func(ctx) (v snowflake.ID, _ error) { return v, json.Unmarshal(quoted, &v) })),
		versus("shard",
			looped("redisid", func(ctx) (int, error) { return redisid.ID(turn.Add(1)).Shard(1000), nil }),
			looped("CRC-32 of its bytes", func(ctx) (uint32, error) {
				return crc32.ChecksumIEEE(binary.BigEndian.AppendUint64(block[:0], uint64(turn.Add(1)))) % 1000, nil
			})),
		versus("encode a token",
			looped("redisid", func(ctx) (string, error) { return tokens.Encode(id), nil }),
			looped("bare AES and base32", func(ctx) (string, error) {
				cipher.Encrypt(block, block)
				return letters.EncodeToString(block), nil
			})),
		versus("decode a token",
			looped("redisid", func(ctx) (redisid.ID, error) { return tokens.Decode(token) }),
			looped("bare AES and base32", func(ctx) ([]byte, error) {
				block, err := letters.DecodeString(sealed)
				cipher.Decrypt(block, block)
				return block, err
			})),
		versus("encode a number",
			looped("redisid", func(ctx) (string, error) { return numbers.Encode(turn.Add(1) % numbers.Max()) }),
			looped("FF1's ten AES blocks", tenBlocks)),
		versus("decode a number",
			looped("redisid", func(ctx) (int64, error) { return numbers.Decode(typed[turn.Add(1)%int64(len(typed))]) }),
			looped("FF1's ten AES blocks", tenBlocks)),
	}
}

func commandRaces(t *run, s *redistest.Server) []race {
	cli := sync.OnceValue(func() string {
		path := filepath.Join(t.TempDir(), "redisid")
		check(exec.Command("go", "-C", "..", "build", "-o", path, "./cmd/redisid").Run())
		return path
	})
	command := func(name, input string, args ...string) contestant {
		return entry(name, func(context.Context) error {
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Stdin = strings.NewReader(input)
			return cmd.Run()
		})
	}
	const first = 678064255299223553
	return []race{
		{title: "next, one ID", callers: 1, field: fixed(func() []contestant {
			return []contestant{
				command("redisid", "", cli(), "--url", s.Addr, "next", "cli"),
				command("redis-cli INCR", "", "redis-cli", "-p", strconv.Itoa(s.Port), "INCR", "cli"),
			}
		}, s)},
		{title: "next, 10 million IDs", callers: 1, batch: 1e7, field: fixed(func() []contestant {
			return []contestant{
				command("redisid", "", cli(), "--url", s.Addr, "next", "cli", "-n", "10000000"),
				command("seq", "", "seq", strconv.Itoa(first), strconv.Itoa(first+1e7-1)),
			}
		}, s)},
		{title: "list, 30,000 names", callers: 1, batch: 30_000, field: fixed(func() []contestant {
			own := redistest.Start(t)
			g := single(own).open()
			defer g.Close()
			for i := range 30_000 {
				must(g.Next(context.Background(), fmt.Sprint("tenant", i)))
			}
			return []contestant{
				command("redisid", "", cli(), "--url", own.Addr, "list"),
				command("redis-cli --scan", "", "redis-cli", "-p", strconv.Itoa(own.Port), "--scan"),
			}
		})},
		{title: "inspect, a million IDs", callers: 1, batch: 1e6, field: fixed(func() []contestant {
			input := strings.Repeat(fmt.Sprintln(first), 1e6)
			return []contestant{
				command("redisid", input, cli(), "inspect"),
				command("awk, inexact and undated", input, "awk", `{ printf "%s %d %d\n", $1, $1 / 4294967296, $1 % 4294967296 }`),
			}
		})},
	}
}
