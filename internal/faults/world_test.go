package faults

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/simredis"
	"github.com/redisid/redisid/internal/store"
)

const (
	// A low rate brings a sequence to its ceiling with few values.
	worldRate = 100
	// A short retention keeps the data small as the years pass.
	worldRetention = 10 * day
	worldSequence  = "ticket"
	worldTimeout   = 2 * time.Second
	wrapDistance   = 5
)

var worldNames = []string{"order", "user"}

// world is real Generators and the real scripts, on simulated servers and fake time.
// The seed fixes what happens to it, but not how its goroutines interleave.
type world struct {
	// Fixed.
	layout  keys.Layout
	noInfo  bool
	prepare func(*simredis.Server) // each new server, unless nil

	// Written only by the goroutine that drives the world, while no host is in a call.
	random     *rand.Rand
	hosts      []*citizen
	witness    *citizen // never leaves
	saved      simredis.Data
	clockMoved bool  // since saved
	rate       int64 // of the sequence
	onlyIDs    bool  // hosts leave the sequence alone

	mu           sync.Mutex
	primary      *node
	noise        *rand.Rand
	story        []string // the faults so far
	taken        map[string][]taking
	highestID    int64
	lastAtWrap   int64   // the highest ID whose low bits were about to run out
	highestValue int64   // as an operator would look it up
	resets       []int64 // for each, an ID above all that it may have taken back
	problems     []string
}

// taking is values, and how many faults had begun when they were taken.
type taking struct {
	span
	faults int
}

// node is a server, and how far its clock is from the fake time of the test.
type node struct {
	*simredis.Server
	ahead time.Duration // guarded by world.mu
}

// citizen is a host.
type citizen struct {
	*redisid.Generator
	world   *world
	streams map[streamKey]*stream

	// Guarded by world.mu.
	server *node // nil for the primary
	cutOff bool
	lose   int // replies
}

type streamKey struct {
	name string
	how  way
}

// stream is the values that one host takes of a name in one way. They must increase.
type stream struct {
	last   int64
	used   time.Time
	resets int // how many of the world's can no longer excuse a fall
}

// newWorld returns a Cluster for one seed in four, and servers without INFO for one in four.
func newWorld(seed uint64, prepare func(*simredis.Server)) *world {
	w := &world{
		prepare: prepare,
		random:  rand.New(rand.NewPCG(seed, 1)),
		noise:   rand.New(rand.NewPCG(seed, 2)),
		rate:    worldRate,
		taken:   map[string][]taking{},
	}
	w.layout = keys.Layout{Prefix: keys.DefaultPrefix, Tagged: seed%4 == 3}
	w.noInfo = seed/4%4 == 3
	w.primary = w.newNode(time.Until(noon))
	w.witness = w.open()
	w.check(w.witness.CreateSequence(ctx, worldSequence, 0, redisid.WithRate(w.rate)))
	w.hosts = []*citizen{w.open(), w.open(), w.open()}
	w.save()
	return w
}

func (w *world) newNode(ahead time.Duration) *node {
	n := &node{ahead: ahead}
	n.Server = simredis.New(func() time.Time { return w.now(n) }, w.random.Uint64())
	if w.prepare != nil {
		w.prepare(n.Server)
	}
	if w.noInfo {
		n.HideInfo()
	}
	return n
}

func (w *world) now(n *node) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Now().Add(n.ahead)
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) problem(format string, args ...any) {
	w.locked(func() {
		lately := w.story[max(len(w.story)-3, 0):]
		w.problems = append(w.problems, fmt.Sprintf(format, args...)+fmt.Sprintf(", after %q", lately))
	})
}

func (w *world) check(err error) {
	if err != nil {
		w.problem("%v", err)
	}
}

func (w *world) open() *citizen { return w.openOn(nil) }

func (w *world) openOn(server *node) *citizen {
	h := &citizen{world: w, streams: map[streamKey]*stream{}, server: server}
	client := redisid.Client{Cluster: w.layout.Tagged, Do: h.do}
	opts := []redisid.Option{redisid.WithRetention(worldRetention)}
	if w.layout.Tagged || w.oneIn(2) { // on a borrowed Cluster the check only pings, dozens of times
		opts = append(opts, redisid.WithLazyConnect())
	}
	g, err := redisid.Borrow(ctx, client, opts...)
	if err != nil {
		panic(err)
	}
	h.Generator = g
	return h
}

