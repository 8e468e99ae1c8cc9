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
	minRest   = flag.Duration("rest", 0, "the least time that RabbitMQ gets after each operation")
)

const (
	steps   = 40
	workers = 4
)

// attempt is the pace of one run of a sequence.
type attempt struct {
	rest     time.Duration // after each operation, for the effects that no client can wait for
	patience time.Duration // for the brokers to come to the same state
}

// RabbitMQ's queues and channels race one another, the more so on a busy machine. So a difference
// counts only if the same seed shows one at every pace.
var attempts = []attempt{
	{0, time.Second},
	{5 * time.Millisecond, 2 * time.Second},
	{20 * time.Millisecond, 3 * time.Second},
	{100 * time.Millisecond, 10 * time.Second},
	{500 * time.Millisecond, 30 * time.Second},
}

func TestClientsSeeTheSameAsOnRabbitMQ(t *testing.T) {
	var next atomic.Int64
	for worker := range workers {
		t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
			t.Parallel()
			brokers := &pair{t: t, ours: newSide(t, testbed.NewBundled(t, broker.Config{}).Endpoint)}
			for n := next.Add(1) - 1; n < int64(*sequences) && !t.Failed(); n = next.Add(1) - 1 {
				brokers.check(uint64(int64(*first) + n))
			}
		})
	}
}

// pair is the two brokers of one worker.
type pair struct {
	t            *testing.T
	ours, theirs *side
}

func (p *pair) check(seed uint64) {
	var report string
	for i, pace := range attempts {
		if report = p.try(seed, pace); report == "" {
			if i > 0 {
				p.t.Logf("seed %d was the same at attempt %d", seed, i+1)
			}
			return
		}
		// What went wrong may have left something behind, so the next run gets a new vhost.
		if p.theirs != nil {
			p.theirs.hangUp()
			p.theirs = nil
		}
	}
	p.t.Errorf("seed %d:\n%s", seed, report)
}

// try counts a connection that RabbitMQ drops or leaves unanswered as a difference. From the bundled
// broker, it fails the test at once.
func (p *pair) try(seed uint64, pace attempt) (report string) {
	defer func() {
		switch lost := recover().(type) {
		case nil:
		case lostConnection:
			if report = lost.Error(); lost.side == p.ours {
				p.t.Fatalf("seed %d: %s", seed, report)
			}
			p.ours.reset()
		default:
			panic(lost)
		}
	}()
	if p.theirs == nil {
		p.theirs = newSide(p.t, rabbitmq.VHost(p.t))
	}
	report = compare(seed, pace, p.ours, p.theirs)
	p.ours.reset()
	p.theirs.reset()
	return report
}

// compare runs one sequence, and describes its first difference, if there is one.
func compare(seed uint64, pace attempt, ours, theirs *side) string {
	script := newScript(seed, ours)
	var transcript []string
	for range steps {
		op := script.next()
		ours.perform(op)
		theirs.perform(op)
		time.Sleep(max(pace.rest, *minRest))
		difference := converge(ours, theirs, script, pace.patience)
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
func converge(ours, theirs *side, script *script, patience time.Duration) string {
	deadline := time.Now().Add(patience)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 100*time.Millisecond) {
		late := time.Now().After(deadline) // Asked first, so that a stall is followed by one more look.
		queues := ours.findQueues()
		ours.poll(queues)
		theirs.poll(queues)
		difference := differ(ours.seen, theirs.seen, script.blur)
		if difference == "" && ours.unconfirmed() == 0 || script.diverged(ours.seen, theirs.seen) || late {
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
