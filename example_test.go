package redisid_test

import (
	"context"
	"encoding/json"
	"errors"
	"expvar"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid"
)

// exampleServer starts, once, the server that the examples share.
var exampleServer = sync.OnceValue(func() string { return must(miniredis.Run()).Addr() })

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleOpen() {
	ctx := context.Background()
	g := must(redisid.Open(ctx, "redis://"+exampleServer()))
	defer g.Close()

	first, second := must(g.Next(ctx, "order")), must(g.Next(ctx, "order"))
	fmt.Println(first.Sequence(), second > first)
	// Output: 1 true
}

func ExampleNew() {
	pool := &redis.Pool{MaxIdle: 32, DialContext: func(ctx context.Context) (redis.Conn, error) {
		return redis.DialContext(ctx, "tcp", exampleServer())
	}}
	defer pool.Close()
	g := must(redisid.New(context.Background(), pool))
	defer g.Close()

	fmt.Println(must(g.Next(context.Background(), "user")).Sequence())
	// Output: 1
}

func ExampleGenerator_NextN() {
	ctx := context.Background()
	g := must(redisid.Open(ctx, exampleServer()))
	defer g.Close()

	for _, id := range must(g.NextN(ctx, "line item", 3)) {
		fmt.Println(id.Sequence())
	}
	// Output:
	// 1
	// 2
	// 3
}

func ExampleGenerator_Buffer() {
	ctx := context.Background()
	g := must(redisid.Open(ctx, exampleServer()))
	defer g.Close()

	events := g.Buffer("event")
	first, second := must(events.Next(ctx)), must(events.Next(ctx))
	fmt.Println(second > first)
	// Output: true
}

func ExampleGenerator_Sequence() {
	ctx := context.Background()
	g := must(redisid.Open(ctx, exampleServer()))
	defer g.Close()

	tickets := g.Sequence("ticket")
	_, err := tickets.Next(ctx)
	fmt.Println(errors.Is(err, redisid.ErrNoSequence))

	// Once, from a migration. Never at start-up: see CreateSequence.
	fmt.Println(g.CreateSequence(ctx, "ticket", 0))
	fmt.Println(must(tickets.Next(ctx)), must(tickets.Next(ctx)))
	// Output:
	// true
	// <nil>
	// 1 2
}

func ExampleGenerator_Count() {
	ctx := context.Background()
	g := must(redisid.Open(ctx, exampleServer()))
	defer g.Close()
	minted := g.Epoch().Time(must(g.NextN(ctx, "invoice", 12))[0])

	fmt.Println(must(g.Count(ctx, "invoice", redisid.Year(minted.Year()))).Total)
	past := must(g.Count(ctx, "invoice", redisid.Month(2024, time.February)))
	fmt.Println(past.Unrecorded, "of", len(past.Days), "days have no record")
	// Output:
	// 12
	// 29 of 29 days have no record
}

func ExampleGenerator_List() {
	ctx := context.Background()
	g := must(redisid.Open(ctx, exampleServer(), redisid.WithPrefix("shop")))
	defer g.Close()

	must(g.Next(ctx, "invoice"))
	for _, name := range must(g.List(ctx)).Names {
		fmt.Println(name.Name, name.Epoch)
	}
	// Output: invoice 2022-01-01Z
}

func ExampleGenerator_Stats() {
	ctx := context.Background()
	g := must(redisid.Open(ctx, exampleServer()))
	defer g.Close()

	expvar.Publish("redisid", expvar.Func(func() any { return g.Stats() }))

	must(g.NextN(ctx, "visit", 5))
	var published struct{ IDs int }
	fmt.Println(json.Unmarshal([]byte(expvar.Get("redisid").String()), &published), published.IDs)
	// Output: <nil> 5
}

func ExampleTokens() {
	const key = "000102030405060708090a0b0c0d0e0f" // make your own: openssl rand -hex 32
	orders := must(redisid.NewTokens[redisid.ID]("order", key))

	token := orders.Encode(678064255299223553)
	fmt.Println(token, must(orders.Decode(token)))

	_, err := must(redisid.NewTokens[redisid.ID]("user", key)).Decode(token)
	fmt.Println(errors.Is(err, redisid.ErrBadToken))
	// Output:
	// sww8c2mc2t3h7080n2azwmabyc 678064255299223553
	// true
}

func ExampleID() {
	id := must(redisid.ParseID("678064255299223553"))
	fmt.Println(redisid.Epoch{}.Time(id), id.Sequence())
	fmt.Println(string(must(json.Marshal(id))))
	// Output:
	// 2027-01-02 05:55:37 +0000 UTC 1
	// "678064255299223553"
}

func ExampleID_Shard() {
	fmt.Println(redisid.ID(678064255299223553).Shard(1024))
	// Output: 93
}

func ExampleEpoch_MinID() {
	var epoch redisid.Epoch // the default; otherwise use Generator.Epoch or NewEpoch
	from := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	fmt.Println("WHERE id >=", epoch.MinID(from), "AND id <", epoch.MinID(from.AddDate(0, 0, 1)))
	// Output: WHERE id >= 677972613582028800 AND id < 678343698756403200
}

func ExampleWithEpoch() {
	// As the Java recipe runs on hosts in UTC+8.
	midnight := time.Date(2022, 1, 1, 0, 0, 0, 0, time.FixedZone("UTC+8", 8*60*60))
	g := must(redisid.Open(context.Background(), exampleServer(), redisid.WithEpoch(midnight)))
	defer g.Close()

	fmt.Println(g.Epoch())
	// Output: 2022-01-01+08:00
}
