package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

// TestGuards tells each story with the scripts as they are, where it must hold.
func TestGuards(t *testing.T) {
	t.Parallel()
	for name, story := range stories() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.Empty(t, newLab(t, whole).tell(story))
		})
	}
}

// TestGuardsAreNeeded cuts each guard out in turn, and its story must then fail.
func TestGuardsAreNeeded(t *testing.T) {
	t.Parallel()
	redistest.Long(t)
	for guard, c := range cuts() {
		t.Run(guard, func(t *testing.T) {
			t.Parallel()
			failure := newLab(t, without(guard)).tell(stories()[c.story])
			require.NotEmpty(t, failure, "the story %q holds without it", c.story)
			require.NotRegexp(t, "Error compiling|attempt to|bad argument|nonexistent global", failure, "a script that breaks proves nothing")
			t.Log("without the guard:", failure)
		})
	}
}

func whole(source string) string { return source }

func stories() map[string]func(*lab) {
	all := maps.Clone(mintStories)
	maps.Copy(all, serverStories)
	maps.Copy(all, bufferStories)
	maps.Copy(all, sequenceStories)
	maps.Copy(all, countStories)
	maps.Copy(all, moveStories)
	return all
}

// lab is a server whose clock stands still unless a story moves it, so that what
// must happen within one second does. It fails a story on any repeat.
type lab struct {
	*testing.T
	rewrite func(source string) string
	server  *redistest.Server
	servers []*redistest.Server
	now     time.Time
	spare   []*host
	taken   map[string][]span
	failure string
}

func newLab(t *testing.T, rewrite func(source string) string) *lab {
	if redistest.HideInfo {
		t.Skip("a story chooses for itself whether its server has INFO")
	}
	l := &lab{T: t, rewrite: whole, taken: map[string][]span{}}
	l.server = redistest.StartAt(t, noon.Add(-11*time.Second))
	l.servers = []*redistest.Server{l.server}
	l.at(noon.Add(-11 * time.Second))
	l.server.Do("EVAL", l.script("open"), 2, "icr:state", "icr:ping") // so that no host waits for the first term
	l.step(time.Second)
	for range 4 {
		l.spare = append(l.spare, l.open(false))
	}
	l.rewrite = rewrite
	l.at(noon.Add(900 * time.Millisecond))
	return l
}

func (l *lab) Errorf(format string, args ...any) { l.failure += fmt.Sprintf(format, args...) }
func (l *lab) FailNow()                          { runtime.Goexit() }

func (l *lab) tell(story func(*lab)) (failure string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		story(l)
	}()
	<-done
	return l.failure
}

func (l *lab) at(now time.Time) {
	l.now = now
	for _, s := range l.servers {
		s.StopClock(now)
	}
}

func (l *lab) step(d time.Duration) { l.at(l.now.Add(d)) }

// replica starts a replica that has all there is now.
func (l *lab) replica(args ...string) *redistest.Server {
	s := redistest.StartAt(l.T, l.now, args...)
	l.servers = append(l.servers, s)
	l.follow(s, l.server)
	return s
}

func (l *lab) follow(replica, primary *redistest.Server) {
	for _, s := range l.servers {
		s.SetClock(l.now) // Redis times replication by its clock
	}
	replica.Follow(primary)
	l.at(l.now)
}

// restart restarts the server with all its data.
func (l *lab) restart() {
	l.server.Do("SAVE")
	l.server.Restart()
}

// snapshot returns a function that puts the data back, on the same running server.
func (l *lab) snapshot() (rollBack func()) {
	dumps := map[string]any{}
	for _, key := range l.server.Keys("*") {
		dumps[key] = l.server.Do("DUMP", key)
	}
	return func() {
		l.server.Do("FLUSHALL")
		for key, dump := range dumps {
			l.server.Do("RESTORE", key, 0, dump)
		}
	}
}

// data returns all that the server holds, in a form that can be compared.
func (l *lab) data() map[string]any {
	data := map[string]any{}
	for _, key := range l.server.Keys("*") {
		value, err := redis.StringMap(l.server.Try("HGETALL", key))
		if err != nil {
			value = map[string]string{"": l.server.Text("GET", key)}
		}
		data[key] = []any{value, l.server.Int("PTTL", key)}
	}
	return data
}

// took notes values, which must be new.
func (l *lab) took(name string, got span) {
	l.taken[name] = append(l.taken[name], got)
	require.Zero(l, overlap(l.taken[name]), "repeats")
}

