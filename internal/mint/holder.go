package mint

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/redisid/redisid/internal/block"
	"github.com/redisid/redisid/internal/errs"
	"github.com/redisid/redisid/internal/flight"
	"github.com/redisid/redisid/internal/store"
)

// holder is the Source of the Buffers that share a state hash. Their blocks are the low halves
// of IDs. Within one term and day each is unique whichever second it is paired with, so they
// share one Lease for as long as those two stay the same and the receipt stands.
type holder struct {
	lane    *lane
	receipt store.Receipt
	// report has been sent, and not answered. Every try must carry the same, which then counts once.
	report    []store.Use
	reporters []*block.Request // whose each of those was
	isSent    bool
	reportMu  sync.Mutex // for changes to report: Close may read it beside a call that is stuck

	lease *block.Lease // nil while there is none
	term  string       // of the lease
}

// buffer is a holder's note on one Buffer.
type buffer struct {
	unwrapped unwrappedWatch
	// Where its last block ended. A later one of that term and day must be above.
	term string
	date store.Date
	last uint32
}

// Holder returns the Source for the Buffers of a state hash. It must get one call at a time.
func (e *Engine) Holder(state string) block.Counter {
	return &holder{lane: e.useLane(state), receipt: store.NewReceipt(state)}
}

func bufferOf(r *block.Request) *buffer {
	if *r.Holder == nil {
		*r.Holder = new(buffer)
	}
	return (*r.Holder).(*buffer)
}

func (h *holder) Renew(ctx context.Context, requests []*block.Request) {
	s := h.lane.engine.store
	var fit []*block.Request
	for _, r := range requests {
		r.Err = h.lane.prepare(ctx)
		if r.Err == nil && s.Layout.Tagged {
			r.Err = bufferOf(r).unwrapped.check(ctx, s, s.Layout.Name(r.Name).Unwrapped)
		}
		if r.Err == nil {
			fit = append(fit, r)
		}
	}
	if len(fit) > 0 {
		h.renew(ctx, fit)
	}
}

func (h *holder) renew(ctx context.Context, requests []*block.Request) {
	err := h.hold(ctx, requests)
	if store.MayBlameOneName(err) && len(requests) > 1 {
		h.renew(ctx, requests[:len(requests)/2])
		h.renew(ctx, requests[len(requests)/2:])
		return
	}
	if errors.Is(err, errs.Moved) {
		h.lapse()
		_ = h.Report(ctx, requests) // the next beat tries again
	}
	for _, r := range requests {
		if err != nil {
			r.Err = err
		}
	}
}

// hold makes one call of hold.lua.
func (h *holder) hold(ctx context.Context, requests []*block.Request) error {
	l, s := h.lane, h.lane.engine.store
	var m store.Minting
	for _, r := range requests {
		if r.N > 0 {
			name := s.Name(r.Name)
			m.Reservations = append(m.Reservations, store.Reservation{Name: &name, N: r.N})
		}
	}

	l.mu.Lock()
	l.address(&m)
	isFirstTry := !h.isSent
	if isFirstTry {
		h.takeReport(requests, m.Date)
	}
	cmd := s.HoldCommand(&m, &l.memory, &h.receipt, h.report)
	l.mu.Unlock()

	asked := flight.Now()
	header, err := s.Hold(ctx, cmd, &m, &h.receipt)
	// A lasting refusal has met the earlier tries too, and would meet every later call.
	isRefused := store.MayBlameOneName(err) && (isFirstTry || errs.Lasting(err))
	// The next try may be for another date, on which the waiters' IDs must then count.
	isPutOff := isFirstTry && err != nil && header.Now != 0
	if isRefused || isPutOff {
		h.giveReportBack(requests)
	}
	err = h.afterReport(err)

	l.mu.Lock()
	err = l.hear(header, err)
	l.mu.Unlock()
	if err != nil {
		return l.fetchSide(ctx, err)
	}
	h.confirm(header, m.Date)
	h.lease.Confirm(asked, (header.Second-s.Epoch.Unix)<<32)
	h.grant(requests, m.Reservations)
	return nil
}

