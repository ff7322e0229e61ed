// Package keys names everything that redisid stores.
//
// No two names can meet: a day key ends in its date, and every other key ends
// in a word. Each of a name's fields starts with a word of its own and a colon.
package keys

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mna/redisc"
)

const (
	// DefaultPrefix is the prefix of the Java recipe's keys.
	DefaultPrefix = "icr"
	// SequencePrefix starts the key of a sequence's counter.
	SequencePrefix = "ids_"

	dateLayout = "2006:01:02"
)

// Layout is how one Generator spells its keys.
type Layout struct {
	Prefix  string // has no braces
	Tagged  bool   // keys that a script uses together must share a hash tag
	Sharded bool   // and the very same one, since the server may not hash as a Cluster does
}

// Name is where one name's data lives.
type Name struct {
	State string // the state hash
	Field string // the name's field in it
	// Unwrapped is the name without the hash tag that Cluster needs, as a Java
	// host would spell it. It is empty where the two do not differ.
	Unwrapped string

	beforeDate, afterDate string
}

// State returns the state hash of the names with the given hash tag.
func (l Layout) State(tag string) string { return l.own(tag, ":state") }

// Ping returns a key beside that state hash, which exists only within one script.
func (l Layout) Ping(tag string) string { return l.own(tag, ":ping") }

// Mark returns the key from which a new state hash learns of a move. Tagged layouts have one in each slot.
func (l Layout) Mark(tag string) string { return l.own(tag, ":mark") }

// Move returns the key that says which move the deployment is part of.
func (l Layout) Move() string { return l.Prefix + ":move" }

func (l Layout) own(tag, word string) string {
	if !l.Tagged {
		return l.Prefix + word
	}
	return l.Prefix + ":{" + tag + "}" + word
}

// Name returns the keys of name.
func (l Layout) Name(name string) Name {
	var n Name
	kind, tag := "name:", hashTag(name)
	switch {
	case !l.Tagged:
	case tag == "":
		n.Unwrapped, tag = name, name
		if strings.Contains(name, "}") {
			// Any text with a tag is someone's name, so the mark goes outside it.
			kind, tag, n.afterDate = "escaped:", url.QueryEscape(name), ":escaped"
		}
		name = "{" + tag + "}"
	case name == "{"+tag+"}":
		n.Unwrapped = tag
	}
	n.State, n.Field, n.beforeDate = l.State(tag), kind+name, l.Prefix+":"+name+":"
	return n
}

// NameOfField returns the name whose record a field is. Of two spellings it gives the one without braces.
func (l Layout) NameOfField(field string) (name string, ok bool) {
	kind, name, _ := strings.Cut(field, ":")
	if kind == "escaped" {
		name, _ = url.QueryUnescape(hashTag(name))
	}
	n := l.Name(name)
	return cmp.Or(n.Unwrapped, name), name != "" && n.Field == field
}

// ParseDay is the reverse of [Name.Day].
func (l Layout) ParseDay(key string) (name string, date time.Time, ok bool) {
	kind := "name:"
	rest, escaped := strings.CutSuffix(strings.TrimPrefix(key, l.Prefix+":"), ":escaped")
	if escaped {
		kind = "escaped:"
	}
	cut := max(len(rest)-len(":"+dateLayout), 0)
	date, err := time.Parse(":"+dateLayout, rest[cut:])
	if err != nil {
		return "", date, false
	}
	name, ok = l.NameOfField(kind + rest[:cut])
	return name, date, ok && l.Name(name).Day(date) == key
}

// Day returns the key that counts the name's IDs on the date that t shows.
func (n Name) Day(t time.Time) string {
	var room [len(time.RFC3339)]byte
	date := t.AppendFormat(room[:0], time.RFC3339) // the one layout that package time does not parse anew
	date[4], date[7] = ':', ':'
	return n.beforeDate + string(date[:len(dateLayout)]) + n.afterDate
}

// DayPrefix returns how each of its day keys starts.
func (n Name) DayPrefix() string { return n.beforeDate }

// Receipt returns the key of a Buffer's receipt for the date that t shows.
func (n Name) Receipt(t time.Time, holder string) string { return n.Day(t) + ":" + holder + ":held" }

// Unused returns the hash of how many IDs Buffers reserved and did not hand out, on each day of t's year.
func (n Name) Unused(t time.Time) string {
	return n.beforeDate + t.Format("2006") + n.afterDate + ":unused"
}

// Sequence returns a sequence's counter and its state hash. Neither depends on
// the prefix: all who share a counter must share its state.
func (l Layout) Sequence(name string) (counter, state string) {
	counter = SequencePrefix + name
	if !l.Tagged {
		return counter, "ids:" + name + ":seq"
	}
	tag := cmp.Or(hashTag(counter), counter)
	if !l.Sharded || strings.Contains(tag, "}") { // which no tag can hold
		tag = TagForSlot(redisc.Slot(counter))
	}
	return counter, "ids:{" + tag + "}:" + name + ":seq"
}

// NameOfSequence returns the sequence whose counter or state hash a key is.
func (l Layout) NameOfSequence(key string) (name string, ok bool) {
	if name, ok = strings.CutPrefix(key, SequencePrefix); ok {
		return name, name != ""
	}
	if name = strings.TrimSuffix(strings.TrimPrefix(key, "ids:"), ":seq"); l.Tagged {
		_, name, _ = strings.Cut(name, "}:")
	}
	_, state := l.Sequence(name)
	return name, name != "" && state == key
}

// OtherSequenceHashes returns how the other topologies spell a sequence's state hash.
func (l Layout) OtherSequenceHashes(name string) (states []string) {
	_, own := l.Sequence(name)
	for _, other := range []Layout{{}, {Tagged: true}, {Tagged: true, Sharded: true}} {
		if _, state := other.Sequence(name); state != own {
			states = append(states, state)
		}
	}
	return states
}

// TagForSlot returns the lowest number that, as a hash tag, falls in slot.
func TagForSlot(slot int) string {
	return strconv.Itoa(int(slotTags()[slot]))
}

var slotTags = sync.OnceValue(func() *[redisc.HashSlots]int32 {
	var tags [redisc.HashSlots]int32
	for n, missing := 1, len(tags); missing > 0; n++ {
		if slot := redisc.Slot(strconv.Itoa(n)); tags[slot] == 0 {
			tags[slot] = int32(n)
			missing--
		}
	}
	return &tags
})

// hashTag returns the part of name that Cluster would hash, if there is one.
func hashTag(name string) string {
	_, rest, _ := strings.Cut(name, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed {
		return tag
	}
	return ""
}
