package proxy_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/proxy"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestStalledBytesArriveAfterResume(t *testing.T) {
	p := echoProxy(t)
	p.Stall()
	conn := send(t, p)
	if err := receive(conn, 50*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read during a stall: %v", err)
	}
	p.Resume()
	if err := receive(conn, wait.Patience); err != nil {
		t.Fatal(err)
	}
	if got, want := p.Stats(), (proxy.Stats{Accepted: 1, Open: 1, Reads: 1, BytesUp: 1, BytesDown: 1}); got != want {
		t.Fatalf("stats = %+v, want %+v", got, want)
	}
}

func TestOnlyNewConnectionsWorkAfterSwallowing(t *testing.T) {
	p := echoProxy(t)
	p.Swallow()
	old := send(t, p)
	wait.Until(t, "the byte to be swallowed", func() bool { return p.Stats().BytesUp == 1 })
	p.Resume()
	_, _ = old.Write([]byte{2})
	if err := receive(old, 50*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read on a connection that lost bytes: %v", err)
	}
	if err := receive(send(t, p), wait.Patience); err != nil {
		t.Fatal(err)
	}
}

func TestCutClosesOpenConnections(t *testing.T) {
	p := echoProxy(t)
	conn := send(t, p)
	if err := receive(conn, wait.Patience); err != nil {
		t.Fatal(err)
	}
	p.Cut()
	if err := receive(conn, wait.Patience); !errors.Is(err, io.EOF) {
		t.Fatalf("read after a cut: %v", err)
	}
}

func echoProxy(t *testing.T) *proxy.Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return proxy.Start(t, listener.Addr().String())
}

func send(t *testing.T, p *proxy.Proxy) net.Conn {
	conn, err := net.Dial("tcp", p.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	if _, err := conn.Write([]byte{1}); err != nil {
		t.Fatal(err)
	}
	return conn
}

func receive(conn net.Conn, limit time.Duration) error {
	_ = conn.SetReadDeadline(time.Now().Add(limit))
	_, err := conn.Read(make([]byte, 1))
	return err
}
