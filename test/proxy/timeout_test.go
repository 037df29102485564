package proxy_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/justonce/justonce/internal/testkit/testhttp"
	"github.com/justonce/justonce/internal/testkit/testproxy"
	"github.com/justonce/justonce/internal/testkit/testserver"
)

const (
	clientTimeout = 2 * time.Second
	pastTimeout   = clientTimeout + clientTimeout/10
)

// startTLS starts a proxy that serves HTTPS, and returns it with a client for each protocol.
func startTLS(t *testing.T, answer testproxy.Answer) (*testproxy.Proxy, *testproxy.App, map[string]*http.Client) {
	t.Helper()
	cert, key := testserver.SelfSigned(t)
	p, app := start(t, fmt.Sprintf("client_timeout: %v\ntls_cert: %s\ntls_key: %s\nroutes: [{match: GET /signup, issue: true}]",
		clientTimeout, writeFile(t, "cert.pem", cert), writeFile(t, "key.pem", key)), answer)
	p.URL = "https://" + p.Addr
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cert))
	clients := map[string]*http.Client{}
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: protocol == "HTTP/2.0"}
		clients[protocol] = &http.Client{Transport: transport, Timeout: patience}
	}
	return p, app, clients
}

// inEachWay runs test, all at once, guarded and unguarded on each protocol.
func inEachWay(t *testing.T, clients map[string]*http.Client, test func(*testing.T, *http.Client, call)) {
	t.Helper()
	done := make(chan bool)
	for protocol, with := range clients {
		for name, c := range map[string]call{"guarded": {key: protocol}, "unguarded": {}} {
			c.path = "/" + protocol + "/" + name
			go func() { done <- t.Run(c.path, func(t *testing.T) { test(t, with, c) }) }()
		}
	}
	for range 2 * len(clients) {
		<-done
	}
}

func TestHTTPSIsServedOnBothProtocols(t *testing.T) {
	t.Parallel()
	p, app, clients := startTLS(t, nil)
	for protocol, with := range clients {
		resp, err := with.Do(call{key: key, body: "tea", header: []string{"X-Forwarded-Proto", "http"}}.request(t.Context(), p.URL))
		same(t, "the answer", testhttp.Read(resp, err).Body, `{"order":1}`)
		same(t, "the protocol", resp.Proto, protocol)
	}
	same(t, "X-Forwarded-Proto", app.Ledger()[0].Header.Get("X-Forwarded-Proto"), "https")
	contains(t, testhttp.Read(clients["HTTP/2.0"].Do(view.request(t.Context(), p.URL))).Header.Get("Set-Cookie"), "Secure")
	contains(t, p.Log(), "listen="+p.URL)
}

func TestAClientThatStallsBeforeItIsAnsweredIsDisconnected(t *testing.T) {
	t.Parallel()
	p, app := start(t, "client_timeout: 1s\nroutes: [{match: POST /charges, by: key, required: true}]", nil)
	for _, conn := range []*wire{
		dial(t, p, ""),
		dial(t, p, "POST /orders HTTP/1.1\r\nHost: x\r\nIdemp"),
		dial(t, p, "POST /charges HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\nrefused, so never read"),
	} {
		if _, err := io.ReadAll(conn.Reader); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the connection is still open")
		}
	}
	same(t, "runs", app.Count(), 0)
}

func TestAStalledUploadIsRefused(t *testing.T) {
	t.Parallel()
	p, app, clients := startTLS(t, nil)
	inEachWay(t, clients, func(t *testing.T, with *http.Client, c call) {
		body, sender := io.Pipe()
		defer sender.Close()
		go fmt.Fprint(sender, "the start")
		r := c.request(t.Context(), p.URL)
		r.Body, r.ContentLength, r.GetBody = body, -1, nil
		testhttp.Read(with.Do(r)).WantRefusal(t, 400, "body_unreadable")
	})
	same(t, "runs", app.Count(), 0)
}

func TestASlowUploadAndThenASlowAppAreNotCut(t *testing.T) {
	t.Parallel()
	p, _, clients := startTLS(t, func(w http.ResponseWriter, _ *http.Request, e testproxy.Entry) {
		time.Sleep(pastTimeout)
		fmt.Fprint(w, len(e.Body))
	})
	inEachWay(t, clients, func(t *testing.T, with *http.Client, c call) {
		body, sender := io.Pipe()
		go func() {
			for range 60 {
				fmt.Fprint(sender, "x")
				time.Sleep(pastTimeout / 60)
			}
			sender.Close()
		}()
		r := c.request(t.Context(), p.URL)
		r.Body, r.ContentLength, r.GetBody = body, 60, nil
		same(t, "bytes at the app", testhttp.Read(with.Do(r)).WantRan(t, 200).Body, "60")
	})
}

func TestAQuietStreamIsNotCut(t *testing.T) {
	t.Parallel()
	p, _, clients := startTLS(t, func(w http.ResponseWriter, r *http.Request, e testproxy.Entry) {
		g := make(gate)
		time.AfterFunc(pastTimeout, g.open)
		g.events(w, r, e)
	})
	inEachWay(t, clients, func(t *testing.T, with *http.Client, c call) {
		c.body = "a question"
		wantSecondEvent(t, firstEvent(t, with, c, p.URL))
	})
}

func TestAQuietWebSocketIsNotCut(t *testing.T) {
	t.Parallel()
	p, _ := start(t, fmt.Sprint("client_timeout: ", clientTimeout), echoAfterUpgrade)
	socket := openSocket(t, p)
	time.Sleep(pastTimeout)
	socket.wantEcho(t)
}

func TestAClientThatNeverReadsHoldsUpNeitherTheAppNorTheRecord(t *testing.T) {
	t.Parallel()
	ended := map[string]chan struct{}{}
	for _, path := range []string{"/HTTP/1.1/guarded", "/HTTP/1.1/unguarded", "/HTTP/2.0/guarded", "/HTTP/2.0/unguarded"} {
		ended[path] = make(chan struct{})
	}
	megabyte := strings.Repeat("x", 1<<20)
	p, _, clients := startTLS(t, func(w http.ResponseWriter, r *http.Request, _ testproxy.Entry) {
		defer close(ended[r.URL.Path])
		for range 100 { // more than every buffer on the way can hold
			fmt.Fprint(w, megabyte)
		}
	})
	inEachWay(t, clients, func(t *testing.T, with *http.Client, c call) {
		resp, err := (&http.Client{Transport: with.Transport}).Do(c.request(t.Context(), p.URL))
		same(t, "the error", err, nil)
		select {
		case <-ended[c.path]:
		case <-time.After(patience):
			t.Fatal("the app is still writing")
		}
		if testhttp.Read(resp, nil).Err == nil {
			t.Error("the response was not cut")
		}
		if c.key != "" {
			testhttp.Read(with.Do(c.request(t.Context(), p.URL))).WantRefusal(t, 409, "not_replayable")
		}
	})
}
