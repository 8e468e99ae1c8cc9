package rabbit_test

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

func TestOneReaderMixesGetsAndSubscriptionsAndAcksOnlyWhatItIsTold(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	broker, ctx := testbed.NewBroker(t), t.Context()
	receiver, err := rabbit.DialReceiver(ctx, rabbit.Config{URL: service.Secret(broker.URL()), Heartbeat: wait.Patience}, "test")
	check(err)
	defer receiver.Close()
	check(receiver.EnsureQueue(ctx, "tasks"))
	channel := broker.Channel(t)
	for i := range 9 {
		check(channel.Publish("", "tasks", false, false, amqp.Publishing{MessageId: strconv.Itoa(i)}))
	}
	awaitDepth := func(want int) {
		wait.Until(t, strconv.Itoa(want)+" ready messages", func() bool {
			depth, err := receiver.Depth(ctx, "tasks")
			return err == nil && depth == want
		})
	}
	awaitDepth(9)

	reader, err := receiver.Open(ctx, "tasks")
	check(err)
	var taken []*rabbit.Delivery
	for range 3 {
		got, err := reader.Get(ctx)
		check(err)
		taken = append(taken, got)
		subscription, err := reader.Subscribe(ctx, 2, func(d *rabbit.Delivery) { taken = append(taken, d) })
		check(err)
		check(subscription.Cancel(ctx))
	}
	if len(taken) != 9 {
		t.Fatalf("took %d of 9 messages", len(taken))
	}
	check(rabbit.AckAll(taken[:3]))
	check(rabbit.AckAll(taken[4:]))
	check(reader.Close())

	awaitDepth(1)
	left, _, err := channel.Get("tasks", true)
	if err != nil || left.MessageId != "3" {
		t.Errorf("message %q is left (%v), want 3", left.MessageId, err)
	}
}
