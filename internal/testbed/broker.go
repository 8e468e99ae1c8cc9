// Package testbed gives a test a real broker of its own.
//
// HARELANE_TEST_BROKER chooses the kind: "bundled" (the default) or "rabbitmq". The sub-packages
// hold the tools that do not import the bundled broker, so that its own tests can use them.
package testbed

import (
	"fmt"
	"os"
	"testing"

	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

// Broker is an empty broker that no other test sees.
type Broker struct {
	rabbitmq.Endpoint
	MetricsAddr string // empty on RabbitMQ

	t           testing.TB
	start, stop func() error
}

// OnRabbitMQ reports whether this run tests against RabbitMQ.
func OnRabbitMQ() bool {
	switch kind := os.Getenv("HARELANE_TEST_BROKER"); kind {
	case "", "bundled":
		return false
	case "rabbitmq":
		return true
	default:
		panic(fmt.Sprintf("HARELANE_TEST_BROKER is %q, expected bundled or rabbitmq", kind))
	}
}

// NewBroker returns the bundled broker in this process, or a fresh vhost on the shared RabbitMQ.
// A test that stops its broker needs NewOwnBroker.
func NewBroker(t testing.TB) *Broker {
	t.Helper()
	return &Broker{Endpoint: rabbitmq.VHost(t), t: t}
}

// NewOwnBroker returns a broker that the test may stop and start. RabbitMQ takes seconds to
// start, and gets rabbitConfig as extra lines of rabbitmq.conf.
func NewOwnBroker(t testing.TB, rabbitConfig ...string) *Broker {
	t.Helper()
	server := rabbitmq.Start(t, rabbitmq.Options{Config: rabbitConfig})
	return &Broker{Endpoint: server.Endpoint, t: t, start: server.Start, stop: server.Stop}
}

// Stop shuts the broker down cleanly.
func (b *Broker) Stop() {
	b.t.Helper()
	b.do("stop", b.stop)
}

// Start starts a stopped broker on the same ports and data, and returns once it is ready.
func (b *Broker) Start() {
	b.t.Helper()
	b.do("start", b.start)
}

// Restart is Stop and then Start.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	b.Start()
}

func (b *Broker) do(verb string, action func() error) {
	b.t.Helper()
	if action == nil {
		b.t.Fatalf("cannot %s this broker: use NewOwnBroker or NewBrokerProcess", verb)
	}
	if err := action(); err != nil {
		b.t.Fatalf("%s the broker: %v", verb, err)
	}
}
