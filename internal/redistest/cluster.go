package redistest

import (
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/mna/redisc"
	"github.com/stretchr/testify/require"
)

// Cluster is three primaries, each with a third of the slots.
type Cluster struct {
	URL       string
	Primaries []*Server

	t       T
	prepare func(args []string) *Server // returns a server that has not started
	all     []*Server
}

// StartCluster starts a Cluster that serves the other slots while a node is down.
func StartCluster(t T, sec Security, args ...string) *Cluster {
	t.Helper()
	return startCluster(t, sec, func(more []string) *Server {
		s := sec.protect(newServer(t, append(more, args...)))
		if canMoveClocks() {
			s.preloadClock()
		}
		return s
	})
}

// StartClusterAt is StartCluster for servers as from StartAt.
func StartClusterAt(t T, at time.Time) *Cluster {
	t.Helper()
	return startCluster(t, Security{}, func(args []string) *Server { return newServerAt(t, at, args) })
}

func startCluster(t T, sec Security, prepare func(args []string) *Server) *Cluster {
	t.Helper()
	c := &Cluster{t: t, prepare: prepare}
	for i := range 3 {
		c.Primaries = append(c.Primaries, c.startPrimary(i))
	}
	c.meet()
	c.awaitService()
	c.URL = sec.url("+cluster", c.Primaries, "")
	return c
}

// writableDelay is how long a new primary refuses to serve, by its own clock.
const writableDelay = 2 * time.Second

// startPrimary gives a new node its third of the slots. If it can, it starts the
// node's clock early, and skips the writableDelay.
func (c *Cluster) startPrimary(third int) *Server {
	s := c.newNode()
	if s.hasMovableClock() {
		s.StepClock(-writableDelay)
		defer s.StepClock(writableDelay)
	}
	s.start()
	var slots []any
	for slot := range redisc.HashSlots {
		if slot*3/redisc.HashSlots == third {
			slots = append(slots, slot)
		}
	}
	s.Do("CLUSTER", "SET-CONFIG-EPOCH", third+1)
	s.Do("CLUSTER", append([]any{"ADDSLOTS"}, slots...)...)
	return s
}

func (c *Cluster) newNode() *Server {
	s := c.prepare([]string{"--cluster-enabled", "yes", "--cluster-node-timeout", "2000",
		"--cluster-require-full-coverage", "no", "--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no"})
	c.all = append(c.all, s)
	return s
}

// meet introduces each node to each other, which is quicker than gossip.
func (c *Cluster) meet() {
	for _, s := range c.all {
		for _, other := range c.all {
			if other != s {
				s.Do("CLUSTER", "MEET", "127.0.0.1", other.Port)
			}
		}
	}
	for _, s := range c.all {
		Await(c.t, "the nodes to meet", func() bool {
			nodes := s.Text("CLUSTER", "NODES")
			return strings.Count(nodes, " connected") == len(c.all) && !strings.Contains(nodes, "handshake")
		})
	}
}

func (c *Cluster) awaitService() {
	for _, s := range c.all {
		Await(c.t, "the Cluster to form", func() bool {
			info := s.Text("CLUSTER", "INFO")
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, "cluster_slots_ok:16384")
		})
	}
}

// AddReplica starts a replica of primary.
func (c *Cluster) AddReplica(primary *Server) *Server {
	s := c.newNode().start()
	c.meet()
	s.Do("CLUSTER", "REPLICATE", primary.id())
	c.meet() // which spreads the news
	c.awaitService()
	s.CatchUp(primary)
	for _, voter := range c.Primaries {
		Await(c.t, "the replica to be known", func() bool { return strings.Contains(voter.Text("CLUSTER", "REPLICAS", primary.id()), s.Addr) })
	}
	return s
}

// Owner returns the primary that first held key's slot.
func (c *Cluster) Owner(key string) *Server {
	return c.Primaries[redisc.Slot(key)*3/redisc.HashSlots]
}

// Other returns a primary that is not s.
func (c *Cluster) Other(s *Server) *Server {
	if s == c.Primaries[0] {
		return c.Primaries[1]
	}
	return c.Primaries[0]
}

// Migrate moves key's slot one key at a time. It calls step before the first
// key and after each.
func (c *Cluster) Migrate(key string, from, to *Server, step func()) {
	slot := redisc.Slot(key)
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.id())
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.id())
	for step(); ; step() {
		keys, err := redis.Strings(from.Do("CLUSTER", "GETKEYSINSLOT", slot, 1), nil)
		require.NoError(c.t, err)
		if len(keys) == 0 {
			break
		}
		from.Do("MIGRATE", "127.0.0.1", to.Port, keys[0], 0, Patience.Milliseconds())
	}
	for _, s := range append([]*Server{to, from}, c.Primaries...) {
		s.Do("CLUSTER", "SETSLOT", slot, "NODE", to.id())
	}
}

func (s *Server) id() string { return s.Text("CLUSTER", "MYID") }
