package appconn

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// A stream is a TCP, Unix or TLS connection.
type stream interface {
	net.Conn
	CloseWrite() error
}

// A conn is a connection to the app. It carries one exchange at a time.
type conn struct {
	pool   *Pool
	socket *socket
	// stream is the socket, or TLS on it.
	stream stream
	in     *bufio.Reader
	out    *bufio.Writer
	// idleSince is zero until the connection has carried an exchange.
	idleSince time.Time
}

func newConn(p *Pool, raw net.Conn) *conn {
	s := &socket{stream: raw.(stream), readNow: readerWithoutWait(raw), allowance: unlimited}
	var top stream = s
	if p.tls != nil {
		top = tls.Client(s, p.tls)
	}
	return &conn{pool: p, socket: s, stream: top, in: bufio.NewReader(top), out: bufio.NewWriterSize(sink{top}, 2*SmallBody)}
}

// quiet reports whether the app has neither closed the connection nor sent anything that was not asked for.
// It reads through every layer, since any of them may hold such bytes, and TLS has messages of its own.
func (c *conn) quiet() bool {
	c.socket.hurried = true
	_, err := c.in.Peek(1)
	c.socket.hurried = false
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *conn) close() { _ = c.stream.Close() }

// A sink takes a large body in larger writes than a bufio.Writer would make.
type sink struct{ io.Writer }

func (s sink) ReadFrom(body io.Reader) (int64, error) { return io.Copy(s.Writer, body) }

const unlimited = math.MaxInt64

var errHeadTooLarge = errors.New("the response's headers are too large")

// A socket is the lowest layer of a conn.
type socket struct {
	stream
	// readNow is a Read that fails with os.ErrDeadlineExceeded rather than wait. It is used while hurried is set.
	readNow func([]byte) (int, error)
	hurried bool
	// allowance is how much more may be read.
	allowance int64
	// broken means that a write has failed.
	broken atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	if s.hurried {
		return s.readNow(p)
	}
	if s.allowance <= 0 {
		return 0, errHeadTooLarge
	}
	n, err := s.stream.Read(p)
	s.allowance -= int64(n)
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.stream.Write(p)
	if err != nil {
		s.broken.Store(true)
	}
	return n, err
}
