//go:build peers

package differential

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

var (
	sequences = flag.Int("sequences", 200, "how many sequences to run")
	first     = flag.Int("first", 1, "the seed of the first sequence")
	patience  = flag.Duration("patience", 3*time.Second, "how long the brokers get to come to the same state")
)

const (
	steps   = 40
	workers = 4
	// RabbitMQ's queues and channels race one another, so a difference counts
	// only if the same seed shows one every time.
	attempts = 3
)

func TestClientsSeeTheSameAsOnRabbitMQ(t *testing.T) {
	var next, done, repeated atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d sequences of %d steps were the same, %d of them on a second or third run", done.Load(), steps, repeated.Load())
	})
	for worker := range workers {
		t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
			t.Parallel()
			ours := newSide(t, testbed.NewBundled(t, broker.Config{}).Endpoint)
			theirs := newSide(t, rabbitmq.VHost(t))
			for failures := 0; failures < 20; {
				n := next.Add(1) - 1
				if n >= int64(*sequences) {
					return
				}
				seed := uint64(int64(*first) + n)
				report := compare(seed, ours, theirs)
				for attempt := 1; report != "" && attempt < attempts; attempt++ {
					if report = compare(seed, ours, theirs); report == "" {
						repeated.Add(1)
					}
				}
				if report != "" {
					failures++
					t.Errorf("seed %d:\n%s", seed, report)
				} else {
					done.Add(1)
				}
			}
		})
	}
}

// compare runs one sequence, and describes its first difference, if there is one.
func compare(seed uint64, ours, theirs *side) string {
	defer ours.reset()
	defer theirs.reset()
	script := newScript(seed, ours)
	var transcript []string
	for range steps {
		op := script.next()
		ours.perform(op)
		theirs.perform(op)
		difference := converge(ours, theirs, script)
		if script.diverged(ours.seen, theirs.seen) {
			return ""
		}
		transcript = append(transcript, fmt.Sprintf("%v\n%s", op, ours.seen.brief()))
		if difference != "" {
			return strings.Join(transcript, "") + "DIFFERENCE after " + op.String() + "\n" + difference
		}
		script.learn(op)
	}
	return ""
}

// converge polls until both brokers have shown the same. Much of what an
// operation causes comes after its answer, and no method waits for it.
func converge(ours, theirs *side, script *script) string {
	deadline := time.Now().Add(*patience)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 100*time.Millisecond) {
		queues := ours.findQueues()
		ours.poll(queues)
		theirs.poll(queues)
		difference := differ(ours.seen, theirs.seen, script.blur)
		if difference == "" && ours.unconfirmed() == 0 || script.diverged(ours.seen, theirs.seen) || time.Now().After(deadline) {
			return difference
		}
		time.Sleep(pause)
	}
}

func differ(ours, theirs observations, blur func(string) string) string {
	both := maps.Clone(ours)
	maps.Copy(both, theirs)
	var report strings.Builder
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if !slices.EqualFunc(ours[key], theirs[key], func(a, b string) bool { return blur(a) == blur(b) }) {
			fmt.Fprintf(&report, "  %s\n    bundled:  %q\n    RabbitMQ: %q\n", key, ours[key], theirs[key])
		}
	}
	return report.String()
}
