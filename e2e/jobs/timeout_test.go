//go:build peers

package jobs_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestAJobThatOutlastsRabbitMQsConsumerTimeoutRunsOnce(t *testing.T) {
	t.Parallel()
	server := rabbitmq.Start(t, rabbitmq.Options{Config: []string{"consumer_timeout = 500"}})
	// RabbitMQ looks for overdue acks once a minute, and its file has no setting for that.
	if output, err := server.Ctl("eval", "application:set_env(rabbit, channel_tick_interval, 100)."); err != nil {
		t.Fatal(err, output)
	}
	publisher := startPublisher(t, server.Env())
	accepted(t, publisher.URL+"/publish", "long job", nil)
	consumer := process.Harelane(t, server.Env(), "consumer", "--", "sh", "-c", "echo began; sleep 3; echo ended")

	// A queue that Harelane did not declare shows that the timeout is in force.
	channel := server.Channel(t)
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	_, err := channel.QueueDeclare("other", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	if err == nil {
		accepted(t, publisher.URL+"/publish?queue=other", "never acked", nil)
		_, err = channel.Consume("other", "", false, false, false, false, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Log(wait.Receive(t, "the consumer timeout", closed))

	consumer.WaitOutput("ended")
	consumer.Stop()
	if output, left := consumer.Stdout(), depth(t, server.Channel(t), "tasks"); len(output) != 2 || left != 0 {
		t.Errorf("the job printed %q, and %d messages are left", output, left)
	}
}
