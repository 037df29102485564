package appconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync/atomic"
	"time"
)

const (
	// SmallBody is the size of a body that can go out in one write with common headers.
	SmallBody = 4 << 10

	maxHeadBytes = 10 << 20
	// uploadGrace is how long after its answer an upload may end, and still leave its connection fit for use.
	uploadGrace = 50 * time.Millisecond
)

// ErrNotSent is in an error only if no connection was found to write the request to. Nothing less is proof:
// an app that drops a request unread ends the connection just as one that acts on it and then crashes.
var ErrNotSent = errors.New("the request was not sent")

// Options say what is known of a request.
type Options struct {
	// Repeatable means that sending it twice would do no harm. If it also has no body,
	// it is sent once more when a connection that was used before breaks with no answer.
	Repeatable bool
	// SmallBody means that its body is in memory, and no larger than [SmallBody].
	SmallBody bool
}

// Send sends r, and returns the app's final response, as an [http.RoundTripper] does.
// Earlier ones go to the Got1xxResponse of r's [httptrace.ClientTrace].
func (p *Pool) Send(r *http.Request, options Options) (*http.Response, error) {
	c, err := p.take(r.Context())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	mayRepeat := options.Repeatable && r.Body == nil && !c.idleSince.IsZero()
	x := &exchange{conn: c, request: r}
	resp, err := x.run(r.Body == nil || options.SmallBody)
	if err == nil || x.answered || !mayRepeat {
		return resp, err
	}
	if c, err = p.dial(r.Context()); err != nil {
		return nil, err
	}
	return (&exchange{conn: c, request: r}).run(true)
}

// An exchange is one request and its response on a connection. It is also that response's body.
type exchange struct {
	conn    *conn
	request *http.Request
	body    io.Reader
	unwatch func() bool
	// uploaded, unless the request was written at once, gets the result of writing it.
	uploaded chan error

	answered, keepAlive bool
	// ended means that the connection has been closed or given back.
	ended atomic.Bool
}

var errUnaskedUpgrade = errors.New("the app switched protocols unasked")

func (x *exchange) run(atOnce bool) (resp *http.Response, err error) {
	c := x.conn
	x.unwatch = context.AfterFunc(x.request.Context(), c.close)
	if atOnce {
		err = x.write()
	} else { // the app may answer before it has read the body, or as it does
		x.uploaded = make(chan error, 1)
		go func() {
			err := x.write()
			if x.uploaded <- err; err != nil {
				c.close()
			}
		}()
	}
	if err == nil {
		resp, err = x.readHead()
	}
	if err == nil && resp.StatusCode == http.StatusSwitchingProtocols && x.request.Header["Upgrade"] == nil {
		err = errUnaskedUpgrade
	}
	if err != nil {
		return nil, x.fail(err)
	}

	x.body, x.keepAlive = resp.Body, !resp.Close
	switch {
	case resp.StatusCode == http.StatusSwitchingProtocols:
		resp.Body = tunnel{x}
	case resp.Body == http.NoBody:
		x.end(true)
	default:
		resp.Body = x
	}
	return resp, nil
}

// write does not report a broken connection, which reading will find. Many apps
// refuse an upload by answering and closing, and that answer must not be lost.
func (x *exchange) write() error {
	err := x.request.Write(x.conn.out)
	if err == nil {
		err = x.conn.out.Flush()
	}
	if x.conn.socket.broken.Load() {
		return nil
	}
	return err
}

func (x *exchange) readHead() (*http.Response, error) {
	c := x.conn
	defer func() { c.socket.allowance = unlimited }()
	for {
		c.socket.allowance = maxHeadBytes
		if _, err := c.in.Peek(1); err != nil {
			return nil, fmt.Errorf("the connection ended before the app answered: %w", err)
		}
		x.answered = true
		resp, err := http.ReadResponse(c.in, x.request)
		if err != nil && c.socket.allowance <= 0 {
			return nil, errHeadTooLarge // the parser may have blamed the line that was cut
		}
		if err != nil || resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, err
		}
		if trace := httptrace.ContextClientTrace(x.request.Context()); trace != nil && trace.Got1xxResponse != nil {
			if err := trace.Got1xxResponse(resp.StatusCode, textproto.MIMEHeader(resp.Header)); err != nil {
				return nil, err
			}
		}
	}
}

// fail closes the connection. It returns the cause of err, which may be only that the connection was closed.
func (x *exchange) fail(err error) error {
	x.end(false)
	if cause := context.Cause(x.request.Context()); cause != nil {
		return cause
	}
	select {
	case uploadErr := <-x.uploaded:
		return errors.Join(uploadErr, err)
	default:
		return err
	}
}

// end gives the connection back if both messages were whole, and otherwise closes it.
func (x *exchange) end(whole bool) {
	if x.ended.Swap(true) {
		return
	}
	if c := x.conn; x.unwatch() && whole && x.keepAlive && x.uploadEnds() && !c.socket.broken.Load() {
		c.pool.put(c)
	} else {
		c.close()
	}
}

func (x *exchange) uploadEnds() bool {
	if x.uploaded == nil {
		return true
	}
	select {
	case err := <-x.uploaded:
		return err == nil
	case <-time.After(uploadGrace):
		return false
	}
}

func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	if err == io.EOF { //nolint:errorlint // a wrapped one is a body that was cut short
		x.end(true)
	} else if err != nil {
		err = x.fail(err)
	}
	return n, err
}

// Close may be called while a Read waits. Unlike the body's own, it does not read what is left.
func (x *exchange) Close() error {
	x.end(false)
	return nil
}

// A tunnel is the body of a 101 response: the connection itself.
type tunnel struct{ *exchange }

func (t tunnel) Read(p []byte) (int, error)  { return t.conn.in.Read(p) }
func (t tunnel) Write(p []byte) (int, error) { return t.conn.stream.Write(p) }
func (t tunnel) CloseWrite() error           { return t.conn.stream.CloseWrite() }
