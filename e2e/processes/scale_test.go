//go:build full

package processes_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harelane/harelane/e2e/internal/ledger"
	"github.com/harelane/harelane/e2e/internal/pair"
	"github.com/harelane/harelane/internal/testbed"
)

func TestThroughputGrowsWithReplicasAndScalingDownLosesNothing(t *testing.T) {
	const jobTime, warmUp, window = 100 * time.Millisecond, 2 * time.Second, 5 * time.Second
	var (
		book ledger.Ledger
		done atomic.Int64
	)
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		time.Sleep(jobTime)
		book.Handled(r.Header.Get("webhook-id"), string(body))
		done.Add(1)
	}))
	t.Cleanup(target.Close)

	broker := testbed.NewBroker(t)
	publisher := pair.Publisher(t, broker.Env())
	load := book.Start(t, ledger.Plan{URLs: []string{publisher.URL}, Rate: 500, Kinds: []ledger.Kind{ledger.Batched}})
	load.Advance(600) // 12,000 jobs outlast the measurements
	load.Stop()

	var consumers []pair.Service
	var single float64
	for _, replicas := range []int{1, 2, 4, 8} {
		for len(consumers) < replicas {
			consumers = append(consumers, pair.Consumer(t, broker.Env("WEBHOOK_URL="+target.URL), nil))
		}
		time.Sleep(warmUp)
		before, began := done.Load(), time.Now()
		time.Sleep(window)
		speed := float64(done.Load()-before) / time.Since(began).Seconds()
		if replicas == 1 {
			single = speed
		}
		share := speed / (single * float64(replicas))
		t.Logf("%d replicas: %.0f jobs/s, %.0f%% of linear", replicas, speed, 100*share)
		if share < 0.9 {
			t.Errorf("%d replicas are not within 10%% of linear", replicas)
		}
	}

	if book.Totals().Missing == 0 {
		t.Fatal("the backlog ran out before scaling down")
	}
	for _, consumer := range consumers[2:] {
		if status := consumer.Stop(); status != 0 {
			t.Errorf("a replica exited with status %d", status)
		}
	}
	if totals := book.Settle(t); totals.Duplicates > 0 {
		t.Errorf("scaling down ran %d jobs twice", totals.Duplicates)
	}
}
