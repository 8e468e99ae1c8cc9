package vhost

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/wire"
)

func TestABacklogOnDiskExpiresInOrderAndNeverEarly(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("due", nil)
		b.declare("waiting", deadLettersTo("due", wire.Table{"x-message-ttl": int64(60_000)}))
		bodies := b.fill("waiting", 5*tendBudget)
		b.restart()
		time.Sleep(time.Minute)
		b.holds("due")
		time.Sleep(time.Second)
		b.holds("due", bodies...)
		b.holds("waiting")
	})
}

func TestALengthLimitDropsAHeadThatIsOnDisk(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("dropped", nil)
		b.declare("short", deadLettersTo("dropped", wire.Table{"x-max-length": int64(2)}))
		b.fill("short", 2)
		b.spill()
		b.send("short", "new", nil)
		b.holds("short", "1", "new")
		b.holds("dropped", "0")
	})
}

func TestADeadLetterWaitsUntilItsTargetExistsAndHasRoom(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", deadLettersTo("dead", wire.Table{
			"x-queue-type": "quorum", "x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once",
		}))
		b.fill("jobs", 2)
		b.consume("jobs", "c", nil)
		b.spill()
		b.settle(1, Reject)
		b.settle(2, Reject)
		time.Sleep(time.Second)
		if _, err := b.vhost.DeleteQueue(nil, "jobs", false, true); err == nil {
			b.Fatal("a queue whose dead letters wait counts as empty")
		}

		b.declare("dead", wire.Table{"x-max-length": int64(1), "x-overflow": "reject-publish"})
		time.Sleep(time.Second)
		b.holds("dead", "0")
		_, err := b.vhost.PurgeQueue(nil, "dead")
		b.ok(err)
		time.Sleep(time.Second)
		b.holds("dead", "1")
		if info, _ := b.vhost.Queue("jobs"); info.Ready+info.Unacked != 0 {
			b.Fatalf("the source still has %+v", info)
		}
	})
}

func TestTwoBacklogsShareAConnection(t *testing.T) {
	inBed(t, func(b *bed) {
		for _, name := range []string{"a", "b"} {
			b.declare(name, nil)
			for range 20 {
				b.send(name, strings.Repeat("x", outboxSize/2), nil)
			}
			b.consume(name, name, nil)
		}
		got := map[string]int{}
		for range 8 {
			events := b.events()
			if len(events) > 2 {
				b.Fatalf("%d messages waited for a client that was not reading", len(events))
			}
			for _, e := range events {
				got[e.ConsumerTag]++
			}
		}
		if got["a"] < 6 || got["b"] < 6 {
			b.Fatalf("one queue starved the other: %v", got)
		}
	})
}

func TestConsumersTakeTurnsByPriority(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", nil)
		b.session.Qos(2, false)
		b.consume("jobs", "low", nil)
		b.consume("jobs", "a", wire.Table{"x-priority": int32(5)})
		b.consume("jobs", "b", wire.Table{"x-priority": int32(5)})
		b.fill("jobs", 7)
		b.settle(2, Ack)
		var order []string
		for _, e := range b.events() {
			order = append(order, e.ConsumerTag)
		}
		if got := strings.Join(order, " "); got != "a b a b low low b" {
			b.Fatalf("delivered to %s", got)
		}
	})
}

func TestAnIdleQueueExpiresAndAHeldDeliveryTimesOut(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", wire.Table{"x-expires": int64(5000), "x-consumer-timeout": int64(60_000)})
		b.consume("jobs", "c", nil)
		b.fill("jobs", 1)
		b.events()
		time.Sleep(time.Minute)
		if events := b.events(); len(events) != 0 {
			b.Fatalf("early: %+v", events)
		}
		time.Sleep(time.Second)
		if events := b.events(); len(events) != 1 || events[0].Kind != Failed {
			b.Fatalf("no time-out: %+v", events)
		}
		b.session.Close()
		time.Sleep(4 * time.Second)
		b.holds("jobs", "0")
		time.Sleep(2 * time.Second)
		if _, ok := b.vhost.Queue("jobs"); ok {
			b.Fatal("the queue outlived x-expires")
		}
	})
}

func TestAPolicyAppliesToAFullQueueAndOutlivesARestart(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", nil)
		b.fill("jobs", 5)
		b.spill()
		for _, p := range []Policy{
			{Name: "cap", Pattern: "^jo", Definition: wire.Table{"max-length": int64(3)}},
			{Name: "cap", Pattern: "", Definition: wire.Table{"max-length": int64(2)}, Operator: true},
		} {
			_, err := b.vhost.PutPolicy(p)
			b.ok(err)
		}
		b.holds("jobs", "3", "4")
		b.restart()
		b.send("jobs", "5", nil)
		b.holds("jobs", "4", "5")
	})
}

func TestLargeHeadsOfSeveralPrioritiesAreReadOnceAndExpire(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("due", nil)
		b.declare("waiting", deadLettersTo("due", wire.Table{"x-max-priority": int64(2)}))
		for priority, ttl := range []string{"1000", "3600000", "3600000"} {
			props := wire.Properties{Flags: wire.FlagPriority | wire.FlagExpiration, Priority: uint8(priority), Expiration: []byte(ttl)}
			_, _, err := b.session.Publish([]Publishing{{RoutingKey: []byte("waiting"), Properties: props.Append(nil), Body: []byte(largerThanTheCache)}})
			b.ok(err)
		}
		b.spill()
		var reads atomic.Int64
		b.disk.SetFault(func(op disktest.Op, _ string) error {
			if op == disktest.Read && reads.Add(1) > 100 {
				return errors.New("the same messages are read over and over")
			}
			return nil
		})
		b.restart()
		time.Sleep(2 * time.Second)
		b.holds("due", largerThanTheCache)
	})
}

func TestAShutdownCostsAConsumerNothing(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("limited", wire.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(0)})
		_, err := b.vhost.DeclareQueue(b.client, QueueSpec{Name: "passing", Durable: true, AutoDelete: true})
		b.ok(err)
		for _, name := range []string{"limited", "passing"} {
			b.fill(name, 1)
			b.consume(name, name, nil)
		}
		b.restart()
		b.holds("limited", "0")
		b.holds("passing", "0")
	})
}
