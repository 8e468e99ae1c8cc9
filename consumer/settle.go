package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
)

const (
	replyTimeout = 5 * time.Second
	// A copy that the broker refuses is offered again this often.
	storeInterval = time.Second
	// A copy that the broker neither confirms nor refuses is reported after this long.
	storePatience = 30 * time.Second

	// Jobs of at most this many bytes, and this many jobs, wait for a confirm.
	asideBytes = 8 << 20
	asideJobs  = 256
)

// settle acks d, after sending its reply or storing its successor. If a stop or
// a lost connection comes between, it leaves d unacked and reports false.
func (c *consumer) settle(f *feed, d *rabbit.Delivery, r result) (settled bool) {
	switch {
	case r.err == nil:
		c.succeed(f, d, r.message)
		return true
	case errors.Is(r.err, errInterrupted):
		return false
	case errors.Is(r.err, errExpired):
		return c.bury(f, d, message.ReasonExpired, d.Attempt()-1, withLastError(r.err.Error(), d.Text(message.HeaderError)))
	}
	return c.fail(f, d, r.err)
}

// settleAside frees the worker from waiting for a confirm, so that many share one.
func (c *consumer) settleAside(j job, r result) {
	size := j.share.size
	if r.message != nil {
		size += len(r.message.reply)
	}
	weight := int64(min(max(size, asideBytes/asideJobs), asideBytes))
	if c.aside.Acquire(j.feed.running, weight) != nil {
		return
	}
	c.workers.Go(func() {
		defer c.aside.Release(weight)
		j.feed.hold.release(j.share) // It now counts here, and the ack will bring more.
		c.settle(j.feed, j.delivery, r)
	})
}

func (c *consumer) succeed(f *feed, d *rabbit.Delivery, m *Message) {
	if m.wantsReply {
		if len(m.reply) > maxReply {
			m.replyErr = errors.New("it is larger than 4 MiB")
		}
		if m.replyErr == nil {
			c.reply(f, d, d.Reply(m.reply, m.replyType))
		} else {
			c.logFor(f, d).Warn("the job is done, but its output cannot be sent back", zap.Error(m.replyErr))
		}
	}
	f.metrics.handled.Inc()
	_ = d.Ack() // If the connection is lost, the message comes again.
}

// fail replaces d with a copy that waits for the next attempt, or with a dead letter.
func (c *consumer) fail(f *feed, d *rabbit.Delivery, failure error) (settled bool) {
	attempt, reason := d.Attempt(), reasonOf(failure)
	wait, again := c.cfg.RetryDelays.after(attempt, failure)
	due := time.Now().Add(wait)
	switch {
	case isPermanent(failure):
		return c.bury(f, d, message.ReasonPermanent, attempt, reason)
	case !again:
		return c.bury(f, d, message.ReasonExhausted, attempt, reason)
	case d.Expired(due):
		return c.bury(f, d, message.ReasonExpired, attempt, withLastError("its ttl passes before the next attempt", reason))
	}
	err := c.replace(f.running, f, d, &rabbit.Publishing{Message: d.Retry(reason), RoutingKey: f.name, Due: due})
	if errors.Is(err, rabbit.ErrInvalid) {
		return c.bury(f, d, message.ReasonPermanent, attempt, withLastError(fmt.Sprintf("it cannot be retried (%v)", err), reason))
	}
	if err != nil {
		return false
	}
	f.metrics.retried.Inc()
	c.log.Warn("the attempt failed; trying again later", zap.String("queue", f.name), zap.String("id", d.ID),
		zap.Int("attempt", attempt), zap.Duration("wait", wait), zap.String("error", reason))
	return true
}

// bury replaces d with a dead letter.
func (c *consumer) bury(f *feed, d *rabbit.Delivery, reason message.Reason, attempts int, text string) (settled bool) {
	death := message.Death{Reason: reason, Error: text, Attempts: attempts, Queue: f.name, At: time.Now()}
	for {
		err := c.replace(f.running, f, d, &rabbit.Publishing{Message: d.Dead(death), RoutingKey: message.DeadQueue(f.name)})
		if err == nil {
			break
		}
		if !errors.Is(err, rabbit.ErrInvalid) {
			return false
		}
		// Another producer's headers can fill the one frame that AMQP has for them.
		name, found := largestHeader(d)
		if !found {
			c.stop(fmt.Errorf("the message %q cannot be stored as a dead letter: %w", d.ID, err))
			return false
		}
		delete(d.Headers, name)
		death.Error = fmt.Sprintf("%s (the header %q was left out to make room)", death.Error, name)
	}
	f.metrics.dead.Inc()
	c.logFor(f, d).Error("the message is now a dead letter",
		zap.String("reason", string(reason)), zap.Int("attempts", attempts), zap.String("error", death.Error))
	if d.ReplyTo != "" {
		c.reply(f, d, d.DeadReply(death))
	}
	return true
}

func largestHeader(d *rabbit.Delivery) (name string, found bool) {
	largest := -1
	for candidate, value := range d.Headers {
		if size := len(headerText(value)); size > largest {
			name, largest = candidate, size
		}
	}
	return name, largest >= 0
}

func withLastError(text, last string) string {
	if last == "" {
		return text
	}
	return text + "; last error: " + last
}

// replace acks d once the broker has confirmed its successor. It fails only if
// ctx ends, or with rabbit.ErrInvalid.
func (c *consumer) replace(ctx context.Context, f *feed, d *rabbit.Delivery, successor *rabbit.Publishing) error {
	silence := time.AfterFunc(storePatience, func() {
		c.logFor(f, d).Warn("still no confirm for a copy of the message; holding the message until it comes: check the broker, and that queue",
			zap.String("to", successor.RoutingKey))
	})
	defer silence.Stop()
	for refusals := 0; ; refusals++ {
		err := c.pool.Publish(ctx, successor)
		if err == nil {
			_ = d.Ack() // If the connection is lost, the message comes again.
			return nil
		}
		if ctx.Err() != nil || errors.Is(err, rabbit.ErrInvalid) {
			return err
		}
		if refusals == 0 {
			c.stuck.Add(1)
			defer c.stuck.Add(-1)
			c.logFor(f, d).Error("the broker refuses a copy of the message; holding the message until it takes it",
				zap.String("to", successor.RoutingKey), zap.Error(err))
		}
		select {
		case <-time.After(storeInterval):
		case <-f.starting.Done():
			return err
		}
	}
}

// reply is best effort: whoever asked may have left.
func (c *consumer) reply(f *feed, d *rabbit.Delivery, reply message.Message) {
	ctx, cancel := context.WithTimeout(f.running, replyTimeout)
	defer cancel()
	if err := c.pool.Publish(ctx, &rabbit.Publishing{Message: reply, RoutingKey: d.ReplyTo, Optional: true}); err != nil {
		c.logFor(f, d).Warn("the reply was not sent", zap.Error(err))
	}
}

func (c *consumer) logFor(f *feed, d *rabbit.Delivery) *zap.Logger {
	return c.log.With(zap.String("queue", f.name), zap.String("id", d.ID))
}
