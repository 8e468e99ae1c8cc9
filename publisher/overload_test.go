package publisher_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/publisher"
)

// upload announces a body of the given length, and sends only its first bytes.
func upload(t *testing.T, addr string, length, sent int) net.Conn {
	t.Helper()
	conn := must(net.Dial("tcp", addr))
	t.Cleanup(func() { _ = conn.Close() })
	_, _ = fmt.Fprintf(conn, "POST /publish HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", length, strings.Repeat("x", sent))
	return conn
}

// statusOn returns 0 if the connection ends without an answer.
func statusOn(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func TestStalledClientsHoldMemoryOnlyForWhatTheySent(t *testing.T) {
	t.Parallel()
	g, _ := startPair(t, publisher.Config{})
	var stalled []net.Conn
	for range 100 {
		stalled = append(stalled, upload(t, g.addr, 16<<20, 10))
	}
	wait.Until(t, "they are being read", func() bool { return g.metric("reserved_bytes") >= 100*16<<10 })
	if held := g.metric("reserved_bytes"); held > 4<<20 {
		t.Errorf("they hold %v bytes", held)
	}
	g.post("/publish", strings.Repeat("x", 1<<20)).expect(202)
	for _, conn := range stalled {
		_ = conn.Close()
	}
	g.awaitMetric("reserved_bytes", 0)
}

func TestOversizedBodyIsRefusedUnread(t *testing.T) {
	t.Parallel()
	g := launch(t, startMock(t).endpoint, publisher.Config{})
	if status := statusOn(upload(t, g.addr, 16<<20+1, 0)); status != 413 {
		t.Errorf("status %d, want 413", status)
	}
}

func TestRefusalReachesAClientThatSendsItsWholeBodyFirst(t *testing.T) {
	t.Parallel()
	g := launch(t, startMock(t).endpoint, publisher.Config{})
	body := strings.Repeat("x", 17<<20)
	for target, want := range map[string]int{"/publish": 413, "/publish?typo=1": 400} {
		conn := must(net.Dial("tcp", g.addr))
		defer conn.Close()
		_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", target, len(body), body)
		if status := statusOn(conn); err != nil || status != want {
			t.Errorf("POST %s: status %d, want %d; sending: %v", target, status, want, err)
		}
	}
}
