package amqp

import (
	"strings"
	"testing"

	"github.com/harelane/harelane/broker/internal/amqp/amqptest"
	"github.com/harelane/harelane/broker/internal/wire"
)

func TestTopicWildcardsMatchWholeWords(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	for _, test := range []struct {
		pattern, key string
		want         int
	}{
		{"a.*.c.#", "a.b.c", 1}, {"a.*.c.#", "a.b.c.d", 1}, {"a.*.c.#", "a.c", 0},
		{"a.*", "a.b", 1}, {"a.*", "a.b.c", 0}, {"a.*", "a", 0},
	} {
		queue := c.call(1, &wire.QueueDeclare{Exclusive: true}).(*wire.QueueDeclareOk).Queue
		c.call(1, &wire.QueueBind{Exchange: "amq.topic", RoutingKey: test.pattern})
		c.write(c.Message(1, wire.BasicPublish{Exchange: []byte("amq.topic"), RoutingKey: []byte(test.key)}, wire.Properties{}, nil))
		if got := c.depth(queue); got != test.want {
			t.Errorf("%q got %d copies of %q", test.pattern, got, test.key)
		}
	}
}

func lastDeath(t *testing.T, r amqptest.Received) wire.Table {
	t.Helper()
	deaths, _ := r.Properties.Headers.Decode()["x-death"].([]any)
	if len(deaths) == 0 {
		t.Fatalf("no x-death among %v", r.Properties.Headers.Decode())
	}
	return deaths[0].(wire.Table)
}

func TestNackAndRejectBothCountTowardsTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("dead", nil)
	c.declare("q", wire.Table{"x-queue-type": "quorum", "x-delivery-limit": 4, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	for _, requeue := range []func(tag uint64) wire.Method{
		func(tag uint64) wire.Method { return &wire.BasicNack{DeliveryTag: tag, Requeue: true} },
		func(tag uint64) wire.Method { return &wire.BasicReject{DeliveryTag: tag, Requeue: true} },
	} {
		c.write(c.message("q", "poison"))
		for returns := range 5 {
			got, r := c.get("q")
			if count, _ := r.Properties.Headers.Get("x-delivery-count"); returns > 0 && !wire.Equal(count, returns) {
				t.Fatalf("x-delivery-count is %v after %d returns", count, returns)
			}
			c.send(1, requeue(got.DeliveryTag))
		}
		if _, r := c.get("dead"); lastDeath(t, r)["reason"] != "delivery_limit" || c.depth("q") != 0 {
			t.Fatalf("died as %v", lastDeath(t, r))
		}
	}
}

func TestDeathsCountUpInTheBrokerAndStartAgainOnRepublishing(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("q", wire.Table{"x-dead-letter-exchange": ""})
	c.write(c.message("q", "x"))
	got, r := c.get("q")
	rejectAndExpect := func(want int) {
		t.Helper()
		c.send(1, &wire.BasicReject{DeliveryTag: got.DeliveryTag})
		if got, r = c.get("q"); !wire.Equal(lastDeath(t, r)["count"], want) {
			t.Fatalf("x-death is %v, want a count of %d", lastDeath(t, r), want)
		}
	}
	rejectAndExpect(1)
	rejectAndExpect(2)
	rejectAndExpect(3)
	c.write(c.Message(1, wire.BasicPublish{RoutingKey: []byte("q")}, r.Properties, r.Body))
	got, _ = c.get("q")
	rejectAndExpect(1)
}

func TestDirectReplyReachesItsRequester(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	requester, worker := b.connect(), b.connect()
	worker.declare("rpc", nil)
	requester.call(1, &wire.QueueDeclare{Queue: directReplyTo, Passive: true})
	requester.call(1, &wire.BasicConsume{Queue: directReplyTo, NoAck: true})
	ask := wire.Properties{Flags: wire.FlagReplyTo, ReplyTo: []byte(directReplyTo)}
	requester.write(requester.Message(1, wire.BasicPublish{RoutingKey: []byte("rpc")}, ask, nil))
	worker.call(1, &wire.BasicConsume{Queue: "rpc"})
	_, request := expect[*wire.BasicDeliver](worker)
	address := string(request.Properties.ReplyTo)
	if !strings.HasPrefix(address, directReplyTo+".") || worker.depth(address) != 0 {
		t.Fatalf("reply_to is %q", address)
	}
	worker.write(worker.message(address, "answer"))
	if _, r := expect[*wire.BasicDeliver](requester); string(r.Body) != "answer" {
		t.Fatalf("got %q", r.Body)
	}
	requester.call(0, &wire.ConnectionClose{})
	worker.send(1, &wire.QueueDeclare{Queue: address, Passive: true})
	worker.expectChannelClose(wire.NotFound, "no queue")
}

func TestACommitThatAFullQueueFailsStillReturnsItsUnroutableMessages(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("full", wire.Table{"x-max-length": int32(0), "x-overflow": "reject-publish"})
	c.call(1, &wire.TxSelect{})
	c.write(c.Message(1, wire.BasicPublish{RoutingKey: []byte("nowhere"), Mandatory: true}, wire.Properties{}, []byte("lost")))
	c.write(c.message("full", "refused"))
	c.send(1, &wire.TxCommit{})
	if _, r := expect[*wire.BasicReturn](c); string(r.Body) != "lost" {
		t.Fatalf("returned %q", r.Body)
	}
	c.expectChannelClose(wire.PreconditionFailed, "partial tx completion")
}
