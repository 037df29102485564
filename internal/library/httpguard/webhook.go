package httpguard

import (
	"crypto/sha256"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/fingerprint"
	"github.com/justonce/justonce/internal/library/selector"
	"github.com/justonce/justonce/refusal"
)

// A webhook's delivery is known by its key alone: a redelivery may come with any headers, from any address.
// Anybody can therefore send a copy. So a copy that fails leaves nothing behind, and what it says is never held against the next.

// nameDelivery completes the key of a webhook's delivery.
func (x *exchange) nameDelivery() *refusal.Refusal {
	if x.key.value == "" {
		// The key is hidden in a body that cannot be parsed.
		digest := sha256.New()
		if _, err := io.Copy(digest, x.body.Reader()); err != nil {
			return parseRefusal(err)
		}
		x.key.value = digestKey([32]byte(digest.Sum(nil)))
	}
	if signature := &x.key.source.Signature; signature.IsSet() {
		// An application may answer an unsigned copy with 200. Or it may use no signatures, so the copy cannot simply pass.
		values, refused := x.req.pick(signature)
		if len(values) == 0 {
			// It takes a name of its own. The signed one may have been stored before the route named its provider.
			x.nameByKey()
			x.inquiry.Consulted = []engine.Name{x.call.Name, x.format1Name(), x.inquiry.Callerless, x.inquiry.Plain}
			x.key.value += " (unsigned)"
		}
		return refused
	}
	return nil
}

// compareDelivery holds only its URL against a delivery, and only once another has succeeded. A provider
// redelivers to the same URL, so this may be a second shop's, which a replay would drop in silence.
func (x *exchange) compareDelivery(name engine.Name, rec *engine.Record) (d engine.Difference) {
	if rec.State == engine.Done && !rec.Format1 && !rec.Says(name, x.call.Fingerprint) {
		d.Content = true
		d.Cause = "this id has been delivered to another host or query. If that tells shops apart, make it the route's caller, " +
			"such as header:Host or query:shop. If the query changes with each try, ignore it"
	}
	return d
}

// statusOriginTimeout is Cloudflare's 504.
const statusOriginTimeout = 524

// endDelivery releases a delivery that has failed. It stays unknown only while its work may be going on.
func (x *exchange) endDelivery(o *adapter.Outcome, ending engine.Outcome, interrupted bool) engine.Outcome {
	mayGoOn := interrupted || o.Fields.Get(adapter.ErrorHeader) != "" || x.route.Outermost && !ending.Answered ||
		o.Status == http.StatusGatewayTimeout || o.Status == statusOriginTimeout
	if ending.State == engine.Done && !x.succeeded(o) || ending.State == engine.Unknown && x.route.Keyed.Rerun && !mayGoOn {
		return engine.Outcome{State: engine.Absent}
	}
	return ending
}

// endPanickedDelivery releases a delivery whose handler ran in this process and did not return.
func (x *exchange) endPanickedDelivery() {
	if run := x.call.Settles(); run != nil && x.route.Keyed.Rerun && !x.route.Outermost {
		run.Abandon(engine.Outcome{State: engine.Absent})
	}
}

func (x *exchange) succeeded(o *adapter.Outcome) bool {
	if o.Err != nil || max(x.effectiveStatus(o), http.StatusOK)/100 != 2 {
		return false
	}
	for _, c := range x.key.source.Success {
		// A handler that adds a line break has still done the work, even if the provider does not think so.
		said := strings.Trim(x.said(&o.Response, &c.Selector), " \t\r\n\"\ufeff")
		if !slices.ContainsFunc(c.Values, func(value string) bool { return strings.EqualFold(value, said) }) {
			return false
		}
	}
	return true
}

// said returns the value in a response's body that s points at, or with the zero Selector all of it.
func (x *exchange) said(r *adapter.Response, s *selector.Selector) (value string) {
	switch body := plainBody(r); s.Source {
	case selector.JSON:
		value = fingerprint.ValueAt(body, s.Path)
	case selector.XML:
		value, _ = x.route.XML.Value(strings.NewReader(string(body)), s.Path)
	default:
		value = string(body)
	}
	return value
}
