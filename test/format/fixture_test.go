package format

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/justonce/justonce"
	"github.com/justonce/justonce/protocol/webhook"
	"github.com/justonce/justonce/store"
	"github.com/justonce/justonce/store/memstore"
)

var write = flag.Bool("write", false, "write the fixtures that are missing")

// A fixture is a store's contents at the moment when fake time begins.
type fixture struct {
	// Records are in hexadecimal, by id.
	Records map[string]string `json:"records"`
	// Outside is what clients and other services were given: tokens and work ids.
	Outside map[string]string `json:"outside,omitempty"`
}

// A site is a guard on a store that is being written into a fixture, or has been read from one.
type site struct {
	*testing.T
	fixture
	guard   *justonce.Guard
	records *memstore.Store
}

// withTransactions lends the memory store transactions, enough to claim a record for one.
type withTransactions struct{ *memstore.Store }

func (s withTransactions) Begin(context.Context) (store.Tx, error) { return s, nil }
func (withTransactions) Handle() any                               { return nil }
func (withTransactions) Commit(context.Context) error              { return nil }
func (withTransactions) Rollback(context.Context) error            { return nil }

func newSite(t *testing.T, policy justonce.Policy) *site {
	s := &site{T: t, fixture: fixture{Outside: map[string]string{}}, records: memstore.New(memstore.Options{})}
	guard, err := justonce.New(justonce.Config{
		Store:  withTransactions{s.records},
		Logger: slog.New(slog.DiscardHandler),
		Caller: func(r *http.Request) string { return r.Header.Get("Signed-In-As") },
	})
	s.must(err)
	s.guard = guard.With(policy)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// snapshot fixes the fixture's records. Only the first call counts.
func (s *site) snapshot() {
	if s.Records != nil {
		return
	}
	s.Records = map[string]string{}
	for entry, err := range s.records.List(s.Context(), false) {
		s.must(err)
		s.Records[entry.ID.String()] = hex.EncodeToString(entry.Data)
	}
}

func (s *site) save(path string) {
	s.snapshot()
	text, err := json.MarshalIndent(s.fixture, "", "  ")
	s.must(err)
	s.must(os.WriteFile(path, append(text, '\n'), 0o644))
}

func (s *site) load(path string) {
	text, err := os.ReadFile(path)
	s.must(err)
	s.must(json.Unmarshal(text, &s.fixture))
	for name, digits := range s.Records {
		id, err := store.ParseID(name)
		s.must(err)
		data, err := hex.DecodeString(digits)
		s.must(err)
		_, err = s.records.Add(s.Context(), id, store.Write{Version: 1, Data: data, TTL: 48 * time.Hour})
		s.must(err)
	}
}

func TestRecordsOfFormat1AreStillAnswered(t *testing.T) { checkFixtures(t, "v1", cases, false) }

func TestRecordsOfFormat2AreStillAnswered(t *testing.T) {
	all := maps.Clone(cases)
	maps.Copy(all, sinceFormat2)
	checkFixtures(t, "v2", all, *write)
}

func TestASelectedKeyOfFormat1CountsForAWebhookWithOrWithoutASignature(t *testing.T) {
	provider := &webhook.Provider{Name: "shop", Deliveries: []webhook.Delivery{{KeyParts: []string{"json:/count"}, Signature: "header:Signature"}}}
	for _, delivery := range []request{unkeyed, unkeyed.with("Signature", "x")} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, justonce.Policy{Webhook: provider})
			s.load("testdata/v1/selected-key.json")
			s.wantReplay(delivery)
		})
	}
}

func checkFixtures(t *testing.T, format string, cases map[string]formatCase, writeMissing bool) {
	files, _ := filepath.Glob("testdata/" + format + "/*.json")
	if !writeMissing && len(files) != len(cases) {
		t.Errorf("there are %d fixtures and %d cases", len(files), len(cases))
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", format, name+".json")
			if _, err := os.Stat(path); writeMissing && errors.Is(err, fs.ErrNotExist) {
				synctest.Test(t, func(t *testing.T) {
					s := newSite(t, c.policy)
					c.write(s)
					s.save(path)
				})
			}
			synctest.Test(t, func(t *testing.T) {
				s := newSite(t, c.policy)
				s.load(path)
				c.read(s)
			})
		})
	}
}

// A request is a POST.
type request struct {
	target, body string
	header       map[string]string
}

func (r request) with(name, value string) request {
	r.header = maps.Clone(r.header)
	r.header[name] = value
	return r
}

func (r request) withBody(body string) request {
	r.body = body
	return r
}

func (s *site) serve(r request, handler http.HandlerFunc) *httptest.ResponseRecorder {
	sent := httptest.NewRequest(http.MethodPost, "https://shop.example"+r.target, strings.NewReader(r.body))
	for name, value := range r.header {
		sent.Header.Set(name, value)
	}
	got := httptest.NewRecorder()
	s.guard.Protect(handler).ServeHTTP(got, sent)
	return got
}

// issue returns a token for a caller, or for anybody.
func (s *site) issue(caller string) string {
	sent, got := httptest.NewRequest(http.MethodGet, "/form", nil), httptest.NewRecorder()
	sent.Header.Set("Signed-In-As", caller)
	s.guard.Issue(http.NotFoundHandler()).ServeHTTP(got, sent)
	return got.Header().Get("Justonce-Token")
}

// wantAnswer sends a duplicate, which must not run. code is that of a refusal, or empty.
func (s *site) wantAnswer(r request, status int, code string) *httptest.ResponseRecorder {
	s.Helper()
	got := s.serve(r, func(http.ResponseWriter, *http.Request) { s.Error("the duplicate ran") })
	if got.Code != status || got.Header().Get("Justonce-Error") != code {
		s.Errorf("got %d %v %s; want %d %s", got.Code, got.Header(), got.Body, status, code)
	}
	return got
}

func (s *site) wantReplay(r request) *httptest.ResponseRecorder {
	s.Helper()
	got := s.wantAnswer(r, http.StatusCreated, "")
	if got.Body.String() != receipt || got.Header().Get("Idempotent-Replayed") != "true" {
		s.Errorf("got %v %s; want a replay of %s", got.Header(), got.Body, receipt)
	}
	return got
}

func (s *site) wantRun(r request, attempt int) {
	s.Helper()
	got := 0
	answer := s.serve(r, func(_ http.ResponseWriter, r *http.Request) { got = justonce.Attempt(r.Context()) })
	if got != attempt {
		s.Errorf("it ran as attempt %d, and got %s; want attempt %d", got, answer.Body, attempt)
	}
}
