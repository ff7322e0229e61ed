package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/redisid/redisid/internal/flight"
)

// After a manual failover the old primary takes writes for seconds and gives no
// error, so the Sentinels are asked even when all seems well.
const sentinelPoll = time.Second

// sentinel sends every command to the primary that the Sentinels name.
type sentinel struct {
	*discovery
	target    target
	sentinels []*node
	primary   atomic.Pointer[node]
	named     atomic.Pointer[[]string] // the primaries in the Sentinels' last answers
}

func newSentinel(scope *flight.Scope, t target) *sentinel {
	s := &sentinel{target: t}
	s.discovery = newDiscovery(scope, sentinelPoll, s.findPrimary)
	d := t.dialer
	d.login, d.Credentials, d.db = t.sentinelLogin, nil, 0
	for _, addr := range t.addrs {
		s.sentinels = append(s.sentinels, newNode(scope, d, addr, false, land))
	}
	return s
}

func (s *sentinel) Tagged() bool { return false }

func (s *sentinel) Shards(ctx context.Context) ([]int, error) { return []int{0}, s.Ready(ctx) }

func (s *sentinel) Do(ctx context.Context, cmd flight.Command) (any, error) {
	return do(ctx, s.scope, s, cmd)
}

func (s *sentinel) Send(_ string, call flight.Call, small bool) {
	s.use()
	s.primary.Load().Pipe.Send(call, small)
}

func (s *sentinel) failed(_ *node, call flight.Call, _ *flight.Command, err *Error) {
	s.observe(err)
	call.Land(nil, err.discovered())
}

func (s *sentinel) findPrimary(ctx context.Context) error {
	answers, err := s.ask(ctx, s.sentinels, s.question("get-master-addr-by-name"), true)
	switch code := Code(err); {
	case errors.Is(err, redis.ErrNil):
		return misconfigured(fmt.Errorf("no Sentinel monitors %q: check master_name", s.target.masterName))
	case code == "NOAUTH" || code == "WRONGPASS":
		return misconfigured(fmt.Errorf("a Sentinel answers %s: set sentinel_password and sentinel_username in the URL", code))
	case err != nil:
		return fmt.Errorf("sentinel %w", err)
	}
	votes := map[string]int{}
	for _, a := range answers {
		hostPort, err := redis.Strings(a.reply, nil)
		if err != nil || len(hostPort) != 2 {
			return misconfigured(errors.New("a Sentinel's answer is not an address"))
		}
		votes[net.JoinHostPort(hostPort[0], hostPort[1])]++
	}
	named := slices.Sorted(maps.Keys(votes))
	s.named.Store(&named)
	addr := s.choose(ctx, votes)
	if known := s.primary.Load(); known == nil || known.addr != addr {
		if old := s.primary.Swap(newNode(s.scope, s.target.dialer, addr, false, s.failed)); old != nil {
			old.Close()
		}
	}
	return nil
}

// NamedPrimaries returns each primary that the Sentinels of a Transport that is Ready have just named, if it has any.
func NamedPrimaries(t Transport) []string {
	if s, ok := t.(*sentinel); ok {
		return *s.named.Load()
	}
	return nil
}

func (s *sentinel) question(subcommand string) flight.Command {
	return flight.Command{Name: "SENTINEL", Args: []any{subcommand, s.target.masterName}}
}

// choose settles a disagreement: a Sentinel that is cut off from the others goes on naming
// the old primary. The latest failover wins or, if the user may not ask for that, the majority.
func (s *sentinel) choose(ctx context.Context, votes map[string]int) string {
	epochs := map[string]int{}
	if len(votes) > 1 {
		answers, _ := s.ask(ctx, s.sentinels, s.question("master"), true)
		for _, a := range answers {
			state, _ := redis.StringMap(a.reply, nil)
			epoch, _ := strconv.Atoi(state["config-epoch"])
			// While it fails over, a Sentinel names the new primary before its state does.
			if addr := net.JoinHostPort(state["ip"], state["port"]); state["failover-state"] == "" {
				epochs[addr] = max(epochs[addr], epoch)
			}
		}
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b string) int {
		return cmp.Or(cmp.Compare(epochs[a], epochs[b]), cmp.Compare(votes[a], votes[b]))
	})
}
