package consumer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"pgregory.net/rapid"

	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
)

// simulate feeds w a backlog of equal jobs for a time, and counts the changes of size.
func simulate(w *window, job time.Duration, size int, length time.Duration) (changes int) {
	const roundTrip = time.Millisecond
	progress := 0.0
	for range length / paceInterval {
		byWorkers, byWindow := float64(w.workers)/job.Seconds(), float64(w.size)/(job+roundTrip).Seconds()
		progress += min(byWorkers, byWindow) * paceInterval.Seconds()
		done := int(progress)
		progress -= float64(done)
		before := w.size
		latest := usage{elapsed: paceInterval, done: done, busy: time.Duration(done) * job, bytes: done * size, dry: byWindow <= byWorkers}
		if w.observe(latest) != before {
			changes++
		}
	}
	return changes
}

func TestWindowSettlesAtThePaceOfTheJobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		workers := rapid.IntRange(1, 200).Draw(t, "workers")
		w := newWindow(workers, 0, 1<<30)
		for range 3 {
			job := time.Microsecond << rapid.IntRange(0, 22).Draw(t, "job")
			simulate(w, job, 1000, 20*time.Second)
			if changes := simulate(w, job, 1000, time.Minute); changes > 0 {
				t.Fatalf("%d changes at a steady pace", changes)
			}
			ideal := min(workers*int(lookahead)/int(job), maxSpare)
			if w.size < workers || w.size < (workers+ideal)/3 || w.size > workers+workers/2+4*(ideal+1) {
				t.Fatalf("a window of %d for jobs of %s", w.size, job)
			}
		}
	})
}

func TestWindowKeepsWithinItsBudget(t *testing.T) {
	for _, fixed := range []int{0, 500} {
		w := newWindow(8, fixed, 40<<20)
		equal(t, "the window for 16 MiB", w.overflowed(16<<20), 2)
		equal(t, "changes", simulate(w, time.Millisecond, 16<<20, time.Minute), 0)
		equal(t, "the window for 100 MiB", w.overflowed(100<<20), 1)
		simulate(w, time.Microsecond, 1000, time.Minute)
		equal(t, "the window for small messages", w.size, map[int]int{0: 8 + maxSpare, 500: 500}[fixed])
	}
}

func TestSwingingPaceMakesNoSuspects(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWindow(8, 0, 1<<30)
		returns, head := map[int]int{}, 0
		for range 30 {
			for quick := rapid.IntRange(1, 3000).Draw(t, "quick jobs"); quick > 0; {
				done := min(quick, w.size)
				w.observe(usage{elapsed: paceInterval, done: done, busy: time.Microsecond, dry: true})
				quick, head = quick-done, head+done
			}
			held := w.size
			if simulate(w, time.Minute, 1000, 10*time.Second) == 0 {
				continue
			}
			for position := head + w.workers; position < head+held+w.size; position++ {
				if returns[position]++; returns[position] >= suspectAfter {
					t.Fatalf("message %d was given back %d times", position, suspectAfter)
				}
			}
			head += w.workers
		}
	})
}

func TestALateReplicaGetsWorkAtOnce(t *testing.T) {
	r := newRig(t)
	r.publish(numbered(60)...)
	halfSecondJob := func(ids *journal[string]) Handler {
		return func(_ context.Context, m *Message) error {
			ids.add(m.ID)
			time.Sleep(500 * time.Millisecond)
			return nil
		}
	}
	var early, late journal[string]
	var frozen atomic.Bool
	thaw := make(chan struct{})
	first := r.run(r.config(), func(ctx context.Context, m *Message) error {
		if frozen.Load() {
			return blocking(&early, thaw)(ctx, m)
		}
		return halfSecondJob(&early)(ctx, m)
	})
	defer close(thaw)
	early.await(t, 17)
	frozen.Store(true) // From here on, what the late replica gets does not depend on the machine's speed.
	if prefetch := first.metric(prefetchSeries); prefetch > 10 {
		t.Errorf("8 workers hold %v half-second jobs", prefetch)
	}
	r.run(r.config(), halfSecondJob(&late))
	wait.Until(t, "the late replica to take all but one window", func() bool { return len(early.all())+len(late.all()) >= 50 })
}

