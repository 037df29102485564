package recipes

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/justonce/justonce"
	"github.com/justonce/justonce/internal/command/config"
	"github.com/justonce/justonce/internal/testkit/testhttp"
	"github.com/justonce/justonce/store/memstore"
)

// policy returns that of the recipe's first route.
func (r recipe) policy(t *testing.T) justonce.Policy {
	parsed, err := config.Parse([]byte(r))
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Routes[0].Policy
}

// onFakeTime guards a handler with the recipe's policy, in this process. The request's header Takes says how long it works.
func (r recipe) onFakeTime(t *testing.T, test func(t *testing.T, send func(request) reply)) {
	synctest.Test(t, func(t *testing.T) {
		guard, err := justonce.New(justonce.Config{Store: memstore.New(memstore.Options{}), Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		handler := guard.With(r.policy(t)).Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			takes, _ := time.ParseDuration(r.Header.Get("Takes"))
			time.Sleep(takes)
		}))
		test(t, func(r request) reply {
			recorder := httptest.NewRecorder()
			handler.ServeHTTP(recorder, r.build("http://shop.test"))
			return testhttp.Read(recorder.Result(), nil) //nolint:bodyclose // Read closes it
		})
	})
}
