package publisher_test

import (
	"cmp"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/publisher"
)

func TestShortDelayBehindALongOneIsOnTime(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	deliveries, arrivals := consume(t, channel, "tasks"), make(chan amqp.Delivery, 10)
	go func() {
		for d := range deliveries {
			d.Timestamp = time.Now()
			arrivals <- d
		}
	}()
	g.post("/publish?delay=4096", "long").expect(202)

	// A busy machine makes a message late now and then, and a fault every time.
	onTime := map[string]bool{}
	wait.Within(t, 2*wait.Patience, "each delay to be on time", func() bool {
		lateness := sendDelayed(g, arrivals)
		t.Log("late by", lateness)
		for query, late := range lateness {
			if late <= 1500*time.Millisecond {
				onTime[query] = true
			}
		}
		return len(onTime) == len(lateness)
	})
}

// sendDelayed sends messages with delays that overtake each other, and returns how late each came.
func sendDelayed(g *gateway, arrivals <-chan amqp.Delivery) map[string]time.Duration {
	type span struct{ earliest, latest time.Time }
	due := map[string]span{}
	for _, c := range []struct {
		query string
		delay time.Duration
	}{
		{"delay=3s", 3 * time.Second},
		{"delay=2s", 2 * time.Second},
		{"delay=0.3", 300 * time.Millisecond},
		{"delay=2s&priority=9&ttl=1h", 2 * time.Second},
	} {
		before := time.Now()
		id := g.post("/publish?"+c.query, c.query).expect(202).ID
		due[id] = span{before.Add(c.delay), time.Now().Add(c.delay)}
	}
	lateness := map[string]time.Duration{}
	for range len(due) {
		d := wait.Receive(g.t, "a delayed message", arrivals)
		span, ok := due[d.MessageId]
		if !ok || d.Timestamp.Before(span.earliest) {
			g.t.Fatalf("%s came at %s, and was due at %s", d.Body, d.Timestamp, span.earliest)
		}
		lateness[string(d.Body)] = d.Timestamp.Sub(span.latest)
		// A message that was due before it could be sent did not wait, and has no time at which it is due.
		m := message.Message{Headers: d.Headers}
		start := m.Time(message.HeaderExpiresAt).Add(-time.Hour)
		dueAt := cmp.Or(m.Time(message.HeaderDueAt), start)
		if d.Priority == 9 && (!dueAt.Equal(start) || start.Before(span.earliest.Add(-time.Second))) {
			g.t.Errorf("it is due at %s, and its ttl starts at %s", dueAt, start)
		}
	}
	return lateness
}

func TestDelayReachesAnyDestination(t *testing.T) {
	t.Parallel()
	longQueue, longKey := strings.Repeat("q", 255), strings.Repeat("k.", 127)+"k"
	g, channel := startPair(t, publisher.Config{Queues: []string{"b", "a.b", longQueue}})
	declare(t, channel, "bound", nil)
	check(t, channel.QueueBind("bound", longKey, "amq.direct", false, nil))

	// The shared key must not make them duplicates of each other on the shared steps.
	for _, queue := range []string{"a.b", "b", longQueue} {
		g.post("/publish?delay=500ms&queue="+url.QueryEscape(queue), "x", "Idempotency-Key", "k").expect(202)
	}
	g.post("/publish?delay=500ms&exchange=amq.direct&routing_key="+longKey, "x", "Idempotency-Key", "k").expect(202)
	for queue, key := range map[string]string{"b": "b", "a.b": "a.b", longQueue: longQueue, "bound": longKey} {
		if d := wait.Receive(t, "the message for "+queue, consume(t, channel, queue)); d.RoutingKey != key {
			t.Errorf("%.10s got a message with the routing key %q", queue, d.RoutingKey)
		}
	}
}

func TestDelayedRepeatIsStoredOnceWhateverTimeItHasLeft(t *testing.T) {
	t.Parallel()
	if testbed.OnRabbitMQ() {
		t.Skip("RabbitMQ delivers a repeat")
	}
	g, channel := startPair(t, publisher.Config{})
	// A repeat that waited for the broker has less time left, as these do.
	for _, delay := range []string{"1s", "300ms", "1ns"} {
		g.post("/publish?delay="+delay, "once", "Idempotency-Key", "k").expect(202)
	}
	g.post("/publish?delay=1s", "last", "Idempotency-Key", "k").expect(202)
	deliveries := consume(t, channel, "tasks")
	first, second := wait.Receive(t, "a message", deliveries), wait.Receive(t, "another", deliveries)
	if first.MessageId == second.MessageId {
		t.Errorf("%q came twice", first.Body)
	}
}

func TestUnroutableDelayedMessageIsKeptAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	check(t, channel.QueueBind("tasks", "bound", "amq.direct", false, nil))
	for status := 404; status == 404; { // One that is due before it is sent gets the broker's verdict.
		status = g.post("/publish?delay=500ms&exchange=amq.direct&routing_key=unbound", "kept").status
	}
	g.post("/publish?delay=500ms&exchange=amq.direct&routing_key=bound", "free").expect(202)
	deliveries := consume(t, channel, "tasks")
	if d := wait.Receive(t, "the message that is routed", deliveries); string(d.Body) != "free" {
		t.Errorf("got %q", d.Body)
	}
	if !testbed.OnRabbitMQ() { // It tries again only after minutes.
		check(t, channel.QueueBind("tasks", "unbound", "amq.direct", false, nil))
		wait.Receive(t, "the message that was kept", deliveries)
	}
}

func TestDelayedMessagesForAFullQueueHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	declare(t, channel, "full", amqp.Table{"x-max-length": int64(0), "x-overflow": "reject-publish"})
	for stuck := 0; stuck < 100; { // One that is due before it is sent goes straight to the queue, and is refused.
		stuck += g.post("/batch?delay=1s&queue=full", strings.Repeat("stuck\n", 100)).Accepted
		if t.Failed() {
			return
		}
	}
	g.post("/publish?delay=1s", "free").expect(202)
	wait.Receive(t, "the other queue's message", consume(t, channel, "tasks"))
}

func TestDelayedMessagesSurviveARestartOfEverything(t *testing.T) {
	t.Parallel()
	broker := testbed.NewOwnBroker(t)
	g := start(t, broker.Endpoint, publisher.Config{})
	const count = 100
	delay := 3 * time.Second
	if testbed.OnRabbitMQ() {
		delay = 16 * time.Second // It takes longer to restart.
	}
	due := time.Now().Add(delay)
	g.post("/batch?delay="+delay.String(), strings.Repeat("x\n", count)).expect(202)
	check(t, g.stop())
	broker.Restart()

	deliveries := consume(t, broker.Channel(t), "tasks")
	for seen := map[string]bool{}; len(seen) < count; {
		// What expires while RabbitMQ starts may be moved on only at its next try, three minutes later.
		seen[wait.ReceiveWithin(t, 5*wait.Patience, "a delayed message", deliveries).MessageId] = true
		if early := time.Until(due); early > 0 {
			t.Fatalf("a message came %s early", early)
		}
	}
}
