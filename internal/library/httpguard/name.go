package httpguard

import (
	"slices"

	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/sender"
	"github.com/justonce/justonce/refusal"
)

// name fills in the submission: what it is called and what it says.
func (x *exchange) name() *refusal.Refusal {
	rt, req, sub := x.route, x.req, &x.call.Submission
	keyless := x.key.value == ""
	sub.About.Caller = shown(&rt.CallerAt, req.Caller, true)
	if !rt.By.usesTokens() {
		sub.About.Key = x.shownKey()
	}
	if refused := x.readHeaders(); refused != nil {
		return refused
	}
	if !rt.Shared || keyless || rt.By == ByCookie {
		var err error
		if sub.Fingerprint, err = x.fingerprint(); err != nil {
			return parseRefusal(err)
		}
	}

	if x.visit != nil && x.visit.show != nil {
		sub.Fingerprint = *x.visit.show
	}

	if x.key.inForm {
		sub.Rules = &rt.Form
	}
	switch {
	case keyless:
		x.nameByContent()
	case rt.By.usesTokens():
		sub.Name = x.tokenName(sub.Fingerprint)
		if sub.Rules.Reusable {
			sub.Latest = x.latestInBrowser()
		}
	default:
		x.nameByKey()
	}
	if former := x.format1Name(); former != sub.Name && !slices.Contains(x.inquiry.Also, former) {
		x.inquiry.Former = former
	}
	return nil
}

// keyScope returns the space that the key is in. A selected key belongs to its URL, since two shops may get
// one id from a provider. A shared one is a lock, which covers all of its route.
func (x *exchange) keyScope() string {
	switch rt, req := x.route, x.req; {
	case !rt.selectsKey():
		return req.Scope
	case rt.Shared && rt.KeySpace != "":
		return rt.KeySpace
	default:
		return req.Method + " " + siteOf(rt.KeySpace) + CleanPath(req.Path)
	}
}

// KeyName returns the name of the record for a key.
func (s *Site) KeyName(scope, caller, key string, shared bool) engine.Name {
	parts := engine.NameParts{Kind: engine.KindKey, Scope: scope, Caller: caller, Key: key}
	if shared {
		parts.Kind, parts.Caller = engine.KindSharedKey, ""
	}
	return s.Engine.Name(parts)
}

// tokenName leaves the caller out, since signing in must not make a spent token new.
func (x *exchange) tokenName(fingerprint [32]byte) engine.Name {
	parts := engine.NameParts{Kind: engine.KindToken, Key: x.key.value}
	if x.route.By == ByCookie {
		parts.Kind, parts.Fingerprint = engine.KindCookie, fingerprint[:]
	}
	return x.route.Engine.Name(parts)
}

func (x *exchange) nameByContent() {
	rt, req, sub := x.route, x.req, &x.call.Submission
	var space [4]sender.Digest
	senders := x.senderNames(space[:0], &req.sender)
	req.names = req.names[:0]
	for _, who := range senders {
		req.names = append(req.names, x.contentName(who, sub.Fingerprint))
	}
	sub.Rules, sub.Name, x.inquiry.Also = &rt.Keyless, req.names[0], req.names[1:]
	if !sub.Rules.Repeats {
		return
	}
	latest := engine.NameParts{Kind: engine.KindLatest, Scope: resourceOf(sub.About.Route), Caller: req.Caller, Sender: senders[0][:]}
	if req.Caller == "" && !req.sender.Has(sender.Personal) {
		// Several users may go by this name, and one's write says nothing of what another means.
		latest.Fingerprint = x.Sender(engine.Name{})
	}
	sub.Latest = rt.Engine.Name(latest).ID
}

// senderNames appends what s is known by in the name of a request without a key.
func (x *exchange) senderNames(dst []sender.Digest, s *sender.Sender) []sender.Digest {
	switch {
	case x.route.Shared || x.req.Caller != "":
		return append(dst, sender.Digest{})
	case x.listed:
		return append(dst, s.JointName())
	default:
		return s.Names(dst, x.req.address, x.req.Header("User-Agent"))
	}
}

func (x *exchange) contentName(who sender.Digest, fingerprint [32]byte) engine.Name {
	parts := engine.NameParts{Kind: engine.KindContent, Sender: who[:], Fingerprint: fingerprint[:]}
	if !x.route.Shared {
		parts.Caller = x.req.Caller
	}
	return x.route.Engine.Name(parts)
}

// successor returns what the sender will be known by once it has taken the response's cookies:
// a description for the record, and without a key perhaps another name.
func (x *exchange) successor(fields adapter.Fields) (description []byte, alias engine.Name) {
	after := x.afterCookies(fields.Values("Set-Cookie"))
	if after == nil {
		return nil, alias
	}
	return x.describe(x.call.Settles().Name, after, x.req.Caller), x.aliasAs(after)
}

// aliasAs returns a name that a request without a key would gain if it came from after, which may be nil.
func (x *exchange) aliasAs(after *sender.Sender) engine.Name {
	if after != nil && x.key.value == "" {
		for _, who := range x.senderNames(nil, after) {
			if name := x.contentName(who, x.call.Fingerprint); name != x.call.Name && !slices.Contains(x.inquiry.Also, name) {
				return name
			}
		}
	}
	return engine.Name{}
}
