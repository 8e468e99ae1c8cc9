package amqpload

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harelane/harelane/broker/internal/wire"
)

const (
	maxConsumers = 16 // connections; more queues than that share them

	// Publishers wait while consumers are this far behind, so a result is a
	// rate that the broker sustains.
	maxLagMessages = 20_000
	maxLagBytes    = 128 << 20

	maxPrefetch  = 2000 // RabbitMQ gives a quorum queue's consumer no more
	pollInterval = 200 * time.Microsecond
)

// Load is a flow whose queues are declared and whose connections are open.
type Load struct {
	flow       Flow
	publishers []*publisher
	consumers  []*consumer
	hangUp     context.CancelFunc

	due, acked atomic.Int64 // deliveries
}

// Prepare does all that a measurement should leave out. The load's
// connections last until ctx or its Run ends.
func (t Target) Prepare(ctx context.Context, flow Flow) (*Load, error) {
	l := &Load{flow: flow.withDefaults()}
	ctx, l.hangUp = context.WithCancel(ctx)
	if err := l.connect(ctx, t); err != nil {
		l.hangUp()
		return nil, err
	}
	return l, nil
}

func (l *Load) connect(ctx context.Context, t Target) error {
	f := l.flow
	if err := t.session(ctx, func(c *conn) error { return c.call(f.topology()...) }); err != nil {
		return err
	}
	if err := t.Fill(ctx, f.entrance(0), f.Backlog, f.Size); err != nil {
		return err
	}
	l.due.Store(int64(f.Backlog))

	messages := f.messages()
	var mode wire.Method = &wire.ConfirmSelect{}
	if f.Transactions {
		mode = &wire.TxSelect{}
	}
	for i := range f.Publishers {
		c, err := t.dial(ctx)
		if err != nil {
			return err
		}
		if err := c.call(mode); err != nil {
			return err
		}
		own := messages
		if f.Publishers >= len(messages) {
			own = messages[i%len(messages):][:1]
		}
		l.publishers = append(l.publishers, newPublisher(c, own, f.Unconfirmed))
	}

	for i := range min(f.Queues, maxConsumers) {
		c, err := t.dial(ctx)
		if err != nil {
			return err
		}
		if f.Get {
			l.consumers = append(l.consumers, &consumer{conn: c, get: &wire.BasicGet{Queue: f.queue(i)}})
			continue
		}
		methods := []wire.Method{&wire.BasicQos{PrefetchCount: uint16(min(maxPrefetch, l.maxLag()))}}
		for q := i; q < f.Queues; q += maxConsumers {
			methods = append(methods, &wire.BasicConsume{Queue: f.queue(q)})
		}
		if err := c.call(methods...); err != nil {
			return err
		}
		l.consumers = append(l.consumers, &consumer{conn: c})
	}
	return nil
}

func (l *Load) maxLag() int64 { return int64(max(1, min(maxLagMessages, maxLagBytes/l.flow.Size))) }

// Run publishes until stop is closed, waits for every message to be acked,
// hangs up, and returns the number of deliveries.
func (l *Load) Run(stop <-chan struct{}) (int64, error) {
	// The first failure ends the run: hanging up wakes all the others.
	ctx, fail := context.WithCancelCause(context.Background())
	context.AfterFunc(ctx, l.hangUp)
	var consuming, publishing sync.WaitGroup
	defer consuming.Wait()
	defer fail(nil)

	for _, c := range l.consumers {
		consuming.Go(func() { fail(fmt.Errorf("consume: %w", c.run(&l.acked))) })
	}
	grant := l.quota(ctx, stop)
	for _, p := range l.publishers {
		publish := p.confirming
		if l.flow.Transactions {
			publish = p.committing
		}
		publishing.Go(func() {
			if err := publish(grant); err != nil {
				fail(fmt.Errorf("publish: %w", err))
			}
		})
	}
	publishing.Wait()
	for l.acked.Load() < l.due.Load() && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}

	acked, due := l.acked.Load(), l.due.Load()
	if ctx.Err() != nil {
		return acked, fmt.Errorf("after %d of %d deliveries: %w", acked, due, context.Cause(ctx))
	}
	if acked != due {
		return acked, fmt.Errorf("%d deliveries came, and %d were due", acked, due)
	}
	return acked, nil
}

func (l *Load) quota(ctx context.Context, stop <-chan struct{}) quota {
	copies := l.flow.copies()
	limit := l.maxLag() + int64(l.flow.Backlog+l.flow.Publishers*l.flow.Unconfirmed*copies)
	return func(n int) int {
		for l.due.Load()-l.acked.Load() > limit && ctx.Err() == nil {
			time.Sleep(pollInterval)
		}
		select {
		case <-stop:
			return 0
		default:
			l.due.Add(int64(n * copies))
			return n
		}
	}
}

// ChurnConnections has each worker connect, open a channel and leave, over and
// over until stop is closed. It returns the number of connections.
func (t Target) ChurnConnections(ctx context.Context, workers int, stop <-chan struct{}) (int64, error) {
	return churn(workers, func(_ int, again func() bool) (err error) {
		for err == nil && again() {
			err = t.session(ctx, func(*conn) error { return nil })
		}
		return err
	}, stop)
}

// ChurnQueues has each worker declare and delete a durable quorum queue, over
// and over until stop is closed. It returns the number of queues.
func (t Target) ChurnQueues(ctx context.Context, workers int, stop <-chan struct{}) (int64, error) {
	return churn(workers, func(worker int, again func() bool) error {
		return t.session(ctx, func(c *conn) (err error) {
			for i := 0; err == nil && again(); i++ {
				name := fmt.Sprintf("churn-%d-%d", worker, i)
				err = c.call(quorumQueue(name, nil), &wire.QueueDelete{Queue: name})
			}
			return err
		})
	}, stop)
}

func churn(workers int, work func(worker int, again func() bool) error, stop <-chan struct{}) (int64, error) {
	var rounds atomic.Int64
	again := func() bool {
		select {
		case <-stop:
			return false
		default:
			rounds.Add(1)
			return true
		}
	}
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error { return work(worker, again) })
	}
	err := group.Wait()
	return rounds.Load(), err
}
