//go:build linux

package main

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redisid/redisid/internal/redistest"
)

// contestant is one way of doing a race's work.
type contestant struct {
	name string
	ours bool
	call func(ctx context.Context, name string) error
}

// race is one kind of load.
type race struct {
	title          string
	callers, names int
	perSecond      int    // if set, calls arrive at this rate instead of from callers
	batch          int    // if set, how many units of work one call does
	tag            string // starts every name
	showAll        bool   // print every peer
	field          field
}

// lap is one contestant's run in one round. Rates and costs are per unit of work.
type lap struct {
	rate, allocs, redisCPU float64
	p50, p99               float64 // seconds per call
}

type standing struct {
	contestant
	laps []lap
}

type result struct {
	race
	standings []standing
}

func (r race) run(wanted *regexp.Regexp) result {
	contestants, servers := r.field()
	res := result{race: r}
	for _, c := range contestants {
		if wanted.MatchString(c.name) {
			res.standings = append(res.standings, standing{contestant: c})
			r.lap(c, servers) // warms connections and caches
		}
	}
	for round := range *rounds {
		for i := range res.standings {
			s := &res.standings[(i+round)%len(res.standings)]
			s.laps = append(s.laps, r.lap(s.contestant, servers))
		}
	}
	return res
}

func (r race) lap(c contestant, servers []*redistest.Server) lap {
	names := make([]string, max(r.names, 1))
	for i := range names {
		names[i] = fmt.Sprint(r.tag, "order", i)
	}
	load := r.closedLoop
	if r.perSecond > 0 {
		load = r.openLoop
	}

	runtime.GC()
	var before, after runtime.MemStats
	cpu := redisCPU(servers)
	runtime.ReadMemStats(&before)
	calls, took, latencies := load(c, names)
	runtime.ReadMemStats(&after)
	cpu = redisCPU(servers) - cpu

	slices.Sort(latencies)
	units := float64(calls) * float64(max(r.batch, 1))
	return lap{
		rate: units / took.Seconds(), allocs: float64(after.Mallocs-before.Mallocs) / units, redisCPU: cpu / units,
		p50: latencies[len(latencies)/2].Seconds(), p99: latencies[len(latencies)*99/100].Seconds(),
	}
}

// closedLoop has each caller call again as soon as it is answered, with a
// cancellable context of its own. One call in seven is timed.
func (r race) closedLoop(c contestant, names []string) (calls int, took time.Duration, latencies []time.Duration) {
	var (
		ready, running sync.WaitGroup
		mu             sync.Mutex
		stop           atomic.Bool
	)
	gate := make(chan struct{})
	for i := range r.callers {
		ready.Add(1)
		running.Go(func() {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			n, timed := 0, make([]time.Duration, 0, 256)
			ready.Done()
			<-gate
			for ; n == 0 || !stop.Load(); n++ {
				name := names[(i+n*r.callers)%len(names)]
				if n%7 != 0 {
					check(c.call(ctx, name))
					continue
				}
				start := time.Now()
				check(c.call(ctx, name))
				timed = append(timed, time.Since(start))
			}
			mu.Lock()
			defer mu.Unlock()
			calls, latencies = calls+n, append(latencies, timed...)
		})
	}
	ready.Wait()
	start := time.Now()
	close(gate)
	time.Sleep(*length)
	stop.Store(true)
	running.Wait()
	return calls, time.Since(start), latencies
}

// openLoop starts calls on a timetable, however earlier ones fare.
func (r race) openLoop(c contestant, names []string) (calls int, took time.Duration, latencies []time.Duration) {
	latencies = make([]time.Duration, int(float64(r.perSecond)*length.Seconds()))
	var running sync.WaitGroup
	start := time.Now()
	for i := range latencies {
		sleepUntil(start.Add(time.Duration(i) * time.Second / time.Duration(r.perSecond)))
		arrived := time.Now()
		running.Go(func() {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			check(c.call(ctx, names[i%len(names)]))
			latencies[i] = time.Since(arrived)
		})
	}
	running.Wait()
	return len(latencies), time.Since(start), latencies
}

// redisCPU returns the seconds of CPU that the servers have used.
func redisCPU(servers []*redistest.Server) (seconds float64) {
	for _, s := range servers {
		seconds += must(strconv.ParseFloat(s.Info("used_cpu_sys"), 64)) + must(strconv.ParseFloat(s.Info("used_cpu_user"), 64))
	}
	return seconds
}
