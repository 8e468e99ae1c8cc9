// Package pair runs the publisher and the consumer as real processes.
package pair

import (
	"testing"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
)

// Service is a running publisher or consumer. It keeps its address across restarts.
type Service struct {
	*process.Process
	URL string
}

// Publisher starts a publisher and waits until it is ready.
func Publisher(t testing.TB, env []string) Service {
	t.Helper()
	return start(t, "publisher", "PUBLISHER_ADDR", env, nil)
}

// Consumer starts a consumer and waits until it is ready. Printed, unless nil, takes each line of its stdout.
func Consumer(t testing.TB, env []string, printed func(string)) Service {
	t.Helper()
	return start(t, "consumer", "CONSUMER_ADDR", env, printed)
}

func start(t testing.TB, command, setting string, env []string, printed func(string)) Service {
	t.Helper()
	addr := loopback.Addr()
	s := Service{
		Process: process.New(t, process.Binary(t), append([]string{setting + "=" + addr}, env...), command),
		URL:     "http://" + addr,
	}
	s.OnLine = printed
	s.Start()
	s.AwaitReady()
	return s
}

// AwaitReady waits until the service reports that it is ready.
func (s Service) AwaitReady() { s.WaitReady(s.URL + "/readyz") }
