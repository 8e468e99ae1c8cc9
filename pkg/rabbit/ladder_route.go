package rabbit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/pkg/message"
)

const (
	// How long a link believes that a part of the ladder, or a destination, still exists.
	trustLadder      = time.Minute
	trustDestination = 2 * time.Second
	// A queue loses its leader for good only in a restart of the broker, which ends the link.
	trustLeader = 24 * time.Hour
	// slowAnswer is long enough to name a queue as the cause of a time-out.
	slowAnswer = time.Second
)

// routeThroughLadder declares f's whole way, and addresses f to its start.
// RabbitMQ would take minutes to notice a step that was declared late.
func (l *link) routeThroughLadder(ctx context.Context, f *flight) error {
	err := l.checkDestination(ctx, f.Exchange, f.RoutingKey)
	if errors.Is(err, ErrUnroutable) {
		f.fail(ErrUnroutable, nil)
		return nil
	}
	if err != nil {
		return refuse(f, err)
	}
	hops, err := l.declareWay(ctx, f.Publishing)
	if errors.As(err, new(leaderlessError)) {
		f.fail(ErrUnavailable, err)
		return nil
	}
	if err != nil {
		return refuse(f, err)
	}
	waiting := withoutLadder(&f.Message)
	waiting.Expiration = "" // It would cut the wait short.
	for _, h := range hops {
		waiting.SetHeader(viaPrefix+h.from, h.queue)
	}
	waiting.SetTime(message.HeaderDueAt, f.Due)
	if f.Exchange != "" {
		waiting.SetHeader(headerExchange, f.Exchange)
	}
	if key := waiting.Text(message.HeaderDeduplication); key != "" {
		// Destinations share the steps, and a key is meant to count once in each.
		waiting.SetHeader(message.HeaderDeduplication, f.scoped(key))
	}
	f.exchange, f.waiting, f.hops = ladderEntry, &waiting, len(hops)
	return nil
}

// declareWay returns p's hops, all declared. If declaring took so long that
// they would make p late, it looks for a shorter way, which shares most of them.
func (l *link) declareWay(ctx context.Context, p *Publishing) ([]hop, error) {
	for try := 1; ; try++ {
		hops := hopsFor(p, time.Until(p.Due))
		var total time.Duration
		for _, h := range slices.Backward(hops) { // RabbitMQ warns of a queue whose exchange comes later.
			total += h.ttl
			if err := l.prepareHop(ctx, h); err != nil {
				return nil, err
			}
		}
		if err := l.awaitSaved(ctx); err != nil {
			return nil, err
		}
		if total-max(time.Until(p.Due), 0) <= time.Second+shortestStep || try == 3 {
			return hops, nil
		}
	}
}

// checkDestination stands in for the broker's verdict, which would come only after the wait.
func (l *link) checkDestination(ctx context.Context, exchange, queue string) error {
	if exchange != "" {
		return l.declare(ctx, "to exchange "+exchange, trustDestination, func() error {
			return l.withChannel(func(channel *amqp.Channel) error {
				return channel.ExchangeDeclarePassive(exchange, amqp.ExchangeDirect, true, false, false, false, nil)
			})
		})
	}
	return l.declare(ctx, "to queue "+queue, trustDestination, func() error {
		if l.pool.owned[queue] {
			return l.ensureQueue(queue)
		}
		exists, err := l.queueExists(queue)
		if err == nil && !exists {
			return ErrUnroutable
		}
		return err
	})
}

// prepareHop declares h. Unless it fails, h's queue can take messages: a broker
// confirms only the first hop, and would keep silent about a later one.
func (l *link) prepareHop(ctx context.Context, h hop) error {
	began := time.Now()
	err := l.declare(ctx, "leader "+h.queue, trustLeader, func() error { return l.checkLeader(h.queue) })
	if errors.Is(err, context.DeadlineExceeded) && time.Since(began) > slowAnswer && l.isRabbitMQ() && l.overdue.Load() == 0 {
		return leaderlessError{h.queue} // The caller cannot wait for the verdict.
	}
	if err != nil {
		return err
	}
	return l.declare(ctx, "hop "+h.from+" "+h.queue, trustLadder, func() error { return l.declareHop(h) })
}

func (l *link) declareHop(h hop) error {
	exists, err := l.queueExists(h.queue)
	if err == nil && !exists {
		arguments := forwardingArguments(h.onward)
		arguments["x-message-ttl"] = h.ttl.Milliseconds()
		err = l.declareQueue(h.queue, arguments)
	}
	if err != nil {
		return err
	}
	err = l.withChannel(func(channel *amqp.Channel) error {
		exchange := message.DelayPrefix + h.from
		if err := channel.ExchangeDeclare(exchange, amqp.ExchangeHeaders, true, false, false, false, nil); err != nil {
			return err
		}
		return channel.QueueBind(h.queue, "", exchange, false, amqp.Table{"x-match": "all", viaPrefix + h.from: h.queue})
	})
	if err != nil {
		return fmt.Errorf("bind the queue %q: %w", h.queue, err)
	}
	return nil
}