func TestJobsThatTurnSlowAreGivenBackInOrder(t *testing.T) {
	r := newRig(t)
	cfg := r.config()
	cfg.Workers = 1
	var seen journal[string]
	release := make(chan struct{})
	c := r.run(cfg, func(ctx context.Context, m *Message) error {
		if m.ContentType == "fast" {
			return nil
		}
		return blocking(&seen, release)(ctx, m)
	})
	fast := 0
	wait.Until(t, "the window to grow", func() bool {
		r.publish(slices.Repeat([]message.Message{{ContentType: "fast"}}, 300)...)
		fast += 300
		return c.metric(prefetchSeries) > 300
	})
	c.awaitOutcome("handled", fast) // So the window shrinks in one step.
	jobs := numbered(200)
	r.publish(jobs...)
	c.awaitMetric(prefetchSeries, 1)
	r.awaitDepth(tasks, len(jobs)-2) // One runs, and the new window holds one.
	close(release)
	equalLists(t, "ids", seen.await(t, len(jobs)), idsOf(jobs))
}

func TestChangingThePrefetchKeepsAnAutoDeleteQueue(t *testing.T) {
	r := newRig(t)
	_, err := r.Channel(t).QueueDeclare("brief", true, true, false, false, amqp.Table{"x-queue-type": "classic"})
	must(t, err)
	r.publishTo("brief", numbered(100)...)
	cfg := r.config()
	cfg.Queues = []string{"brief"}
	var seen journal[string]
	c := r.run(cfg, noting(&seen))
	wait.Until(t, "the window to grow", func() bool {
		r.publishTo("brief", numbered(10)...)
		return c.metric(`prefetch{queue="brief"}`) > 8
	})
	equal(t, "connections", c.metric(`connections_total{queue="brief"}`), 1)
}

func TestLargeMessagesShrinkTheWindowAndKeepTheirOrder(t *testing.T) {
	r := newRig(t)
	jobs := numbered(40)
	for i := range jobs {
		jobs[i].Body = make([]byte, 100_000)
	}
	r.publish(jobs...)
	cfg := r.config()
	cfg.Workers, cfg.Prefetch = 1, 30
	var seen journal[string]
	release := make(chan struct{})
	c := r.launch(cfg, func(ctx context.Context, cfg Config) error {
		must(t, cfg.complete())
		small := newConsumer(cfg, func(ctx context.Context, m *Message) error {
			equal(t, "the size of the body", len(m.Body), 100_000)
			return blocking(&seen, release)(ctx, m)
		})
		small.budget = 350_000
		return small.run(ctx)
	})
	c.awaitMetric(prefetchSeries, 3)
	close(release)
	equalLists(t, "ids", seen.await(t, len(jobs)), idsOf(jobs))
}

// BenchmarkPrefetch drains a backlog of instant jobs. Run it with -benchtime=500000x.
func BenchmarkPrefetch(b *testing.B) {
	for _, prefetch := range []Prefetch{0, 10, 100, 500, 2000, 10000} {
		name := strconv.Itoa(int(prefetch))
		if prefetch == 0 {
			name = "auto"
		}
		b.Run(name, func(b *testing.B) {
			drainBacklog(b, func(r *rig, done func(int)) {
				cfg := r.config()
				cfg.Prefetch = prefetch
				r.run(cfg, func(context.Context, *Message) error {
					done(1)
					return nil
				})
			})
		})
	}
}

// drainBacklog times a consumer, which start launches, over b.N messages of 256 bytes.
func drainBacklog(b *testing.B, start func(r *rig, done func(jobs int))) {
	r := newRig(b)
	jobs := make([]message.Message, b.N)
	body := fmt.Appendf(nil, "%256s", "job")
	for i := range jobs {
		jobs[i] = message.Message{ID: message.NewID(), Body: body}
	}
	r.publish(jobs...)
	var left atomic.Int64
	left.Store(int64(b.N))
	drained := make(chan struct{})
	b.ReportAllocs()
	b.ResetTimer()
	start(r, func(jobs int) {
		if left.Add(-int64(jobs)) == 0 {
			close(drained)
		}
	})
	<-drained
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}
