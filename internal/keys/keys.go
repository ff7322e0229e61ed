// Package keys names everything that redisid stores.
//
// No two names can meet: a day key ends in its date, and every other key ends
// in a word of its own.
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
	// SequencesMove is the key that says which move the sequences are part of. They have no prefix.
	SequencesMove = "ids:moving"

	dateLayout = "2006:01:02"
	history    = "history"
	escaped    = ":escaped"
)

// CleanPrefix returns a prefix without the colon that users may give it.
func CleanPrefix(prefix string) string { return strings.TrimSuffix(prefix, ":") }

// Layout is how one Generator spells its keys.
type Layout struct {
	Prefix  string // has no braces
	Tagged  bool   // keys that a script uses together must share a hash tag
	Sharded bool   // and the very same one, since the server may not hash as a Cluster does
}

// Name is where one name's data lives.
type Name struct {
	State string // the state hash
	// Unwrapped is the name without the hash tag that Cluster needs, as a Java
	// host would spell it. It is empty where the two do not differ.
	Unwrapped string

	start, end string // of its keys
}

// State returns the state hash of the names with the given hash tag.
func (l Layout) State(tag string) string { return l.own(tag, ":state") }

// PrefixOfState returns the prefix that a key has if it is a state hash, in any Layout.
func PrefixOfState(key string) string {
	prefix, _, _ := strings.Cut(strings.TrimSuffix(key, ":state"), ":{")
	return prefix
}

// Scratch returns a key beside that state hash, which exists only within one script.
func (l Layout) Scratch(tag string) string { return l.own(tag, ":ping") }

// Side returns the key from which a new state hash learns its side in a move. Tagged layouts have one in each slot.
func (l Layout) Side(tag string) string { return l.own(tag, ":mark") }

// Move returns the key that says which move the deployment is part of.
func (l Layout) Move() string { return l.Prefix + ":move" }

func (l Layout) own(tag, word string) string {
	if !l.Tagged {
		return l.Prefix + word
	}
	return l.Prefix + ":{" + tag + "}" + word
}

// Receipt returns the key of a receipt beside a state hash.
func Receipt(state, id string) string {
	return strings.TrimSuffix(state, "state") + id + ":receipt"
}

// Name returns the keys of name.
func (l Layout) Name(name string) Name {
	var n Name
	tag := hashTag(name)
	switch {
	case !l.Tagged:
	case tag == "":
		n.Unwrapped, tag = name, name
		if strings.Contains(name, "}") {
			// Any text with a tag is someone's name, so what tells this one apart goes outside it.
			tag, n.end = url.QueryEscape(name), escaped
		}
		name = "{" + tag + "}"
	case name == "{"+tag+"}":
		n.Unwrapped = tag
	}
	n.State, n.start = l.State(tag), l.Prefix+":"+name+":"
	return n
}

// split undoes [Name.Key] for a last part of a known length. Of a name's two spellings it gives the one without braces.
func (l Layout) split(key string, length int) (name, last string, ok bool) {
	rest, isEscaped := strings.CutSuffix(strings.TrimPrefix(key, l.Prefix+":"), escaped)
	if len(rest) < length+2 {
		return "", "", false
	}
	name, last = rest[:len(rest)-length-1], rest[len(rest)-length:]
	if isEscaped {
		name, _ = url.QueryUnescape(hashTag(name)) // the check below covers a failure
	}
	n := l.Name(name)
	return cmp.Or(n.Unwrapped, name), last, n.Key(last) == key
}

// ParseHistory is the reverse of [Name.History].
func (l Layout) ParseHistory(key string) (name string, ok bool) {
	name, last, ok := l.split(key, len(history))
	return name, ok && last == history
}

// ParseDay is the reverse of [Name.Day].
func (l Layout) ParseDay(key string) (name string, date time.Time, ok bool) {
	name, last, ok := l.split(key, len(dateLayout))
	date, err := time.Parse(dateLayout, last)
	return name, date, ok && err == nil
}

// Key returns the name's key that has the given last part.
func (n Name) Key(last string) string { return n.start + last + n.end }

// Start returns how each of the name's keys starts.
func (n Name) Start() string { return n.start }

// History returns the hash of the name's finished days.
func (n Name) History() string { return n.Key(history) }

// Day returns the key that counts the name's IDs on the date that t shows.
func (n Name) Day(t time.Time) string {
	var room [len(time.RFC3339)]byte
	date := t.AppendFormat(room[:0], time.RFC3339) // the one layout that package time does not parse anew
	date[4], date[7] = ':', ':'
	return n.Key(string(date[:len(dateLayout)]))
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
		tag = TagBeside(counter)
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

// TagBeside returns a hash tag that falls in the slot of key.
func TagBeside(key string) string { return TagForSlot(redisc.Slot(key)) }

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
