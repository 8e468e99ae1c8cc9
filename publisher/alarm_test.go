//go:build peers

package publisher_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/publisher"
)

func TestRabbitMQSizeLimitAndMemoryAlarm(t *testing.T) {
	t.Parallel()
	server := rabbitmq.Start(t, rabbitmq.Options{Config: []string{"max_message_size = 100000"}})
	g := start(t, server.Endpoint, publisher.Config{PoolSize: 1})

	inParallel(8, 200, func(n int) {
		if n%10 == 0 {
			g.post("/publish", strings.Repeat("x", 100_001)).expect(413, "100000")
		} else {
			g.post("/publish", "good").expect(202)
		}
	})
	if got := len(drain(t, server.Channel(t), "tasks")); got != 180 {
		t.Errorf("%d messages are stored, want each of the 180 good ones once", got)
	}

	must(server.Ctl("set_vm_memory_high_watermark", "absolute", "1"))
	// RabbitMQ tells only those who publish, and holds their message until the alarm clears.
	var felt atomic.Bool
	var held sync.WaitGroup
	held.Go(func() {
		for !felt.Load() && g.post("/publish", "x").status == 202 {
		}
	})
	g.awaitUnready("blocking")
	felt.Store(true)
	g.post("/publish", "x").expect(503, "memory", `"maybe_stored":false`)

	must(server.Ctl("set_vm_memory_high_watermark", "0.6"))
	held.Wait()
	g.awaitReadiness(200)
	g.post("/publish", "x").expect(202)
	if lost := g.metric("broker_connections_lost_total"); lost != 0 {
		t.Errorf("%v connections were lost", lost)
	}
}
