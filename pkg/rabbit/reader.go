package rabbit

import (
	"context"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/pkg/message"
)

// A Delivery is a message that stays in its queue until it is acked.
type Delivery struct {
	message.Message
	Exchange   string
	RoutingKey string
	// Returns is how often the message has gone back to its queue unacked.
	// Only quorum queues count that.
	Returns int

	reader *Reader
	window *window // nil after a Get
	tag    uint64
}

// A Reader takes messages from one queue, by Get or by one Subscription at a
// time. Its deliveries may be acked from any goroutine.
type Reader struct {
	receiver *Receiver
	queue    string
	channel  *amqp.Channel
	closes   chan *amqp.Error

	subscription *Subscription // the latest
	opened       int           // windows so far; RabbitMQ would confuse two under one tag

	// During a Resize two windows deliver, and take turns by delivery tag.
	order struct {
		sync.Mutex
		changed sync.Cond
		last    uint64
	}

	// The library matches answers with calls by their order.
	calling sync.Mutex

	mu      sync.Mutex
	settled uint64 // deliveries acked or requeued
	highest uint64 // the highest tag among them
	holding bool
	held    []*Delivery // acks that wait for the end of a Resize
}

// Open returns a Reader for a queue.
func (r *Receiver) Open(ctx context.Context, queue string) (*Reader, error) {
	reader := &Reader{receiver: r, queue: queue, closes: make(chan *amqp.Error, 1)}
	reader.order.changed.L = &reader.order
	err := reader.call(ctx, func() (err error) {
		if reader.channel, err = r.conn.Channel(); err == nil {
			reader.channel.NotifyClose(reader.closes)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return reader, nil
}

// Get takes the next message. It returns nil if the queue has none ready.
func (r *Reader) Get(ctx context.Context) (*Delivery, error) {
	var got amqp.Delivery
	var found bool
	err := r.call(ctx, func() (err error) {
		got, found, err = r.channel.Get(r.queue, false)
		return err
	})
	if err != nil || !found {
		return nil, err
	}
	r.order.Lock()
	defer r.order.Unlock()
	r.order.last = got.DeliveryTag
	return r.deliveryOf(&got, nil), nil
}

// Close gives back, in order, every message that was not acked. If it returns
// nil, the broker has had all acks.
func (r *Reader) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if r.subscription != nil {
		// A busy RabbitMQ puts acks aside. A cancel applies them; a close would drop them.
		_ = r.subscription.Cancel(ctx)
	}
	if r.channel.IsClosed() {
		return explainRead(r.queue, amqp.ErrClosed)
	}
	return r.call(ctx, r.channel.Close)
}

func (r *Reader) call(ctx context.Context, call func() error) error {
	err := r.receiver.call(ctx, func() error {
		r.calling.Lock()
		defer r.calling.Unlock()
		return call()
	})
	if err != nil {
		return explainRead(r.queue, err)
	}
	return nil
}

func (r *Reader) deliveryOf(d *amqp.Delivery, through *window) *Delivery {
	delivery := &Delivery{
		Message: messageOf(d), Exchange: d.Exchange, RoutingKey: d.RoutingKey,
		reader: r, window: through, tag: d.DeliveryTag,
	}
	if d.Redelivered { // Otherwise the header is a leftover from another queue.
		delivery.Returns = delivery.Int("x-delivery-count")
	}
	return delivery
}

// Ack removes the message from its queue. Call it at most once. It does not
// wait for the broker, and fails only if the Reader has ended; the message then
// comes again. An ack never reaches a later connection.
func (d *Delivery) Ack() error {
	d.reader.mu.Lock()
	defer d.reader.mu.Unlock()
	return d.reader.ack(d)
}

// AckAll is Ack for each of the deliveries, which are in the order of their arrival.
func AckAll(deliveries []*Delivery) error {
	var failure error
	for len(deliveries) > 0 {
		first, n := deliveries[0], 1
		for n < len(deliveries) && deliveries[n].reader == first.reader && deliveries[n].tag == deliveries[n-1].tag+1 {
			n++
		}
		if err := first.reader.ackRun(deliveries[:n]); err != nil {
			failure = err
		}
		deliveries = deliveries[n:]
	}
	return failure
}

// ackRun acks deliveries with consecutive tags: in one frame, if no earlier one is open.
func (r *Reader) ackRun(run []*Delivery) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.holding && r.settled == r.highest && r.highest == run[0].tag-1 {
		for _, d := range run {
			r.settle(d)
		}
		return r.channel.Ack(run[len(run)-1].tag, true)
	}
	for _, d := range run {
		if err := r.ack(d); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) ack(d *Delivery) error {
	if r.holding {
		r.held = append(r.held, &Delivery{window: d.window, tag: d.tag}) // without the body
		return nil
	}
	r.settle(d)
	return r.channel.Ack(d.tag, false)
}

// unsettled counts the deliveries that are neither acked nor requeued.
func (r *Reader) unsettled() int {
	r.order.Lock()
	delivered := r.order.last
	r.order.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	return int(delivered) - int(r.settled)
}

func (r *Reader) settle(d *Delivery) {
	r.settled++
	r.highest = max(r.highest, d.tag)
	if d.window != nil {
		d.window.settled++
	}
}

// holdAcks keeps acks back until release is called.
func (r *Reader) holdAcks() (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holding = true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.holding = false
		for _, d := range r.held {
			_ = r.ack(d) // The subscription reports a closed channel.
		}
		r.held = nil
	}
}
