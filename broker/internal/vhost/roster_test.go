package vhost

import (
	"fmt"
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
