package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/transport"
)

// NoticeOfRaise is how long hosts have to hear of a raise: see rule 4 in scripts/include/ceiling.lua.
const NoticeOfRaise = 3 * time.Second

// UseIsNotedEvery is how many seconds a Sequence's Used may lag: see scripts/include/use.lua.
const UseIsNotedEvery = 10

// Limits are a sequence's rate and maximum, in decimal. An empty one stays as it is.
type Limits struct{ Rate, Max string }

// Sequence is what a sequence's script leaves: see scripts/include/sequence.lua.
type Sequence struct {
	Name               string
	After, Highest     int64 // the values between these are the caller's
	Rate, Max          int64
	Skip               int64 // made, or for Show, due or to be expected
	HasLoss, HasRewind bool
	IsCounterLost      bool
	IsRaiseUnheard     bool
	Restored           int64
	Move               string
	Aside              Aside
	IsRetired          bool
	Used               int64 // the server's second at which a host's use was last noted, or 0
	Replaced           string
	Memory             Recollection
}

// Aside is a share that a move's new side has passed over: the values after Bottom, up to Top.
type Aside struct {
	Move        string
	Bottom, Top int64
}

func (a Aside) String() string {
	if a.Move == "" {
		return ""
	}
	return fmt.Sprint(a.Move, " ", a.Bottom, " ", a.Top)
}

// Abandoned is the Move of a sequence whose move was.
const Abandoned = "abandoned"

// SkipsPastMax reports whether the sequence would have no value left after its skip.
func (q Sequence) SkipsPastMax() bool {
	return q.Highest >= q.Max || uint64(q.Skip) >= uint64(q.Max)-uint64(q.Highest)
}

// Limits returns those that q has.
func (q Sequence) Limits() Limits { return Limits{text(q.Rate), text(q.Max)} }

// Recollection is a state of a sequence that a host has seen. The zero one is none.
type Recollection struct {
	Sight
	memory string
	asked  time.Time // when the call left that told of it
}

// Sight is a look at a sequence's revision and counter.
type Sight struct {
	Revision, Highest int64
	clock             float64 // the server's
	sighted           time.Time
}

// Learn keeps the later of two states. Replies may come in any order.
func (r *Recollection) Learn(heard Recollection) {
	isLater := heard.Highest > r.Highest || (heard.Highest == r.Highest && !heard.asked.Before(r.asked))
	if r.memory == "" || isLater {
		*r = heard
	}
}

// Confirm reports whether a Sight shows the sequence as r has it, but for further reservations.
func (r *Recollection) Confirm(seen Sight) bool {
	if r.memory == "" || seen.Revision != r.Revision || seen.Highest < r.Highest {
		return false
	}
	if seen.sighted.After(r.sighted) {
		r.clock, r.sighted = seen.clock, seen.sighted
	}
	return true
}

// since allows for a monotonic clock that stands still while the host sleeps, and for a wall clock that is set back.
func since(t time.Time) time.Duration { return max(time.Since(t), time.Since(t.Round(0))) }

func seconds(n float64) string { return strconv.FormatFloat(n, 'f', 6, 64) }

// SequenceCall is a call of one of a sequence's scripts, by a caller that may remember it.
type SequenceCall struct {
	store    *Store
	name     string
	Shunning Shunning
	Memory   Recollection
}

// Sequence starts a call on the sequence of name.
func (s *Store) Sequence(name string) SequenceCall { return SequenceCall{store: s, name: name} }

// Reserve runs sequence/reserve.lua.
func (c SequenceCall) Reserve(ctx context.Context, wanted int64, isSpare bool) (Sequence, error) {
	return c.run(ctx, "sequence/reserve", wanted, wanted, flag(isSpare))
}

// Create runs sequence/create.lua.
func (c SequenceCall) Create(ctx context.Context, after int64, limits Limits, nonce string) (Sequence, error) {
	return c.run(ctx, "sequence/create", 0, after, limits.Rate, limits.Max, nonce)
}

// Alter runs sequence/alter.lua.
func (c SequenceCall) Alter(ctx context.Context, limits Limits) (Sequence, error) {
	return c.run(ctx, "sequence/alter", 0, limits.Rate, limits.Max)
}

