package publisher_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/publisher"
)

func TestWaitEndsWhenItsClientLeavesAConnectionUsedBefore(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	deliveries := consume(t, channel, "tasks")
	conn := must(net.Dial("tcp", g.addr))
	defer conn.Close()
	const request = "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\nx"

	must(fmt.Fprintf(conn, request, "/publish"))
	response := must(http.ReadResponse(bufio.NewReader(conn), nil))
	must(io.Copy(io.Discard, response.Body))
	check(t, response.Body.Close())
	must(fmt.Fprintf(conn, request, "/publish?wait=10m"))
	wait.Receive(t, "the first message", deliveries)
	wait.Receive(t, "the second message", deliveries)

	check(t, conn.Close())
	g.awaitMetric(`requests_total{code="202",route="/publish"}`, 2)
}
