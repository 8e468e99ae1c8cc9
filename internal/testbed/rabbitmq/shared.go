package rabbitmq

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"uuid"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/harelane/harelane/internal/testbed/process"
)

// SharedVariable names a running server for all tests to share, as "AMQP-ADDRESS,MANAGEMENT-ADDRESS".
const SharedVariable = "HARELANE_TEST_RABBITMQ"

// Variable returns the NAME=value setting that makes tests share this server.
func (s *Server) Variable() string { return SharedVariable + "=" + s.AMQPAddr + "," + s.HTTPAddr }

// shared finds the server named by SharedVariable, or starts one that lives as long as this process.
var shared = sync.OnceValues(func() (Endpoint, error) {
	if value := os.Getenv(SharedVariable); value != "" {
		amqpAddr, httpAddr, ok := strings.Cut(value, ",")
		if !ok {
			return Endpoint{}, fmt.Errorf("%s is %q, expected AMQP-ADDRESS,MANAGEMENT-ADDRESS", SharedVariable, value)
		}
		return Guest(amqpAddr, httpAddr), nil
	}
	dir, err := process.Scratch()
	if err != nil {
		return Endpoint{}, err
	}
	server, err := Launch(dir, Options{})
	if err != nil {
		return Endpoint{}, err
	}
	return server.Endpoint, nil
})

// VHost makes an empty vhost on the shared server, and deletes it when the test ends.
func VHost(t testing.TB) Endpoint {
	t.Helper()
	endpoint, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	endpoint.VHost = "test-" + uuid.New().String()
	client := endpoint.Management(t)
	check := func(response *http.Response, err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("manage vhost %s: %v", endpoint.VHost, err)
		}
		_ = response.Body.Close()
	}
	// RabbitMQ grants its creator every permission on a new vhost.
	check(client.PutVhost(endpoint.VHost, rabbithole.VhostSettings{Description: t.Name()}))
	t.Cleanup(func() {
		if response, err := client.DeleteVhost(endpoint.VHost); err == nil {
			_ = response.Body.Close()
		}
	})
	return endpoint
}
