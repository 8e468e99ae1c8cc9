// Package processes_test runs the three services as real processes, on the broker that
// HARELANE_TEST_BROKER chooses. Only RABBIT_* settings tell the pair which one it is.
package processes_test

import (
	"testing"

	"github.com/harelane/harelane/e2e/internal/ledger"
	"github.com/harelane/harelane/e2e/internal/pair"
	"github.com/harelane/harelane/internal/testbed"
)

const (
	requestRate = 1500
	stride      = 150 // accepted requests between two kills
)

// rounds is lower on RabbitMQ, which takes seconds to start.
func rounds() int {
	if testbed.OnRabbitMQ() {
		return 2
	}
	return 4
}

func TestEveryAcceptedJobIsHandledWhicheverServiceIsKilled(t *testing.T) {
	t.Parallel()
	var book ledger.Ledger
	broker := testbed.NewBrokerProcess(t)
	publisher := pair.Publisher(t, broker.Env())
	consumer := pair.Consumer(t, broker.Env(), book.Printed)
	broker.MakeKillable()
	load := book.Start(t, ledger.Plan{
		URLs:  []string{publisher.URL},
		Rate:  requestRate,
		Kinds: []ledger.Kind{ledger.Plain, ledger.Plain, ledger.Keyed, ledger.Batched},
	})

	killBroker := func() {
		broker.Kill()
		broker.Start()
	}
	for range rounds() {
		for _, kill := range []func(){consumer.Restart, publisher.Restart, killBroker} {
			load.Advance(stride)
			kill()
		}
	}
	load.Advance(stride)
	load.Stop()

	t.Logf("requests: %+v", load.Take())
	book.Settle(t)
}

func TestNoRequestFailsWhileOnlyTheBrokerIsKilled(t *testing.T) {
	t.Parallel()
	var book ledger.Ledger
	broker := testbed.NewBrokerProcess(t)
	// Long enough for RabbitMQ to start on a busy machine.
	publisher := pair.Publisher(t, broker.Env("PUBLISH_TIMEOUT=2m"))
	pair.Consumer(t, broker.Env(), book.Printed)
	broker.MakeKillable()
	load := book.Start(t, ledger.Plan{URLs: []string{publisher.URL}, Rate: requestRate})

	for range rounds() {
		load.Advance(stride)
		broker.Kill()
		broker.Start()
	}
	load.Advance(stride)
	load.Stop()

	traffic := load.Take()
	t.Logf("requests: %+v", traffic)
	if len(traffic.Failed) > 0 {
		t.Errorf("failed requests by status: %v", traffic.Failed)
	}
	book.Settle(t)
}