// host is a Generator that runs the lab's version of the scripts.
type host struct {
	*redisid.Generator
	lab       *lab
	server    atomic.Pointer[redistest.Server]
	lose      atomic.Bool // the next reply
	intercept atomic.Pointer[func(args []string)]
	last      map[string]int64
}

// host returns a host that has minted nothing.
func (l *lab) host() (h *host) {
	h, l.spare = l.spare[0], l.spare[1:]
	return h
}

func (l *lab) open(cluster bool, opts ...redisid.Option) *host {
	h, err := l.connect(ctx, cluster, opts...)
	require.NoError(l.T, err)
	return h
}

// tryOpen gives up while the server would have it wait for the next second.
func (l *lab) tryOpen() error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := l.connect(ctx, false)
	return err
}

func (l *lab) connect(ctx context.Context, cluster bool, opts ...redisid.Option) (h *host, err error) {
	h = &host{lab: l, last: map[string]int64{}}
	h.server.Store(l.server)
	h.Generator, err = redisid.Borrow(ctx, redisid.Client{Cluster: cluster, Do: h.do}, append(opts, redisid.WithTimeout(redistest.Patience))...)
	if err == nil {
		l.Cleanup(func() { _ = h.Close() })
	}
	return h, err
}

func (h *host) do(_ context.Context, _ string, args []string) (any, error) {
	switch args[0] {
	case "EVALSHA":
		return nil, errors.New("NOSCRIPT")
	case "EXISTS":
		return nil, errors.New("no probes") // on a busy machine one could have a call sent twice
	}
	args[1] = h.lab.rewrite(args[1])
	if f := h.intercept.Load(); f != nil {
		(*f)(args)
	}
	reply, err := h.server.Load().Try(args[0], redis.Args{}.AddFlat(args[1:])...)
	if h.lose.Swap(false) {
		return nil, errors.New("connection reset")
	}
	return reply, err
}

func (h *host) on(s *redistest.Server) *host {
	h.server.Store(s)
	return h
}

// try runs call, and cancels it once it has been turned away three times.
func (h *host) try(call func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func(limit int64) {
		for ctx.Err() == nil && h.Stats().Retries < limit {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}(h.Stats().Retries + 3)
	return call(ctx)
}

// took notes values, which must be new and above the host's last.
func (h *host) took(name string, got span) {
	h.lab.took(name, got)
	if last, ok := h.last[name]; ok {
		require.Greater(h.lab, got.first, last, "one host's order")
	}
	h.last[name] = got.last()
}

func (h *host) tryMint(name string, n int) (ids []redisid.ID, err error) {
	err = h.try(func(ctx context.Context) (err error) {
		ids, err = h.NextN(ctx, name, n)
		return err
	})
	if err == nil {
		h.took(name, span{int64(ids[0]), int64(n)})
	}
	return ids, err
}

// mintN mints n IDs and returns the last.
func (h *host) mintN(name string, n int) redisid.ID {
	ids, err := h.tryMint(name, n)
	require.NoError(h.lab, err)
	return ids[n-1]
}

func (h *host) mint() redisid.ID { return h.mintN("order", 1) }

func (h *host) refused(want error, says string) {
	_, err := h.tryMint("order", 1)
	require.ErrorIs(h.lab, err, want)
	require.ErrorContains(h.lab, err, says)
}

// tryValues takes n values of the sequence. Blocks of one are never reserved ahead.
func (h *host) tryValues(n int) (last int64, err error) {
	err = h.try(func(ctx context.Context) error {
		values, err := h.Sequence("s", redisid.WithBlockSize(1)).NextN(ctx, n)
		for _, got := range spansOf(values) {
			h.took("sequence", got)
			last = got.last()
		}
		return err
	})
	return last, err
}

// values takes n values, and returns the last.
func (h *host) values(n int) int64 {
	last, err := h.tryValues(n)
	require.NoError(h.lab, err)
	return last
}

func (h *host) value() int64 { return h.values(1) }

// afterSkip takes a value where a skip is due. The clock must move for there to be room.
func (h *host) afterSkip() int64 {
	_, _ = h.tryValues(1)
	h.lab.step(time.Second)
	return h.value()
}

func (h *host) noValue(want error) {
	_, err := h.tryValues(1)
	require.ErrorIs(h.lab, err, want)
}

func (h *host) create(after int64, opts ...redisid.SequenceOption) *host {
	require.NoError(h.lab, h.CreateSequence(ctx, "s", after, opts...))
	return h
}

func (h *host) restore(after int64) *host {
	require.NoError(h.lab, h.RestoreSequence(ctx, "s", after))
	return h
}
