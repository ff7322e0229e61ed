//go:build linux

// Bench starts real Redis servers and races redisid against its peers, in
// interleaved rounds. It prints Markdown.
//
//	go -C compare run ./bench
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/redisid/redisid/internal/redistest"
)

var (
	rounds  = flag.Int("rounds", 7, "rounds of each race")
	length  = flag.Duration("time", 200*time.Millisecond, "how long each contestant runs in a round")
	only    = flag.String("races", "", "run only the races whose title matches this `regexp`")
	who     = flag.String("who", "", "run only the contestants whose name matches this `regexp`")
	idleFor = flag.Duration("idle", 15*time.Second, "how long idle handles rest before their memory is measured, at full size")
	detail  = flag.Bool("all", false, "measure and print every peer, not just the best of each family")
	chart   = flag.String("chart", "", "draw the first group of races in this SVG `file`")
	profile = flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	relayTo = flag.String("relay", "", "internal: be the slow link to this `address`")
)

func main() {
	flag.Parse()
	if *relayTo != "" {
		relay(*relayTo)
		return
	}
	t := new(run)
	defer t.cleanUp()
	if *profile != "" {
		f := must(os.Create(*profile))
		check(pprof.StartCPUProfile(f))
		defer pprof.StopCPUProfile()
	}

	s := redistest.Start(t)
	fmt.Printf("Redis %s, %s, %d cores; medians of %d rounds of %v\n", s.Info("redis_version"), runtime.Version(), runtime.NumCPU(), *rounds, *length)
	races, contestants := regexp.MustCompile(*only), regexp.MustCompile(*who)
	for i, group := range groups(t, s) {
		var results []result
		for _, r := range group.races {
			if races.MatchString(group.title + ": " + r.title) {
				results = append(results, r.run(contestants))
			}
		}
		if len(results) == 0 {
			continue
		}
		printTable(group.title, results)
		if i == 0 && *chart != "" {
			check(os.WriteFile(*chart, drawChart(results), 0o644))
		}
	}
	runHandles(races)
}

// run stands in for a test, to own the servers.
type run struct{ cleanups []func() }

func (*run) Helper()                           {}
func (*run) Errorf(format string, args ...any) { log.Printf(format, args...) }
func (*run) FailNow()                          { panic("set-up failed") }
func (*run) Skip(why ...any)                   { log.Panic(why...) }
func (r *run) Cleanup(f func())                { r.cleanups = append(r.cleanups, f) }

func (r *run) TempDir() string {
	dir := must(os.MkdirTemp("", "redisid"))
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (r *run) cleanUp() {
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
