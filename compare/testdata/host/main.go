// Host takes values of a name from the Redis at a URL until its standard input closes. It prints
// each after its kind, and each lasting error after "refused" and the kind. It is built against
// old releases too, so it keeps to the public API.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/redisid/redisid"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: host URL NAME KIND...")
	}
	url, name, kinds := os.Args[1], os.Args[2], os.Args[3:]
	g, err := redisid.Open(context.Background(), url, redisid.WithTimeout(30*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	closed := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(closed)
	}()

	for {
		for _, kind := range kinds {
			take(g, name, kind)
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-closed:
			if err := g.Close(); err != nil {
				fmt.Println("refused close", err)
			}
			return
		}
	}
}

func take(g *redisid.Generator, name, kind string) {
	ctx, small := context.Background(), redisid.WithBlockSize(4)
	switch kind {
	case "next":
		id, err := g.Next(ctx, name)
		report(kind, err, id)
	case "nextn":
		ids, err := g.NextN(ctx, name, 3)
		report(kind, err, ids...)
	case "buffer":
		id, err := g.Buffer(name).Next(ctx)
		report(kind, err, id)
	case "buffer-small":
		id, err := g.Buffer(name, small).Next(ctx)
		report(kind, err, id)
	case "sequence":
		value, err := g.Sequence(name).Next(ctx)
		report(kind, err, value)
	case "sequence-small":
		value, err := g.Sequence(name, small).Next(ctx)
		report(kind, err, value)
	}
}

func report[T ~int64](kind string, err error, values ...T) {
	if errors.Is(err, redisid.ErrUnavailable) {
		return
	}
	if err != nil {
		fmt.Println("refused", kind, err)
		return
	}
	for _, value := range values {
		fmt.Println(kind, int64(value))
	}
}
