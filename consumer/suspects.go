package consumer

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
)

// A message that kills its consumer goes back to the queue together with all that
// were prefetched beside it, and the broker counts a return for each. So a high
// count makes a message only a suspect. It moves to the suspect queue, where its
// count starts anew; from there it is fetched singly, and runs while nothing else
// does. Returns to that queue are its own doing.
const (
	// suspectAfter is high enough that ordinary restarts seldom reach it.
	suspectAfter = 5
	poisonAfter  = 3
)

// An excuse counts the returns of one suspect that this process has survived.
type excuse struct {
	id      string
	returns int
}

func (f *feed) isSuspect(d *rabbit.Delivery) bool { return d.Returns >= suspectAfter && f.isolates }

// prepareSuspects puts any suspects that a killed replica left ahead of all other jobs.
func (c *consumer) prepareSuspects(f *feed) error {
	f.isolates = true
	err := c.summon(f)
	if rabbit.IsForbidden(err) {
		f.isolates = false
		c.log.Warn("a message that kills its consumer will not be set aside", zap.String("queue", f.name), zap.Error(err))
		return nil
	}
	return err
}

// summon calls a worker if the suspect queue has messages.
func (c *consumer) summon(f *feed) error {
	name := message.SuspectQueue(f.name)
	depth, err := f.receiver.Depth(f.starting, name)
	if errors.Is(err, rabbit.ErrNoQueue) {
		err = f.receiver.EnsureQueue(f.starting, name)
	}
	if depth > 0 && !f.summoned.Swap(true) {
		c.inbox.put(job{feed: f})
	}
	return err
}

// trySuspects waits for all other jobs to end, moves newcomer, if there is one,
// to the suspect queue, and empties that. A single worker thus keeps queue order.
func (c *consumer) trySuspects(f *feed, newcomer *rabbit.Delivery) {
	c.floor.Lock()
	defer c.floor.Unlock()
	if f.starting.Err() != nil {
		return
	}
	if newcomer != nil {
		identify(newcomer)
		if err := c.suspect(f, newcomer); errors.Is(err, rabbit.ErrInvalid) {
			c.settle(f, newcomer, c.attempt(f, newcomer))
		} else if err == nil {
			f.metrics.suspected.Inc()
			c.logFor(f, newcomer).Info("running the message alone, because it was often delivered and never settled", zap.Int("returns", newcomer.Returns))
		}
	}
	reader, err := f.receiver.Open(f.running, message.SuspectQueue(f.name))
	if err != nil {
		return // The subscription has ended too.
	}
	defer reader.Close()
	for f.starting.Err() == nil {
		d, err := reader.Get(f.running)
		if err != nil && f.running.Err() == nil {
			c.log.Warn("cannot fetch suspects", zap.Error(err))
		}
		if d == nil || !c.trySuspect(f, d) {
			return
		}
	}
}

func (c *consumer) trySuspect(f *feed, d *rabbit.Delivery) (settled bool) {
	if c.excuse.id != d.ID {
		c.excuse = excuse{id: d.ID}
	}
	if kills := d.Returns - c.excuse.returns; kills >= poisonAfter {
		return c.bury(f, d, message.ReasonPoison, d.Attempt()-1+kills, fmt.Sprintf("its consumer died %d times while running it alone", kills))
	}
	if c.settle(f, d, c.attempt(f, d)) {
		return true
	}
	// A stop or a lost connection is not the message's doing.
	if c.suspect(f, d) != nil {
		c.excuse.returns++
	}
	return false
}

// suspect replaces d with a copy in the suspect queue, which has no returns.
func (c *consumer) suspect(f *feed, d *rabbit.Delivery) error {
	return c.replace(f.settling, f, d, &rabbit.Publishing{Message: d.Copy(), RoutingKey: message.SuspectQueue(f.name)})
}
