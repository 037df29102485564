package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strconv"
)

// maxInlineObject is the size past which an object is replaced by its digest,
// so that sorting the objects around it does not move its bytes again.
const maxInlineObject = 512

var byteOrderMark = []byte("\xef\xbb\xbf")

// A jsonEncoder rewrites JSON in one pass so that equal values have equal bytes:
// no white space, strings unescaped after their length, members sorted, and
// numbers as written. jsontext's canonical form takes several times as long,
// and is what the tests compare this one with.
//
// It works in place, on a copy of the JSON that lies far enough ahead in text never to be overtaken. Zeros
// follow that, which end every scan. Its methods take the positions at which a value is read and
// to which it is written, and return the positions after it. The first may be a fault instead.
type jsonEncoder struct {
	*Hasher
	text []byte
}

// Faults, in the place of a position.
const (
	malformed = -1
	tooDeep   = -2
)

func (h *Hasher) appendJSON(data []byte, ignore *pointerTree) error {
	data = bytes.TrimPrefix(data, byteOrderMark)
	// A write may run a window ahead. Only long strings grow, by less than a byte in 64: a number's comma replaces the next.
	start := len(h.text) + len(window{}) + slack + len(data)/64
	end := start + len(data)
	h.text, h.members = slices.Grow(h.text, end+len(window{})-len(h.text)), h.members[:0]
	e := jsonEncoder{h, h.text[:end+len(window{})]}
	e.text[len(h.text)] = asJSON
	copy(e.text[start:], data)
	clear(e.text[end:][:slack])

	at, to := e.value(start, len(h.text)+1, 0, ignore)
	switch {
	case at == tooDeep:
		return errTooDeep
	case at == malformed || skipSpace(e.text, at) != end:
		return errSyntax
	}
	h.text = h.text[:to]
	return nil
}

func skipSpace(text []byte, at int) int {
	for text[at] <= ' ' && 1<<text[at]&uint64(1<<' '|1<<'\n'|1<<'\t'|1<<'\r') != 0 {
		at++
	}
	return at
}

func (e *jsonEncoder) value(at, to, depth int, ignore *pointerTree) (int, int) {
	at = skipSpace(e.text, at)
	switch c := e.text[at]; {
	case c == '"':
		return e.quoted(at, to)
	case c != '{' && c != '[':
		return e.literal(at, to)
	case depth == MaxDepth:
		return tooDeep, 0
	case c == '{':
		return e.object(at, to, depth+1, ignore)
	default:
		return e.array(at, to, depth+1, ignore)
	}
}

func (e *jsonEncoder) object(at, to, depth int, ignore *pointerTree) (int, int) {
	text, start, first := e.text, to, len(e.members)
	text[to] = '{'
	at, to = skipSpace(text, at+1), to+1
	for more := text[at] != '}'; more; {
		if text[at] != '"' {
			return malformed, 0
		}
		m := member{start: uint32(to)}
		if at, to = e.quoted(at, to); at < 0 {
			return at, 0
		}
		if at = skipSpace(text, at); text[at] != ':' {
			return malformed, 0
		}
		m.nameEnd = uint32(to)
		var child *pointerTree
		if ignore != nil {
			child = ignore.children[string(stringIn(text[m.start:to]))]
		}
		if at, to = e.value(at+1, to, depth, child); at < 0 {
			return at, 0
		}
		if m.end = uint32(to); child.isIgnored() {
			to = int(m.start)
		} else {
			e.members = append(e.members, m)
		}
		at, more = next(text, at)
	}
	if text[at] != '}' || e.sortMembers(text, first) {
		return malformed, 0 // parsers disagree on which of two members with one name counts
	}
	text[to] = '}'
	if to++; to-start > maxInlineObject && depth > 1 {
		sum := sha256.Sum256(text[start:to])
		text[start] = '#'
		to = start + 1 + copy(text[start+1:], sum[:])
	}
	return at + 1, to
}

// next returns the position of the item after a comma, or else of what stands in the comma's place.
func next(text []byte, at int) (_ int, more bool) {
	if at = skipSpace(text, at); text[at] != ',' {
		return at, false
	}
	return skipSpace(text, at+1), true
}

func (e *jsonEncoder) array(at, to, depth int, ignore *pointerTree) (int, int) {
	text := e.text
	text[to] = '['
	at, to = skipSpace(text, at+1), to+1
	for i, more := 0, text[at] != ']'; more; i++ {
		var child *pointerTree
		if ignore != nil {
			var digits [20]byte
			child = ignore.children[string(strconv.AppendInt(digits[:0], int64(i), 10))]
		}
		start := to
		if at, to = e.value(at, to, depth, child); at < 0 {
			return at, 0
		}
		if child.isIgnored() {
			text[start], to = '_', start+1
		}
		at, more = next(text, at)
	}
	if text[at] != ']' {
		return malformed, 0
	}
	text[to] = ']'
	return at + 1, to + 1
}
