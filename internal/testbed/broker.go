// Package testbed gives a test a real broker of its own.
//
// HARELANE_TEST_BROKER chooses the kind: "bundled" (the default) or "rabbitmq". The sub-packages
// hold the tools that do not import the bundled broker, so that its own tests can use them.
package testbed

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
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
	if OnRabbitMQ() {
		return &Broker{Endpoint: rabbitmq.VHost(t), t: t}
	}
	return NewBundled(t, broker.Config{})
}

// NewOwnBroker returns a broker that the test may stop and start. RabbitMQ takes seconds to
// start, and gets rabbitConfig as extra lines of rabbitmq.conf.
func NewOwnBroker(t testing.TB, rabbitConfig ...string) *Broker {
	t.Helper()
	if OnRabbitMQ() {
		return &startRabbitProcess(t, ProcessOptions{Dir: t.TempDir(), RabbitConfig: rabbitConfig}).Broker
	}
	return NewBundled(t, broker.Config{})
}

// NewBundled starts the bundled broker in this process, whatever HARELANE_TEST_BROKER says.
// Where cfg names no folder or address, it gets a temporary folder and free ports.
func NewBundled(t testing.TB, cfg broker.Config) *Broker {
	t.Helper()
	cfg.DataDir = cmp.Or(cfg.DataDir, t.TempDir())
	cfg.AMQPAddr = cmp.Or(cfg.AMQPAddr, loopback.Addr())
	cfg.HTTPAddr = cmp.Or(cfg.HTTPAddr, loopback.Addr())
	cfg.MetricsAddr = cmp.Or(cfg.MetricsAddr, loopback.Addr())

	b := &Broker{t: t}
	var running *broker.Broker
	b.start = func() error {
		started, err := broker.Start(cfg)
		// A child that another test has just forked holds the last run's listeners until its exec.
		wait.Poll(wait.Patience, func() bool {
			if running == nil || err == nil || !strings.Contains(err.Error(), "already in use") {
				return true
			}
			started, err = broker.Start(cfg)
			return false
		})
		if err == nil {
			running = started
		}
		return err
	}
	b.stop = func() error { return running.Close() }
	b.Start()
	t.Cleanup(b.Stop)

	b.Endpoint, b.MetricsAddr = rabbitmq.Guest(running.AMQPAddr(), running.HTTPAddr()), running.MetricsAddr()
	b.User, b.Password = cmp.Or(cfg.User, b.User), cmp.Or(string(cfg.Password), b.Password)
	return b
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
