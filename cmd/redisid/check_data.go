package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/admin"
	"github.com/redisid/redisid/internal/transport"
)

// examineData looks at what the deployment as a whole holds.
func (s *session) examineData(deployment *admin.Deployment) (findings []finding) {
	add := func(check string, status status, what []string, advice string) {
		if len(what) > 0 {
			findings = append(findings, finding{Check: check, Status: status, Found: some(what), Advice: advice})
		}
	}
	if named := transport.NamedPrimaries(deployment.Transport); len(named) > 1 {
		add("sentinels", failure, []string{"they name different primaries: " + strings.Join(named, " and ")},
			"Unless a failover is under way, hosts could mint on both. List only Sentinels of one group, and mend any that is cut off.")
	}
	if plan, _ := deployment.ReadPlan(s.ctx); !plan.IsFree() { // List would meet the same error
		add("move", warning, []string{"this Redis is " + string(plan.Role)}, "Once the hosts are on the new one, run `redisid move finish`.")
	}
	var expiring []string
	l, err := deployment.List(s.ctx)
	if err == nil {
		expiring, err = deployment.Expiring(s.ctx, l)
	}
	if err != nil {
		f := unknown(err)
		if f.Check = "data"; transport.Code(err) != "NOPERM" {
			f.Status = failure
		}
		return append(findings, f)
	}

	var damaged, ahead, otherEpoch, lost, stuck, tight []string
	for _, err := range l.Damaged {
		damaged = append(damaged, err.Error())
	}
	for _, name := range l.Names {
		if lead := name.State.Lead(deployment.Clock.Now()); lead > 0 {
			ahead = append(ahead, fmt.Sprintf("%q is ahead of it by %v", name.Text, lead))
		}
		if name.Epoch != deployment.Epoch {
			otherEpoch = append(otherEpoch, fmt.Sprintf("%q has epoch %s", name.Text, name.Epoch))
		}
	}
	for _, q := range l.Sequences {
		switch {
		case q.Highest >= q.Max || (q.HasLoss && q.SkipsPastMax()):
			stuck = append(stuck, fmt.Sprintf("%q can give no value", q.Name))
		case q.IsCounterLost:
			lost = append(lost, fmt.Sprintf("the counter of %q is gone or has gone back, and its next use will skip %d", q.Name, q.Skip))
		case q.SkipsPastMax():
			tight = append(tight, fmt.Sprintf("a restart would take %q past its maximum", q.Name))
		}
	}
	add("data", failure, damaged, "")
	add("expiry", failure, expiring, "Run PERSIST on each such key, and find what gave it a TTL.")
	add("clock", warning, ahead, "IDs stay unique but carry a future time. Wait, or run `redisid repair reset`.")
	add("epoch", warning, otherEpoch, "Hosts with epoch "+s.Epoch.String()+" cannot mint it. Pass theirs as --epoch, or run `redisid repair epoch`.")
	add("sequences", failure, stuck, "Raise the maximum with `redisid sequence alter`, or run `redisid sequence restore`.")
	add("sequences", failure, lost, "A Java host would repeat values. Run `redisid sequence restore` with the highest value in use.")
	add("sequences", warning, tight, "Lower the rate with `redisid sequence alter`, or be ready to restore it.")
	if len(ahead) == 0 {
		add("clock", fine, []string{time.Unix(deployment.Clock.Now(), 0).UTC().Format(time.RFC3339) + ", and no name is ahead of it"}, "")
	}
	if len(damaged)+len(stuck)+len(lost) == 0 {
		add("data", fine, []string{fmt.Sprintf("names: %d, sequences: %d", len(l.Names), len(l.Sequences))}, "")
	}
	return findings
}

// some joins the first few of a list that may be long.
func some(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:most], "; "), len(items)-most)
	}
	return strings.Join(items, "; ")
}
