package httpguard

import (
	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/internal/library/engine"
)

// nameByKey names a request that has a key, and gives it the plain names that it is found by after a change of settings.
func (x *exchange) nameByKey() {
	rt, req, sub := x.route, x.req, &x.call.Submission
	scope, plainScope := x.keyScope(), req.Scope
	if rt.selectsKey() && !x.keyIsInUsualHeader() {
		plainScope = req.Method + " " + CleanPath(req.Path)
	}
	sub.Name = rt.KeyName(scope, req.Caller, x.key.value, rt.Shared)
	if req.Caller == "" && !rt.Shared && scope == plainScope {
		return
	}

	var source string
	if req.Caller != "" {
		source = "by " + rt.CallerSource
	}
	naming := rt.KeyName(scope, source, x.key.value, rt.Shared).ID
	x.inquiry.Naming, x.inquiry.Plain = engine.Naming(naming[:]), rt.KeyName(plainScope, "", x.key.value, false)
	if !rt.selectsKey() || req.Caller == "" && !rt.Shared {
		return
	}
	// Format 1 kept a selected key in its route's space.
	if rt.KeySpace != "" {
		scope = rt.KeySpace
	}
	if scope != plainScope {
		x.inquiry.Callerless = rt.KeyName(scope, "", x.key.value, false)
	}
}

// keyIsInUsualHeader reports whether a route without a selector would have found the same key.
func (x *exchange) keyIsInUsualHeader() bool {
	for _, name := range [...]string{adapter.KeyHeader, oldKeyHeader} {
		if same := x.key; same.add(x.req.Header(name)) == "" {
			return true
		}
	}
	return false
}
