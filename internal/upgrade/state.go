package upgrade

import (
	"cmp"
	"context"
	"strconv"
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
	seconds, err := u.readSeconds(ctx, key)
	if err != nil {
		return err
	}
	f, err := u.read(ctx, key, headerFields)
	if err != nil {
		return err
	}

	term := store.Term{Era: integer(f["era"]), Side: store.NoSide}
	if u.store.Clock.Now() < integer(f["ends"]) {
		term.Offset = integer(f["offset"])
	}
	switch side := f["side"]; {
	case f["was"] == retired:
		term.Side = store.Retired
	case side == "all":
		term.Side = store.Both
	case side != "":
		term.Side = store.Side(side)
		term.Offset *= 2 // it was stored for half of the bits
	}
	writer := readWriter(f)
	if seconds.isInDoubt {
		writer = store.Writer{} // which starts another term
	}

	b := at(key, fenced).Add("HDEL", key, headerFields...).PutWriter(writer).PutTerm(term, seconds.last+1, seconds.floor)
	return u.store.Write(ctx, b.Add("HSET", key, "format", converted))
}

// usedSeconds is what the names of a state hash have used, in Unix time.
type usedSeconds struct {
	last, floor int64
	isInDoubt   bool // a record is damaged
}

func (u *Upgrader) readSeconds(ctx context.Context, key string) (used usedSeconds, err error) {
	epochs, carried := map[string]int64{}, map[string]int64{} // by the record's field
	err = u.store.ScanFields(ctx, key, fenced, "[nec]*:*", func(page map[string]string) error {
		for field, value := range page {
			if recordField, ok := strings.CutPrefix(field, carriedKind); ok {
				carried[recordField] = integer(value)
			} else if r, ok := parseRecord(value); ok {
				epochs[field] = r.Epoch.Unix
				used.last = max(used.last, r.second)
			} else {
				used.isInDoubt = true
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

func (u *Upgrader) read(ctx context.Context, key string, fields []any) (map[string]string, error) {
	values, err := u.store.Fields(ctx, key, fields...)
	byName := make(map[string]string, len(values))
	for i, value := range values {
		byName[fields[i].(string)] = value
	}
	return byName, err
}

// integer and number give 0 for a field that is missing.
func integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}
