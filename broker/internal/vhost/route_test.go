package vhost

import (
	"fmt"
	"slices"
	"testing"

	"github.com/harelane/harelane/broker/internal/wire"
)

func TestRepeatedKeysMultiplyNeitherMessagesNorMemory(t *testing.T) {
	inBed(t, func(b *bed) {
		const queues = 20
		for _, source := range []string{"amq.fanout", "amq.headers", "amq.direct", "amq.topic"} {
			for i := range queues {
				name := fmt.Sprint(source[len("amq."):], i)
				b.declare(name, nil)
				b.ok(b.vhost.Bind(nil, Binding{Source: source, Destination: name, Key: "k"}))
			}
			props := wire.Properties{Flags: wire.FlagHeaders, Headers: wire.Table{"CC": slices.Repeat([]any{"k"}, 1000)}.Encode()}
			_, _, err := b.session.Publish([]Publishing{{Exchange: []byte(source), Properties: props.Append(nil)}})
			b.ok(err)
		}
		if ready, kept := b.node.Status().Ready, cap(b.node.route.matches); ready != 4*queues || kept > 4*queues {
			b.Errorf("%d messages were stored, by way of %d matches", ready, kept)
		}

		_, err := b.session.Consume(ConsumeSpec{Queue: replyQueue, NoAck: true})
		b.ok(err)
		b.send(b.session.replyName, "answer", wire.Table{"CC": []any{b.session.replyName}})
		if events := b.events(); len(events) != 1 {
			b.Errorf("one reply came %d times", len(events))
		}
	})
}
