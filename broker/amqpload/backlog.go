package amqpload

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/harelane/harelane/broker/internal/wire"
)

// Backlog is a run of messages in a queue that exists. Each body starts with
// its number, from 0, so that draining it proves the order.
type Backlog struct {
	Queue       string
	Count, Size int // Size is at least 8
}

// Store publishes the backlog, and returns when all of it is confirmed.
func (t Target) Store(ctx context.Context, b Backlog) error {
	ring := make([][]byte, max(1, min(1000, 32<<20/b.Size)))
	for i := range ring {
		ring[i] = encode("", b.Queue, wire.Properties{}, b.Size)
	}
	const frameHeader = 7
	bodyAt := len(encode("", b.Queue, wire.Properties{}, 0)) + frameHeader
	return t.session(ctx, func(c *conn) error {
		if err := c.call(&wire.ConfirmSelect{}); err != nil {
			return err
		}
		next := 0
		return newPublisher(c, ring, len(ring)).confirming(func(n int) int {
			n = min(n, b.Count-next)
			for end := next + n; next < end; next++ {
				binary.BigEndian.PutUint64(ring[next%len(ring)][bodyAt:], uint64(next))
			}
			return n
		})
	})
}

// Drain consumes and acks the backlog, and fails on a message out of order.
func (t Target) Drain(ctx context.Context, b Backlog) error {
	return t.session(ctx, func(c *conn) error {
		if err := c.call(&wire.BasicQos{PrefetchCount: maxPrefetch}, &wire.BasicConsume{Queue: b.Queue}); err != nil {
			return err
		}
		for taker := (&consumer{conn: c}); taker.finished < int64(b.Count); {
			frame, ok, err := c.in.Next()
			switch {
			case ok && frame.Type == wire.FrameBody && taker.missing == uint64(b.Size) &&
				binary.BigEndian.Uint64(frame.Payload) != uint64(taker.finished):
				err = fmt.Errorf("message %d came in the place of %d", binary.BigEndian.Uint64(frame.Payload), taker.finished)
			case ok:
				err = taker.take(frame)
			case err == nil:
				if err = c.flush(); err == nil {
					_, err = c.in.Fill()
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Stall subscribes to a queue without a prefetch limit, and then reads nothing
// until ctx ends.
func (t Target) Stall(ctx context.Context, queue string) error {
	c, err := t.dial(ctx)
	if err != nil {
		return err
	}
	return c.call(&wire.BasicConsume{Queue: queue})
}
