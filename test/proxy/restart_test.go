package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/justonce/justonce/internal/testkit/testhttp"
	"github.com/justonce/justonce/internal/testkit/testproxy"
	"github.com/justonce/justonce/internal/testkit/testserver"
)

func TestTwoProxiesOnOneFileRunEachRequestOnceAndForgetNothingInACrash(t *testing.T) {
	t.Parallel()
	const requests, copies = 200, 50
	proxies, app, _ := startPair(t, "defaults: {wait: 60s}", nil)
	order := func(i int) call { return call{key: "order-" + strconv.Itoa(i), body: fmt.Sprintf(`{"item":%d}`, i)} }
	answers := make([]reply, requests)
	for i := range answers {
		replies, originals := order(i).race(copies, proxies[:]...), 0
		for _, got := range replies {
			same(t, "an answer", got.Want(t, 201, "", got.Replayed()).Body, replies[0].Body)
			if !got.Replayed() {
				originals++
			}
		}
		same(t, "answers that were not replays", originals, 1)
		answers[i] = replies[0]
	}
	same(t, "runs", app.Count(), requests)

	proxies[0].Kill()
	proxies[1].Kill()
	proxies[0].Start()
	proxies[1].Start()
	for i, first := range answers {
		order(i).to(proxies[i%2]).WantReplayOf(t, first)
	}
	same(t, "runs", app.Count(), requests)
}

func TestARollingRestartUnderLoadLeavesNothingUnknownAndRunsNothingTwice(t *testing.T) {
	t.Parallel()
	proxies, app, store := startPair(t, "defaults: {wait: 60s}", func(w http.ResponseWriter, r *http.Request, e testproxy.Entry) {
		time.Sleep(30 * time.Millisecond)
		testproxy.Created(w, r, e)
	})
	var sent atomic.Int64
	var stop atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop.Store(true)
	end := time.Now().Add(2 * patience)
	for range 16 {
		clients.Go(func() {
			for !stop.Load() && time.Now().Before(end) {
				n := int(sent.Add(1))
				order := call{key: strconv.Itoa(n), body: "tea"}
				got := order.to(proxies[n%2])
				for try := n + 1; got.Err != nil && time.Now().Before(end); try++ { // as a load balancer or an SDK would
					got = order.to(proxies[try%2])
				}
				if got.Status != 201 {
					t.Errorf("order %d: got %d %s %v", n, got.Status, got.Body, got.Err)
				}
			}
		})
	}
	for i := range 4 {
		app.Await(app.Count() + 50)
		proxies[i%2].Stop()
		proxies[i%2].Start()
	}
	app.Await(app.Count() + 50)
	stop.Store(true)
	clients.Wait()

	for n := range int(sent.Load()) {
		same(t, "runs of an order", app.Runs(strconv.Itoa(n+1)), 1)
	}
	for _, state := range []string{"unknown", "running"} {
		listed, err := testproxy.Command(t, "records", "list", "--state", state, "--json", "--store", store).Output()
		if err != nil || strings.Contains(string(listed), "/orders") {
			t.Errorf("%s records: %s %v", state, listed, err)
		}
	}
}

func awaitClosedPort(t *testing.T, p *testproxy.Proxy) {
	t.Helper()
	testserver.Eventually(t, "the port to close", func() error {
		conn, err := net.Dial("tcp", p.Addr)
		if err != nil {
			return nil
		}
		conn.Close()
		return errors.New("it accepts connections")
	})
}

func awaitExit(t *testing.T, p *testproxy.Proxy) {
	t.Helper()
	select {
	case <-p.Exited():
		p.Kill() // so that it can be started again
	case <-time.After(patience):
		t.Fatal("the proxy is still running")
	}
}

