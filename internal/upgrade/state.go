package upgrade

import (
	"cmp"
	"context"
	"strings"

	"github.com/redisid/redisid/internal/store"
)

// The fields of a state hash that are no name's.
var headerFields = []any{"was", "server", "home", "born", "latest", "offset", "era", "ends", "lapses", "dated", "wrapped", "side"}

// convertState takes a state hash through its next stage.
func (u *Upgrader) convertState(ctx context.Context, key, format string) error {
	switch format {
	case fenced:
		return thenNextStage(u.convertHeader(ctx, key))
	case converted:
		if err := u.convertNames(ctx, key); err != nil {
			return err
		}
		return u.store.Write(ctx, at(key, converted).Add("HSET", key, "format", store.Format))
	}
	return thenNextStage(u.fence(ctx, key, format)) // it has gone back to a snapshot
}

// convertHeader writes a term that goes on from the old one, in a second after every name's last.
func (u *Upgrader) convertHeader(ctx context.Context, key string) error {
	used, err := u.readSeconds(ctx, key, fenced)
	if err != nil {
		return err
	}
	f, err := u.read(ctx, key, headerFields...)
	if err != nil {
		return err
	}

	nextSecond := u.store.Clock.Now() + 1
	// A history that was lost may have used the second in which this one began.
	if born := integer(f["born"]); born <= nextSecond {
		used.last = max(used.last, born)
	}
	term := readTerm(f)
	// The term may have no offset, and must then wait rather than run ahead of the clock.
	term.Opens = used.last + 1
	writer := readWriter(f)
	if used.isUnknown || used.last > nextSecond {
		writer = store.Writer{} // so the first call starts another term, which has one
	}

	b := at(key, fenced).Add("HDEL", key, headerFields...)
	b.PutWriter(writer)
	b.PutTerm(term, used.last+1, used.floor)
	b.Add("HSET", key, "format", converted)
	return u.store.Write(ctx, b)
}

// readTerm keeps an offset even if it has ended, so that an old snapshot gives the same term again.
func readTerm(f map[string]string) store.Term {
	term := store.Term{Era: integer(f["era"]), Offset: integer(f["offset"]), Side: store.NoSide}
	switch side := store.Side(f["side"]); side {
	case "all":
		term.Side = store.Both
	case store.Low, store.High:
		term.Side = side
		term.Offset *= 2 // it was stored for half of the bits
	}
	if f["was"] == retired {
		term.Side = store.Retired
	}
	return term
}

// usedSeconds is what the names of a state hash have used, in Unix time.
type usedSeconds struct {
	last, floor int64
	isUnknown   bool // a record is damaged
}

func (u *Upgrader) readSeconds(ctx context.Context, key, format string) (used usedSeconds, err error) {
	epochs, carried := map[string]int64{}, map[string]int64{} // by the record's field
	const recordsAndCarried = "[nec]*:*"
	err = u.store.ScanFields(ctx, key, format, recordsAndCarried, func(page map[string]string) error {
		for field, value := range page {
			if recordField, ok := strings.CutPrefix(field, carriedKind); ok {
				carried[recordField] = integer(value)
			} else if r, ok := parseRecord(value); ok {
				epochs[field] = r.Epoch.Unix
				used.last = max(used.last, r.second)
			} else {
				used.isUnknown = true
			}
		}
		return nil
	})
	for field, second := range carried {
		used.floor = max(used.floor, epochs[field]+second)
	}
	return used, err
}

// readWriter takes `home`, which is 'IDENTITY RUN_ID', or else the first release's `server`.
func readWriter(fields map[string]string) store.Writer {
	identity, process, _ := strings.Cut(cmp.Or(fields["home"], fields["server"]), " ")
	return store.Writer{Identity: identity, Process: process}
}
