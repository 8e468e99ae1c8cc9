//go:build full

package jobs_test

import (
	"encoding/json"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/harelane/harelane/e2e/internal/pair"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestAMillionDelayedMessagesSurviveARestartOfEverything(t *testing.T) {
	const total, batch, memoryBound = 1_000_000, 10_000, 128 << 20
	delay := 72 * time.Second // two steps of the ladder
	if testbed.OnRabbitMQ() {
		delay = 512 * time.Second // It takes far longer to store them.
	}
	var (
		mu                    sync.Mutex
		due                   [total / batch]time.Time
		seen                  = make([]bool, total)
		count, early, repeats int
	)
	printed := func(line string) {
		var job struct{ Body string }
		_ = json.Unmarshal([]byte(line), &job)
		n, err := strconv.Atoi(job.Body)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err != nil || n < 0 || n >= total:
			t.Errorf("the consumer printed %q", line)
		case seen[n]:
			repeats++
		default:
			seen[n] = true
			count++
			if time.Now().Before(due[n/batch]) {
				early++
			}
		}
	}
	arrived := func() int {
		mu.Lock()
		defer mu.Unlock()
		return count
	}
	broker := testbed.NewBrokerProcess(t)
	checkMemory := func(when string) {
		if broker.Bundled == nil {
			return
		}
		peak := broker.Bundled.PeakRSS()
		t.Logf("the broker's peak %s: %d MiB", when, peak>>20)
		if peak > memoryBound {
			t.Errorf("that is over its bound of %d MiB", memoryBound>>20)
		}
	}
	publisher := startPublisher(t, broker.Env())
	consumer := pair.Consumer(t, broker.Env(), printed)

	for i := range due {
		mu.Lock()
		due[i] = time.Now().Add(delay)
		mu.Unlock()
		accepted(t, publisher.URL+"/batch?delay="+delay.String(), lines(i*batch, batch), nil)
	}
	checkMemory("while storing")
	publisher.Kill()
	consumer.Kill()
	broker.Kill()
	t.Logf("killed everything with %d messages waiting", total-arrived())
	broker.Start()
	publisher.Start()
	consumer.Start()

	for before := arrived(); before < total; before = arrived() {
		if !wait.Poll(delay+5*wait.Patience, func() bool { return arrived() > before }) {
			t.Fatalf("only %d of %d messages arrived", before, total)
		}
	}
	checkMemory("after the restart")
	consumer.Stop()
	t.Logf("all %d arrived, the last %s after it was due; %d came twice", total, time.Since(due[len(due)-1]).Round(time.Second), repeats)
	if early > 0 {
		t.Errorf("%d messages came early", early)
	}
}
