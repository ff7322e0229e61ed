package block

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/report"
)

// supply is a Counter that counts from 1.
type supply struct {
	Dispenser
	lease                    *Lease
	mustLapse, mustVoid      atomic.Bool // the Lease, at the next renewal
	reserved, renewals, used atomic.Int64
}

func (s *supply) Renew(ctx context.Context, requests []*Request) {
	asked := flight.Now()
	time.Sleep(time.Millisecond)
	s.renewals.Add(1)
	mustLapse, mustVoid := s.mustLapse.Swap(false), s.mustVoid.Swap(false)
	if mustLapse {
		s.lease.Lapse()
	}
	if mustLapse || mustVoid {
		s.lease = new(Lease)
	}
	s.lease.Confirm(asked, 0)
	for _, r := range requests {
		r.Lease, r.After, r.Size = s.lease, s.reserved.Add(r.N)-r.N, r.N
	}
	_ = s.Report(ctx, requests)
}

func (s *supply) Report(_ context.Context, requests []*Request) error {
	for _, r := range requests {
		for _, use := range r.Used {
			s.used.Add(use.N)
		}
		r.Used = nil
	}
	return nil
}

func (*supply) Undelivered() (int64, bool) { return 0, false }

func (s *supply) next(t *testing.T) int64 {
	n, ticket := s.Take()
	if !ticket.Empty() {
		n, ticket = s.Look(ticket)
	}
	if !ticket.Empty() {
		var err error
		n, err = s.Redeem(t.Context(), &ticket)
		assert.NoError(t, err)
	}
	return n
}

func withSupply(t *testing.T, policy Policy, test func(*testing.T, *supply)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s, scope := &supply{lease: new(Lease)}, flight.NewScope(time.Second)
		s.Init("order", &policy, NewHeartbeat(scope, report.New(nil, nil), beat).NewGroup(s, 1))
		defer scope.Close()
		defer func() { assert.NoError(t, Close([]*Dispenser{&s.Dispenser})) }()
		test(t, s)
	})
}

var following = Policy{Block: 20, Lasts: time.Minute, Most: 1 << 20}

// crowd returns, sorted, what callers took one at a time and in batches.
func (s *supply) crowd(t *testing.T, callers, each int) []int64 {
	taken := make([][]int64, callers)
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			for range each {
				batch := make([]int64, 1+i%2*6)
				if len(batch) == 1 {
					batch[0] = s.next(t)
				} else {
					assert.NoError(t, s.TakeN(t.Context(), batch))
				}
				taken[i] = append(taken[i], batch...)
			}
			assert.True(t, slices.IsSorted(taken[i]))
		})
	}
	wg.Wait()
	return slices.Sorted(slices.Values(slices.Concat(taken...)))
}

func TestCrowdGetsEachNumberOnce(t *testing.T) {
	withSupply(t, following, func(t *testing.T, s *supply) {
		for i, n := range s.crowd(t, 100, 500) {
			require.EqualValues(t, i+1, n)
		}
	})
}

func TestUseCountsOnlyWhatIsHandedOutAsLeasesEnd(t *testing.T) {
	withSupply(t, Policy{Block: 50, Fixed: true, Most: 1 << 20}, func(t *testing.T, s *supply) {
		var taken []int64
		for i := range 20 {
			[]*atomic.Bool{&s.mustLapse, &s.mustVoid}[i%2].Store(true)
			taken = append(taken, s.crowd(t, 1, 33)...)
			time.Sleep(5 * time.Millisecond)
		}
		require.NoError(t, Close([]*Dispenser{&s.Dispenser}))
		assert.Len(t, slices.Compact(taken), int(s.used.Load()))
		assert.Greater(t, s.reserved.Load(), s.used.Load()+100)
	})
}

func TestCrowdGetsSeveralFixedBlocksAtOnce(t *testing.T) {
	withSupply(t, Policy{Block: 20, Fixed: true, Most: 1 << 20}, func(t *testing.T, s *supply) {
		assert.Len(t, s.crowd(t, 1000, 1), 4000)
		assert.LessOrEqual(t, s.renewals.Load(), int64(10))
		assert.InDelta(t, 4000, s.reserved.Load(), 100)
	})
}

func TestShortBurstReservesInProportion(t *testing.T) {
	withSupply(t, following, func(t *testing.T, s *supply) {
		s.crowd(t, 1, 1000)
		time.Sleep(time.Minute)
		assert.Less(t, s.reserved.Load(), int64(20*1000))
	})
}

// In a process that was frozen no timer has run, so callers must notice by themselves.
func TestCallersLookAtTheClock(t *testing.T) {
	withSupply(t, following, func(t *testing.T, s *supply) {
		for range 1000 {
			s.crowd(t, 1, 100) // 10 in a millisecond
			time.Sleep(10 * time.Millisecond)
		}
		h := s.group.heartbeat
		h.mu.Lock()
		h.active = nil
		h.mu.Unlock()
		s.next(t)
		time.Sleep(6 * time.Second)
		stale := 0
		for before := s.renewals.Load(); s.renewals.Load() == before; stale++ {
			s.next(t)
		}
		assert.LessOrEqual(t, stale, 12)
	})
}

func TestCloseCountsExactlyWhatCallersUnderWayGet(t *testing.T) {
	withSupply(t, following, func(t *testing.T, s *supply) {
		s.next(t)
		time.Sleep(time.Minute)
		_, turnedAway := s.Take()
		_, turnedAway = s.Look(turnedAway)
		require.False(t, turnedAway.Empty())
		s.Forfeit(&turnedAway)

		s.next(t)
		_, late := s.Take()
		require.False(t, late.Empty())
		require.NoError(t, Close([]*Dispenser{&s.Dispenser}))
		_, late = s.Look(late)
		assert.True(t, late.Empty(), "it has been counted")
		assert.EqualValues(t, 3, s.used.Load())
	})
}
