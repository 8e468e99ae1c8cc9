package durability

import (
	"fmt"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/broker/amqpload"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

const jobs = "jobs"

func target(e rabbitmq.Endpoint) amqpload.Target {
	return amqpload.Target{Addr: e.AMQPAddr, VHost: e.VHost, User: e.User, Password: e.Password}
}

func declare(t *testing.T, ch *amqp091.Channel, queue string) {
	t.Helper()
	_, err := ch.QueueDeclare(queue, true, false, false, false, amqp091.Table{"x-queue-type": "quorum"})
	must(t, err)
}

// producer publishes numbered messages to jobs, each once the one before is confirmed.
type producer struct {
	t        *testing.T
	channel  *amqp091.Channel
	blocking chan amqp091.Blocking
	size     int
	sent     int
	pending  *amqp091.DeferredConfirmation
}

func newProducer(t *testing.T, e rabbitmq.Endpoint, size int) *producer {
	t.Helper()
	conn, err := amqp091.Dial(e.URL())
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now()) }) // A blocked connection gets no answer.
	p := &producer{t: t, blocking: conn.NotifyBlocked(make(chan amqp091.Blocking, 100)), size: size}
	p.channel, err = conn.Channel()
	must(t, err)
	declare(t, p.channel, jobs)
	must(t, p.channel.Confirm(false))
	return p
}

func body(number, size int) string { return fmt.Sprintf("%0*d", size, number) }

func (p *producer) send() {
	p.t.Helper()
	var err error
	p.pending, err = p.channel.PublishWithDeferredConfirm("", jobs, true, false,
		amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: []byte(body(p.sent, p.size))})
	must(p.t, err)
	p.sent++
}

func (p *producer) awaitConfirm() {
	p.t.Helper()
	if wait.Receive(p.t, "a confirm", p.pending.Done()); !p.pending.Acked() {
		p.t.Fatalf("message %d was not confirmed", p.sent-1)
	}
}

// burst sends without waiting in between.
func (p *producer) burst(count int) {
	p.t.Helper()
	for range count {
		p.send()
	}
	p.awaitConfirm()
}

// untilBlocked publishes until the broker says that it is blocked, which leaves one message pending.
func (p *producer) untilBlocked(reason string) {
	p.t.Helper()
	for {
		p.send()
		select {
		case <-p.pending.Done():
			p.awaitConfirm()
		case notice := <-p.blocking:
			if !notice.Active || notice.Reason != reason {
				p.t.Fatalf("got %+v, want blocked by %q", notice, reason)
			}
			return
		}
	}
}

func (p *producer) awaitUnblocked() {
	p.t.Helper()
	if notice := wait.Receive(p.t, "connection.unblocked", p.blocking); notice.Active {
		p.t.Fatalf("got %+v", notice)
	}
	p.awaitConfirm()
}

// consume takes the messages with the numbers [from, to) from jobs, and acks them.
func consume(t *testing.T, e rabbitmq.Endpoint, from, to, size int) {
	t.Helper()
	ch := e.Channel(t)
	must(t, ch.Qos(100, 0, false))
	deliveries, err := ch.Consume(jobs, "", false, false, false, false, nil)
	must(t, err)
	for number := from; number < to; number++ {
		d := wait.Receive(t, "a delivery", deliveries)
		if string(d.Body) != body(number, size) {
			t.Fatalf("got …%s, want message %d", d.Body[max(0, len(d.Body)-10):], number)
		}
		must(t, d.Ack(false))
	}
	must(t, ch.Close())
}
