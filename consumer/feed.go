package consumer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/rabbit"
)

const (
	// paceInterval is how often a feed looks at the pace of its jobs.
	paceInterval = 50 * time.Millisecond
	// patrolInterval is how often it looks after its node and its suspects.
	patrolInterval = 5 * time.Second
	// unsubscribeDelay lets quick jobs be acked before a stop cancels the
	// subscription, which is what makes RabbitMQ apply every ack.
	unsubscribeDelay = 250 * time.Millisecond
)

// A feed brings one queue's messages to the inbox, for as long as one
// subscription lasts. Its jobs end with it.
type feed struct {
	*queue
	receiver *rabbit.Receiver
	hold     *hold
	// Each context is a child of the one before: jobs may be settled, may run, and may start.
	settling, running, starting context.Context

	// What workers have finished since the last look at the pace.
	done, busy, bytes atomic.Int64

	isolates bool        // the suspect queue can be used
	summoned atomic.Bool // the inbox holds a call to try the suspects

	// The inbox's mutex guards these.
	waiting int
	ranDry  bool
}

// A job is a delivery, or without one a call to try the feed's suspects.
type job struct {
	feed     *feed
	delivery *rabbit.Delivery
	share    share
}

// feedFrom consumes q until the subscription or ctx ends.
func (c *consumer) feedFrom(ctx context.Context, q *queue, receiver *rabbit.Receiver) error {
	q.metrics.subscriptions.Inc()
	if c.accepting.Err() != nil {
		<-ctx.Done()
		return nil
	}
	if err := receiver.EnsureQueue(ctx, q.name); err != nil {
		return err
	}
	reader, err := receiver.Open(ctx, q.name)
	if err != nil {
		return err
	}
	defer reader.Close()

	f := &feed{queue: q, receiver: receiver, hold: newHold(c.budget)}
	var patrol sync.WaitGroup
	defer patrol.Wait()
	settling, end := context.WithCancel(ctx)
	running, release := childUntil(settling, c.working)
	defer release()
	starting, release := childUntil(running, c.accepting)
	defer release()
	defer end() // First, so that a handler which the end interrupts leaves no copy beside its original.
	f.settling, f.running, f.starting = settling, running, starting

	if err := c.prepareSuspects(f); err != nil {
		return err
	}
	w := newWindow(c.cfg.Workers, int(c.cfg.Prefetch), c.budget)
	subscription, err := reader.Subscribe(ctx, w.size, func(d *rabbit.Delivery) {
		if share, fits := f.hold.admit(d); fits {
			c.inbox.put(job{f, d, share})
		}
	})
	if err != nil {
		return err
	}
	c.log.Info("consuming", zap.String("queue", q.name))
	q.subscribed.Store(true)
	defer q.subscribed.Store(false)
	defer q.metrics.prefetch.Set(0)
	defer c.inbox.recall(f)
	patrol.Go(func() { c.patrol(f) })

	if err := c.pace(f, subscription, w); err != nil {
		return err
	}
	return unsubscribe(ctx, receiver, subscription)
}

// childUntil returns a child of parent that also ends with other.
func childUntil(parent, other context.Context) (context.Context, func()) {
	child, cancel := context.WithCancel(parent)
	forget := context.AfterFunc(other, cancel)
	return child, func() {
		forget()
		cancel()
	}
}

// pace keeps the prefetch at what w asks for. It returns nil when the consumer stops.
func (c *consumer) pace(f *feed, subscription *rabbit.Subscription, w *window) error {
	ticks := time.NewTicker(paceInterval)
	defer ticks.Stop()
	f.metrics.prefetch.Set(float64(w.size))
	for last := time.Now(); ; {
		before := w.size
		var recall func() []*rabbit.Delivery
		select {
		case <-f.starting.Done():
			return nil
		case <-subscription.Done():
			return subscription.Err()
		case <-f.hold.overflow:
			w.overflowed(f.hold.largestSize())
		case <-ticks.C:
			now := time.Now()
			size := w.observe(c.usageOf(f, now.Sub(last)))
			if last = now; size == before {
				continue
			}
		}
		if w.size <= before {
			recall = func() []*rabbit.Delivery { return c.recall(f) }
		}
		c.log.Debug("changing the prefetch", zap.String("queue", f.name), zap.Int("from", before), zap.Int("to", w.size))
		if err := subscription.Resize(f.running, w.size, recall); err != nil {
			return err
		}
		f.metrics.prefetch.Set(float64(w.size))
	}
}

func (c *consumer) usageOf(f *feed, elapsed time.Duration) usage {
	return usage{
		elapsed: elapsed,
		done:    int(f.done.Swap(0)),
		busy:    time.Duration(f.busy.Swap(0)),
		bytes:   int(f.bytes.Swap(0)),
		dry:     c.inbox.wasDry(f),
	}
}

// recall takes back all deliveries of f that no worker has.
func (c *consumer) recall(f *feed) []*rabbit.Delivery {
	var deliveries []*rabbit.Delivery
	for _, j := range c.inbox.recall(f) {
		if j.delivery == nil {
			f.summoned.Store(false)
		} else {
			deliveries = append(deliveries, j.delivery)
		}
	}
	return append(deliveries, f.hold.reset()...)
}

// finished accounts for a job that took a worker the given time.
func (j *job) finished(took time.Duration) {
	j.feed.done.Add(1)
	j.feed.busy.Add(int64(took))
	j.feed.bytes.Add(int64(j.share.size))
}

// unsubscribe leaves new messages to other replicas while the last jobs finish.
func unsubscribe(ctx context.Context, receiver *rabbit.Receiver, subscription *rabbit.Subscription) error {
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(unsubscribeDelay):
	}
	if err := subscription.Cancel(ctx); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case <-receiver.Done():
		return errors.New("the connection ended")
	}
}

// patrol runs until no more jobs may start. A failure shows in the subscription too.
func (c *consumer) patrol(f *feed) {
	for {
		select {
		case <-f.starting.Done():
			return
		case <-time.After(patrolInterval):
		}
		if f.receiver.Probe(f.starting, f.name) == nil && f.isolates {
			_ = c.summon(f)
		}
	}
}