// Restore runs sequence/restore.lua.
func (c SequenceCall) Restore(ctx context.Context, after int64, limits Limits) (Sequence, error) {
	return c.run(ctx, "sequence/restore", 0, after, limits.Rate, limits.Max)
}

// Show runs sequence/show.lua.
func (c SequenceCall) Show(ctx context.Context) (Sequence, error) {
	return c.run(ctx, "sequence/show", 0)
}

// SetAside runs sequence/aside.lua.
func (c SequenceCall) SetAside(ctx context.Context, move string, known Aside, least, size int64, limits Limits) (Sequence, error) {
	return c.run(ctx, "sequence/aside", 0, move, known.String(), least, size, limits.Rate, limits.Max)
}

// Share runs sequence/share.lua.
func (c SequenceCall) Share(ctx context.Context, share Aside) (Sequence, error) {
	return c.run(ctx, "sequence/share", 0, share.Move, share.Bottom, share.Top)
}

// Inherit runs sequence/inherit.lua.
func (c SequenceCall) Inherit(ctx context.Context, move string, least int64, limits Limits) (Sequence, error) {
	return c.run(ctx, "sequence/inherit", 0, move, least, limits.Rate, limits.Max)
}

// Retire runs sequence/retire.lua.
func (c SequenceCall) Retire(ctx context.Context, move string) (Sequence, error) {
	return c.run(ctx, "sequence/retire", 0, move)
}

// Abandon runs sequence/abandon.lua.
func (c SequenceCall) Abandon(ctx context.Context) (Sequence, error) {
	return c.run(ctx, "sequence/abandon", 0)
}

func (c SequenceCall) run(ctx context.Context, script string, size int64, own ...any) (Sequence, error) {
	counter, hash := c.store.Layout.Sequence(c.name)
	for mayAdopt := false; ; mayAdopt = true {
		asked := time.Now()
		cmd := c.store.Script(script).call([]string{counter, hash}, append(c.sharedArgs(mayAdopt), own...)...)
		reply, err := c.store.do(ctx, size, cmd)
		if transport.Code(err) == "WRONGTYPE" {
			return Sequence{}, fmt.Errorf("%w: %s is no counter, or %s is no hash: move it away, or use another name", errs.BadKey, counter, hash)
		}
		refused, isRefused := reply.(refusal)
		if !isRefused {
			return c.read(lines(reply, err), asked)
		}
		if refused.word != "bare" || mayAdopt {
			return Sequence{}, refused.explain(c.name, counter)
		}
		if c.Memory, err = c.recall(ctx, refused.value); err != nil {
			return Sequence{}, err
		}
	}
}

func (c SequenceCall) sharedArgs(mayAdopt bool) []any {
	var age, trusted string
	if c.Memory.memory != "" {
		age = seconds(since(c.Memory.asked).Seconds())
	}
	if since(c.Memory.sighted) < NoticeOfRaise {
		trusted = seconds(c.Memory.clock + NoticeOfRaise.Seconds())
	}
	return []any{c.Shunning.arg(), c.Memory.memory, age, seconds(c.store.RaiseNotice.Seconds()), trusted, flag(mayAdopt)}
}

func (c SequenceCall) read(r reader, asked time.Time) (Sequence, error) {
	q := Sequence{Name: c.name}
	clock := r.float()
	q.Replaced = r.optional()
	memory := strings.Clone(r.text())
	counter := r.text()
	q.After, q.Highest = r.number(), r.number()
	q.IsCounterLost = counter != text(q.Highest)
	q.Rate, q.Max = r.number(), r.number()
	loss := r.text()
	q.HasLoss, q.HasRewind = loss != "", loss == "rewind"
	q.Skip = int64(min(r.float(), math.Nextafter(math.MaxInt64, 0)))
	q.Restored = r.number()
	q.Memory = Recollection{Sight{r.number(), q.Highest, clock, asked}, memory, asked}
	q.IsRaiseUnheard = r.text() != ""
	q.Move = r.text()
	if aside := words(r.text()); aside.rest != "" {
		q.Aside = Aside{aside.text(), aside.number(), aside.number()}
		r.fail(aside.end())
	}
	q.IsRetired = r.text() != ""
	q.Used = r.number()
	if q.Highest < q.After {
		r.fail(malformed(q.Highest))
	}
	return q, r.end()
}

