// Quickstart mints and decodes a few IDs, then has 300 goroutines take 100 each.
// It uses the Redis at REDIS_URL, or an embedded miniredis if that is not set.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/redisid/redisid"
)

const name = "quickstart"

func main() {
	if err := run(context.Background(), os.Stdout, os.Getenv("REDIS_URL")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, url string) error {
	if url == "" {
		mini, err := miniredis.Run()
		if err != nil {
			return err
		}
		defer mini.Close()
		url = mini.Addr()
		fmt.Fprintln(out, "Using an embedded miniredis. Set REDIS_URL to use a real server, which is faster.")
	} else {
		fmt.Fprintln(out, "Using the server at REDIS_URL.")
	}

	g, err := redisid.Open(ctx, url)
	if err != nil {
		return err
	}
	defer g.Close()

	for range 3 {
		id, err := g.Next(ctx, name)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s  minted %s, sequence %d\n", id, g.Epoch().Time(id).Format(time.RFC3339), id.Sequence())
	}
	return crowd(ctx, out, g)
}

func crowd(ctx context.Context, out io.Writer, g *redisid.Generator) error {
	const goroutines, each = 300, 100
	ids, errs := make([]redisid.ID, goroutines*each), make([]error, goroutines)
	start, tripsBefore := time.Now(), g.Stats().RoundTrips
	var wg sync.WaitGroup
	for i := range goroutines {
		wg.Go(func() {
			for j := 0; j < each && errs[i] == nil; j++ {
				ids[i*each+j], errs[i] = g.Next(ctx, name)
			}
		})
	}
	wg.Wait()
	took := time.Since(start)
	if err := errors.Join(errs...); err != nil {
		return err
	}

	slices.Sort(ids)
	distinct := len(slices.Compact(ids))
	fmt.Fprintf(out, "%d goroutines took %d IDs each: %d distinct, in %v and %d round trips\n",
		goroutines, each, distinct, took.Round(time.Millisecond), g.Stats().RoundTrips-tripsBefore)
	if distinct != goroutines*each {
		return errors.New("some IDs were repeated")
	}
	return nil
}