// end closes the world, and returns what went wrong in it.
func (w *world) end() []string {
	for _, h := range append(w.hosts, w.witness) {
		w.check(h.Close())
	}
	time.Sleep(time.Second) // for calls that were given up to land
	for name, all := range w.taken {
		slices.SortFunc(all, func(a, b taking) int { return cmp.Compare(a.first, b.first) })
		for i := 1; i < len(all); i++ {
			a, b := all[i-1], all[i]
			if b.first <= a.last() {
				between := w.story[max(min(a.faults, b.faults)-2, 0):max(a.faults, b.faults)]
				w.problems = append(w.problems, fmt.Sprintf("%s repeats %d, over %q", name, b.first, between))
				break
			}
		}
	}
	if len(w.problems) == 0 {
		return nil
	}
	return append(w.problems, fmt.Sprintf("(Cluster %t, no INFO %t)", w.layout.Tagged, w.noInfo))
}

func (w *world) valuesTaken() (n int64) {
	for _, all := range w.taken {
		for _, t := range all {
			n += t.n
		}
	}
	return n
}

func (h *citizen) do(ctx context.Context, key string, args []string) (any, error) {
	w := h.world
	w.mu.Lock()
	there, back := time.Duration(w.noise.IntN(500_000)), time.Duration(w.noise.IntN(500_000))
	w.mu.Unlock()
	time.Sleep(there)

	w.mu.Lock()
	server, isCutOff, isReplyLost := cmp.Or(h.server, w.primary), h.cutOff, h.lose > 0
	h.lose = max(h.lose-1, 0)
	w.mu.Unlock()
	if isCutOff {
		return nil, errors.New("connection refused")
	}
	reply, err := server.Do(ctx, key, args)
	time.Sleep(back)
	if isReplyLost {
		return nil, errors.New("connection reset")
	}
	return reply, err
}

// A way is one of the calls that a host makes.
type way int

const (
	next way = iota
	byScript
	buffered
	bufferedInFours
	value // this and those below are of the sequence
	inOnes
	ways
)

// take makes a call for n values, which may fail.
func (h *citizen) take(how way, name string, n int) { _ = h.try(how, name, n, worldTimeout) }

// try is take with its error. One that no fault should cause is also a problem.
func (h *citizen) try(how way, name string, n int, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if how >= value {
		name = worldSequence
	}
	got, err := h.call(ctx, how, name, n)
	for _, s := range got {
		h.checkOrder(streamKey{name, how}, s)
		h.world.record(name, s)
	}
	isExpected := errors.Is(err, redisid.ErrUnavailable) || errors.Is(err, redisid.ErrNoSequence) || errors.Is(err, redisid.ErrRefused)
	if !isExpected {
		h.world.check(err)
	}
	return err
}

func (w *world) record(name string, got span) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.taken[name] = append(w.taken[name], taking{got, len(w.story)})
	if name == worldSequence {
		w.highestValue = max(w.highestValue, got.last())
	} else {
		w.highestID = max(w.highestID, got.last())
	}
	if name != worldSequence && ^uint32(got.last()) < wrapDistance {
		w.lastAtWrap = max(w.lastAtWrap, got.last())
	}
}

func (h *citizen) checkOrder(key streamKey, got span) {
	if key.how == byScript {
		return // only memory keeps order through a loss
	}
	w, s := h.world, h.streams[key]
	mayBeForgotten := s != nil && key.how == next && time.Since(s.used) > 4*time.Minute
	if s == nil || mayBeForgotten {
		s = new(stream)
		h.streams[key] = s
	}
	if got.first <= s.last && (key.how >= value || !w.isResetSince(s)) {
		w.problem("%v: %d came after %d", key, got.first, s.last)
	}
	s.last, s.used = got.last(), time.Now()
}

// isResetSince reports whether a reset may have taken back the stream's last ID. Each excuses one fall.
func (w *world) isResetSince(s *stream) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.resets[s.resets:], func(top int64) bool { return s.last < top })
	s.resets += i + 1
	return i >= 0
}

func (h *citizen) call(ctx context.Context, how way, name string, n int) (got []span, err error) {
	var opts []redisid.BlockOption
	switch how {
	case next:
		ids, err := h.NextN(ctx, name, n)
		return spansOf(ids), err
	case byScript:
		return h.mintByScript(ctx, name, n)
	case bufferedInFours:
		opts = append(opts, redisid.WithBlockSize(4))
	case inOnes:
		opts = append(opts, redisid.WithBlockSize(1))
	}
	if how >= value && n > 1 {
		values, err := h.Sequence(name, opts...).NextN(ctx, n)
		return spansOf(values), err
	}
	for range n {
		var s span
		if how >= value {
			s, err = one(h.Sequence(name, opts...).Next(ctx))
		} else {
			s, err = one(h.Buffer(name, opts...).Next(ctx))
		}
		if err != nil {
			break
		}
		got = extend(got, s)
	}
	return got, err
}