// recall looks for the hash that a bare counter had before it was copied from another topology,
// which spells that differently. The sequence then skips as if this host remembered that state.
func (c SequenceCall) recall(ctx context.Context, now int64) (found Recollection, _ error) {
	for _, hash := range c.store.Layout.OtherSequenceHashes(c.name) {
		f, err := texts(7)(c.store.command(ctx, "HMGET", hash, "format", "highest", "room", "rate", "max", "restored", "at"))
		if transport.Code(err) == "WRONGTYPE" {
			continue
		} else if err != nil {
			return found, err
		}
		format, highest, room, rate, most, restored, at := f[0], f[1], f[2], f[3], f[4], f[5], f[6]
		if format != "" && format != Format {
			return found, transport.Classify(fmt.Errorf("FORMAT %s has format %s.", hash, format), false) //nolint:revive,staticcheck // as the scripts say it
		}
		heard := Recollection{memory: strings.Join([]string{highest, room, cmp.Or(rate, none), cmp.Or(most, none), cmp.Or(restored, "0")}, " ")}
		then, _ := strconv.ParseFloat(at, 64)
		age := time.Duration((float64(now+1) - then) * float64(time.Second)) // now is rounded down, and the age must not be
		heard.asked = time.Now().Add(-age.Abs())
		heard.clock, heard.sighted = float64(now), time.Now() // that hash has had every raise
		if heard.Highest, err = strconv.ParseInt(highest, 10, 64); err == nil {
			found.Learn(heard)
		}
	}
	return found, nil
}

// Watch runs sequence/watch.lua. A sequence that it cannot read gives a Sight that confirms nothing.
func (s *Store) Watch(ctx context.Context, names []string, shunning Shunning) ([]Sight, error) {
	hashes, counters := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		counters[i], hashes[i] = s.Layout.Sequence(name)
	}
	sighted := time.Now()
	r := lines(s.run(ctx, "sequence/watch", append(hashes, counters...), shunning.arg()))
	clock := r.float()
	sights := make([]Sight, len(names))
	for i := range sights {
		revision, badRevision := strconv.ParseInt(r.text(), 10, 64)
		highest, badHighest := strconv.ParseInt(r.text(), 10, 64)
		if badRevision != nil || badHighest != nil {
			revision = -1
		}
		sights[i] = Sight{revision, highest, clock, sighted}
	}
	return sights, r.end()
}

// refusal is a sequence script's answer, which it gives as an error so as to end at once.
type refusal struct {
	word  string
	value int64
}

var refusalText = regexp.MustCompile(`REFUSED (\w+) (-?\d+)\.`)

func refusalAsReply(reply any, err error) (any, error) {
	if transport.Code(err) != "REFUSED" {
		return reply, err
	}
	parts := refusalText.FindStringSubmatch(err.Error())
	if parts == nil {
		return nil, malformed(err.Error())
	}
	value, _ := strconv.ParseInt(parts[2], 10, 64) // the script has only int64s
	return refusal{parts[1], value}, nil
}

func (r refusal) explain(name, counter string) error {
	switch r.word {
	case "missing":
		return fmt.Errorf("%w: %s is missing: if the sequence is new, call CreateSequence; if Redis lost it, "+
			"call RestoreSequence with the highest value in use, and any rate and maximum that it had", errs.NoSequence, counter)
	case "behind":
		return fmt.Errorf("%w: values up to %d were reserved, and %s would go on below that: call RestoreSequence with the highest value in use",
			errs.SequenceBehind, r.value, counter)
	case "exists":
		return fmt.Errorf("%w: %s is at %d: use it as it is, or raise it with RestoreSequence", errs.SequenceExists, counter, r.value)
	case "over":
		return fmt.Errorf("%w: sequence %q would be at %d, past its maximum: give it a higher one with AlterSequence", errs.Exhausted, name, r.value)
	case "full":
		return fmt.Errorf("%w: Redis may have lost values of sequence %q after %d, and to skip them would pass its maximum: "+
			"call RestoreSequence with the highest value in use", errs.Exhausted, name, r.value)
	case "moving":
		return fmt.Errorf("%w: the new Redis gives the values of sequence %q above its maximum here: use that one or, if the move was abandoned, "+
			"call RestoreSequence with the highest value in use and a maximum", errs.Moved, name)
	case "counter":
		return notACounter(counter)
	}
	return malformed(r.word)
}
