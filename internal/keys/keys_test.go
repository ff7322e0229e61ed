package keys

import (
	"testing"
	"time"

	"github.com/mna/redisc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var date = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)

// Released versions store data under these names.
func TestSpelling(t *testing.T) {
	plain, tagged := Layout{Prefix: "icr"}, Layout{Prefix: "icr", Tagged: true}
	spell := func(l Layout, name string) []string {
		n := l.Name(name)
		counter, state := l.Sequence(name)
		return []string{n.Day(date), n.State, n.History(), counter, state}
	}
	assert.Equal(t, []string{"icr:order:2027:01:02", "icr:state", "icr:order:history", "ids_order", "ids:order:seq"}, spell(plain, "order"))
	assert.Equal(t, []string{"icr:{order}:2027:01:02", "icr:{order}:state", "icr:{order}:history", "ids_order", "ids:{2221}:order:seq"}, spell(tagged, "order"))
	assert.Equal(t, []string{"icr:a{b}c:2027:01:02", "icr:{b}:state", "icr:a{b}c:history"}, spell(tagged, "a{b}c")[:3])
	assert.Equal(t, []string{"icr:{%7Dx}:2027:01:02:escaped", "icr:{%7Dx}:state", "icr:{%7Dx}:history:escaped"}, spell(tagged, "}x")[:3])
}

func TestNoTwoNamesMeetAndEachKeepsToOneSlot(t *testing.T) {
	names := []string{""}
	for i := 0; len(names) < 20000; i++ {
		for _, piece := range []string{"{", "}", "a", ":", "%7D", ":state", ":seq", ":2027:01:02", ":escaped", ":history", ":receipt"} {
			names = append(names, names[i]+piece)
		}
	}
	for _, l := range []Layout{{Prefix: "icr"}, {Prefix: "icr", Tagged: true}, {Prefix: "ids", Tagged: true}, {Prefix: "icr", Tagged: true, Sharded: true}} {
		owners := map[string]string{}
		claim := func(key, owner string) {
			if earlier, taken := owners[key]; taken {
				require.Equal(t, earlier, owner, key)
			}
			owners[key] = owner
		}
		for _, name := range names[1:] {
			n := l.Name(name)
			counter, state := l.Sequence(name)
			same := name
			if n.Unwrapped != "" {
				same = n.Unwrapped // on Cluster, a and {a} are one name
			}
			claim(n.Day(date), "day of "+same)
			claim(n.History(), "history of "+same)
			claim(Receipt(n.State, "a"), "receipt")
			claim(n.State, "state")
			ofHistory, _ := l.ParseHistory(n.History())
			ofDay, itsDate, _ := l.ParseDay(n.Day(date))
			require.Equal(t, []any{same, same, date}, []any{ofHistory, ofDay, itsDate})
			claim(counter, "counter of "+name)
			claim(state, "state of "+name)
			if l.Tagged {
				require.Equal(t, redisc.Slot(n.State), redisc.Slot(n.Day(date)), name)
				require.Equal(t, redisc.Slot(n.State), redisc.Slot(n.History()), name)
				require.Equal(t, redisc.Slot(n.State), redisc.Slot(Receipt(n.State, "a")), name)
				require.Equal(t, redisc.Slot(counter), redisc.Slot(state), name)
			}
		}
	}
}