// takeReport takes the requests' use. What callers are waiting for counts as used on the given
// date, so that a process which ends without Close has counted it. Their Buffer then owes that much less.
func (h *holder) takeReport(requests []*block.Request, date store.Date) {
	h.isSent = true
	for _, r := range requests {
		for _, use := range r.Used.Add(int64(date), r.Waiting) {
			h.reportMu.Lock()
			h.report = append(h.report, store.Use{Name: r.Name, Date: store.Date(use.Day), N: use.N})
			h.reportMu.Unlock()
			h.reporters = append(h.reporters, r)
		}
		r.Used = block.Usage(nil).Add(int64(date), -r.Waiting)
	}
}

// giveReportBack undoes takeReport, for a call that Redis has not run.
func (h *holder) giveReportBack(requests []*block.Request) {
	for i, use := range h.report {
		if r := h.reporters[i]; slices.Contains(requests, r) {
			r.Used = r.Used.Add(int64(use.Date), use.N)
		} else {
			r.GiveBack(block.Use{Day: int64(use.Date), N: use.N})
		}
	}
	h.dropReport()
}

func (h *holder) dropReport() {
	h.reportMu.Lock()
	defer h.reportMu.Unlock()
	h.report, h.reporters, h.isSent = nil, nil, false
}

// afterReport takes the outcome of a call that carried the report.
func (h *holder) afterReport(err error) error {
	if err == nil {
		h.dropReport()
	}
	if errors.Is(err, store.ErrReceiptLost) {
		h.lapse()
		h.receipt = store.NewReceipt(h.lane.state)
		return errs.ErrAgain
	}
	return err
}

func (h *holder) lapse() {
	if h.lease != nil {
		h.lease.Lapse()
	}
	h.lease = nil
}

// confirm starts another Lease, unless the present one is of this term and date.
func (h *holder) confirm(header store.Header, date store.Date) {
	if h.lease == nil || h.term != header.Term || h.lease.Day != int64(date) {
		h.lapse()
		h.lease, h.term = &block.Lease{Day: int64(date)}, header.Term
	}
}

func (h *holder) grant(requests []*block.Request, reservations []store.Reservation) {
	for _, r := range requests {
		r.Lease = h.lease
		if r.N == 0 {
			continue
		}
		got := &reservations[0]
		reservations = reservations[1:]
		h.lane.reportRecoveries(got)
		r.Err = got.Err
		if r.Err == nil {
			r.After, r.Size = got.First&math.MaxUint32-1, got.N
			r.Err = h.accept(r)
		}
	}
}

// accept checks a new block against the Buffer's last.
func (h *holder) accept(r *block.Request) error {
	b, date := bufferOf(r), store.Date(h.lease.Day)
	if b.term == h.term && b.date == date && r.After < int64(b.last) {
		h.lane.mu.Lock()
		defer h.lane.mu.Unlock()
		h.lane.memory.Doubt()
		return errs.ErrAgain
	}
	b.term, b.date, b.last = h.term, date, uint32(r.After+r.Size)
	h.lane.engine.store.Report.IDs.Add(r.Size)
	return nil
}

func (h *holder) Report(ctx context.Context, requests []*block.Request) error {
	if h.isSent {
		if err := h.deliver(ctx); err != nil {
			return err
		}
	}
	for _, r := range requests {
		r.Waiting = 0 // they will get nothing
	}
	h.takeReport(requests, 0)
	if len(h.report) == 0 {
		h.isSent = false
		return nil
	}
	return h.deliver(ctx)
}

func (h *holder) deliver(ctx context.Context) error {
	return h.afterReport(h.lane.engine.store.ReportUse(ctx, &h.receipt, h.report))
}

func (h *holder) Undelivered() (n int64, isAny bool) {
	h.reportMu.Lock()
	defer h.reportMu.Unlock()
	for _, use := range h.report {
		n += use.N
	}
	return n, len(h.report) > 0
}
