package vhost

import (
	"testing"
	"time"

	"github.com/harelane/harelane/broker/internal/wire"
)

func atLeastOnce() wire.Table {
	return wire.Table{"x-queue-type": "quorum", "x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once"}
}

func TestACycleDropsNoDeadLetterThatMustBeKept(t *testing.T) {
	inBed(t, func(b *bed) {
		expiring := atLeastOnce()
		expiring["x-message-ttl"] = int64(100)
		b.declare("expiring", deadLettersTo("expiring", expiring))
		b.send("expiring", "kept", nil)

		b.declare("failing", deadLettersTo("failing", wire.Table{"x-queue-type": "quorum"}))
		b.send("failing", "kept", nil)
		b.consume("failing", "c", nil)
		for events := b.events(); len(events) > 0; events = b.events() {
			b.settle(events[0].Tag, Requeue)
		}

		time.Sleep(time.Second)
		for _, info := range b.vhost.Queues() {
			if info.Unacked != 1 {
				b.Errorf("%s holds %d dead letters", info.Name, info.Unacked)
			}
		}
	})
}
