package vhost

import (
	"fmt"
	"slices"
	"testing"

	"github.com/harelane/harelane/broker/internal/wire"
)

// A cost that grew with the square of their number would take minutes.
func TestACrowdOfConsumersLeavesQuicklyAndTheNextInLineTakesOver(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", wire.Table{"x-single-active-consumer": true})
		crowd := b.client.Open(2)
		for i := range 200_000 {
			_, err := crowd.Consume(ConsumeSpec{Queue: "jobs", Tag: fmt.Sprint(i)})
			b.ok(err)
		}
		b.consume("jobs", "low", wire.Table{"x-priority": int64(-1)})
		b.consume("jobs", "next", nil)
		b.consume("jobs", "later", nil)
		crowd.Close()
		b.fill("jobs", 1)
		if events := b.events(); len(events) != 1 || events[0].ConsumerTag != "next" {
			b.Fatalf("got %+v", events)
		}
	})
}

func TestAHigherPriorityTakesOverAQuorumQueueOnceTheActiveConsumerHoldsNothing(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", wire.Table{"x-single-active-consumer": true, "x-queue-type": "quorum"})
		b.consume("jobs", "idle", nil)
		b.consume("jobs", "low", wire.Table{"x-priority": int64(1)})
		b.fill("jobs", 2)
		b.deliversTo("low", "low")

		b.consume("jobs", "high", wire.Table{"x-priority": int64(2)})
		b.fill("jobs", 1)
		b.settle(1, Ack)
		b.deliversTo()
		b.settle(2, Requeue)
		b.deliversTo("high", "high")

		b.consume("jobs", "fleeting", wire.Table{"x-priority": int64(3)})
		b.fill("jobs", 1)
		b.deliversTo()
		b.session.Cancel("fleeting")
		b.deliversTo("high")
	})
}

func TestTheActiveConsumerOfAClassicQueueStaysWhateverItsPriority(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", wire.Table{"x-single-active-consumer": true})
		b.consume("jobs", "low", nil)
		b.consume("jobs", "high", wire.Table{"x-priority": int64(1)})
		b.fill("jobs", 1)
		b.deliversTo("low")
	})
}

// deliversTo checks whom the deliveries since the last look went to.
func (b *bed) deliversTo(want ...string) {
	b.Helper()
	var got []string
	for _, e := range b.events() {
		got = append(got, e.ConsumerTag)
	}
	if !slices.Equal(got, want) {
		b.Fatalf("delivered to %q, want %q", got, want)
	}
}
