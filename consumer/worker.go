package consumer

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
)

// maxBurst is the most lines that the log handler writes before their acks.
const maxBurst = 500

var (
	// errInterrupted ends an attempt without counting it.
	errInterrupted = errors.New("interrupted")
	errExpired     = errors.New("its ttl passed")
)

// work is one worker.
func (c *consumer) work() {
	var next [1]job
	for c.inbox.take(next[:]) > 0 {
		c.do(&next[0])
		next[0] = job{} // An idle worker keeps no body alive.
	}
}

func (c *consumer) do(j *job) {
	f, d := j.feed, j.delivery
	if d == nil {
		f.summoned.Store(false)
		c.trySuspects(f, nil)
		return
	}
	began := time.Now()
	if f.isSuspect(d) {
		f.hold.release(j.share)
		c.trySuspects(f, d)
		j.finished(time.Since(began))
		return
	}
	c.floor.RLock()
	result := c.attempt(f, d)
	c.floor.RUnlock()
	if result.err == nil && d.ReplyTo == "" {
		f.hold.release(j.share) // before the ack brings more
		c.settle(f, d, result)
	} else {
		c.settleAside(*j, result)
	}
	j.finished(time.Since(began))
}

// A result is what came of an attempt. Its message is nil if the handler was not called.
type result struct {
	message *Message
	err     error
}

// attempt gives d to the handler, when its turn has come.
func (c *consumer) attempt(f *feed, d *rabbit.Delivery) result {
	identify(d)
	// A message that has expired need not wait for its turn.
	if !expired(d) && !c.awaitTurn(f.starting) || f.starting.Err() != nil {
		return result{err: errInterrupted}
	}
	if expired(d) {
		return result{err: errExpired}
	}
	m := messageFor(f.name, d)
	err := c.call(f, m)
	if err != nil && f.running.Err() != nil {
		return result{err: errInterrupted}
	}
	c.breaker.record(d.ID, err)
	return result{m, err}
}

// identify gives an id to a message that has none. A hash would be the same at a
// redelivery, but also for two equal jobs, of which a target would then drop one.
func identify(d *rabbit.Delivery) {
	if d.ID == "" {
		d.ID = message.NewID()
	}
}

func expired(d *rabbit.Delivery) bool { return len(d.Headers) > 0 && d.Expired(time.Now()) }

// awaitTurn waits out an outage and the rate limit. It reports false if ctx ends first.
func (c *consumer) awaitTurn(ctx context.Context) bool {
	if c.limiter != nil && c.limiter.Wait(ctx) != nil {
		return false
	}
	waited, err := c.breaker.wait(ctx)
	if waited && err == nil && c.limiter != nil {
		err = c.limiter.Wait(ctx) // All workers resume at once.
	}
	return err == nil
}

func messageFor(queue string, d *rabbit.Delivery) *Message {
	m := &Message{
		ID: d.ID, Queue: queue, Attempt: d.Attempt(), ReceivedAt: d.Timestamp,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, CorrelationID: d.CorrelationID,
		Body: d.Body, wantsReply: d.ReplyTo != "",
	}
	if len(d.Headers) > 0 {
		m.Headers = d.Fresh().Headers
	}
	return m
}

// call runs the handler, within its time, and turns a panic into an error.
func (c *consumer) call(f *feed, m *Message) (err error) {
	began := time.Now()
	ctx, cancel := context.WithDeadline(f.running, began.Add(c.timeout))
	f.metrics.running.Inc()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			c.log.Error("the handler panicked", zap.String("id", m.ID), zap.String("error", reasonOf(err)), zap.ByteString("stack", debug.Stack()))
		}
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("not done within the HANDLER_TIMEOUT of %s: %w", c.timeout, err)
		}
		cancel()
		f.metrics.running.Dec()
		f.metrics.duration.Observe(time.Since(began).Seconds())
	}()
	return c.handler(ctx, m)
}

// printBursts is the log handler's only worker. It writes the lines of all the
// jobs that are waiting in one call, and then acks them together.
func (c *consumer) printBursts() {
	batch := make([]job, maxBurst)
	burst := make([]*rabbit.Delivery, 0, maxBurst)
	if c.limiter != nil {
		batch = batch[:1]
	}
	for n := c.inbox.take(batch); n > 0; n = c.inbox.take(batch) {
		for jobs := batch[:n]; len(jobs) > 0; {
			plain := 0
			for plain < len(jobs) && c.onlyNeedsPrinting(&jobs[plain]) {
				plain++
			}
			if plain > 0 {
				c.printBurst(jobs[:plain], burst)
			} else {
				c.do(&jobs[0])
			}
			jobs = jobs[max(plain, 1):]
		}
		clear(batch[:n])
	}
}

func (c *consumer) onlyNeedsPrinting(j *job) bool {
	d := j.delivery
	return c.limiter == nil && d != nil && d.ReplyTo == "" && !j.feed.isSuspect(d) && !expired(d)
}

func (c *consumer) printBurst(jobs []job, burst []*rabbit.Delivery) {
	if c.accepting.Err() != nil {
		return
	}
	began := time.Now()
	for _, j := range jobs {
		identify(j.delivery)
		c.printer.print(j.delivery.ID, j.feed.name, j.delivery.Body)
		burst = append(burst, j.delivery)
	}
	defer clear(burst)
	if err := c.printer.flush(); err != nil {
		c.stop(err)
		return
	}
	each := time.Since(began) / time.Duration(len(jobs))
	for i := range jobs {
		jobs[i].feed.metrics.handled.Inc()
		jobs[i].feed.metrics.duration.Observe(each.Seconds())
		jobs[i].finished(each)
		jobs[i].feed.hold.release(jobs[i].share) // before the acks bring more
	}
	_ = rabbit.AckAll(burst) // Those of an ended feed come again.
}

// printOne is the log handler for a message that needs more than a line. If it
// cannot print, the consumer stops, and the message is not to blame.
func (c *consumer) printOne(_ context.Context, m *Message) error {
	c.printer.print(m.ID, m.Queue, m.Body)
	if err := c.printer.flush(); err != nil {
		c.stop(err)
		return errInterrupted
	}
	return nil
}
