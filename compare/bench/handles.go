//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// The rows of "Many handles". Each is measured once, whatever -rounds says.
const (
	rowBuffers    = "Steady Buffers"
	rowSequences  = "Steady Sequences"
	rowBeside     = "Next beside Buffers"
	rowFlush      = "SCRIPT FLUSH"
	rowClose      = "Close"
	rowMost       = "Most Buffers"
	rowThreeHosts = "Sequences on three hosts"
	rowIdle       = "Idle handles"
)

const (
	handlesTitle = "Many handles"
	// fullLength is the -time at which the group has its full size.
	fullLength = 200 * time.Millisecond
	// patience bounds each step that has no length of its own.
	patience = 30 * time.Second
)

// scale shrinks the group steeply with -time, since even a small run waits for many things in turn.
func scale() float64 {
	share := min(length.Seconds()/fullLength.Seconds(), 1)
	return share * share
}

func scaledCount(full int) int { return max(int(math.Round(float64(full)*scale())), 100) }

func scaledTime(full time.Duration) time.Duration {
	return max(time.Duration(float64(full)*scale()).Round(time.Millisecond), 20*time.Millisecond)
}

// turn is the time in which each handle is called once.
func turn() time.Duration { return scaledTime(5 * time.Second) }

func runHandles(wanted *regexp.Regexp) {
	heading := sync.OnceFunc(func() {
		fmt.Printf("\n### %s\n\nEach handle is called once in %v.\n\n", handlesTitle, turn())
		fmt.Println("| Work | Where | Handles | Result |")
		fmt.Println("|---|---|--:|---|")
	})
	persistent := []string{"--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"}
	(&site{name: "one server", wanted: wanted, heading: heading}).run(func(t *run) deployment {
		return single(redistest.Start(t, persistent...))
	})
	(&site{name: "Cluster", wanted: wanted, heading: heading}).run(func(t *run) deployment {
		return clustered(redistest.StartCluster(t, redistest.Security{}, persistent...))
	})
}

// site is a deployment that the rows use in turn, each with Generators of its own.
type site struct {
	deployment
	name      string
	wanted    *regexp.Regexp
	heading   func()
	sequences int // how many have been created
}

func (s *site) run(deploy func(*run) deployment) {
	t := new(run)
	defer t.cleanUp()
	for _, step := range []struct {
		rows    []string
		measure func()
	}{
		{[]string{rowBuffers}, func() { s.steady(rowBuffers, fromBuffer, tenants("buffer", 10_000)) }},
		{[]string{rowSequences}, func() { s.steady(rowSequences, fromSequence, s.sequenceNames(10_000)) }},
		{[]string{rowBeside, rowFlush, rowClose}, s.crowded},
		{[]string{rowThreeHosts}, s.threeHosts},
		{[]string{rowIdle}, s.idle},
		{[]string{rowMost}, s.most},
	} {
		if !slices.ContainsFunc(step.rows, s.wants) {
			continue
		}
		if s.servers == nil {
			s.deployment = deploy(t)
		}
		step.measure()
	}
}

func (s *site) wants(row string) bool {
	return s.wanted.MatchString(handlesTitle + ": " + row + ", " + s.name)
}

func (s *site) printf(row string, handles int, format string, args ...any) {
	s.heading()
	fmt.Printf("| %s | %s | %d | %s |\n", row, s.name, handles, fmt.Sprintf(format, args...))
}

// steady measures what handles cost Redis, from a turn after each has its first block.
func (s *site) steady(row string, take taker, names []string) {
	g := s.open()
	defer g.Close()
	calls := startCalls(g, take, names)
	calls.awaitFirstBlocks()
	time.Sleep(turn())

	start, cpu, written := time.Now(), used(s.servers).cpu, s.total("aof_current_size")
	time.Sleep(turn())
	cpu = used(s.servers).cpu - cpu
	written = s.total("aof_current_size") - written
	took := time.Since(start).Seconds()
	calls.stop()
	s.printf(row, len(names), "Redis uses %.1f%% of a core, and appends %s a second; %s", 100*cpu/took, size(written/took), calls)
}

// crowded measures three rows on one Generator, which is slow to set up.
func (s *site) crowded() {
	g, names, firstDay := s.open(), tenants("counted", 30_000), today()
	must(g.Next(context.Background(), "beside"))
	var alone float64
	if s.wants(rowBeside) {
		alone, _ = timeNext(g, turn()/5)
	}
	calls := startCalls(g, fromBuffer, names)
	calls.awaitFirstBlocks()

	if s.wants(rowBeside) {
		beside, failed := timeNext(g, turn())
		s.printf(rowBeside, len(names), "p50 %s against %s alone: %.1fx; %d failed", seconds(beside), seconds(alone), beside/alone, failed)
	}
	if s.wants(rowFlush) {
		evals, received := s.total("cmdstat_eval"), s.total("total_net_input_bytes")
		for _, server := range s.servers {
			server.Do("SCRIPT", "FLUSH")
		}
		time.Sleep(turn())
		evals = s.total("cmdstat_eval") - evals
		received = s.total("total_net_input_bytes") - received
		s.printf(rowFlush, len(names), "%.0f full EVALs; Redis receives %s in all in the next %v", evals, size(received), turn())
	}
	calls.stop()
	err := g.Close()
	if s.wants(rowClose) {
		s.printf(rowClose, len(names), "%d IDs handed out, %d counted; error: %v", calls.served.Load(), s.counted(names, firstDay), err)
	}
}

