package transport

import (
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"

	"github.com/redisid/redisid/internal/flight"
)

// On Cluster the first node asked may be a replica, while the others lack the script.
func TestAskReportsTheErrorThatCanBeMended(t *testing.T) {
	replica, primary := miniredis.RunT(t), miniredis.RunT(t)
	replica.SetError("READONLY this server is a replica")
	scope := flight.NewScope(time.Minute)
	defer scope.Close()
	nodes := []*node{newNode(scope, dialer{network: "tcp"}, replica.Addr()), newNode(scope, dialer{network: "tcp"}, primary.Addr())}
	_, _, err := newDiscovery(scope, time.Minute, nil).ask(t.Context(), nodes, Command{Name: "EVALSHA", Args: []any{"0", "0"}})
	assert.Equal(t, "NOSCRIPT", Code(err))
}
