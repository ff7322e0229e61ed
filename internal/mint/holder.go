package mint

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/redisid/redisid/internal/block"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/keys"
	"github.com/redisid/redisid/internal/transport"
)

// holder is the Go side of scripts/hold.lua, and the Source of one Buffer. Its blocks
// are low halves of IDs. Within one term, day and shift each is unique whichever second
// it is paired with, so a block stays good for as long as Redis proves those unchanged.
type holder struct {
	engine *Engine
	text   string
	keys   keys.Name

	serial          int64
	accounts        []*account // not yet settled
	held            standing   // of the blocks that the Dispenser has
	since           int64      // the serial of the call that reserved the first of them
	serving         *account   // that the Dispenser draws on until it has taken in the last Grant
	lastLow         int64
	floor, floorEra int64 // in case the Engine forgets the name
}

// standing is what blocks must have in common to share a second.
type standing struct {
	account *account
	term    term
	shift   uint32
}

// account is a holder's dealings with one day, which its receipt mirrors.
type account struct {
	day             int64
	receipt, unused any // keys
	field           int64
	answered        int64 // the serial of the last call that was
	reserved, told  int64 // the receipt's totals after that call
	used            atomic.Int64
}

// hold is what makes a call one of hold.lua.
type hold struct {
	account           *account
	serial, answered  int64
	totals            string
	used, count, from int64 // the last two from the reply
}

// Holder returns a supply of name's IDs for one Dispenser.
func (e *Engine) Holder(name string) block.Source {
	return &holder{engine: e, text: name, keys: e.Layout.Name(name)}
}

func (h *holder) Renew(ctx context.Context, n int64, _ bool) (block.Grant, error) {
	nm, err := h.engine.lock(ctx, h.text)
	if err != nil {
		return block.Grant{}, err
	}
	if nm.floor < h.floor {
		nm.floor, nm.floorEra = h.floor, h.floorEra
	}
	l := nm.lane
	c := l.newCall(true)
	if c.day = max(h.engine.dayOf(l.clock.now()), nm.day); n == 0 && (h.held.account == nil || h.held.account.day != c.day) {
		l.mu.Unlock()
		return block.Grant{Held: block.Lapsed}, nil
	}
	c.orders, c.hold = append(c.orders, order{name: nm, n: n}), h.next(h.account(c.day))
	c.Join()
	l.mu.Unlock()

	o, err := c.ride(ctx, 0, true)
	if transport.Code(err) == "WRONGTYPE" {
		return block.Grant{}, fmt.Errorf("%w: %s or %s is no hash: move it away", errs.BadKey, l.state, c.hold.account.unused)
	} else if err != nil {
		return block.Grant{}, err
	}
	grant := h.grant(c, o)
	h.settle(ctx, c.hold.account)
	return grant, nil
}

func (h *holder) grant(c *call, o *order) block.Grant {
	a, last := c.hold.account, o.first+o.n-1
	a.answered, h.floor, h.floorEra = c.hold.serial, last, c.term.era
	a.reserved += o.n
	a.told = min(c.hold.used, a.reserved-o.n)
	low, now := last&math.MaxUint32, standing{a, c.term, uint32(last - c.hold.count)}
	grant := block.Grant{After: low - o.n, Size: o.n, Stamp: last - low, Meter: &a.used}
	if now != h.held || c.hold.from > h.since || grant.After < h.lastLow {
		if grant.Held = block.Lapsed; o.n == 0 {
			h.held.term = term{} // and so it stays until there is a block to replace them
			return grant
		}
		h.held, h.since = now, c.hold.serial
	}
	h.lastLow = low
	return grant
}

func (h *holder) account(day int64) *account {
	if i := slices.IndexFunc(h.accounts, func(a *account) bool { return a.day == day }); i >= 0 {
		return h.accounts[i]
	}
	date := h.engine.date(day)
	a := &account{day: day, receipt: h.keys.Receipt(date, rand.Text()[:16]), unused: h.keys.Unused(date), field: int64(date.YearDay())}
	h.accounts = append(h.accounts, a)
	return a
}

func (h *holder) next(a *account) *hold {
	h.serial++
	return &hold{account: a, serial: h.serial, answered: a.answered, totals: fmt.Sprint(a.reserved, a.told), used: max(a.used.Load(), 0)}
}

func (h *holder) Settle(ctx context.Context) {
	h.held, h.serving = standing{}, nil
	h.settle(ctx, nil)
}

// settle reports the last of each account that nothing more is handed out from, and
// deletes its receipt. One that fails is tried again next time.
func (h *holder) settle(ctx context.Context, current *account) {
	e := h.engine
	h.accounts = slices.DeleteFunc(h.accounts, func(a *account) bool {
		if a == current || a == h.held.account || a == h.serving {
			return false
		}
		a.reserved, a.told = 0, 0 // a missing receipt may be this very call's work
		cmd := e.Hold.Command(h.keys.State, 4, 14)
		cmd.Args = append(cmd.Args, h.keys.State, h.keys.Day(e.date(a.day)), "", e.epochText, e.epochUnix, a.day, e.expiry(a.day), "", "", h.keys.Field, "")
		h.next(a).extend(&cmd)
		_, err := e.do(ctx, cmd)
		return err == nil
	})
	h.serving = h.held.account
}

// extend adds hold.lua's own keys and arguments to mint.lua's.
func (h *hold) extend(cmd *flight.Command) {
	cmd.Args = append(slices.Insert(cmd.Args, 4, h.account.receipt, h.account.unused), h.serial, h.answered, h.used, h.account.field, h.totals)
}
