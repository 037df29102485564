package sender

import (
	"encoding/base64"
	"regexp"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
)

func namesOf(traits ...Trait) []Digest {
	var s Sender
	for _, t := range traits {
		s.Add(t)
	}
	return s.Names(nil, func() string { return "192.0.2.1" }, "agent")
}

func FuzzAJWTNamesOneUserOnlyByASubject(f *testing.F) {
	for _, claims := range []string{`{"iss":"a","sub":"b"}`, `{"user_id":7,"x":{"sub":1}}`, `{"x":{"sub":"b"}}`, `{"sub":null}`, `{"sub":""}`, `{"sub":"a"`, `[]`} {
		f.Add([]byte(claims))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		token := func(signature string) Trait {
			return OfHeader("Authorization", "Bearer eyJhIjoxfQ."+base64.RawURLEncoding.EncodeToString(text)+"."+signature)
		}
		var s Sender
		s.Add(token("one"))
		outlastsRefresh := slices.Equal(namesOf(token("one")), namesOf(token("two")))
		if outlastsRefresh != s.NamesOneUser() {
			t.Fatalf("%s: it outlasts a refresh: %t; it names one user: %t", text, outlastsRefresh, s.NamesOneUser())
		}
		var claims map[string]any
		if json.Unmarshal(text, &claims) != nil {
			return
		}
		has := func(name string) bool { return claims[name] != nil && claims[name] != "" }
		if want := has("sub") || has("user_id"); s.NamesOneUser() != want {
			t.Fatalf("%s names one user: %t", text, !want)
		}
	})
}

// Whatever else a browser sends, its session keeps a name, and so its repeat does not run.
func FuzzAnotherCookieOrHeaderLeavesASessionItsName(f *testing.F) {
	f.Add("_dd_s", "rum=0&expire=1")
	f.Add("Authorization", "Bearer x")
	f.Add("__Host-token.0", "abc")
	f.Add("X-Api-Key", "k")
	f.Fuzz(func(t *testing.T, name, value string) {
		session := OfCookie("sessionid", "0123456789abcdef")
		alone := namesOf(session)[0]
		for _, other := range []Trait{OfCookie(name, value), OfHeader(name, value)} {
			// A known credential that many share, such as a tenant's id, is part of each name.
			if other.Kind != Shared && !slices.Contains(namesOf(session, other), alone) {
				t.Fatalf("%+v made another sender", other)
			}
		}
	})
}

var randomShapes = regexp.MustCompile(`(?i)[0-9a-f]{8}-[0-9a-f]{4}-[47][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}|0[1-3][0-9A-HJKMNP-TV-Z]{24}`)

// A key that is taken for random is compared more leniently.
func FuzzOnlyAUUIDOrULIDMakesAKeyRandom(f *testing.F) {
	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	for _, key := range []string{id, id[1:], "order-01ARZ3NDEKTSV4RRFFQ69G5FAV", uuid.Max.String(), "0f8fad5b-d9cb-469f-a165-70867728950\x10"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		if IsRandomKey(key) && !randomShapes.MatchString(key) {
			t.Errorf("%q is taken for random", key)
		}
		if !IsRandomKey(key+id) || !IsRandomKey(id+key) {
			t.Errorf("%q hides a UUID", key)
		}
	})
}
