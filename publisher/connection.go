package publisher

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/harelane/harelane/pkg/tcp"
)

// freeHeaderBytes of a request's header are part of connectionCost.
const freeHeaderBytes = 8 << 10

var errNoRoomForHeader = errors.New("no room for a header this large")

// A meteredListener charges request headers to a budget as they arrive, since
// net/http holds them in memory before any handler can refuse them.
type meteredListener struct {
	net.Listener
	budget *budget
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &meteredConn{Conn: tcp.Wrap(conn), budget: l.budget}, nil
}

// A meteredConn needs no lock: net/http reads in the background only while a
// request is active, and then Read changes nothing.
type meteredConn struct {
	*tcp.Conn
	budget      *budget
	active      bool // the header has been read
	headerBytes int64
	unwatched   atomic.Bool // see skipWatch
}

type connKey struct{}

// rememberConn is an http.Server's ConnContext.
func rememberConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// skipWatch is for a request that runs to its end even if its client leaves. To
// notice that, net/http reads one byte in the background once the body has ended,
// which costs a system call and two hand-offs. That read then returns at once.
func skipWatch(r *http.Request) {
	if c, ok := r.Context().Value(connKey{}).(*meteredConn); ok {
		c.unwatched.Store(true)
	}
}

func (c *meteredConn) Read(p []byte) (int, error) {
	if len(p) == 1 && c.unwatched.Load() {
		return 0, nil
	}
	if c.active {
		return c.Conn.Read(p)
	}
	n, err := c.Conn.Read(p)
	before := c.charged()
	c.headerBytes += int64(n)
	if more := c.charged() - before; more > 0 && c.budget.headerBytes.Add(more) > c.budget.bytes/4 {
		_ = c.Close() // Otherwise net/http would answer 400, which nobody retries.
		return 0, errNoRoomForHeader
	}
	return n, err
}

func (c *meteredConn) charged() int64 { return max(c.headerBytes-freeHeaderBytes, 0) }

// meterHeader follows a connection's state, and frees a header's charge when its request has ended.
func meterHeader(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	c, ok := conn.(*meteredConn)
	if !ok {
		return
	}
	if state == http.StateActive {
		c.active = true
		return
	}
	if charged := c.charged(); charged > 0 {
		c.budget.headerBytes.Add(-charged)
	}
	c.headerBytes = 0
	if state == http.StateIdle {
		c.active = false
		c.unwatched.Store(false)
	}
}
