package httpguard

import (
	"context"
	"io"
	"net/http"

	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/event"
	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/spool"
	"github.com/justonce/justonce/refusal"
)

// An exchange is one request's way through the guard. It implements [adapter.Exchange]
// and [engine.Protocol]. It is never pooled, since it holds the handler's context.
type exchange struct {
	call  engine.Call
	route *Route
	req   *request // nil once closed
	// ending is the route's, until an inner guard changes it.
	ending *Ending

	// findings are req's, and nil once closed.
	*findings

	body     spool.Buffer
	reread   io.SectionReader
	bodyRead bool
	// answered means that the client has had its answer, in a stream that went on.
	answered bool

	// fields are the guard's own changes to the response's headers.
	fields adapter.Fields
	issues bool
}

// NewExchange implements [adapter.Route].
func (rt *Route) NewExchange() adapter.Exchange {
	x := new(exchange)
	if rt.Shadow != nil {
		x.take(rt.Shadow.Route)
		return &observation{exchange: x, observing: rt}
	}
	x.take(rt)
	return x
}

func (x *exchange) take(rt *Route) {
	x.route, x.ending, x.req = rt, &rt.Ending, requests.Get().(*request)
	x.findings = &x.req.findings
}

func (x *exchange) Request() *adapter.Request { return &x.req.Request }

func (x *exchange) Begin(ctx context.Context) adapter.Decision {
	rt, req, c := x.route, x.req, &x.call
	c.Open(ctx, rt.Engine)
	c.Rules, c.Protocol, c.NotAfter = &rt.Keyed, x, req.NotAfter
	c.About = engine.About{Route: rt.label(req.Pattern), Method: req.Method, Path: shownPath(req.Path)}
	if x.noteVisit(); x.question != nil {
		return adapter.Decision(x.showQuestion())
	}
	if rt.Issue && !rt.Guards(req.Method, "") {
		return adapter.Decision(x.issue())
	}
	return adapter.Decision(x.guard())
}

func (x *exchange) guard() engine.Decision {
	c := &x.call
	guarded, refused := x.admit()
	if refused == nil && !guarded {
		return x.pass(event.Passed)
	}
	if refused == nil && x.route.By.usesTokens() {
		refused = x.checkToken()
	}
	if refused == nil && x.route.Webhook {
		refused = x.nameDelivery()
	}
	if x.takeChoice(); refused == nil {
		refused = x.name()
	}
	if refused != nil {
		return c.Refuse(refused)
	}
	decision := x.decide()
	if x.replay != nil {
		x.noteDownload(x.replay.Fields)
	}
	if c.Outer != nil {
		if outer, ok := c.Outer.Protocol.(*exchange); ok {
			x.ending = outer.ending.under(x.ending)
			outer.ending = x.ending
		}
	}
	return decision
}

// admit finds the key, the body and the caller, and reports whether the request is to be guarded.
// It refuses what it can before reading the body.
func (x *exchange) admit() (guarded bool, _ *refusal.Refusal) {
	rt := x.route
	if x.meetsWhen() == no || x.isRead() {
		return false, nil
	}
	if x.unreadable != nil {
		return false, x.unreadable
	}
	if rt.By.usesTokens() && rt.Origins.Check(x.req.Standard(x.Context())) != nil {
		return false, refusal.Because(refusal.CrossOrigin, x.req.missingPort())
	}
	if refused := x.keyFromHead(); refused != nil {
		return false, refused
	}
	optional := rt.By == ByKey && !rt.Required
	if x.key.value == "" && !x.keyMayBeInBody() {
		if optional {
			return false, nil
		}
		if rt.needsKey() {
			return false, x.missingKey()
		}
	}
	if x.req.Length > rt.MaxBody && (x.key.value != "" || !optional) {
		return false, tooLarge(rt.MaxBody)
	}

	if refused := x.readBody(); refused != nil {
		return false, refused
	}
	switch refused := x.keyFromBody(); {
	case refused == nil && x.key.value == "" && optional && !x.key.hidden:
		return false, nil
	case x.body.Size() > rt.MaxBody:
		return false, tooLarge(rt.MaxBody)
	case refused != nil:
		return false, refused
	case x.key.value == "" && rt.needsKey():
		return false, x.missingKey()
	}
	return true, x.identify()
}

// exchangeKey finds the exchange of a request that passes unguarded, so that [Route.Refuse] can count it once.
type exchangeKey struct{}

func (x *exchange) pass(result string) engine.Decision {
	if x.route.Outermost {
		x.call.WithValue(exchangeKey{}, x)
	}
	return x.call.Pass(result)
}

func (x *exchange) Context() context.Context { return x.call.Context() }

func (*exchange) Observes() bool { return false }

func (x *exchange) Fields() adapter.Fields { return x.fields }

func (x *exchange) Gone() bool { return !x.answered && x.req.Conn.Gone() }

func (x *exchange) Answer() (*adapter.Response, *refusal.Refusal) {
	if refused := x.call.Refusal; refused != nil {
		return nil, x.route.worded(refused, x.req.Header("Accept-Language"))
	}
	return x.replay, nil
}

func (x *exchange) WriteAnswer(w http.ResponseWriter) {
	x.writeAnswer(w, x.req.Standard(x.Context()))
}

func (x *exchange) writeAnswer(w http.ResponseWriter, r *http.Request) {
	switch refused := x.call.Refusal; {
	case refused == nil:
		x.writeReplay(w)
	case x.question != nil:
		x.showPage(w, r)
	case x.leadsToQuestion():
		x.redirectToQuestion(w, r)
	default:
		x.route.writeRefusal(w, r, refused, x.render)
	}
}

// charge counts n bytes of memory until Close, in the place of what was counted before.
func (x *exchange) charge(n int64) {
	x.route.Budget.Memory.Add(n - x.charged)
	x.charged = n
}

const unfinished = "the handler panicked or abandoned its response"

func (x *exchange) Close() {
	if x.req == nil {
		return
	}
	if x.route.Webhook {
		x.endPanickedDelivery()
	}
	x.call.Close(unfinished)
	x.charge(0)
	if x.bodyRead {
		x.body.Close()
	}
	if x.inflated != nil {
		x.inflated.Close()
	}
	x.req.recycle()
	x.req, x.findings = nil, nil
}
