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

	t     T
	start func(args []string) *Server
	all   []*Server
}

// StartCluster starts a Cluster that serves the other slots while a node is down.
func StartCluster(t T, sec Security, args ...string) *Cluster {
	t.Helper()
	return startCluster(t, sec, func(more []string) *Server { return sec.Start(t, append(more, args...)...) })
}

// StartClusterAt is StartCluster for servers as from StartAt.
func StartClusterAt(t T, at time.Time) *Cluster {
	t.Helper()
	return startCluster(t, Security{}, func(args []string) *Server { return StartAt(t, at, args...) })
}

func startCluster(t T, sec Security, start func(args []string) *Server) *Cluster {
	t.Helper()
	c := &Cluster{t: t, start: start}
	for i := range 3 {
		s := c.startNode()
		var slots []any
		for slot := range redisc.HashSlots {
			if slot*3/redisc.HashSlots == i {
				slots = append(slots, slot)
			}
		}
		s.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		s.Do("CLUSTER", append([]any{"ADDSLOTS"}, slots...)...)
		c.Primaries = append(c.Primaries, s)
	}
	c.meet()
	c.URL = sec.url("+cluster", c.Primaries, "")
	return c
}

func (c *Cluster) startNode() *Server {
	s := c.start([]string{"--cluster-enabled", "yes", "--cluster-node-timeout", "2000",
		"--cluster-require-full-coverage", "no", "--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no"})
	c.all = append(c.all, s)
	return s
}

func (c *Cluster) meet() {
	for i, s := range c.all {
		for _, earlier := range c.all[:i] {
			s.Do("CLUSTER", "MEET", "127.0.0.1", earlier.Port)
		}
	}
	for _, s := range c.all {
		Await(c.t, "the Cluster to form", func() bool {
			info, nodes := s.Text("CLUSTER", "INFO"), s.Text("CLUSTER", "NODES")
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, "cluster_slots_ok:16384") &&
				strings.Count(nodes, " connected") == len(c.all) && !strings.Contains(nodes, "handshake")
		})
	}
}

// AddReplica starts a replica of primary.
func (c *Cluster) AddReplica(primary *Server) *Server {
	s := c.startNode()
	c.meet()
	s.Do("CLUSTER", "REPLICATE", primary.id())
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
