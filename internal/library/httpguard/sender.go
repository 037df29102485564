package httpguard

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/selector"
	"github.com/justonce/justonce/internal/library/sender"
	"github.com/justonce/justonce/refusal"
)

// identify finds the caller. A selector comes before the application's hook.
func (x *exchange) identify() *refusal.Refusal {
	if !x.route.CallerAt.IsSet() {
		return nil
	}
	values, refused := x.req.pick(&x.route.CallerAt)
	x.req.Caller = strings.Join(values, "\n")
	return refused
}

func (rt *Route) credentialsAreOff() bool { return rt.Credentials != nil && len(rt.Credentials) == 0 }

// isVerified reports whether the request's caller is all that needs to be known of its sender.
func (x *exchange) isVerified() bool {
	return x.req.Caller != "" && (!x.route.UnverifiedCaller || x.route.CallerVerified || x.route.credentialsAreOff())
}

func (x *exchange) usesCredentials() bool {
	switch rt := x.route; {
	case rt.Shared, rt.Webhook:
		return false
	case x.req.Caller != "":
		// A token may have been spent before its sender signed in.
		return !x.isVerified() || rt.By.usesTokens()
	default:
		// Where an empty list is what makes callers trusted, a request without one must not lose both protections.
		return !rt.credentialsAreOff() || x.key.value == "" || rt.UnverifiedCaller && (rt.CallerAt.IsSet() || x.req.NamesCallers)
	}
}

// readHeaders sorts the headers into what says who sent the request, and what says what it does.
func (x *exchange) readHeaders() *refusal.Refusal {
	rt, req, s := x.route, x.req, &x.req.sender
	if rt.Webhook {
		return nil
	}
	byDefault := x.usesCredentials()
	if byDefault && len(rt.Credentials) > 0 {
		if refused := x.addListed(s); refused != nil {
			return refused
		}
		// Users who sign in some way that the list has left out must not all look alike.
		x.listed = s.Has(sender.Personal)
		byDefault = !x.listed
	}
	for _, h := range req.Headers {
		switch t := sender.OfHeader(h.Name, h.Value); {
		case selects(rt.Compared, selector.Header, h.Name), t.Kind == sender.Content && !selects(rt.Ignored, selector.Header, h.Name):
			req.content = append(req.content, adapter.Header{Name: t.Name, Value: h.Value})
		case x.namesPage(h):
		case byDefault && !selects(rt.Ignored, selector.Header, h.Name) && !rt.isKeyHeader(h.Name):
			s.Add(t)
		}
	}
	if byDefault {
		for name, value := range req.cookies() {
			s.Add(x.cookieTrait(name, value))
		}
		s.Add(sender.Trait{Name: sender.Certificate, Value: req.certificate(), Kind: sender.Shared})
	}
	if rt.By.usesTokens() || sender.IsRandomKey(x.key.value) {
		x.scrutiny = sender.Credentials
	}
	return nil
}

func (x *exchange) addListed(s *sender.Sender) *refusal.Refusal {
	for i := range x.route.Credentials {
		credential := &x.route.Credentials[i]
		values, refused := x.req.pick(credential)
		if refused != nil {
			return refused
		}
		for _, value := range values {
			t := sender.Trait{Name: credential.Name, Value: value, Cookie: credential.Source == selector.Cookie, Kind: sender.Personal}
			if !t.Cookie {
				t.Name = credential.String()
			}
			s.Add(t)
		}
	}
	return nil
}

func (x *exchange) cookieTrait(name, value string) sender.Trait {
	switch rt := x.route; {
	case selects(rt.Credentials, selector.Cookie, name):
		return sender.Trait{Name: name, Value: value, Cookie: true, Kind: sender.Personal}
	case x.listed || selects(rt.Ignored, selector.Cookie, name):
		return sender.Trait{}
	default:
		return sender.OfCookie(name, value)
	}
}

func selects(list []selector.Selector, source selector.Source, name string) bool {
	return slices.ContainsFunc(list, func(s selector.Selector) bool {
		return s.Source == source && (s.Name == name || source == selector.Header && strings.EqualFold(s.Name, name))
	})
}

