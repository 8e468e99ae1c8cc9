// Package pair runs the publisher and the consumer as real processes.
package pair

import (
	"net/http"
	"testing"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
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

// DeclareDelaySteps has a publisher on RabbitMQ use every step up to 8 s. RabbitMQ breaks a quorum
// queue for good if it is killed just after declaring it, and a rare step may first be needed late.
func (s Service) DeclareDelaySteps(t testing.TB, broker rabbitmq.Endpoint) {
	t.Helper()
	if !testbed.OnRabbitMQ() {
		return
	}
	if _, err := broker.Channel(t).QueueDeclare("warm-up", true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	for _, delay := range []string{"125ms", "250ms", "500ms", "1s", "2s", "4s", "8s"} {
		response, err := http.Post(s.URL+"/publish?queue=warm-up&delay="+delay, "", nil)
		if err != nil || response.StatusCode != http.StatusAccepted {
			t.Fatalf("a delay of %s: %v, %v", delay, response, err)
		}
		response.Body.Close()
	}
}
