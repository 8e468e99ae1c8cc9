package vhost

import (
	"slices"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/queue"
)

// reason is why a message is dead-lettered, in x-death's words.
type reason uint8

const (
	rejected reason = iota
	expired
	maxLen
	deliveryLimit
)

func (r reason) String() string {
	return [...]string{"rejected", "expired", "maxlen", "delivery_limit"}[r]
}

// refusedPause, in milliseconds, is how long a dead letter that found no room waits for its next try.
const refusedPause = 500

// death is a message that stays in its queue's lane until its dead letter is placed.
type death struct {
	queue.Held
	reason reason
}

func (q *liveQueue) deadLettersHeld() int { return len(q.dying) + len(q.refused) }

// kill gives up a message. With a dead-letter exchange, bury sends it on.
func (q *liveQueue) kill(h queue.Held, why reason) {
	q.counters.countDeath(why)
	q.node.counters.countDeath(why)
	if !q.rules.DeadLetters {
		h.Remove()
		return
	}
	q.dying = append(q.dying, death{h, why})
	q.touch()
}

// bury moves dying messages to the dead-letter exchange. Each one's removal and its dead letters
// are in one batch of the log, so a crash neither loses nor doubles it.
func (q *liveQueue) bury() (cold queue.Place) {
	n := q.node
	for budget := tendBudget; q.hasDying(); budget-- {
		if n.store.Crowded() {
			q.wakeAt(n.now + crowdedPause)
			break
		}
		if budget == 0 {
			q.wakeAt(n.now)
			break
		}
		d := q.dying[0]
		m := d.Message()
		if m == nil {
			cold = d.Place
			break
		}
		q.dying = q.dying[1:]
		// A default limit must not be what loses a message.
		insist := q.rules.AtLeastOnce || d.reason == deliveryLimit && !q.rules.OwnLimit
		if q.deadLetter(m, d.reason, insist) {
			d.Remove()
			continue
		}
		if len(q.refused) == 0 {
			q.retryAt = n.now + refusedPause
		}
		q.refused = append(q.refused, d)
		if q.warning.due(n.now) {
			n.logger.Warn("dead letters wait in their queue: the dead-letter exchange leads to a full queue, to none, or in a cycle",
				zap.String("vhost", q.vhost.name), zap.String("queue", q.Name), zap.String("exchange", q.rules.DeadExchange))
		}
	}
	if len(q.dying) == 0 && len(q.refused) > 0 {
		q.wakeAt(q.retryAt)
	}
	return cold
}

// hasDying gives the refused another try once it is due and all others have had theirs. If they went
// first, a slow round would begin again and again, and never reach those behind it.
func (q *liveQueue) hasDying() bool {
	if len(q.dying) == 0 && q.node.now >= q.retryAt {
		q.dying, q.refused = q.refused, nil
	}
	return len(q.dying) > 0
}

// deadLetter publishes m's dead letter, and reports whether m may go. With insist, that is only
// when there is a target outside a cycle, and every such target has room.
func (q *liveQueue) deadLetter(m Message, why reason, insist bool) bool {
	if !q.rules.DeadLetters {
		return true
	}
	letter := q.newDeadLetter(m, why)
	history := letter.headers.Find(deathHeader)
	r := &q.node.route
	r.follow(q.vhost.exchanges[q.rules.DeadExchange], letter.message, letter.headers)
	r.queues = slices.DeleteFunc(r.queues, func(target *liveQueue) bool { return isCycle(history, target.Name) })
	full := func(target *liveQueue) bool { return target.full(letter.message) }
	if insist && (!r.found() || slices.ContainsFunc(r.queues, full)) {
		return false
	}
	for _, target := range r.queues {
		if !full(target) {
			target.push(letter.message, letter.priority)
		}
	}
	for _, c := range r.replies {
		c.reply(letter.message)
	}
	return true
}
