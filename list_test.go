package redisid_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redisid/redisid"
	"github.com/redisid/redisid/internal/redistest"
)

func TestList(t *testing.T) {
	t.Parallel()
	for topology, start := range map[string]func(*testing.T) string{
		"single":    func(t *testing.T) string { return redistest.Any(t).URL() },
		"Cluster":   func(t *testing.T) string { return redistest.StartCluster(t, redistest.Security{}).URL },
		"twemproxy": func(t *testing.T) string { return "redis+sharded://" + redistest.StartTwemproxy(t) },
	} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			g := open(t, url, redisid.WithPrefix("a[b]*"), redisid.WithEpoch(utc8))
			next(t, open(t, url), "of another prefix")
			last := map[string]redisid.ID{}
			for i, name := range awkwardNames {
				last[name] = next(t, g, name)
				require.NoError(t, g.CreateSequence(ctx, name, int64(i)))
			}

			l, err := g.List(ctx)
			require.NoError(t, err)
			require.Len(t, l.Names, len(awkwardNames))
			require.Len(t, l.Sequences, len(awkwardNames))
			for i, name := range slices.Sorted(slices.Values(awkwardNames)) {
				minted := g.Epoch().Time(last[name])
				midnight := time.Date(minted.Year(), minted.Month(), minted.Day(), 0, 0, 0, 0, minted.Location())
				assert.Equal(t, redisid.NameInfo{Name: name, Epoch: g.Epoch(), Last: midnight}, l.Names[i])
				assert.Equal(t, name, l.Sequences[i].Name)
				assert.EqualValues(t, slices.Index(awkwardNames, name), l.Sequences[i].Counter)
			}
			assert.Empty(t, l.Damaged)
		})
	}
}
