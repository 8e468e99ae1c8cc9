// Package proxy is a loopback TCP proxy that fails as networks do: it cuts, stalls and swallows traffic.
package proxy

import (
	"net"
	"sync"
	"testing"
)

type mode int

const (
	forward mode = iota
	refuse
	stall
	swallow
	swallowReplies
)

// Stats counts a proxy's traffic. Up is from client to server.
type Stats struct {
	Accepted  int // connections ever passed on
	Open      int
	Reads     int // reads from clients: at most the number of their writes, while those are small
	BytesUp   int
	BytesDown int
}

// Proxy forwards connections to one target. Each fault lasts until Resume or the next fault.
type Proxy struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	mode    mode
	links   map[*link]struct{}
	stats   Stats
}

// A link is one proxied connection.
type link struct {
	client, server net.Conn

	// Guarded by Proxy.mu. A stream that lost bytes never carries any again.
	lostUp, lostDown, closed bool
}

// Start listens on a free port and forwards to target until the test ends.
func Start(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("start a proxy: %v", err)
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(p.accept)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Refuse()
		p.running.Wait()
	})
	return p
}

// Addr is where clients connect.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Stats returns the counts so far.
func (p *Proxy) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Open = len(p.links)
	return stats
}

// Cut closes every open connection. New ones are accepted as before.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		p.closeLocked(l)
	}
}

// Refuse closes every open connection, and each new one at once.
func (p *Proxy) Refuse() {
	p.set(refuse)
	p.Cut()
}

// Stall holds traffic back in both directions, and loses none.
func (p *Proxy) Stall() { p.set(stall) }

// Swallow discards traffic in both directions. Connections that lost bytes stay silent after Resume.
func (p *Proxy) Swallow() { p.set(swallow) }

// SwallowReplies is Swallow for only what the server sends.
func (p *Proxy) SwallowReplies() { p.set(swallowReplies) }

// Resume ends the current fault.
func (p *Proxy) Resume() { p.set(forward) }

func (p *Proxy) set(m mode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = m
	p.changed.Broadcast()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		if !p.connect(client) {
			_ = client.Close()
		}
	}
}

func (p *Proxy) connect(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode == refuse {
		return false
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return false
	}
	l := &link{client: client, server: server}
	p.links[l] = struct{}{}
	p.stats.Accepted++
	p.running.Go(func() { p.pump(l, client, server) })
	p.running.Go(func() { p.pump(l, server, client) })
	return true
}

func (p *Proxy) pump(l *link, from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err == nil && p.admit(l, from == l.client, n) {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeLocked(l)
}

// admit waits out a stall, and reports whether n bytes just read may pass.
func (p *Proxy) admit(l *link, up bool, n int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.mode == stall && !l.closed {
		p.changed.Wait()
	}
	if up {
		p.stats.Reads++
		p.stats.BytesUp += n
		l.lostUp = l.lostUp || p.mode == swallow
		return !l.lostUp
	}
	p.stats.BytesDown += n
	l.lostDown = l.lostDown || p.mode == swallow || p.mode == swallowReplies
	return !l.lostDown
}

func (p *Proxy) closeLocked(l *link) {
	_ = l.client.Close()
	_ = l.server.Close()
	l.closed = true
	delete(p.links, l)
	p.changed.Broadcast()
}
