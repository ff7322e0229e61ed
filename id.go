package redisid

import (
	"database/sql/driver"
	"fmt"
	"strconv"
)

// ID is a positive 64-bit number, unique within its name:
//
//	63  62 ................. 32  31 .................. 0
//	0   seconds since the epoch  the day's counter, from 1
//
// Read its time with [Epoch.Time]. The counter tells how many IDs the day has
// seen, so show outsiders a token instead: see [Tokens]. To split a table, use
// [ID.Shard].
type ID int64

const counterBits = 32

// ParseID reads an ID as [ID.String] writes it: decimal digits, with no sign,
// spaces or leading zeros.
func ParseID(text string) (ID, error) {
	return parseID(text)
}

func parseID[T string | []byte](text T) (ID, error) {
	// Nineteen digits cannot overflow a uint64.
	valid := len(text) > 0 && len(text) <= 19 && (text[0] != '0' || len(text) == 1)
	var n uint64
	for i := 0; valid && i < len(text); i++ {
		digit := text[i] - '0'
		n, valid = n*10+uint64(digit), digit <= 9
	}
	if !valid || int64(n) < 0 {
		return 0, fmt.Errorf("%w ID %.40q: want a number from 0 to 2^63-1, in plain decimal digits", ErrInvalid, string(text))
	}
	return ID(n), nil
}

// Sequence returns the low 32 bits: the day's counter. It is no daily serial number,
// since it has gaps and, after Redis's first fault or on Cluster, an offset. Number things with a [Sequence], and count
// them with [Generator.Count].
func (id ID) Sequence() uint32 { return uint32(id) }

func (id ID) second() int64 { return int64(id) >> counterBits }

// String returns the ID in decimal.
func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// AppendText appends the ID in decimal.
func (id ID) AppendText(b []byte) ([]byte, error) { return strconv.AppendInt(b, int64(id), 10), nil }

// MarshalText returns the ID in decimal. Through it JSON gets a string, because
// JavaScript would round a number this large.
func (id ID) MarshalText() ([]byte, error) { return id.AppendText(make([]byte, 0, 20)) }

// UnmarshalText reads what [ParseID] does.
func (id *ID) UnmarshalText(text []byte) error { return id.set(parseID(text)) }

// UnmarshalJSON reads a string or an integer. A null leaves the ID as it is.
func (id *ID) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if last := len(data) - 1; last > 0 && data[0] == '"' && data[last] == '"' {
		data = data[1:last]
	}
	return id.UnmarshalText(data)
}

// Value stores the ID as a BIGINT.
func (id ID) Value() (driver.Value, error) { return int64(id), nil }

// Scan reads an integer or text column. For one that may be NULL, use sql.Null[ID].
func (id *ID) Scan(src any) error {
	switch src := src.(type) {
	case int64:
		if src < 0 {
			return fmt.Errorf("%w ID %d: no ID is negative", ErrInvalid, src)
		}
		return id.set(ID(src), nil)
	case uint64:
		return id.set(parseID(strconv.FormatUint(src, 10)))
	case string:
		return id.set(parseID(src))
	case []byte:
		return id.UnmarshalText(src)
	}
	return fmt.Errorf("%w ID of type %T: use a BIGINT column, and sql.Null[ID] if it may be NULL", ErrInvalid, src)
}

func (id *ID) set(parsed ID, err error) error {
	if err == nil {
		*id = parsed
	}
	return err
}
