package httpguard

import (
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/fingerprint"
	"github.com/justonce/justonce/internal/library/sender"
)

// A visit is a browser's own submit of a form. A person will see its answer, and so can be asked what a repeat means.
// question.go asks. The choice comes back as one more value of the key's field.
type visit struct {
	// began is when the request's head arrived. An upload takes much longer.
	began time.Time
	rules engine.Rules
	// from is set if the person chose to send the form again. It is the path and query of the form's page.
	from string
	// show, if set, is the fingerprint of the submission whose result the person chose to see.
	show *[32]byte
}

// The choices start with these. The open quote makes them invalid as keys, so a guard that knows no choices runs nothing.
const (
	againPrefix = `"again.`
	showPrefix  = `"show.`
)

const (
	// visitWindow is the default window of a form without a key: long enough to go back and send it again.
	visitWindow = time.Minute
	// viewsWindow is the default window across the views of a form, each of which has its own token.
	viewsWindow = 10 * time.Minute
)

// noteVisit finds out whether the request is a visit, and whether it is to a question's URL.
func (x *exchange) noteVisit() {
	if x.req.isVisit() {
		x.visit = &visit{began: time.Now()}
	}
	x.req.Query, x.question = cutQuestion(x.req.Query)
}

// isVisit goes by Accept on plain HTTP, where browsers send no Sec-Fetch headers.
func (req *request) isVisit() bool {
	if req.Method != http.MethodPost || !fingerprint.IsForm(req.Header("Content-Type")) {
		return false
	}
	mode := req.Header("Sec-Fetch-Mode")
	return mode == "navigate" || mode != "cors" && strings.HasPrefix(req.Header("Accept"), "text/html,application/xhtml+xml")
}

// namesPage reports whether h says only which page a visit comes from. That may be the question's.
func (x *exchange) namesPage(h adapter.Header) bool {
	return x.visit != nil && (h.Is("Referer") || h.Is("Origin"))
}

func (x *exchange) isChoice(value string) bool {
	return x.visit != nil && (strings.HasPrefix(value, againPrefix) || strings.HasPrefix(value, showPrefix))
}

// asks reports whether the person may choose. A lock, an id of the application's own and a chosen on_duplicate leave no choice.
func (x *exchange) asks() bool {
	rt := x.route
	return x.visit != nil && rt.By != ByContent && !rt.selectsKey() && !rt.Keyed.Reject && !rt.Keyless.ReplayInDoubt && x.isFromThisSite()
}

// takeChoice acts on what the person chose, once the body has been read and any token checked.
// To send a form again is to send it under a new key.
func (x *exchange) takeChoice() {
	if x.visit == nil || !x.bodyTried || x.unreadable != nil {
		return
	}
	values, _ := x.req.hasher.AppendField(nil, fingerprint.KeyField)
	for _, value := range values {
		if choice, ok := strings.CutPrefix(value, showPrefix); ok {
			decoded, _ := hex.DecodeString(choice) // a wrong one finds nothing
			x.visit.show = new([32]byte)
			copy(x.visit.show[:], decoded)
			x.call.Rules = new(engine.Rules) // so that not even a failing store lets it run
		} else if choice, ok := strings.CutPrefix(value, againPrefix); ok && x.asks() {
			if again, from, _ := strings.Cut(choice, "."); len(again) == scriptKeySize && sender.IsRandomKey(again) {
				x.key, x.visit.from = key{value: again, inForm: true}, from
			}
		}
	}
}

// decide runs, replays or refuses a request that has been named.
func (x *exchange) decide() engine.Decision {
	if x.visit == nil {
		return x.call.Decide(&x.inquiry)
	}
	if x.useVisitRules(); x.visit.show != nil {
		return x.call.Show(&x.inquiry)
	}
	return x.call.Decide(&x.inquiry)
}

func (x *exchange) useVisitRules() {
	rt, sub, rules := x.route, &x.call.Submission, &x.visit.rules
	*rules, sub.Rules = *sub.Rules, rules
	if rules.Wait > 0 {
		rules.Wait = max(rules.Wait, rules.Timeout) // as the first click would have
	}
	if !x.asks() {
		return
	}
	rules.Asks, rules.Repeats, rules.ReplayInDoubt, rules.ReplayFor, x.inquiry.Began = true, true, false, 0, x.visit.began
	if rules.Keyless && rules.DefaultRetention {
		rules.Retention = visitWindow
	}
	if browser := x.browser(); browser != nil {
		// Back may load a form anew, with a new token, and another tab changes the cookie.
		if x.inquiry.AlsoFor = viewsWindow; !rt.Keyless.DefaultRetention {
			x.inquiry.AlsoFor = rt.Keyless.Retention
		}
		if x.inquiry.AlsoFor > 0 {
			x.inquiry.Also = []engine.Name{rt.Engine.Name(engine.NameParts{Kind: engine.KindContent, Sender: browser, Fingerprint: sub.Fingerprint[:]})}
			sub.Latest = x.latestInBrowser()
		}
	}
}

// Referer implements [adapter.Exchange]. Applications redirect to the Referer, and the question's URL is no page of theirs.
func (x *exchange) Referer() string {
	if x.visit == nil || !strings.HasPrefix(x.visit.from, "/") {
		return ""
	}
	question, err := url.Parse(x.req.Header("Referer"))
	if err != nil || question.Host == "" {
		return ""
	}
	from, err := url.Parse(question.Scheme + "://" + question.Host + x.visit.from)
	if err != nil {
		return ""
	}
	return from.String()
}

// isFromThisSite wants proof, since the question's page turns what was posted into a post from this site.
func (x *exchange) isFromThisSite() bool {
	site, origin := x.req.Header("Sec-Fetch-Site"), x.req.Header("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return site == "same-origin" || slices.Contains(x.route.TrustedOrigins, origin) || (site == "" || site == "none") && host != "" && host == x.req.Host
}

// missingPort explains why a post from this site seems to come from another, or returns "".
func (req *request) missingPort() string {
	origin, err := url.Parse(req.Header("Origin"))
	if err != nil || origin.Port() == "" || req.Header("Sec-Fetch-Site") != "" || !strings.EqualFold(origin.Host, req.Host+":"+origin.Port()) {
		return ""
	}
	return "the Origin header has the port " + origin.Port() + " and the Host header has none. " +
		"If a proxy in front drops it, have that keep it (in nginx: proxy_set_header Host $host:$server_port), or list the origin in trusted_origins"
}
