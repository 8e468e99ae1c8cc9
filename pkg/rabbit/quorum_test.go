//go:build full

package rabbit_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

// startRabbitMQ returns a node that is past its own first seconds, and a function that kills and starts it.
func startRabbitMQ(t *testing.T) (server *rabbitmq.Server, cfg rabbit.Config, crash func()) {
	t.Helper()
	server = rabbitmq.Start(t, rabbitmq.Options{})
	check(t, server.Stop())
	check(t, server.Start())
	return server, rabbit.Config{URL: service.Secret(server.URL()), Heartbeat: wait.Patience}, func() {
		check(t, server.Kill())
		check(t, server.Start())
	}
}

func delayed(id string, delay time.Duration) rabbit.Publishing {
	return rabbit.Publishing{ID: id, RoutingKey: "tasks", Due: time.Now().Add(delay)}
}

func TestNewQueuesOutliveAKillOfRabbitMQ(t *testing.T) {
	t.Parallel()
	_, cfg, crash := startRabbitMQ(t)
	pool := openPool(t, cfg, 1)
	mustPublish(t, pool, rabbit.Publishing{ID: "plain", RoutingKey: "tasks"})
	crash()
	mustPublish(t, pool, delayed("delayed", 4*time.Second))
	crash()
	expectLeft(t, openReceiver(t, cfg), "plain", "delayed")
}

func TestNoMessageIsSentTowardsAStepWithoutALeader(t *testing.T) {
	t.Parallel()
	server, cfg, crash := startRabbitMQ(t)
	const step = "harelane.delay.to.tasks"
	_, err := server.Channel(t).QueueDeclare(step, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	check(t, err)
	crash()
	pool := openPool(t, cfg, 1)
	check(t, pool.Connect(t.Context()))

	hurried, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	for _, ctx := range []context.Context{hurried, t.Context()} {
		err := pool.Publish(ctx, new(delayed("refused", time.Hour)))
		if !errors.Is(err, rabbit.ErrUnavailable) || !strings.Contains(err.Error(), step) {
			t.Fatalf("got %v, want an error that names %s", err, step)
		}
	}
	if lost := pool.Stats().ConnectionsLost; lost != 0 {
		t.Errorf("%d connections were lost", lost)
	}

	_, err = server.Channel(t).QueueDelete(step, false, false, false)
	check(t, err)
	mustPublish(t, pool, delayed("accepted", 2*time.Second))
	expectLeft(t, openReceiver(t, cfg), "accepted")
}

func TestAStepThatIsStillStartingIsWaitedFor(t *testing.T) {
	t.Parallel()
	server := rabbitmq.Start(t, rabbitmq.Options{})
	const step = "harelane.delay.to.tasks"
	_, err := server.Channel(t).QueueDeclare(step, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	check(t, err)
	onStep := func(function string) {
		_, err := server.Ctl("eval", "ok = ra:"+function+"(quorum_queues, {'%2F_"+step+"', node()}).")
		check(t, err)
	}
	pool := openPool(t, rabbit.Config{URL: service.Secret(server.URL()), Heartbeat: wait.Patience}, 1)
	check(t, pool.Connect(t.Context()))

	onStep("stop_server") // So is a queue that another client has begun to declare.
	verdict := make(chan error, 1)
	go func() { verdict <- pool.Publish(t.Context(), new(delayed("early", time.Hour))) }()
	onStep("restart_server")
	check(t, wait.Receive(t, "the verdict", verdict))
}
