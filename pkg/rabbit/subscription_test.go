package rabbit_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/rabbit"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled returns a Receiver whose queue "tasks" holds n messages, with ids that count from 0.
func filled(t *testing.T, n int) *rabbit.Receiver {
	t.Helper()
	broker := testbed.NewBroker(t)
	cfg := through(broker, broker.AMQPAddr)
	pool := openPool(t, cfg, 1)
	for i := range n {
		mustPublish(t, pool, rabbit.Publishing{ID: strconv.Itoa(i), RoutingKey: "tasks"})
	}
	return openReceiver(t, cfg)
}

func openReceiver(t *testing.T, cfg rabbit.Config) *rabbit.Receiver {
	t.Helper()
	receiver, err := rabbit.DialReceiver(t.Context(), cfg, "test")
	check(t, err)
	t.Cleanup(receiver.Close)
	return receiver
}

// expectLeft waits until "tasks" has as many messages ready as there are ids, and compares them.
func expectLeft(t *testing.T, receiver *rabbit.Receiver, ids ...string) {
	t.Helper()
	wait.Until(t, strconv.Itoa(len(ids))+" ready messages", func() bool {
		depth, err := receiver.Depth(t.Context(), "tasks")
		return err == nil && depth == len(ids)
	})
	reader, err := receiver.Open(t.Context(), "tasks")
	check(t, err)
	deliveries, err := reader.Take(t.Context(), len(ids))
	check(t, err)
	var left []string
	for _, d := range deliveries {
		left = append(left, d.ID)
	}
	if !slices.Equal(left, ids) {
		t.Errorf("the messages %v are left, want %v", left, ids)
	}
}

func TestOneReaderMixesGetsAndSubscriptionsAndAcksOnlyWhatItIsTold(t *testing.T) {
	t.Parallel()
	receiver, ctx := filled(t, 9), t.Context()
	reader, err := receiver.Open(ctx, "tasks")
	check(t, err)
	var taken []*rabbit.Delivery
	for range 3 {
		got, err := reader.Get(ctx)
		check(t, err)
		pushed := make(chan *rabbit.Delivery, 9)
		subscription, err := reader.Subscribe(ctx, 2, func(d *rabbit.Delivery) { pushed <- d })
		check(t, err)
		taken = append(taken, got, wait.Receive(t, "a delivery", pushed), wait.Receive(t, "another", pushed))
		check(t, subscription.Cancel(ctx))
	}
	check(t, rabbit.AckAll(taken[:3]))
	check(t, rabbit.AckAll(taken[4:]))
	check(t, reader.Close())
	expectLeft(t, receiver, "3")
}

func TestAckingOutOfOrderLeavesAnEarlierMessageAlone(t *testing.T) {
	t.Parallel()
	receiver := filled(t, 3)
	reader, err := receiver.Open(t.Context(), "tasks")
	check(t, err)
	taken, err := reader.Take(t.Context(), 3)
	check(t, err)
	check(t, taken[2].Ack())
	check(t, rabbit.AckAll(taken[1:2]))
	check(t, reader.Close())
	expectLeft(t, receiver, "0")
}

func TestWhatIsGivenBackIsReadyAtOnce(t *testing.T) {
	t.Parallel()
	receiver := filled(t, 1)
	for round := range 20 {
		reader, err := receiver.Open(t.Context(), "tasks")
		check(t, err)
		_, err = reader.Get(t.Context())
		check(t, err)
		check(t, reader.GiveBack())
		if depth, err := receiver.Depth(t.Context(), "tasks"); depth != 1 {
			t.Fatalf("round %d: %d messages are ready (%v)", round, depth, err)
		}
	}
}
