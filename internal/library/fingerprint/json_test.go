package fingerprint

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// canonical is the oracle: jsontext's one spelling of a value, with its numbers as written.
func canonical(text []byte) (string, error) {
	value := jsontext.Value(bytes.Clone(bytes.TrimPrefix(text, byteOrderMark)))
	err := value.Format(jsontext.ReorderRawObjects(true))
	return string(value), err
}

// agreeWithOracle checks that the encoder takes what jsontext takes, and finds equal what it finds equal.
func agreeWithOracle(t *testing.T, h *Hasher, texts ...[]byte) {
	t.Helper()
	byMeaning, byDigest := map[string][32]byte{}, map[[32]byte]string{}
	for _, text := range texts {
		digest, err := h.SumJSON(text, ignoring(t))
		meaning, oracleErr := canonical(text)
		if errors.Is(err, errTooDeep) && bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > MaxDepth {
			continue
		}
		if err == nil && !utf8.Valid(text) {
			// The encoder keeps such bytes as they are, which the oracle cannot.
			if !jsontext.Value(bytes.TrimPrefix(text, byteOrderMark)).IsValid(lenient...) {
				t.Fatalf("took %q", text)
			}
			continue
		}
		if (err == nil) != (oracleErr == nil) {
			t.Fatalf("%q: got %v, and the oracle %v", text, err, oracleErr)
		}
		if err != nil {
			continue
		}
		if again, err := new(Hasher).SumJSON([]byte(meaning), ignoring(t)); again != digest || err != nil {
			t.Fatalf("%q and %q have different digests (%v)", text, meaning, err)
		}
		if other, seen := byDigest[digest]; seen && other != meaning {
			t.Fatalf("%q and %q have one digest", meaning, other)
		}
		byMeaning[meaning], byDigest[digest] = digest, meaning
	}
	if len(byMeaning) != len(byDigest) {
		t.Fatalf("%d meanings have %d digests", len(byMeaning), len(byDigest))
	}
}

// A speller writes one meaning, drawn from meaning, in a spelling drawn from spelling.
type speller struct{ meaning, spelling *rand.Rand }

func newSpeller(meaning, spelling int) speller {
	return speller{rand.New(rand.NewPCG(1, uint64(meaning))), rand.New(rand.NewPCG(2, uint64(spelling)))}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// text draws from few characters, those that the encodings use, so that near misses are common.
func (s speller) text() string {
	var text strings.Builder
	for range pick(s.meaning, 0, 1, 1, 1, 2, 2, 3, 9) {
		text.WriteString(pick(s.meaning, "a", "b", "1", ",", `"`, `\`, "{", "]", "#", "_", "&", "=", "+", " ", "%", "\x00", "\x01", "\n", "é", "😀"))
	}
	if s.meaning.IntN(20) == 0 {
		text.WriteString(strings.Repeat("x", 115+s.meaning.IntN(20)))
	}
	return text.String()
}

func (s speller) space() string { return pick(s.spelling, "", "", "", " ", "\r\n\t") }

func (s speller) quote(text string) string {
	var quoted strings.Builder
	escapes := s.spelling.IntN(2) == 0
	for _, r := range text {
		switch {
		case r < ' ' || escapes && s.spelling.IntN(3) == 0:
			for _, unit := range utf16.Encode([]rune{r}) {
				fmt.Fprintf(&quoted, pick(s.spelling, `\u%04x`, `\u%04X`), unit)
			}
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		default:
			quoted.WriteRune(r)
		}
	}
	return s.space() + `"` + quoted.String() + `"` + s.space()
}

func (s speller) json(depth int) string {
	kind := s.meaning.IntN(5)
	switch {
	case kind == 0:
		return s.quote(s.text())
	case kind == 1 || depth == 0:
		return s.space() + pick(s.meaning, "true", "false", "null", "0", "-0", "1", "11", "1.0", "1e0", "1E+0",
			"9007199254740992", "9007199254740993", "12345678901234567890.5") + s.space()
	}
	var items []string
	names := map[string]bool{}
	for range pick(s.meaning, 0, 1, 1, 2, 2, 3, 5, 150/(depth*depth*depth)) {
		if kind == 2 {
			items = append(items, s.json(depth-1))
		} else if name := s.text(); !names[name] {
			names[name] = true
			items = append(items, s.quote(name)+":"+s.json(depth-1))
		}
	}
	if kind == 2 {
		return "[" + strings.Join(items, ",") + s.space() + "]" + s.space()
	}
	s.spelling.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return s.space() + "{" + strings.Join(items, ",") + s.space() + "}"
}

func TestJSONDigestsAgreeWithJsontext(t *testing.T) {
	var texts [][]byte
	for seed := range 800 {
		for spelling := range 2 {
			s := newSpeller(seed, 2*seed+spelling)
			text := []byte(s.json(3))
			if _, err := canonical(text); err != nil {
				t.Fatalf("seed %d made %q: %v", seed, text, err)
			}
			// One changed byte gives a near miss, or something malformed.
			changed := bytes.Clone(text)
			changed[s.spelling.IntN(len(text))] = pick(s.spelling, []byte("\"\\{}[],: 01-.ea\x00")...)
			texts = append(texts, text, changed, text[:s.spelling.IntN(len(text))])
		}
	}
	agreeWithOracle(t, new(Hasher), texts...)
}

func TestAnEncodingThatGrowsNeverOvertakesItsInput(t *testing.T) {
	for _, item := range []string{`"` + strings.Repeat("x", shortString) + `"`, `"` + strings.Repeat("x", shortString-1) + `\n"`, "1", "[[1]]", `{"":1}`} {
		tight := repeated(100_000, "[", ",", "]", func(int) string { return item })
		agreeWithOracle(t, new(Hasher), []byte(tight), []byte(strings.Repeat(" ", len(tight))+tight))
	}
}

func TestNamesWithOneHashAreToldApart(t *testing.T) {
	var a, b string
	seen := map[rank]string{}
	for r := rand.New(rand.NewPCG(3, 3)); a == ""; {
		b = fmt.Sprintf("%016x", r.Uint64())
		hash := nameHash(append(append(make([]byte, 0, 64), shortString+16), b...), 0, 17)
		a, seen[hash] = seen[hash], b
	}
	object := func(names ...any) []byte { return fmt.Appendf(nil, `{"%s":%d,"%s":%d,"%s":%d}`, names...) }
	agreeWithOracle(t, new(Hasher),
		object(a, 1, b, 2, "c", 3), object("c", 3, b, 2, a, 1), object(a, 2, b, 1, "c", 3), object(a, 1, b, 2, a, 3))
}

func FuzzJSONAgreesWithJsontext(f *testing.F) {
	for _, pair := range [][2]string{
		{payment, nested(40)}, {`{"a":1,"b":2}`, ` {"b" : 2, "\u0061":1}`}, {`[1,2]`, `[12]`}, {`["a","b"]`, `["a\u0081b"]`},
		{`{"a":1,"a":2}`, `{"a":2}`}, {`"\ud800"`, `"\ufffd"`}, {"\"\xff\"", "\"\xfe\\n\""}, {`-0.0e-0`, `01`}, {"\ufeff{}", `{,}`},
		{`[true,false,null]`, `["t","f","n"]`}, {`[1,]`, `{"a":1,}`}, {`"` + strings.Repeat("x", 127) + `"`, `"` + strings.Repeat("x", 128) + `"`},
	} {
		f.Add([]byte(pair[0]), []byte(pair[1]))
	}
	f.Fuzz(func(t *testing.T, a, b []byte) { agreeWithOracle(t, new(Hasher), a, b) })
}
