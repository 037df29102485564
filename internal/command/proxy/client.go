package proxy

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/justonce/justonce/adapter"
)

// A client is the ResponseWriter and the request of one exchange. It limits how long any one
// read or write may stall, rather than the whole, so that streams and long uploads are never cut.
type client struct {
	http.ResponseWriter
	control http.ResponseController
	request http.Request
	body    upload
	handler *handler
	writes  stallLimit
	// early means that the app's answer began before the end of an HTTP/1 upload.
	early bool
}

// A stallLimit keeps a connection's deadline at least a timeout ahead. It has a
// hundredth to spare, so that a quick exchange moves the deadline only once.
type stallLimit struct{ moved time.Time }

func (l *stallLimit) renew(timeout time.Duration, setDeadline func(time.Time) error) {
	if spare := timeout / 100; l.moved.IsZero() || time.Since(l.moved) > spare {
		l.moved = time.Now()
		_ = setDeadline(l.moved.Add(timeout).Add(spare))
	}
}

func (l *stallLimit) lift(setDeadline func(time.Time) error) {
	l.moved = time.Time{}
	_ = setDeadline(time.Time{})
}

func newClient(w http.ResponseWriter, r *http.Request, h *handler) *client {
	c := &client{ResponseWriter: w, control: *http.NewResponseController(w), request: *r, handler: h}
	if r.ContentLength != 0 {
		c.body.ReadCloser, c.body.client, c.body.guest = r.Body, c, guestIn(r)
		c.request.Body = &c.body
		if !c.multiplexed() {
			c.body.beginRead() // the server itself reads a body that nobody else does
		}
	}
	return c
}

// multiplexed reports whether this is HTTP/2, where a deadline ends the stream even if nothing is waiting on it.
func (c *client) multiplexed() bool { return c.request.ProtoMajor > 1 }

func (c *client) WriteHeader(status int) {
	header := c.Header()
	delete(header, adapter.OutcomeHeader)
	if status < http.StatusOK {
		c.beginWrite()
		defer c.endWrite()
	} else {
		if _, typed := header["Content-Type"]; !typed {
			header["Content-Type"] = nil // or the server would guess one
		}
		// To keep the connection, the server would first discard what the app has yet to get.
		c.early = !c.multiplexed() && c.body.isOpen() && header[adapter.ErrorHeader] == nil
		if c.early || c.handler.service.draining.Load() {
			header.Set("Connection", "close")
		}
	}
	c.ResponseWriter.WriteHeader(status)
}

// writeStep is how much a client must take within the timeout.
const writeStep = 32 << 10

func (c *client) Write(p []byte) (written int, err error) {
	defer c.endWrite()
	for written < len(p) && err == nil {
		c.beginWrite()
		var n int
		n, err = c.ResponseWriter.Write(p[written:min(written+writeStep, len(p))])
		written += n
	}
	return written, err
}

// FlushError is what http.ResponseController calls.
func (c *client) FlushError() error {
	c.beginWrite()
	defer c.endWrite()
	return c.control.Flush()
}

func (c *client) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *client) beginWrite() {
	c.writes.renew(c.handler.config.ClientTimeout, c.control.SetWriteDeadline)
}

func (c *client) endWrite() {
	if c.multiplexed() {
		c.writes.lift(c.control.SetWriteDeadline)
	}
}

// finish limits the server's last write, which comes after the handler has returned.
func (c *client) finish() {
	if c.early { // the server would break off a read that waits, and then read on with no deadline
		_ = c.FlushError()
		_ = c.body.Close()
	}
	c.body.end()
	c.beginWrite()
}

// An upload is a request's body. It may still be on its way to the app when the handler returns.
type upload struct {
	io.ReadCloser
	client *client
	guest  *guest

	mu    sync.Mutex
	reads stallLimit
	ended bool // the connection's deadline is no longer ours to set
}

func (u *upload) Read(p []byte) (int, error) {
	u.beginRead()
	u.guest.beginWait(forUpload)
	n, err := u.ReadCloser.Read(p)
	u.guest.endWait(forUpload)
	if u.client.multiplexed() {
		u.endRead()
	}
	if err != nil {
		u.end()
	}
	return n, err
}

func (u *upload) beginRead() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.ended {
		u.reads.renew(u.client.handler.config.ClientTimeout, u.client.control.SetReadDeadline)
	}
}

func (u *upload) endRead() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.ended {
		u.reads.lift(u.client.control.SetReadDeadline)
	}
}

func (u *upload) isOpen() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.ReadCloser != nil && !u.ended
}

func (u *upload) end() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended = true
}
