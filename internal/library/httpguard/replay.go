package httpguard

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/negotiate"
	"github.com/justonce/justonce/internal/library/response"
	"github.com/justonce/justonce/internal/library/spool"
	"github.com/justonce/justonce/refusal"
)

// FreshFor is how long a duplicate may be a double click or a refresh. Such a
// browser never saw the first response's cookies; later they would be stale.
const FreshFor = time.Minute

// Load implements [engine.Protocol].
func (x *exchange) Load(stored engine.Stored) (alias engine.Name, _ *refusal.Refusal) {
	decoded, err := response.Decode(stored.Response)
	if err != nil {
		return alias, refusal.Failure(refusal.NotReplayable, err)
	}
	replay := &decoded.Response
	if decoded.Negotiated && !x.req.accepts(replay.Fields) && !decompress(replay) {
		return alias, refusal.Because(refusal.NotReplayable, "the response is stored in an encoding that this request does not accept")
	}
	if !x.fitToCall(replay) {
		return alias, refusal.Because(refusal.NotReplayable, "the stored response holds no answer that can be given to this call")
	}
	if size := int64(max(len(stored.Response), len(replay.Body))); size > spool.Unmetered {
		// It stays in memory until the client has read it, or it has been spilled.
		if x.route.Budget.Memory.Exceeded() {
			return alias, refusal.Because(refusal.Overloaded, "the limit on buffered bytes is reached")
		}
		x.charge(size)
	}
	if stored.Age > FreshFor {
		replay.Fields = slices.DeleteFunc(replay.Fields, func(f adapter.Field) bool { return f.Is("Set-Cookie") })
	}
	alias = x.aliasAs(x.afterCookies(replay.Fields.Values("Set-Cookie")))
	replay.Fields = append(replay.Fields, adapter.Field{Name: adapter.ReplayedHeader, Values: []string{"true"}})
	if stored.Unknown {
		replay.Fields = append(replay.Fields, adapter.Field{Name: adapter.ErrorHeader, Values: []string{string(refusal.OutcomeUnknown)}})
		replay.Fields = append(replay.Fields, shouldRetry(false)...)
	}
	x.replay = replay
	return alias, nil
}

// ofEncodedBytes are the headers that are true only of a body as it was compressed.
var ofEncodedBytes = []string{"Content-Encoding", "Content-Length", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"}

// decompress undoes r's Content-Encoding, and reports whether it could.
func decompress(r *adapter.Response) bool {
	decode := decoderOf(strings.Join(r.Fields.Values("Content-Encoding"), ","))
	if decode == nil {
		return false
	}
	if len(r.Body) > 0 {
		plain, err := decode(bytes.NewReader(r.Body))
		if err == nil {
			r.Body, err = io.ReadAll(io.LimitReader(plain, maxInflated+1))
		}
		if err != nil || len(r.Body) > maxInflated {
			return false
		}
	}
	r.Fields = slices.DeleteFunc(r.Fields, func(f adapter.Field) bool { return slices.ContainsFunc(ofEncodedBytes, f.Is) })
	return true
}

// accepts reports whether a response with those fields is encoded, in a way that the request accepts.
func (req *request) accepts(fields adapter.Fields) bool {
	encodings := fields.Values("Content-Encoding")
	if len(encodings) == 0 {
		return false
	}
	accepted := strings.Join(req.appendHeader(nil, "Accept-Encoding"), ",")
	for encoding := range negotiate.Items(strings.Join(encodings, ",")) {
		if encoding == "identity" || negotiate.Weight(accepted, encoding, "*") <= 0 {
			return false
		}
	}
	return true
}

// writeReplay ignores errors: a client that has gone can ask again.
func (x *exchange) writeReplay(w http.ResponseWriter) {
	replay := x.replay
	replay.Fields.ApplyTo(w.Header())
	w.WriteHeader(replay.Status)
	if spilled := spill(&x.route.Budget, replay.Body, len(replay.Body)); spilled != nil {
		defer spilled.Close()
		replay.Body = nil
		x.charge(0)
		_, _ = io.Copy(struct{ io.Writer }{w}, spilled.Reader())
	} else if len(replay.Body) > 0 {
		_, _ = w.Write(replay.Body)
	}
}
