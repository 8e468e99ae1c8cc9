package rabbit_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/rabbit"
)

func TestMessagesForAKeyThatLeadsNowhereAreKeptAndLetOtherKeysPass(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	cfg := through(broker, broker.AMQPAddr)
	pool := openPool(t, cfg, 1)
	check(t, pool.Connect(t.Context()))
	check(t, broker.Channel(t).QueueBind("tasks", "bound", "amq.direct", false, nil))
	to := func(key string) rabbit.Publishing {
		return rabbit.Publishing{ID: key, Exchange: "amq.direct", RoutingKey: key, Due: time.Now().Add(250 * time.Millisecond)}
	}
	kept := 0
	wait.Until(t, "more messages to wait than RabbitMQ would pass", func() bool {
		kept += 50
		for _, err := range pool.PublishAll(t.Context(), slices.Repeat([]rabbit.Publishing{to("mistyped")}, 50)) {
			if errors.Is(err, rabbit.ErrUnroutable) { // It was due before it was sent.
				kept--
			} else {
				check(t, err)
			}
		}
		return kept >= 50
	})
	management := broker.Management(t)
	wait.Until(t, "the broker to show them in the last queue", func() bool {
		queues, _ := management.ListQueuesIn(broker.VHost)
		for _, queue := range queues {
			if strings.HasPrefix(queue.Name, "harelane.delay.to-exchange.amq.direct.") {
				return queue.Messages == kept
			}
		}
		return false
	})
	mustPublish(t, pool, to("bound"))
	expectLeft(t, openReceiver(t, cfg), "bound")
}
