package recipes

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/justonce/justonce/internal/testkit/testhttp"
	"github.com/justonce/justonce/internal/testkit/testproxy"
	"github.com/justonce/justonce/internal/testkit/testserver"
)

const (
	ran      = testhttp.Ran
	replayed = testhttp.Replayed
)

// A site is a recipe in front of an app. A request's headers tell the app what to do:
// Hold (until it is let go), Drop (the connection), Status, Answer (the body) and Outcome.
type site struct {
	t     *testing.T
	url   string
	app   *testproxy.App
	letGo chan struct{}
	// adminURL is empty for the Fiber recipe.
	adminURL string
}

func newSite(t *testing.T) *site {
	s := &site{t: t, letGo: make(chan struct{})}
	s.app = testproxy.StartApp(t, s.answer)
	return s
}

func (s *site) answer(w http.ResponseWriter, r *http.Request, e testproxy.Entry) {
	if r.Header.Get("Hold") != "" {
		select {
		case <-s.letGo:
		case <-r.Context().Done():
		}
	}
	if r.Header.Get("Drop") != "" {
		panic(http.ErrAbortHandler)
	}
	if outcome := r.Header.Get("Outcome"); outcome != "" {
		w.Header().Set("Justonce-Outcome", outcome)
	}
	status, _ := strconv.Atoi(r.Header.Get("Status"))
	w.WriteHeader(cmp.Or(status, http.StatusOK))
	fmt.Fprint(w, cmp.Or(r.Header.Get("Answer"), r.Header.Get("Justonce-Token"), "run "+strconv.Itoa(e.Number)))
}

// A request is a POST, or a GET if it has no body.
type request struct {
	path, body string
	header     http.Header
}

func post(path, body string) request {
	contentType := "application/x-www-form-urlencoded"
	if strings.HasPrefix(body, "{") {
		contentType = "application/json"
	}
	return request{path, body, http.Header{"Content-Type": {contentType}}}
}

func get(path string) request { return request{path: path, header: http.Header{}} }

func (r request) with(name, value string) request {
	r.header = r.header.Clone()
	r.header.Set(name, value)
	return r
}

func (r request) saying(body string) request { return request{r.path, body, r.header} }
func (r request) at(path string) request     { return request{path, r.body, r.header} }

type reply = testhttp.Answer

func (r request) build(url string) *http.Request {
	method := http.MethodPost
	if r.body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequest(method, url+r.path, strings.NewReader(r.body))
	if err != nil {
		panic(err)
	}
	req.Header = r.header
	return req
}

func (r request) to(url string) reply { return testhttp.Read(testhttp.Client.Do(r.build(url))) }

// want sends r and checks its result, and that the app heard of it only if it ran.
func (s *site) want(result string, r request) reply {
	s.t.Helper()
	runs := s.app.Count()
	if result == ran || result == "upstream_failed" {
		runs++
	}
	got := r.to(s.url)
	if got.Outcome() != result || s.app.Count() != runs {
		s.t.Fatalf("%v: got %v and %d runs in all; want %s and %d", r, got, s.app.Count(), result, runs)
	}
	return got
}

func (s *site) later(r request) <-chan reply {
	got := make(chan reply, 1)
	go func() { got <- r.to(s.url) }()
	return got
}

// during keeps r running in the app for as long as meanwhile takes.
func (s *site) during(r request, meanwhile func()) reply {
	s.t.Helper()
	runs := s.app.Count()
	got := s.later(r.with("Hold", "1"))
	s.app.Await(runs + 1)
	meanwhile()
	s.letGo <- struct{}{}
	return <-got
}

// awaitWaiter returns once a duplicate is waiting on the route.
func (s *site) awaitWaiter(route string) {
	s.t.Helper()
	testserver.Eventually(s.t, "a waiting duplicate", func() error {
		if line := fmt.Sprintf("justonce_waiting{route=%q} 1", route); !strings.Contains(get("/metrics").to(s.adminURL).Body, line) {
			return fmt.Errorf("the metrics lack %s", line)
		}
		return nil
	})
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
