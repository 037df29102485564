// Package appconn keeps the proxy's HTTP/1.1 connections to the app. net/http writes and parses the messages.
//
// Unlike http.Transport it sends no request again unless it is told that it may, it looks at a connection just before
// using it, and it hands a small request to no other goroutine. fasthttp's client cannot be cancelled, and hears no answer during an upload.
package appconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	connectTimeout = 10 * time.Second
	maxIdleConns   = 2048
	sweepInterval  = time.Second
)

// A Pool holds connections to one app.
type Pool struct {
	network, address string
	tls              *tls.Config // nil for plain text
	idleTimeout      time.Duration

	mu       sync.Mutex
	idle     []*conn // the latest last
	sweeping bool
}

// NewPool returns a pool for an http, https or unix URL. It never uses a connection that has been idle for idleTimeout.
func NewPool(app *url.URL, idleTimeout time.Duration) *Pool {
	if app.Scheme == "unix" {
		return &Pool{network: "unix", address: app.Opaque, idleTimeout: idleTimeout}
	}
	port := cmp.Or(app.Port(), map[string]string{"http": "80", "https": "443"}[app.Scheme])
	p := &Pool{network: "tcp", address: net.JoinHostPort(app.Hostname(), port), idleTimeout: idleTimeout}
	if ascii, err := httpguts.PunycodeHostPort(p.address); err == nil {
		p.address = ascii
	}
	if app.Scheme == "https" {
		host, _, _ := net.SplitHostPort(p.address)
		p.tls = &tls.Config{ServerName: host, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	}
	return p
}

var errTurnedAway = errors.New("the app closed a new connection, or spoke on it, before any request")

// take returns a connection that was open a moment ago.
func (p *Pool) take(ctx context.Context) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if c := p.pop(); c != nil {
		if p.keeps(c) {
			return c, nil
		}
		// The others have been idle longer. An app that is stopping is about to close them, and has already closed its port.
		p.closeIdle()
	}
	return p.dial(ctx)
}

// keeps reports whether an idle connection is fit for use, and closes it if not.
func (p *Pool) keeps(c *conn) bool {
	fit := time.Since(c.idleSince) < p.idleTimeout && c.quiet()
	if !fit {
		c.close()
	}
	return fit
}

func (p *Pool) dial(ctx context.Context) (*conn, error) {
	raw, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, p.network, p.address)
	if err != nil {
		return nil, err
	}
	c := newConn(p, raw)
	if secure, ok := c.stream.(*tls.Conn); ok {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		err = secure.HandshakeContext(ctx)
	}
	if err == nil && !c.quiet() {
		err = errTurnedAway
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (p *Pool) closeIdle() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, c := range idle {
		c.close()
	}
}

func (p *Pool) pop() (c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle[last], p.idle = p.idle[last], nil, p.idle[:last]
	}
	return c
}

func (p *Pool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	full := len(p.idle) >= maxIdleConns
	if !full {
		p.idle = append(p.idle, c)
		p.sweepSoon()
	}
	p.mu.Unlock()
	if full {
		c.close()
	}
}

// sweepSoon needs mu.
func (p *Pool) sweepSoon() {
	if !p.sweeping && len(p.idle) > 0 {
		p.sweeping = true
		time.AfterFunc(sweepInterval, p.sweep)
	}
}

// sweep closes the connections that have been idle too long, and those that the app has left.
func (p *Pool) sweep() {
	p.mu.Lock()
	var resting []*conn
	for len(p.idle) > 0 && time.Since(p.idle[0].idleSince) >= sweepInterval/2 {
		resting, p.idle[0], p.idle = append(resting, p.idle[0]), nil, p.idle[1:]
	}
	p.mu.Unlock()

	resting = slices.DeleteFunc(resting, func(c *conn) bool { return !p.keeps(c) })

	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle, p.sweeping = append(resting, p.idle...), false
	p.sweepSoon()
}
