package httpguard

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/internal/library/engine"
)

// To take a gateway's free text, or another gateway's error, for "never connected" would run the work again.
func FuzzOnlyTheFirstGatewaysErrorSaysThatItNeverConnected(f *testing.F) {
	f.Add("edge", "no route", "connection_refused", "cdn; error=dns_error")
	f.Add(`a";error=dns_error;x="`, `\";error=dns_error;"\`, "http_response_timeout", `"`)
	f.Add(",", `\\`, "dns_timeout", "")
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, gateway, details, failure, others string) {
		if strings.Trim(failure, "abcdefghijklmnopqrstuvwxyz_") != "" {
			return
		}
		line := `"` + quoted.Replace(gateway) + `"; details="` + quoted.Replace(details) + `"; error=` + failure + ", " + others
		if got := neverConnected([]string{line, others}); got != slices.Contains(beforeConnecting, failure) {
			t.Fatalf("%s: never connected is %t", line, got)
		}
	})
}

// A cookie that the app can read, and the guard cannot, could be what tells two users apart.
func FuzzEachCookieThatNetHTTPReadsIsSeen(f *testing.F) {
	for _, line := range []string{"a=1; b=2", ` a = "1" ;;b;=c; a=2=3`, "a=\xa0; \tb=\u00a0c"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		var req request
		req.Headers = []adapter.Header{{Name: "cookie", Value: line}}
		seen := map[[2]string]bool{}
		for name, value := range req.cookies() {
			seen[[2]string{name, value}] = true
		}
		for _, c := range (&http.Request{Header: http.Header{"Cookie": {line}}}).Cookies() {
			if c.Quoted {
				c.Value = `"` + c.Value + `"`
			}
			if !seen[[2]string{c.Name, strings.TrimSpace(c.Value)}] {
				t.Fatalf("%q: %v is not among %v", line, c, seen)
			}
		}
	})
}

func FuzzAQuestionLeavesItsQueryAsItWas(f *testing.F) {
	f.Add("", uint8(0), uint32(0), true)
	f.Add("a=1&"+questionPrefix+"duplicate.1.true.true..x", uint8(2), uint32(1_700_000_000), false)
	f.Add("&x"+questionPrefix, uint8(6), uint32(1), true)
	f.Fuzz(func(t *testing.T, query string, code uint8, at uint32, own bool) {
		want := question{code: askedCodes[int(code)%len(askedCodes)], record: strings.Repeat("0a", 16), again: newUUID()}
		want.Earlier = engine.Earlier{At: time.Unix(int64(at)+1, 0), Own: own, HasResult: !own}
		if rest, got := cutQuestion(want.addTo(query)); rest != query || got == nil || *got != want {
			t.Fatalf("%q came back as %q with %+v", query, rest, got)
		}
		if rest, got := cutQuestion(query); !strings.HasPrefix(query, rest) || got == nil && rest != query {
			t.Fatalf("%q became %q", query, rest)
		}
	})
}

func FuzzACompressedResponseIsReadAsFarAsItIsWhole(f *testing.F) {
	f.Add([]byte(`{"code":0}`), uint(3))
	f.Add(bytes.Repeat([]byte("success"), 100), uint(30))
	encoders := map[string]interface {
		io.WriteCloser
		Reset(io.Writer)
	}{"GZip": gzip.NewWriter(nil), "deflate": zlib.NewWriter(nil)}
	f.Fuzz(func(t *testing.T, plain []byte, cut uint) {
		for coding, encoder := range encoders {
			var packed bytes.Buffer
			encoder.Reset(&packed)
			_, _ = encoder.Write(plain) // a Buffer takes everything
			encoder.Close()
			read := func(body []byte) []byte {
				return plainBody(&adapter.Response{Fields: adapter.Fields{{Name: "Content-Encoding", Values: []string{coding}}}, Body: body})
			}
			if got := read(packed.Bytes()); !bytes.Equal(got, plain) {
				t.Fatalf("%s: got %q", coding, got)
			}
			if got := read(packed.Bytes()[:cut%uint(packed.Len())]); !bytes.HasPrefix(plain, got) {
				t.Fatalf("%s, cut short: got %q", coding, got)
			}
			if got := read(plain); len(got) > maxInflated {
				t.Fatalf("%s: %d bytes were decoded", coding, len(got))
			}
		}
	})
}
