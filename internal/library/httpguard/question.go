package httpguard

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/fingerprint"
	"github.com/justonce/justonce/internal/library/problem"
	"github.com/justonce/justonce/internal/library/spool"
	"github.com/justonce/justonce/refusal"
)

// A visit that is refused as a repeat is first sent, by a 307, to its own URL with the question at the end of the query.
// A request to such a URL is only ever shown the question. So no reload can run the work, however late it comes,
// and each one offers the same key for sending the form again. Nothing is stored: the browser still has the form.

const questionPrefix = fingerprint.KeyField + "=asked."

// A question is what its URL says. Anybody can make one up, so it decides nothing but words and buttons.
type question struct {
	code refusal.Code
	engine.Earlier
	// record is the id of one whose outcome is unknown, and again is the key for sending the form again. Either may be empty.
	record, again string
	// choices is nil if the page has none to offer.
	choices *problem.Question
}

// askedCodes say that some copy of the form has run, or may have.
var askedCodes = []refusal.Code{
	refusal.Duplicate, refusal.InProgress, refusal.OutcomeUnknown, refusal.CredentialsChanged, refusal.KeyReused, refusal.NotReplayable,
	refusal.UpstreamFailed,
}

// leadsToQuestion reports whether the refusal's page has choices to offer, or would run the work if reloaded once its record has gone.
func (x *exchange) leadsToQuestion() bool {
	switch rules := x.call.Rules; {
	case x.visit == nil || x.visit.show != nil || !slices.Contains(askedCodes, x.call.Refusal.Code):
		return false
	case x.call.Settles() != nil:
		// The failure is this request's own. Where the guard can carry on from it, a reload is the way on.
		return rules.Keyless && !rules.Rerun && rules.Recover == nil
	default:
		return rules.Keyless || rules.Asks
	}
}

func (x *exchange) redirectToQuestion(w http.ResponseWriter, r *http.Request) {
	refused := x.call.Refusal
	q := question{code: refused.Code, Earlier: x.inquiry.Earlier, record: refused.Record}
	if !q.Final && q.code != refusal.InProgress {
		q.again = newUUID()
	}
	query := q.addTo(x.req.Query)
	x.fenceFormat1(query)
	x.route.setRefusalHeaders(w.Header(), r, refused)
	w.Header().Del("Retry-After")         // it would mean a wait before the redirect
	w.Header().Set("Location", "?"+query) // relative, since a gateway may have changed the host and the path
	w.WriteHeader(http.StatusTemporaryRedirect)
}

func newUUID() string {
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func (q *question) addTo(query string) string {
	if query != "" {
		query += "&"
	}
	return fmt.Sprintf("%s%s%s.%d.%t.%t.%s.%s", query, questionPrefix, q.code, max(q.At.Unix(), 0), q.Own, q.HasResult, q.record, q.again)
}

// cutQuestion takes the question, if there is one, off the end of a query.
func cutQuestion(query string) (rest string, _ *question) {
	at := strings.LastIndex(query, questionPrefix)
	if at < 0 || at > 0 && query[at-1] != '&' {
		return query, nil
	}
	parts := strings.SplitN(query[at+len(questionPrefix):], ".", 6)
	if len(parts) < 6 || !slices.Contains(askedCodes, refusal.Code(parts[0])) {
		return query, nil
	}
	q := &question{code: refusal.Code(parts[0]), again: parts[5]}
	if seconds, _ := strconv.ParseInt(parts[1], 10, 64); seconds > 0 {
		q.At = time.Unix(seconds, 0)
	}
	q.Own, q.HasResult = parts[2] == "true", parts[3] == "true"
	if id, err := hex.DecodeString(parts[4]); err == nil && len(id) == len(engine.Name{}.ID) {
		q.record = parts[4]
	}
	return query[:max(at-1, 0)], q
}

// reloadsQuestion recognises Firefox, which forgets the form after a 307 and reloads with a GET.
func (rt *Route) reloadsQuestion(r *http.Request) bool {
	_, q := cutQuestion(r.URL.RawQuery)
	return q != nil && r.Method == http.MethodGet && rt.Shadow == nil
}

// showQuestion answers a request at a question's URL. The refusal was counted and logged when it led there.
func (x *exchange) showQuestion() engine.Decision {
	x.call.Refusal = refusal.New(x.question.code)
	if x.call.Refusal.Record = x.question.record; x.visit != nil && !x.isFromThisSite() {
		x.call.Refusal.Detail = cmp.Or(x.req.missingPort(), "the headers Origin, Host and Sec-Fetch-Site do not show that the form is this site's")
	}
	// A browser may show no answer that comes before its upload has ended.
	if x.readBody() == nil && x.body.Size() <= x.route.MaxBody && x.asks() {
		x.question.choices = x.choices()
	}
	return engine.Refuse
}

// bytesPerEchoedByte covers a field in the page, where a byte may take six.
const bytesPerEchoedByte = 8

// choices returns what the page offers, or nil if the form cannot be sent from there.
func (x *exchange) choices() *problem.Question {
	q, req := x.question, x.req
	if x.readHeaders() != nil {
		return nil
	}
	fields, ok := req.hasher.FormFields()
	sum, err := x.fingerprint()
	size := 0
	for _, field := range fields {
		size += bytesPerEchoedByte * (len(field.Name) + len(field.Value) + len("input"))
	}
	if !ok || err != nil || !problem.CanEcho(fields) || size > spool.Unmetered && x.route.Budget.Memory.Exceeded() {
		return nil
	}
	x.charge(int64(size))

	page := &problem.Question{Action: "?" + req.Query, Fields: fields, SentAt: q.At, Own: q.Own, Framers: x.route.TrustedOrigins}
	page.Multipart = strings.HasPrefix(strings.ToLower(req.Header("Content-Type")), "multipart/")
	if q.code == refusal.InProgress || q.code == refusal.Duplicate && q.Own && q.HasResult {
		page.Show = showPrefix + hex.EncodeToString(sum[:])
	}
	if q.again != "" {
		page.Again = againPrefix + q.again + "."
		x.takeChoice()
		if from, err := url.Parse(cmp.Or(x.Referer(), req.Header("Referer"))); err == nil && from.Host != "" {
			page.Again += from.RequestURI()
		}
	}
	return page
}

func (x *exchange) showPage(w http.ResponseWriter, r *http.Request) {
	x.route.writeRefusal(w, problem.Asking(w.Header(), r, x.question.choices), x.call.Refusal, x.route.Render)
}