var mintSHA = sync.OnceValue(func() string {
	return fmt.Sprintf("%x", sha1.Sum([]byte(admin.Script("mint").Source())))
})

// mintByScript is a program in another language. It remembers nothing, and does only what the
// opening comment of mint.lua says.
func (h *citizen) mintByScript(ctx context.Context, name string, n int) ([]span, error) {
	k, text := h.world.layout.Name(name), func(n int64) string { return strconv.FormatInt(n, 10) }
	date := store.DateOf(h.world.now(h.world.reachedBy(h)).UTC())
	var side []string
	for ctx.Err() == nil {
		args := []string{"3", k.State, k.Day(date.Time()), k.History()}
		args = append(args, text(utc.Time(0).Unix()), "0", text(int64(date)), text(int64(worldRetention.Seconds())), text(int64(n)))
		reply, err := h.evalMint(ctx, append(args, side...))
		if err != nil {
			return nil, fmt.Errorf("%w: %w", redisid.ErrUnavailable, err)
		}
		_, line, _ := strings.Cut(reply.(string), "\n")
		word, detail, _ := strings.Cut(line, " ")
		number, _ := strconv.ParseInt(detail, 10, 64)
		switch word {
		case "wait":
			time.Sleep(time.Duration(number) * time.Microsecond)
		case "date":
			date = store.Date(number)
		case "side":
			side = []string{"none"}
		case "again":
		default:
			first, err := strconv.ParseInt(word, 10, 64)
			if err != nil {
				return nil, err
			}
			return []span{{first, int64(n)}}, nil
		}
	}
	return nil, redisid.ErrUnavailable
}

func (h *citizen) evalMint(ctx context.Context, args []string) (any, error) {
	reply, err := h.do(ctx, "", append([]string{"EVALSHA", mintSHA()}, args...))
	if err != nil && strings.HasPrefix(err.Error(), "NOSCRIPT") {
		return h.do(ctx, "", append([]string{"EVAL", admin.Script("mint").Source()}, args...))
	}
	return reply, err
}

func (w *world) reachedBy(h *citizen) *node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(h.server, w.primary)
}

// insist takes n values, however often that takes asking. If the sequence is lost, the operator restores it.
func (h *citizen) insist(how way, name string, n int) (isServed bool) {
	for range 50 {
		err := h.try(how, name, n, worldTimeout)
		if err == nil {
			return true
		}
		if errors.Is(err, redisid.ErrNoSequence) {
			h.world.restore(0)
		}
	}
	h.world.problem("a host is not served again")
	return false
}

// restore is the operator, who looks up the highest value in use, and may raise the sequence beyond it.
func (w *world) restore(beyond int64) {
	var after int64
	w.locked(func() {
		w.highestValue += beyond
		after = w.highestValue
	})
	operator := w.open()
	w.check(operator.RestoreSequence(ctx, worldSequence, after, redisid.WithRate(w.rate)))
	w.check(operator.Close())
	w.snapshot()
}

// touch has h hear from Redis about the sequence and every name.
func (h *citizen) touch() {
	h.touchSequence()
	h.touchNames()
}

func (h *citizen) touchNames() {
	for _, name := range worldNames {
		h.insist(next, name, 1)
	}
}

func (h *citizen) touchSequence() {
	// A call that gave up may have left its values in stock, and those prove nothing.
	before := h.Stats().SequenceValues
	for isServed := true; isServed && h.Stats().SequenceValues == before; {
		isServed = h.insist(inOnes, "", 1)
	}
}

// work has each host make a call or two, all at once, while meanwhile runs.
func (w *world) work(meanwhile func()) {
	choices := ways
	if w.onlyIDs {
		choices = value
	}
	var calls sync.WaitGroup
	for _, h := range w.hosts {
		random := rand.New(rand.NewPCG(w.random.Uint64(), 0))
		calls.Go(func() {
			for range random.IntN(3) {
				how, n := way(random.IntN(int(choices))), []int{1, 1, 3, 10}[random.IntN(4)]
				h.take(how, worldNames[random.IntN(len(worldNames))], n)
			}
		})
	}
	if meanwhile != nil {
		w.idle(time.Millisecond)
		meanwhile()
	}
	calls.Wait()
}

// idle lets up to d pass.
func (w *world) idle(d time.Duration) { time.Sleep(time.Duration(w.random.Int64N(int64(d)))) }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) someHost() *citizen { return w.hosts[w.random.IntN(len(w.hosts))] }
