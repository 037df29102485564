package fingerprint

import (
	"encoding/binary"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/justonce/justonce/internal/library/wire"
)

// shortString plus its length starts a string that is shorter than it. A quote starts a longer one.
const shortString = 0x80

// stringIn returns the value of an encoded string.
func stringIn(encoded []byte) []byte {
	if encoded[0] >= shortString {
		return encoded[1:]
	}
	in := wire.NewReader(encoded[1:])
	return in.Text()
}

// A window holds a short string and what comes before it. Indexing an array needs no checks.
type window = [1 + shortString + 8]byte

func (e *jsonEncoder) quoted(at, to int) (int, int) {
	// Most strings are short and have no escapes: copy them while looking for their end.
	const room = len(window{})
	in, out := (*window)(e.text[at:at+room:at+room]), (*window)(e.text[to:to+room:to+room])
	for size := 0; size < shortString; size += 8 {
		word := binary.LittleEndian.Uint64(in[1+size:])
		binary.LittleEndian.PutUint64(out[1+size:], word)
		if found := special(word); found != 0 {
			if size += bits.TrailingZeros64(found) / 8; in[1+size] != '"' {
				break
			}
			out[0] = shortString + byte(size)
			return at + size + 2, to + size + 1
		}
	}
	return e.anyQuoted(at, to)
}

func (e *jsonEncoder) anyQuoted(at, to int) (int, int) {
	text := e.text
	end := plainUntil(text, at+1)
	value := text[at+1 : end]
	if text[end] != '"' {
		for text[end] == '\\' {
			end = plainUntil(text, end+2)
		}
		var err error
		if e.scratch, err = jsontext.AppendUnquote(e.scratch[:0], text[at:end+1]); err != nil {
			return malformed, 0
		}
		value = e.scratch
	}
	if len(value) < shortString {
		return end + 1, len(append(append(text[:to], shortString+byte(len(value))), value...))
	}
	return end + 1, len(wire.AppendText(append(text[:to], '"'), value))
}

// special is zero unless eight bytes hold a quote, a backslash or a control byte. Its lowest bit is in the first such byte.
func special(word uint64) uint64 {
	const each = 0x0101010101010101
	// A subtraction sets the top bit of the first byte that is below what is taken from it.
	// With their second bits flipped, the quote and the control bytes are the only ones below '!'.
	borrows := ((word ^ each*2) - each*'!') | ((word ^ each*'\\') - each)
	return borrows &^ word & (each * 0x80)
}

// plainUntil returns the position of the next quote, backslash or control byte.
func plainUntil(text []byte, at int) int {
	for ; ; at += 8 {
		if found := special(wordAt(text, at)); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
}

// literal encodes a number, true, false or null.
func (e *jsonEncoder) literal(at, to int) (int, int) {
	text := e.text
	in, out := chunkAt(text, at), chunkAt(text, to)
	*out = *in
	switch {
	case string(in[:4]) == "true" || string(in[:4]) == "null":
		return at + 4, to + 1
	case string(in[:5]) == "false":
		return at + 5, to + 1
	}
	end := numberEnd(text, at)
	if end == malformed {
		return malformed, 0
	}
	if end-at > slack {
		copy(text[to:], text[at:end])
	}
	to += end - at
	text[to] = ','
	return end, to + 1
}

// numberEnd returns the position after the JSON number at that position.
func numberEnd(text []byte, at int) int {
	digits := func() bool {
		start := at
		for text[at]-'0' <= 9 {
			at++
		}
		return at > start
	}
	if text[at] == '-' {
		at++
	}
	if text[at] == '0' {
		at++
	} else if !digits() {
		return malformed
	}
	if text[at] == '.' {
		if at++; !digits() {
			return malformed
		}
	}
	if text[at] == 'e' || text[at] == 'E' {
		if at++; text[at] == '+' || text[at] == '-' {
			at++
		}
		if !digits() {
			return malformed
		}
	}
	return at
}
