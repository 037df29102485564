package jwtcaller_test

import (
	"encoding/base64"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/justonce/justonce/internal/testkit/testjwt"
	"github.com/justonce/justonce/jwtcaller"
)

func callerUnder(tb testing.TB, file, set string) (func(authorization string) string, error) {
	if err := os.WriteFile(file, []byte(set), 0o600); err != nil {
		tb.Fatal(err)
	}
	v, err := jwtcaller.New(jwtcaller.Options{JWKSFile: file, Issuer: testjwt.Issuer, Audience: testjwt.Audience, Logger: slog.New(slog.DiscardHandler)})
	return func(authorization string) string {
		return v.Caller("sub")(&http.Request{Header: http.Header{"Authorization": {authorization}}})
	}, err
}

func FuzzNoOtherKeySetVerifiesAToken(f *testing.F) {
	token, file := testjwt.NewKey(f, "a").Bearer(f, "ann"), filepath.Join(f.TempDir(), "keys.json")
	for _, set := range []string{
		testjwt.Set(f, testjwt.NewKey(f, "a")), "\uFEFF" + `{"keys":[null,{"kty":"oct","kid":"a","k":"AA"},{"kty":"RSA","kid":"a","n":"AQ","e":"AA"}]}`,
		`{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"a","x":"` + strings.Repeat("B", 43) + `"},{"kty":"EC","crv":"P-256","kid":"a","x":"","y":""}]}`,
	} {
		f.Add(set)
	}
	f.Fuzz(func(t *testing.T, set string) {
		if caller, err := callerUnder(t, file, set); err == nil && caller(token) != "" {
			t.Fatal("the token names a caller")
		}
	})
}

func FuzzAnAlteredTokenNamesNobody(f *testing.F) {
	key := testjwt.NewKey(f, "a")
	caller, err := callerUnder(f, filepath.Join(f.TempDir(), "keys.json"), testjwt.Set(f, key))
	token := key.Bearer(f, "ann")
	if err != nil || caller(token) != "ann" {
		f.Fatalf("the token itself names nobody: %v", err)
	}
	f.Add(`{"alg":"none"}`, ``)
	f.Add(`{"alg":"HS256","kid":"a"}`, `{"sub":"bob"}`)
	f.Add(`{"alg":"ES256","b64":false,"crit":["b64"],"jwk":{"kty":"EC"},"x5c":[""]}`, `null`)
	f.Fuzz(func(t *testing.T, header, claims string) {
		parts, encode := strings.Split(token, "."), base64.RawURLEncoding.EncodeToString
		for _, altered := range []string{
			"Bearer " + encode([]byte(header)) + "." + parts[1] + "." + parts[2], "Bearer " + encode([]byte(header)) + "." + parts[1] + ".",
			parts[0] + "." + encode([]byte(claims)) + "." + parts[2], header,
		} {
			if got := caller(altered); got != "" && altered != token {
				t.Fatalf("%s names %q", altered, got)
			}
		}
	})
}
