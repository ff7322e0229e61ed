package redisid

import (
	"context"
	"time"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/store"
)

func init() {
	admin.Of = func(g any) *admin.Deployment { return g.(*Generator).deployment }
	admin.Script = loadScript
}

// Listing is what a deployment holds, in order of name.
type Listing struct {
	Names     []NameInfo
	Sequences []SequenceInfo
	// Damaged has an error for each name or sequence that could not be read.
	Damaged []error
}

// NameInfo describes a name that redisid has minted.
type NameInfo struct {
	Name  string
	Epoch Epoch
	Last  time.Time // the midnight that began the day on which it was last minted
}

// SequenceInfo describes a sequence.
type SequenceInfo struct {
	Name string
	// Counter is the highest value known to be reserved. Hosts may still hold lower ones.
	Counter int64
	// Rate and Max are its limits: see [WithRate] and [WithMax].
	Rate, Max int64
	// Skip is how many values a restart or failover would pass over now. While the
	// sequence is idle it grows by Rate each second.
	Skip int64
	// Pending means that Redis may have lost values already, so the next use will skip.
	Pending bool
	// CounterLost means that the key ids_NAME is gone or has gone back, so that a Java host would repeat.
	CounterLost bool
}

func describe(q store.Sequence) SequenceInfo {
	return SequenceInfo{q.Name, q.Highest, q.Rate, q.Max, q.Skip, q.HasLoss, q.IsCounterLost}
}

// List returns the names under the Generator's prefix, and all sequences. It scans every primary
// a thousand keys at a time, so it takes longer the more keys Redis has, and does not block it.
// The Redis user needs +scan and +hscan. Without a deadline, the timeout is for each step.
func (g *Generator) List(ctx context.Context) (Listing, error) {
	found, err := g.deployment.List(ctx)
	if err != nil {
		return Listing{}, err
	}
	l := Listing{make([]NameInfo, len(found.Names)), make([]SequenceInfo, len(found.Sequences)), found.Damaged}
	for i, name := range found.Names {
		epoch, _ := NewEpoch(name.Epoch.At(name.Epoch.Unix)) // a host made the record from one
		l.Names[i] = NameInfo{name.Text, epoch, name.Epoch.At(name.Epoch.Midnight(name.Date))}
	}
	for i, s := range found.Sequences {
		l.Sequences[i] = describe(s)
	}
	return l, nil
}

// DescribeSequence reads one sequence, or fails with [ErrNoSequence]. It changes nothing.
func (g *Generator) DescribeSequence(ctx context.Context, name string) (SequenceInfo, error) {
	if err := checkName(name); err != nil {
		return SequenceInfo{}, err
	}
	s, err := g.deployment.Show(ctx, name)
	if err != nil {
		return SequenceInfo{}, g.deployment.ExplainMissing(ctx, name, err)
	}
	return describe(s), nil
}
