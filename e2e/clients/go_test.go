package clients

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGoWorkQueueSharesConfirmedJobsInTurn(t *testing.T) {
	t.Parallel()
	b := testbed.NewBroker(t)
	sender := b.Channel(t)
	_, err := sender.QueueDeclare("work", true, false, false, false, nil)
	check(t, err)
	var workers [2]<-chan amqp.Delivery
	for i := range workers {
		workers[i], err = b.Channel(t).Consume("work", "", false, false, false, false, nil)
		check(t, err)
	}
	check(t, sender.Confirm(false))
	for job := range 6 {
		confirm, err := sender.PublishWithDeferredConfirm("", "work", true, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Append(nil, job)})
		check(t, err)
		if !confirm.Wait() {
			t.Fatalf("job %d was refused", job)
		}
	}
	for job := range 6 {
		delivery := wait.Receive(t, "a job", workers[job%2])
		if string(delivery.Body) != fmt.Sprint(job) {
			t.Fatalf("worker %d got job %s, want %d", job%2, delivery.Body, job)
		}
		check(t, delivery.Ack(false))
	}
}