// Sender implements [engine.Protocol].
func (x *exchange) Sender(name engine.Name) []byte {
	return x.describe(name, &x.req.sender, x.req.Caller)
}

// describe returns what a record under name keeps of s, signed in as caller. It lasts until the next call.
func (x *exchange) describe(name engine.Name, s *sender.Sender, caller string) []byte {
	rt, req := x.route, x.req
	var also sender.Trait
	switch {
	case rt.Shared:
	case caller != "":
		// A token's name leaves the caller out, and so does a key's plain name.
		if also = (sender.Trait{Name: sender.Caller, Value: rt.CallerSource + caller}); rt.By.usesTokens() && x.isVerified() {
			s = new(sender.Sender)
		}
	case x.scrutiny == sender.Everything && !s.Has(sender.Personal) && !rt.selectsKey() && x.usesCredentials(),
		x.key.value == "" && !s.NamesOneUser():
		// Nothing else may tell two users apart. A selected key may be a webhook's, which comes from many addresses.
		also = sender.Trait{Name: sender.Address, Value: req.address()}
	}
	req.about = s.Describe(req.about[:0], name.Secret, x.scrutiny, also)
	return req.about
}

// Compare implements [engine.Protocol].
func (x *exchange) Compare(name engine.Name, rec *engine.Record) engine.Difference {
	if x.route.Webhook {
		return x.compareDelivery(name, rec)
	}
	var d engine.Difference
	if rec.Format1 {
		d = x.compareFormat1(name, rec)
	} else {
		d = engine.Difference{Content: !rec.Says(name, x.call.Fingerprint), Onward: x.follows(name, rec.Redirect)}
		if sent := x.Sender(name); !sender.IsAmong(sent, rec.Sender) {
			if cause := sender.Difference(sent, rec.Sender); !x.signedInSince(name, rec) {
				d.Sender, d.Cause = true, cause
				d.Stranger = x.key.value == "" && x.req.Caller == "" && !x.req.sender.Has(sender.Personal)
			}
		}
	}
	d.Guest = d.Guest || x.isGuest()
	return d
}

// isGuest reports whether another person's request may be alike in everything, so that this one gets no replay.
func (x *exchange) isGuest() bool {
	return x.key.value == "" && !x.isVerified() && x.req.sender.IsGuest()
}

// signedInSince reports whether the record is of this sender as it was before it had a caller.
func (x *exchange) signedInSince(name engine.Name, rec *engine.Record) bool {
	s := &x.req.sender
	return x.req.Caller != "" && s.Has(sender.Plain) && sender.IsAmong(x.describe(name, s, ""), rec.Sender)
}

// afterCookies returns the sender as it will be once a browser has taken those Set-Cookie lines.
// It returns nil if they change nothing, or leave it with less to be known by: many may be like that.
func (x *exchange) afterCookies(lines []string) *sender.Sender {
	if len(lines) == 0 || !x.usesCredentials() {
		return nil
	}
	before, after, changed := &x.req.sender, &x.req.other, false
	after.CopyFrom(before)
	for _, line := range lines {
		pair, attributes, _ := strings.Cut(line, ";")
		t := x.cookieTrait(cutCookie(pair))
		// Only the attributes go to the parser, which is stricter about values than browsers are.
		cookie, err := http.ParseSetCookie("n=v;" + attributes)
		if err != nil || t.Kind == sender.Noise || !cookieCovers(cookie.Path, x.req.Path) {
			continue
		}
		changed = true
		after.DropCookie(t.Name)
		if cookie.MaxAge > 0 || cookie.MaxAge == 0 && (cookie.Expires.IsZero() || cookie.Expires.After(time.Now())) {
			after.Add(t)
		}
	}
	for _, kind := range [...]sender.Kind{sender.Plain, sender.Likely, sender.Personal} {
		changed = changed && (after.Has(kind) || !before.Has(kind))
	}
	if !changed || !after.HasCookies() {
		return nil
	}
	return after
}

// cookieCovers reports whether a browser sends a cookie with that Path attribute to path.
func cookieCovers(cookiePath, path string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(cookiePath, "/"))
	return !strings.HasPrefix(cookiePath, "/") || found && (rest == "" || rest[0] == '/')
}
