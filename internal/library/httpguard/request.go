package httpguard

import (
	"cmp"
	"iter"
	"net"
	"strings"
	"sync"

	"github.com/justonce/justonce/adapter"
	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/fingerprint"
	"github.com/justonce/justonce/internal/library/sender"
	"github.com/justonce/justonce/internal/library/spool"
	"github.com/justonce/justonce/internal/library/token"
	"github.com/justonce/justonce/protocol"
	"github.com/justonce/justonce/refusal"
)

// A request is the adapter's view, and the buffers for working on it. It is pooled.
type request struct {
	adapter.Request
	findings findings
	hasher   fingerprint.Hasher
	// sender is who sent it, and other is room for working out somebody else.
	sender, other sender.Sender
	// content are the headers that say what it does.
	content []adapter.Header

	picked      []string // the latest selector's values
	names       []engine.Name
	text, about []byte
	// fields and answer are room for a small response; always empty.
	fields adapter.Fields
	answer []byte
}

// findings are what the guard has worked out about a request.
type findings struct {
	inquiry  engine.Inquiry
	key      key
	scrutiny sender.Scrutiny
	// listed means that the sender is known by the route's own list of credentials.
	listed bool
	// secret is what the request's token was signed with.
	secret token.Secret
	// visit is nil unless a browser is submitting a form, and question unless a person is being told of a repeat.
	visit    *visit
	question *question

	// inflated is the body without its Content-Encoding, or nil.
	inflated *spool.Buffer
	// bodyTried means that readBody has been called, and unreadable is what it said.
	bodyTried  bool
	unreadable *refusal.Refusal
	// rpc is what the route's protocol made of the request, and rpcContent the digest of its Content. Either may be nil.
	rpc        *protocol.Call
	rpcContent *[32]byte
	// format1Sum is the fingerprint in record format 1, once that is known to differ.
	format1Sum *[32]byte

	replay *adapter.Response
	// charged is the memory that a replay or a kept stream is counted as.
	charged int64
}

var requests = sync.Pool{New: func() any { return new(request) }}

// maxPooled is the most that a pooled request may keep in buffers.
const maxPooled = 64 << 10

func (req *request) recycle() {
	if req.hasher.Footprint()+req.sender.Footprint()+req.other.Footprint()+cap(req.text)+32*cap(req.Headers) > maxPooled {
		return
	}
	req.Request, req.findings = adapter.Request{Headers: emptied(req.Headers)}, findings{}
	req.hasher.Reset(fingerprint.Body{})
	req.sender.Reset()
	req.other.Reset()
	req.content, req.picked, req.fields = emptied(req.content), emptied(req.picked), emptied(req.fields)
	requests.Put(req)
}

func emptied[S ~[]E, E any](s S) S {
	clear(s)
	return s[:0]
}

func (req *request) appendHeader(dst []string, name string) []string {
	if strings.EqualFold(name, "Host") {
		return append(dst, req.Host) // net/http keeps it apart
	}
	for i := range req.Headers {
		if req.Headers[i].Is(name) {
			dst = append(dst, req.Headers[i].Value)
		}
	}
	return dst
}

// cookies yields every cookie as it was sent. net/http's parser would drop
// those with unusual values, and with them the difference between two users.
func (req *request) cookies() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := range req.Headers {
			if !req.Headers[i].Is("Cookie") {
				continue
			}
			for pair := range strings.SplitSeq(req.Headers[i].Value, ";") {
				if name, value := cutCookie(pair); (name != "" || value != "") && !yield(name, value) {
					return
				}
			}
		}
	}
}

func cutCookie(pair string) (name, value string) {
	name, value, _ = strings.Cut(pair, "=")
	return strings.TrimSpace(name), strings.TrimSpace(value)
}

// firstItem returns the first of a header's values, which for X-Forwarded-* is the client's.
func (req *request) firstItem(name string) string {
	item, _, _ := strings.Cut(req.Header(name), ",")
	return strings.TrimSpace(item)
}

// address returns the client's address.
func (req *request) address() string {
	return req.addressOrPeer(cmp.Or(req.firstItem("X-Forwarded-For"), req.Header("X-Real-Ip")))
}

// addressOrPeer leaves out the port.
func (req *request) addressOrPeer(address string) string {
	if address == "" {
		address = req.Conn.Peer()
	}
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

func (req *request) isHTTPS() bool {
	return req.Conn.TLS() != nil || strings.EqualFold(req.firstItem("X-Forwarded-Proto"), "https")
}

func (req *request) certificate() string {
	if state := req.Conn.TLS(); state != nil && len(state.PeerCertificates) > 0 {
		return string(state.PeerCertificates[0].Raw)
	}
	return ""
}