func TestOnSIGTERMReadinessFailsWhileRequestsAreStillServed(t *testing.T) {
	t.Parallel()
	app := testproxy.StartApp(t, nil)
	p := testproxy.Start(t, testproxy.Options{Upstream: app.URL, Admin: true, Config: "shutdown_delay: 1h"})
	testhttp.Read(client.Get(p.AdminURL+"/readyz")).WantRan(t, 200)
	p.Signal(syscall.SIGTERM)
	awaitLog(t, p, "stopping")
	testhttp.Read(client.Get(p.AdminURL+"/readyz")).WantRan(t, 503)
	testhttp.Read(client.Get(p.AdminURL+"/healthz")).WantRan(t, 200)
	resp, err := client.Do(call{key: key}.request(t.Context(), p.URL))
	testhttp.Read(resp, err).WantRan(t, 201)
	same(t, "the client is told to close the connection", resp.Close, true)

	p.Signal(syscall.SIGTERM)
	awaitExit(t, p)
}

func awaitLog(t *testing.T, p *testproxy.Proxy, text string) {
	t.Helper()
	testserver.Eventually(t, text+" in the log", func() error {
		if log := p.Log(); !strings.Contains(log, text) {
			return errors.New(log)
		}
		return nil
	})
}

func TestShutdownWaitsForGuardedWorkButNotForEndlessStreams(t *testing.T) {
	t.Parallel()
	g := make(gate)
	app := testproxy.StartApp(t, func(w http.ResponseWriter, r *http.Request, e testproxy.Entry) {
		switch r.URL.Path {
		case "/events":
			make(gate).events(w, r, e)
		case "/chat":
			echoAfterUpgrade(w, r, e)
		default:
			g.answer(w, r, e)
		}
	})
	p := testproxy.Start(t, testproxy.Options{Upstream: app.URL})
	stream := firstEvent(t, client, call{method: "GET", path: "/events"}, p.URL)
	openSocket(t, p)
	waiting := call{key: "waiting-" + key, header: held}.later(p)
	gone := dial(t, p, "POST /orders HTTP/1.1\r\nHost: 127.0.0.1\r\nIdempotency-Key: gone-"+key+"\r\nHold: 1\r\n\r\n")
	app.Await(4)
	gone.Close()

	p.Signal(syscall.SIGTERM)
	awaitClosedPort(t, p)
	_, _ = io.Copy(io.Discard, stream)
	g.open()
	answered := (<-waiting).WantRan(t, 201)
	awaitExit(t, p)
	contains(t, p.Log(), "justonce: stopped")

	p.Start()
	call{key: "waiting-" + key}.to(p).WantReplayOf(t, answered)
	call{key: "gone-" + key}.to(p).Want(t, 201, "", true)
}

func TestWorkThatOutlastsTheShutdownTimeoutIsReportedAndNotRunAgain(t *testing.T) {
	t.Parallel()
	app := testproxy.StartApp(t, make(gate).answer)
	p := testproxy.Start(t, testproxy.Options{Upstream: app.URL, Config: "shutdown_timeout: 200ms\nlease: 2s"})
	first := call{key: key, header: held}.later(p)
	app.Await(1)
	p.Stop()
	<-first
	contains(t, p.Log(), "unsettled work", "records list --state unknown")
	p.Start()
	afterLease(t, call{key: key}, p).WantRefusal(t, 409, "outcome_unknown")
}

func TestASlowUnguardedRequestIsCutAtTheShutdownTimeoutWithoutAlarm(t *testing.T) {
	t.Parallel()
	p, app := start(t, "shutdown_timeout: 200ms", make(gate).answer)
	slow := call{header: held}.later(p)
	app.Await(1)
	p.Stop()
	<-slow
	contains(t, p.Log(), "all guarded work had settled", "justonce: stopped")
}

// This is not parallel: while another test starts a process, that has copies of the app's sockets, and keeps them open.
func TestAnAppThatRestartsBetweenRequestsLeavesNothingUnknown(t *testing.T) {
	p, app := start(t, "", nil)
	for i := range 100 {
		order := call{key: strconv.Itoa(i), body: "tea"}
		call{path: "/warm"}.race(4, p)
		app.Stop() // which closes the connections that the proxy is about to use
		order.to(p).WantRefusal(t, 502, "upstream_unreachable")
		app.Start()
		order.to(p).WantRan(t, 201)
		same(t, "runs", app.Runs(order.key), 1)
	}
}
