package publisher

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestLargeBodiesLeaveRoomForSmallOnes(t *testing.T) {
	const large = 1 << 20
	g := &gateway{budget: &budget{bytes: 4 * large}, maxBody: large}
	read := func(size int) (*request, *problem) {
		req := &request{w: httptest.NewRecorder(), received: time.Now(), reservation: reservation{budget: g.budget}}
		_, failure := g.readBody(req, strings.NewReader(strings.Repeat("x", size)), -1)
		return req, failure
	}
	first, _ := read(large)
	if _, failure := read(large); failure != nil {
		t.Fatalf("the second large body got %+v", failure)
	}
	if failure := g.checkLength(large); failure == nil || failure.Status != http.StatusTooManyRequests {
		t.Errorf("a third, announced, got %+v", failure)
	}
	third, failure := read(large)
	if failure == nil || failure.Status != http.StatusTooManyRequests {
		t.Errorf("a third, unannounced, got %+v", failure)
	}
	third.dropBody()
	for range 50 {
		if _, failure := read(1000); failure != nil {
			t.Fatalf("a small body got %+v", failure)
		}
	}
	first.dropBody()
	if failure := g.checkLength(large); failure != nil {
		t.Errorf("with room again, a large body got %+v", failure)
	}
}

func TestTooManyConnectionsAreTurnedAwayAndThenClosed(t *testing.T) {
	b := &budget{maxConnections: 8}
	open := func() (closed bool) {
		conn, _ := net.Pipe()
		b.trackConnection(conn, http.StateNew)
		return conn.SetDeadline(time.Time{}) != nil
	}
	for n := 1; n <= 10; n++ {
		if closed := open(); closed != (n > 9) || b.crowded() != (n > 8) {
			t.Errorf("connection %d: closed %t, crowded %t", n, closed, b.crowded())
		}
	}
	b.trackConnection(nil, http.StateClosed)
	b.trackConnection(nil, http.StateClosed)
	if b.crowded() {
		t.Error("it stays crowded")
	}
}

func TestLargeHeadersAreBoundedAndLeaveRoomForSmallOnes(t *testing.T) {
	const large = 48 << 10
	b := &budget{bytes: 4 * large, maxConnections: 100}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Listener, server.Config.ConnState = meteredListener{server.Listener, b}, b.trackConnection
	server.Start()
	defer server.Close()
	answered := func(headerBytes int) bool {
		request, _ := http.NewRequest(http.MethodPost, server.URL, strings.NewReader(strings.Repeat("b", 2*large)))
		request.Header.Set("Cookie", strings.Repeat("c", headerBytes))
		response, err := server.Client().Do(request)
		if err == nil {
			_ = response.Body.Close()
		}
		return err == nil
	}

	stalled, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer stalled.Close()
	_, _ = fmt.Fprintf(stalled, "POST / HTTP/1.1\r\nCookie: %s", strings.Repeat("c", large))
	wait.Until(t, "the unfinished header is charged", func() bool { return b.headerBytes.Load() >= large-freeHeaderBytes })
	if small, big := answered(1000), answered(large); !small || big {
		t.Errorf("without room, a small header was answered: %t, a large one: %t", small, big)
	}
	_ = stalled.Close()
	for range 3 {
		wait.Until(t, "nothing is charged", func() bool { return b.headerBytes.Load() == 0 })
		if !answered(large) {
			t.Fatal("with room, a large header got no answer")
		}
	}
}
