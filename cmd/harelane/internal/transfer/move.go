// Package transfer brings messages into queues, and from one queue to another:
// publishing a file, listing and replaying dead letters, migrating a broker.
//
// A message is acked only after its copy was confirmed. Whenever a transfer is
// cut short, it may therefore have repeated some messages, and has lost none.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
)

const (
	// confirmTimeout rides out a broker's restart or a short alarm.
	confirmTimeout = time.Minute
	// batchBytes is roughly the memory that a transfer's bodies take.
	batchBytes = 16 << 20
	firstBatch = 4
)

// Progress is told of each further number of messages that are done.
type Progress func(n int)

// Route is the way from queues that From reads to those that To writes.
type Route struct {
	From *rabbit.Receiver
	To   *rabbit.Pool
}

// A sweep goes once over the head of a queue.
type sweep struct {
	queue  string
	count  int  // messages to look at; later arrivals stay, so a sweep always ends
	singly bool // fetch each message, where a subscription would do harm
}

// batches hands the sweep's messages to visit. What that does not ack goes back at the end.
func (r Route) batches(ctx context.Context, s sweep, visit func([]*rabbit.Delivery) error) (err error) {
	if s.count == 0 {
		return nil
	}
	reader, err := r.From.Open(ctx, s.queue)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, reader.GiveBack()) }()
	take := reader.Take
	if s.singly {
		take = func(ctx context.Context, n int) ([]*rabbit.Delivery, error) { return fetch(ctx, reader, n) }
	}
	for left, size := s.count, firstBatch; left > 0; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		batch, err := take(ctx, min(size, left))
		if err != nil || len(batch) == 0 {
			return err
		}
		left, size = left-len(batch), nextSize(batch)
		if err := visit(batch); err != nil {
			return err
		}
	}
	return nil
}

func fetch(ctx context.Context, reader *rabbit.Reader, n int) ([]*rabbit.Delivery, error) {
	var batch []*rabbit.Delivery
	for len(batch) < n {
		d, err := reader.Get(ctx)
		if d == nil {
			return batch, err
		}
		batch = append(batch, d)
	}
	return batch, nil
}

// A copier returns what to publish in a message's place, or nil to leave it.
type copier func(*rabbit.Delivery) (*rabbit.Publishing, error)

// move returns the number of messages moved. One that the target refuses for
// a fault of its own stays behind, and holds up no other.
func (r Route) move(ctx context.Context, s sweep, copyOf copier, progress Progress) (moved int, err error) {
	var refusals []error
	err = r.batches(ctx, s, func(batch []*rabbit.Delivery) error {
		confirmed, failures, err := r.forward(ctx, batch, copyOf)
		if err = cmp.Or(err, rabbit.AckAll(confirmed)); err != nil {
			return err
		}
		moved += len(confirmed)
		progress(len(batch))
		for _, failure := range failures {
			if !isOwnFault(failure) {
				return failure
			}
		}
		refusals = append(refusals, failures...)
		return nil
	})
	if err == nil && refusals != nil {
		err = fmt.Errorf("%d refused, which stay in %q; the first is %w", len(refusals), s.queue, refusals[0])
	}
	return moved, err
}

func isOwnFault(err error) bool {
	return errors.Is(err, rabbit.ErrInvalid) || errors.Is(err, rabbit.ErrUnroutable) || errors.Is(err, rabbit.ErrNoExchange)
}

// nextSize grows batches of small messages. AMQP can limit only their number, not their bytes.
func nextSize(last []*rabbit.Delivery) int {
	bytes := 1
	for i := range last {
		bytes += len(last[i].Body)
	}
	return max(1, min(4*len(last), rabbit.MaxTake, batchBytes/(bytes/len(last)+1)))
}

// forward publishes the copies of a batch, and returns the originals of those that are confirmed.
func (r Route) forward(ctx context.Context, batch []*rabbit.Delivery, copyOf copier) (confirmed []*rabbit.Delivery, failures []error, err error) {
	originals, copies := make([]*rabbit.Delivery, 0, len(batch)), make([]rabbit.Publishing, 0, len(batch))
	for _, d := range batch {
		publishing, err := copyOf(d)
		if err != nil {
			return nil, nil, err
		}
		if publishing != nil {
			originals, copies = append(originals, d), append(copies, *publishing)
		}
	}
	results := publishAll(ctx, r.To, copies)
	if results == nil {
		return originals, nil, nil
	}
	for i, d := range originals {
		if results[i] == nil {
			confirmed = append(confirmed, d)
		} else {
			failures = append(failures, fmt.Errorf("message %q: %w", d.ID, results[i]))
		}
	}
	return confirmed, failures, nil
}

// carried returns a message without what describes only its last trip through a
// broker. It has been accepted once, so none may drop it as a duplicate.
func carried(d *rabbit.Delivery) message.Message {
	for _, name := range []string{"x-delivery-count", "x-acquired-count", message.HeaderDeduplication} {
		delete(d.Headers, name)
	}
	return d.Message
}

// publishAll finishes its batch even if ctx ends meanwhile, so that an
// interrupt leaves no message in doubt. A second interrupt kills the process.
func publishAll(ctx context.Context, pool *rabbit.Pool, publishings []rabbit.Publishing) []error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmTimeout)
	defer cancel()
	return pool.PublishAll(ctx, publishings)
}
