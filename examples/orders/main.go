// Orders is a small HTTP service that stores IDs and shows tokens. Any number of
// copies can share one Redis and one directory.
//
//	export REDIS_URL=redis://localhost:6379 REDISID_TOKEN_KEY=$(openssl rand -hex 32)
//	go run ./examples/orders 127.0.0.1:8080 /tmp &
//	curl -d 'two teas' localhost:8080/orders
//	curl localhost:8080/orders/TOKEN
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/redisid/redisid"
)

type shop struct {
	ids    *redisid.Generator
	tokens *redisid.Tokens[redisid.ID]
	dir    string // stands in for a table whose primary key is the ID
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: orders ADDRESS DIRECTORY")
	}
	log.Fatal(serve(os.Args[1], os.Args[2]))
}

func serve(addr, dir string) (err error) {
	s := shop{dir: dir}
	if s.tokens, err = redisid.NewTokens[redisid.ID]("order", os.Getenv("REDISID_TOKEN_KEY")); err != nil {
		return err
	}
	if s.ids, err = redisid.Open(context.Background(), os.Getenv("REDIS_URL")); err != nil {
		return err
	}
	defer s.ids.Close()

	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Println("http://" + listener.Addr().String())
	http.HandleFunc("POST /orders", s.place)
	http.HandleFunc("GET /orders/{token}", s.show)
	return http.Serve(listener, nil)
}

func (s shop) place(w http.ResponseWriter, r *http.Request) {
	id, err := s.ids.Next(r.Context(), "order")
	if err == nil {
		err = s.insert(id, http.MaxBytesReader(w, r.Body, 1<<20))
	}
	switch {
	case errors.Is(err, redisid.ErrUnavailable):
		http.Error(w, "try again shortly", http.StatusServiceUnavailable)
	case err != nil:
		log.Print(err)
		http.Error(w, "the order was not placed", http.StatusInternalServerError)
	default:
		fmt.Fprintln(w, s.tokens.Encode(id))
	}
}

func (s shop) insert(id redisid.ID, order io.Reader) error {
	file, err := os.OpenFile(filepath.Join(s.dir, id.String()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, order)
	return errors.Join(err, file.Close())
}

func (s shop) show(w http.ResponseWriter, r *http.Request) {
	id, err := s.tokens.Decode(r.PathValue("token"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	http.ServeFile(w, r, filepath.Join(s.dir, id.String()))
}
