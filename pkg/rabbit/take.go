package rabbit

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// MaxTake is the most that RabbitMQ lets one consumer of a quorum queue hold.
const MaxTake = 2000

// returnTimeout bounds the wait for messages that may have expired, or gone to another consumer.
const returnTimeout = 3 * time.Second

// Take returns the next n messages, up to MaxTake, or fewer if the queue runs
// out. It is much faster than n calls of Get, and like them touches no further
// message. It subscribes and cancels, which is the end of an auto-delete queue.
func (r *Reader) Take(ctx context.Context, n int) ([]*Delivery, error) {
	taken := make([]*Delivery, 0, n)
	full := make(chan struct{})
	s, err := r.Subscribe(ctx, n, func(d *Delivery) {
		if taken = append(taken, d); len(taken) == n {
			close(full)
		}
	})
	if err == nil {
		err = s.awaitFull(ctx, full)
	}
	if err == nil {
		err = s.Cancel(ctx)
	}
	if err != nil {
		return nil, err
	}
	return taken, nil
}

// awaitFull also returns when the queue has nothing more to send.
func (s *Subscription) awaitFull(ctx context.Context, full <-chan struct{}) error {
	ticks := time.NewTicker(quietTime)
	defer ticks.Stop()
	for seen, seenAt := int64(0), time.Now(); ; {
		select {
		case <-full:
			return nil
		case <-s.Done():
			return s.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticks.C:
		}
		if received := s.current.received.Load(); received > seen {
			seen, seenAt = received, time.Now()
		} else if empty, err := s.queueIsEmpty(ctx); err != nil || empty {
			return err
		} else if time.Since(seenAt) > stallTimeout {
			return fmt.Errorf("%q holds messages but delivers none; stop its other consumers", s.reader.queue)
		}
	}
}

// GiveBack is Close for a command. RabbitMQ takes messages back only some time
// after a close, when the next command would already have found them missing, so
// this also waits a little for them to be ready again.
func (r *Reader) GiveBack() error {
	open := r.unsettled()
	if open == 0 {
		return r.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), returnTimeout)
	defer cancel()
	before, _ := r.receiver.Depth(ctx, r.queue)
	if err := r.Close(); err != nil {
		return err
	}
	for ; ; time.Sleep(time.Millisecond) {
		ready, err := r.receiver.Depth(ctx, r.queue)
		if err != nil || ready >= before+open {
			return nil
		}
	}
}

// SharesQueues reports whether other is on the same broker and virtual host,
// under whatever address. Its mark is an exclusive queue, which goes with r.
func (r *Receiver) SharesQueues(ctx context.Context, other *Receiver) (bool, error) {
	var mark amqp.Queue
	err := r.call(ctx, func() error {
		return r.conn.withChannel(func(channel *amqp.Channel) (err error) {
			mark, err = channel.QueueDeclare("", false, false, true, false, nil)
			return err
		})
	})
	if err != nil {
		return false, err
	}
	_, err = other.Depth(ctx, mark.Name)
	return replyCode(err) == amqp.ResourceLocked, nil
}
