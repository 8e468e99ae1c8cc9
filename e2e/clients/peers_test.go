//go:build peers

package clients

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/harelane/harelane/consumer"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/publisher"
)

func python(t *testing.T, b *testbed.Broker, args ...string) *process.Process {
	return start(t, b, installed(t, "python/bin/python"), args...)
}

func TestPikaPatterns(t *testing.T) {
	t.Parallel()
	finish(t, python(t, testbed.NewBroker(t), testdata("pika_patterns.py")))
}

func TestAioPikaPatterns(t *testing.T) {
	t.Parallel()
	finish(t, python(t, testbed.NewBroker(t), testdata("aio_pika_patterns.py")))
}

func TestAmqplibPatterns(t *testing.T) {
	t.Parallel()
	finish(t, start(t, testbed.NewBroker(t), "node", testdata("amqplib_patterns.js")))
}

func TestStockCeleryRunsTasks(t *testing.T) {
	t.Parallel()
	b := testbed.NewBroker(t)
	worker := python(t, b, "-m", "celery", "--app=celery_app", "worker", "--concurrency=1", "--loglevel=INFO")
	defer func() { // A kill would orphan its child. How long it takes to stop is Celery's affair.
		worker.Signal(syscall.SIGTERM)
		wait.Poll(wait.Patience, worker.Exited)
	}()
	worker.WaitOutput(" ready.")
	finish(t, python(t, b, "-c", "import celery_app; celery_app.main()"))
}

// background runs a service until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	done := make(chan error)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { check(t, <-done) })
}

func TestPikaProducerFeedsTheConsumer(t *testing.T) {
	t.Parallel()
	b := testbed.NewBroker(t)
	finish(t, python(t, b, testdata("pika_producer.py"), "jobs", "plain", "with headers"))
	bodies := make(chan string, 2)
	cfg := consumer.Config{Rabbit: rabbit.Config{URL: service.Secret(b.URL())}, Queues: []string{"jobs"}, Workers: 1}
	background(t, func(ctx context.Context) error {
		return consumer.Run(ctx, cfg, func(_ context.Context, m *consumer.Message) error {
			bodies <- string(m.Body)
			return nil
		})
	})
	for _, want := range []string{"plain", "with headers"} {
		if got := wait.Receive(t, "a job", bodies); got != want {
			t.Fatalf("handled %q, want %q", got, want)
		}
	}
}

func TestPublisherFeedsATransientQueueOfAmqplib(t *testing.T) {
	t.Parallel()
	b := testbed.NewBroker(t)
	receiver := start(t, b, "node", testdata("amqplib_receiver.js"), "transient")
	receiver.WaitOutput("waiting")
	cfg := publisher.Config{
		Rabbit: rabbit.Config{URL: service.Secret(b.URL())}, Queues: []string{"transient"}, Addr: loopback.Addr(), PublishTimeout: wait.Patience,
	}
	background(t, func(ctx context.Context) error { return publisher.Run(ctx, cfg) })
	wait.Until(t, "the publisher", func() bool { return process.Ready("http://" + cfg.Addr + "/readyz") })

	response, err := http.Post("http://"+cfg.Addr+"/publish", "application/json", strings.NewReader(`{"n":1}`))
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		t.Fatalf("got %s", response.Status)
	}
	if output := finish(t, receiver); !strings.Contains(output, `application/json {"n":1}`) {
		t.Fatalf("amqplib printed %q", output)
	}
}
