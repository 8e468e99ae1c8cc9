package rabbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// quietTime without a delivery suggests that a queue is empty.
	quietTime = 20 * time.Millisecond
	// longestHold bounds the wait for a window to become still.
	longestHold = 3 * time.Second
)

var errCancelled = errors.New("the broker cancelled the subscription, as it does when a queue is deleted or its consumer timeout passes")

// A Subscription has the broker push a queue's messages. Only one goroutine may
// call Resize, Cancel and its Reader's Close.
type Subscription struct {
	reader  *Reader
	deliver func(*Delivery)
	current *window
	life    context.Context
	end     context.CancelCauseFunc
}

// A window is one AMQP consumer, whose prefetch is fixed when it starts.
type window struct {
	tag      string
	prefetch int
	retired  atomic.Bool
	drained  chan struct{}
	received atomic.Int64
	settled  int64 // guarded by the Reader's mu
}

// Subscribe has deliver called for each message, in order, with at most prefetch
// of them unacked; 0 is no limit. While deliver blocks, messages pile up in
// memory.
func (r *Reader) Subscribe(ctx context.Context, prefetch int, deliver func(*Delivery)) (*Subscription, error) {
	s := &Subscription{reader: r, deliver: deliver}
	s.life, s.end = context.WithCancelCause(context.Background())
	if err := s.open(ctx, prefetch); err != nil {
		return nil, err
	}
	r.subscription = s
	return s, nil
}

// Done is closed when the broker has ended the subscription, or its Reader has ended.
func (s *Subscription) Done() <-chan struct{} { return s.life.Done() }

// Err says why Done is closed.
func (s *Subscription) Err() error { return context.Cause(s.life) }

// Cancel returns after the last call of deliver. Deliveries can still be acked.
func (s *Subscription) Cancel(ctx context.Context) error {
	if s.current.retired.Load() || s.life.Err() != nil {
		return s.Err()
	}
	defer s.reader.holdAcks()()
	s.awaitStill(ctx, s.current)
	return s.retire(ctx, s.current)
}

// Resize changes the prefetch. If recall is not nil, it is called once, when
// nothing is on its way, and the deliveries that it returns go back to the
// queue in order.
//
// A broker applies a prefetch only to a new consumer. That starts before the old
// one is cancelled, or an auto-delete queue would vanish. Acks are held back
// meanwhile: RabbitMQ would requeue what it was just sending to the old one.
func (s *Subscription) Resize(ctx context.Context, prefetch int, recall func() []*Delivery) error {
	defer s.reader.holdAcks()()
	old := s.current
	s.awaitStill(ctx, old)
	if err := s.open(ctx, prefetch); err != nil {
		return err
	}
	if err := s.retire(ctx, old); err != nil || recall == nil {
		return err
	}
	s.awaitStill(ctx, s.current)
	return s.reader.requeue(recall())
}

func (s *Subscription) open(ctx context.Context, prefetch int) error {
	s.reader.opened++
	w := &window{tag: "harelane-" + strconv.Itoa(s.reader.opened), prefetch: prefetch, drained: make(chan struct{})}
	s.current = w
	channel := s.reader.channel
	return s.reader.call(ctx, func() error {
		if err := channel.Qos(prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err := channel.Consume(s.reader.queue, w.tag, false, false, false, false, nil)
		if err == nil {
			go s.pump(w, deliveries)
		}
		return err
	})
}

func (s *Subscription) pump(w *window, deliveries <-chan amqp.Delivery) {
	defer close(w.drained)
	order := &s.reader.order
	for d := range deliveries {
		order.Lock()
		for d.DeliveryTag > order.last+1 && !s.reader.channel.IsClosed() {
			order.changed.Wait()
		}
		if d.DeliveryTag == order.last+1 { // Otherwise the closing channel has dropped an earlier one.
			s.deliver(s.reader.deliveryOf(&d, w))
			order.last++
		}
		order.Unlock()
		order.changed.Broadcast()
		w.received.Add(1)
	}
	order.Lock()
	order.changed.Broadcast()
	order.Unlock()
	switch {
	case w.retired.Load():
	case !s.reader.channel.IsClosed():
		s.end(fmt.Errorf("read %q: %w", s.reader.queue, errCancelled))
	default:
		s.end(explainRead(s.reader.queue, cmp.Or(<-s.reader.closes, amqp.ErrClosed)))
	}
}

func (s *Subscription) retire(ctx context.Context, w *window) error {
	w.retired.Store(true)
	return s.reader.call(ctx, func() error {
		if err := s.reader.channel.Cancel(w.tag, false); err != nil {
			return err
		}
		<-w.drained
		return nil
	})
}

// awaitStill returns when the broker has nothing more on its way to w: that is
// full, or the queue is empty. Acks must be on hold.
func (s *Subscription) awaitStill(ctx context.Context, w *window) {
	s.reader.mu.Lock()
	full := w.settled + int64(w.prefetch)
	s.reader.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, longestHold)
	defer cancel()
	wasEmpty := false
	for seen, seenAt := int64(-1), time.Now(); ctx.Err() == nil && s.life.Err() == nil; time.Sleep(time.Millisecond) {
		switch received := w.received.Load(); {
		case received >= full:
			return
		case received != seen:
			seen, seenAt, wasEmpty = received, time.Now(), false
		case time.Since(seenAt) < quietTime:
		case wasEmpty:
			return
		default: // What the queue has just given out gets another quietTime to arrive.
			empty, err := s.queueIsEmpty(ctx)
			seenAt, wasEmpty = time.Now(), empty || err != nil
		}
	}
}

// queueIsEmpty reports whether the queue has given out all that it had. RabbitMQ says
// "no messages, no consumers" of a queue that is slow to answer, but s is a consumer.
func (s *Subscription) queueIsEmpty(ctx context.Context) (bool, error) {
	ready, consumers, err := s.reader.receiver.Count(ctx, s.reader.queue)
	return ready == 0 && consumers > 0, err
}

func (r *Reader) requeue(deliveries []*Delivery) error {
	slices.SortFunc(deliveries, func(a, b *Delivery) int { return cmp.Compare(a.tag, b.tag) })
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range deliveries {
		r.settle(d)
		if err := r.channel.Nack(d.tag, false, true); err != nil {
			return explainRead(r.queue, err)
		}
	}
	return nil
}
