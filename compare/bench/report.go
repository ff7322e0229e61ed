//go:build linux

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

func rate(l lap) float64 { return l.rate }
func p50(l lap) float64  { return l.p50 }
func p99(l lap) float64  { return l.p99 }

func (s standing) sorted(of func(lap) float64) []float64 {
	values := make([]float64, len(s.laps))
	for i, l := range s.laps {
		values[i] = of(l)
	}
	slices.Sort(values)
	return values
}

func (s standing) median(of func(lap) float64) float64 { return s.sorted(of)[len(s.laps)/2] }

// score is higher for the better contestant. At a fixed rate, that is the quicker to answer.
func (r result) score(s standing) float64 {
	if r.perSecond > 0 {
		return 1 / s.median(p50)
	}
	return s.median(rate)
}

// bestPeer returns the peer with the best score or, if none ran, the first contestant.
func (r result) bestPeer() standing {
	peers := slices.DeleteFunc(slices.Clone(r.standings), func(s standing) bool { return s.ours })
	if len(peers) == 0 {
		return r.standings[0]
	}
	return slices.MaxFunc(peers, func(a, b standing) int { return cmp.Compare(r.score(a), r.score(b)) })
}

func printTable(title string, results []result) {
	fmt.Printf("\n### %s\n\n", title)
	fmt.Println("| Work | Who | A second | Spread | Ratio | p50 | p99 | Allocations | Redis CPU a million |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, r := range results {
		best, work := r.bestPeer(), r.title
		for _, s := range r.standings {
			if !s.ours && s.name != best.name && !r.showAll && !*detail {
				continue
			}
			rates, ratio := s.sorted(rate), fmt.Sprintf("%.2fx", r.score(s)/r.score(best))
			if s.ours {
				ratio = "**" + ratio + "**"
			}
			latency := seconds(s.median(p50)) + " | " + seconds(s.median(p99))
			if r.batch == loop {
				latency = " | " // of a thousand calls at once, which says nothing
			}
			fmt.Printf("| %s | %s | %s | ±%.0f%% | %s | %s | %.2f | %s |\n", work, s.name, count(s.median(rate)),
				50*(rates[len(rates)-1]-rates[0])/s.median(rate), ratio, latency,
				s.median(func(l lap) float64 { return l.allocs }), seconds(s.median(func(l lap) float64 { return l.redisCPU * 1e6 })))
			work = ""
		}
	}
}

func count(n float64) string { return scaled(n, "", "k", "M", "G") }

func seconds(s float64) string {
	if s == 0 {
		return ""
	}
	return scaled(s*1e6, " µs", " ms", " s")
}

// scaled writes n to three digits, in the largest of the units, which are a thousand apart.
func scaled(n float64, units ...string) string {
	for ; n >= 999.5 && len(units) > 1; n /= 1000 {
		units = units[1:]
	}
	return strconv.FormatFloat(n, 'f', max(2-int(math.Log10(max(n, 1))), 0), 64) + units[0]
}

// drawChart sets each race's first contestant beside its best peer.
func drawChart(results []result) []byte {
	const left, width, row = 170, 400, 56
	var highest float64
	for _, r := range results {
		highest = max(highest, r.standings[0].median(rate), r.bestPeer().median(rate))
	}
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="760" height="%d" font-family="sans-serif" font-size="13">`+"\n", 50+row*len(results))
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="#fff"/>`)
	fmt.Fprintln(&svg, `<text x="12" y="24" font-size="15" font-weight="bold">IDs a second: Next against a bare INCR through the best client</text>`)
	for i, r := range results {
		top := 44 + row*i
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, top+25, r.title)
		for j, s := range []standing{r.standings[0], r.bestPeer()} {
			length := width * s.median(rate) / highest
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="19" fill="%s"/><text x="%.1f" y="%d">%s %s</text>`+"\n",
				left, top+21*j, length, []string{"#1f6feb", "#afb8c1"}[j], left+length+6, top+21*j+14, count(s.median(rate)), s.name)
		}
	}
	fmt.Fprintln(&svg, "</svg>")
	return svg.Bytes()
}
