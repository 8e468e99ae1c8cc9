//go:build full

package durability

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/broker/amqpload"
	"github.com/harelane/harelane/internal/testbed/wait"
)

var timed = flag.Bool("timed", false, "also fail on figures of speed, which need a quiet machine")

const megabyte = 1_000_000

func expectSize(t *testing.T, what string, bytes, limit int64) {
	t.Helper()
	t.Logf("%s: %d MB", what, bytes/megabyte)
	if bytes >= limit*megabyte {
		t.Errorf("%s should be under %d MB", what, limit)
	}
}

func expectTime(t *testing.T, what string, took, limit time.Duration) {
	t.Helper()
	t.Logf("%s: %v", what, took.Round(time.Millisecond))
	if *timed && took > limit {
		t.Errorf("%s should take at most %v", what, limit)
	}
}

// rate runs work, which handles count messages, and returns how many that makes a second.
func rate(t *testing.T, what string, least float64, work func() (count int64, err error)) float64 {
	t.Helper()
	began := time.Now()
	count, err := work()
	must(t, err)
	perSecond := float64(count) / time.Since(began).Seconds()
	t.Logf("%s: %.0f a second", what, perSecond)
	if *timed && perSecond < least {
		t.Errorf("%s should reach %.0f a second", what, least)
	}
	return perSecond
}

func (p *program) folderSize(t *testing.T) (total int64) {
	entries, err := os.ReadDir(p.dir)
	must(t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // Or it has just been deleted.
			total += info.Size()
		}
	}
	return total
}

func TestBacklogTakesDiskAndNotMemory(t *testing.T) {
	for name, test := range map[string]struct {
		count, size int
		stalled     bool
		least       float64
	}{
		"ten million":      {count: 10_000_000, size: 256, least: 300_000},
		"stalled consumer": {count: 10_000_000, size: 256, stalled: true},
		"1 MiB each":       {count: 2500, size: 1 << 20},
		"1 MiB, stalled":   {count: 2500, size: 1 << 20, stalled: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newProgram(t, t.TempDir())
			b.start(t)
			load, ctx := target(b.Endpoint), t.Context()
			backlog := amqpload.Backlog{Queue: jobs, Count: test.count, Size: test.size}
			declare(t, b.Channel(t), jobs)
			if test.stalled {
				must(t, load.Stall(ctx, jobs))
			}
			rate(t, "queued", test.least, func() (int64, error) { return int64(test.count), load.Store(ctx, backlog) })
			expectSize(t, "peak RSS while queueing", b.PeakRSS(), 128)
			t.Logf("folder: %d MB", b.folderSize(t)/megabyte)

			b.Kill()
			expectTime(t, "from kill -9 to a login", b.start(t), 2*time.Second)
			flow, err := load.Prepare(ctx, amqpload.Flow{Publishers: 1, Unconfirmed: min(1000, 32<<20/test.size), Size: test.size})
			must(t, err)
			timer, cancel := context.WithTimeout(ctx, 3*time.Second)
			defer cancel()
			live := rate(t, "live", 0, func() (int64, error) { return flow.Run(timer.Done()) })
			rate(t, "drained in order", live/2, func() (int64, error) { return int64(test.count), load.Drain(ctx, backlog) })
			expectSize(t, "peak RSS while recovering and draining", b.PeakRSS(), 128)
			wait.Until(t, "the space to come back", func() bool { return b.folderSize(t) < 300*megabyte })
		})
	}
}

func TestOneUnackedMessageHoldsLittleDiskWhileMillionsPass(t *testing.T) {
	b := newProgram(t, t.TempDir())
	b.start(t)
	newProducer(t, b.Endpoint, 256).burst(1)
	holder := b.Channel(t)
	_, found, err := holder.Get(jobs, false)
	if must(t, err); !found {
		t.Fatal("the queue is empty")
	}

	load, passed := target(b.Endpoint), make(chan error, 1)
	go func() {
		// In rounds, so that what waits for the consumer is no great part of the folder.
		backlog := amqpload.Backlog{Queue: jobs, Count: 250_000, Size: 256}
		var err error
		for round := 0; round < 20 && err == nil; round++ {
			if err = load.Store(t.Context(), backlog); err == nil {
				err = load.Drain(t.Context(), backlog)
			}
		}
		passed <- err
	}()
	var largest int64
	for len(passed) == 0 {
		largest = max(largest, b.folderSize(t))
		time.Sleep(10 * time.Millisecond)
	}
	must(t, <-passed)
	expectSize(t, "largest folder while 5 million passed", largest, 512)
	must(t, holder.Close())
	consume(t, b.Endpoint, 0, 1, 256)
}

func TestTenThousandQueuesStartQuickly(t *testing.T) {
	const queues = 10_000
	b := newProgram(t, t.TempDir())
	b.start(t)
	ch := b.Channel(t)
	must(t, ch.Tx())
	for i := range queues {
		declare(t, ch, fmt.Sprint("queue-", i))
		must(t, ch.Publish("", fmt.Sprint("queue-", i), true, false, amqp091.Publishing{Body: []byte(body(i, 256))}))
	}
	must(t, ch.TxCommit())
	for _, from := range []string{"the log", "segments"} {
		b.Kill()
		expectTime(t, "start from "+from, b.start(t), 2*time.Second)
	}
	t.Logf("RSS: %d MB", b.RSS()/megabyte)
	ch = b.Channel(t)
	for i := range queues {
		got, _, err := ch.Get(fmt.Sprint("queue-", i), true)
		if must(t, err); string(got.Body) != body(i, 256) {
			t.Fatalf("queue %d holds %q", i, got.Body)
		}
	}
}

func TestEmptyBrokerStartsAtOnceAndIdlesSmall(t *testing.T) {
	b := newProgram(t, t.TempDir())
	expectTime(t, "from start to a login", b.start(t), 200*time.Millisecond)
	time.Sleep(10 * time.Second) // Idling is what is measured.
	expectSize(t, "idle RSS", b.RSS(), 30)
}
