package recipes

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/justonce/justonce/internal/testkit/testproxy"
)

func webhooks(t *testing.T, r recipe) {
	s := r.start(t)
	const weChat = "<xml><return_code><![CDATA[%s]]></return_code></xml>"
	for _, c := range []struct {
		event            request
		signature        string
		failure, success string
	}{
		{event: post("/hooks/stripe", `{ "id": "1" }`), signature: "Stripe-Signature"},
		{event: post("/hooks/github", `{}`).with("X-GitHub-Delivery", "1"), signature: "X-Hub-Signature-256"},
		{event: post("/hooks/slack", `{"event_id":"1"}`), signature: "X-Slack-Signature"},
		{event: post("/hooks/pay", `{"trade":1,"status":"pending"}`), signature: "Sign"},
		{event: post("/hooks/pay", `{"trade":1,"status":"paid"}`), signature: "Sign"},
		{post("/hooks/alipay", `notify_id=1&sign=a`), "Sign", "fail", "success"},
		{
			post("/hooks/wechat", `<xml><transaction_id>1</transaction_id><sign>a</sign></xml>`).with("Content-Type", "text/xml"),
			"Sign", fmt.Sprintf(weChat, "FAIL"), fmt.Sprintf(weChat, "SUCCESS"),
		},
	} {
		try := func(n string) request {
			return c.event.with(c.signature, n).with("User-Agent", n).with("X-Forwarded-For", "192.0.2."+n).with("Answer", c.success)
		}
		s.want(ran, try("1").with("Status", "500"))
		if c.failure != "" {
			s.want(ran, try("2").with("Answer", c.failure))
		}
		// The app's verdict on a forged signature is played by the header Status.
		var waiting <-chan reply
		s.during(try("3").with("Status", "401"), func() {
			waiting = s.later(try("4"))
			s.awaitWaiter("POST " + c.event.path)
		})
		first := <-waiting
		same(t, first.Outcome(), ran)
		same(t, string(s.app.Ledger()[s.app.Count()-1].Body), c.event.body)
		same(t, s.want(replayed, try("5")).Body, first.Body)
	}
	for range 2 {
		s.want(ran, post("/hooks/slack", `{"type":"url_verification","challenge":"c"}`))
	}
}

func TestADeliveryThatWasKilledMidRunIsProcessedOnceMore(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"the app", "the proxy"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			const timeout = 2 * time.Second
			stop := make(chan struct{})
			defer close(stop)
			// The first run goes on after its connection has gone, as PHP's does.
			app := testproxy.StartApp(t, func(_ http.ResponseWriter, _ *http.Request, e testproxy.Entry) {
				if e.Number == 1 {
					<-stop
				}
			})
			proxy := testproxy.Start(t, testproxy.Options{
				Upstream: app.URL, Config: "lease: 200ms\nroutes: [{match: POST /hook, webhook: stripe, wait: 100ms, timeout: " + timeout.String() + "}]",
			})
			event := post("/hook", `{"id":"evt_1"}`).with("Stripe-Signature", "t=1")
			sent := time.Now()
			go event.to(proxy.URL)
			app.Await(1)
			if victim == "the app" {
				app.Stop()
				app.Start()
			} else {
				proxy.Kill()
				proxy.Start()
			}
			got := event.to(proxy.URL)
			for got.Outcome() == "in_progress" && time.Since(sent) < 2*time.Minute {
				got = event.to(proxy.URL)
			}
			same(t, got.Outcome(), ran)
			if waited := time.Since(sent); waited < timeout {
				t.Errorf("the redelivery ran after %v, while the first run could still be working", waited)
			}
			same(t, event.to(proxy.URL).Outcome(), replayed)
			same(t, app.Count(), 2)
		})
	}
}