// timeNext returns the p50, in seconds, of calls spread evenly over length. A failure counts with its time.
func timeNext(g *redisid.Generator, length time.Duration) (p50 float64, failed int64) {
	var failures atomic.Int64
	probe := entry("redisid", func(ctx context.Context) error {
		if _, err := g.Next(ctx, "beside"); err != nil {
			failures.Add(1)
		}
		return nil
	})
	_, _, latencies := race{perSecond: 200}.openLoop(probe, []string{""}, length)
	slices.Sort(latencies)
	return latencies[len(latencies)/2].Seconds(), failures.Load()
}

func today() redisid.Period { return redisid.Day(time.Now().UTC().Date()) }

// counted returns how many IDs Redis has counted for names, on firstDay and today.
func (s *site) counted(names []string, firstDay redisid.Period) int64 {
	g := s.open()
	defer g.Close()
	var total atomic.Int64
	for _, day := range slices.Compact([]redisid.Period{firstDay, today()}) {
		check(forEach(names, func(ctx context.Context, name string) error {
			counts, err := g.Count(ctx, name, day)
			total.Add(counts.Total)
			return err
		}))
	}
	return total.Load()
}

// threeHosts takes a value of each sequence on one host after another. It counts until
// the handles have had time to come to rest.
func (s *site) threeHosts() {
	names := s.sequenceNames(5000)
	hosts := []*redisid.Generator{s.open(), s.open(), s.open()}
	scriptCalls := func() float64 { return s.total("cmdstat_evalsha") + s.total("cmdstat_eval") }
	before, rest := scriptCalls(), scaledTime(12*time.Second)
	for _, g := range hosts {
		defer g.Close()
		check(callOnce(g, fromSequence, names))
	}
	time.Sleep(rest)
	s.printf(rowThreeHosts, len(hosts)*len(names), "%.0f script calls for 3 values of each of %d sequences, and the %v after", scriptCalls()-before, len(names), rest)
}

// idle measures each kind of handle by what is freed along with its Generator.
func (s *site) idle() {
	bufferNames, sequenceNames := tenants("buffer", 10_000), s.sequenceNames(10_000)
	hosts := []*redisid.Generator{s.open(), s.open()}
	check(callOnce(hosts[0], fromBuffer, bufferNames))
	check(callOnce(hosts[1], fromSequence, sequenceNames))
	rest := scaledTime(*idleFor)
	time.Sleep(rest)

	var freed [2]float64
	for i := range hosts {
		before := memoryInUse()
		_ = hosts[i].Close() // another row judges that
		hosts[i] = nil
		freed[i] = before - memoryInUse()
	}
	s.printf(rowIdle, len(bufferNames)+len(sequenceNames), "%.0f bytes a Buffer and %.0f a Sequence, after %v",
		freed[0]/float64(len(bufferNames)), freed[1]/float64(len(sequenceNames)), rest)
	runtime.KeepAlive([]any{bufferNames, sequenceNames})
}

func (s *site) most() {
	g, names := s.open(), tenants("buffer", 100_000)
	defer g.Close()
	before := memoryInUse()
	calls := startCalls(g, fromBuffer, names)
	time.Sleep(2 * turn())
	memory := memoryInUse() - before
	calls.stop()
	s.printf(rowMost, len(names), "%s; %s of heap and stacks in the client", calls, size(memory))
}

func tenants(prefix string, fullCount int) []string {
	names := make([]string, scaledCount(fullCount))
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// sequenceNames is tenants for sequences, which it creates.
func (s *site) sequenceNames(fullCount int) []string {
	names := tenants("sequence", fullCount)
	if len(names) > s.sequences {
		g := s.open()
		defer g.Close()
		check(forEach(names[s.sequences:], func(ctx context.Context, name string) error { return g.CreateSequence(ctx, name, 0) }))
		s.sequences = len(names)
	}
	return names
}

var firstNumber = regexp.MustCompile(`\d+`)

// total sums a field of INFO over the servers. Of a command's statistics it takes the calls.
func (s *site) total(field string) (sum float64) {
	for _, server := range s.servers {
		n, _ := strconv.ParseFloat(firstNumber.FindString(server.Info(field)), 64) // absent until the first call
		sum += n
	}
	return sum
}

func memoryInUse() float64 {
	runtime.GC()
	runtime.GC() // empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

func size(bytes float64) string { return scaled(bytes, " B", " kB", " MB", " GB") }
