package vhost

import (
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/queue"
)

const (
	// tendBudget is how many messages a queue expires or dead-letters before others get the lock.
	tendBudget = 1024
	// tendLoads is how many blocks a caller reads for a queue before its timer takes over, so that
	// a publisher is not kept feeding somebody else's backlog.
	tendLoads = 8
	// crowdedPause, in milliseconds, is how long dead-lettering yields to a disk that is behind.
	crowdedPause = 5
	// reloadPause, in milliseconds, is how long a queue rests after it could not read from disk.
	reloadPause = 1000
)

// noPlace is what a step of tending returns when it needs no message from disk.
var noPlace queue.Place

// touch has the queue tended before the lock is released.
func (q *liveQueue) touch() {
	if !q.touched {
		q.touched = true
		q.node.touched = append(q.node.touched, q)
	}
}

// tend does all that is due in the queue, reading from disk what that takes.
func (q *liveQueue) tend() {
	for loads := 0; !q.node.closed; loads++ {
		cold := q.step()
		if cold == noPlace || q.loading { // Whoever is loading goes on afterwards.
			return
		}
		if q.node.now < q.reloadAt || loads >= tendLoads && !q.overLimit() {
			q.wakeAt(max(q.reloadAt, q.node.now))
			return
		}
		q.loading = true
		_ = q.load(cold) // It is noted in the queue.
		q.loading = false
	}
}

// step does what can be done from memory, and returns the first message that it lacked.
func (q *liveQueue) step() (cold queue.Place) {
	if q.deleted {
		return q.windUp()
	}
	if q.quorum && q.overLimit() {
		q.dispatch(nil) // As in RabbitMQ, a waiting consumer gets what was requeued before the limit drops it.
	}
	for _, lacked := range [...]queue.Place{q.trim(), q.dispatch(nil), q.expire(), q.bury()} {
		if lacked != noPlace {
			return lacked
		}
	}
	q.deleteIfUnused()
	return noPlace
}

// deleteIfUnused applies x-expires, but only after the messages that are due have been dead-lettered.
func (q *liveQueue) deleteIfUnused() {
	if q.rules.Expires == queue.None || q.consumers.len() > 0 {
		return
	}
	now := q.node.now
	switch at := q.lastUsed + q.rules.Expires; {
	case now < at:
		q.wakeAt(at)
	case q.deadLettersHeld() > 0, q.timerAt != 0 && q.timerAt <= now: // The timer comes back to this.
	default:
		q.delete()
	}
}

// load reads a message from disk. It releases the lock meanwhile, so anything may have changed after it.
func (q *liveQueue) load(p queue.Place) error {
	n := q.node
	n.announce()
	lane, seq := p.Stored()
	err := lane.Load(seq)
	n.now = time.Now().UnixMilli()
	if err == nil {
		q.damage = nil
		return nil
	}
	if q.damage == nil {
		n.logger.Error("a queue cannot read its next message, and delivers nothing beyond it",
			zap.String("vhost", q.vhost.name), zap.String("queue", q.Name), zap.Error(err))
	}
	q.damage, q.reloadAt = err, n.now+reloadPause
	return refuse(Internal, "%s: %v", q.vhost.queueName(q.Name), err)
}

// push adds a message, and hands it to a waiting consumer before any limit can drop it.
func (q *liveQueue) push(m Message, priority int) {
	level := q.rules.Priority(priority)
	lane := q.messages.Lane(level)
	if lane == nil {
		lane = q.messages.AddLane(level, q.node.store.Lane(q.id<<8|uint64(level), q.durable))
	}
	lane.Push(m)
	q.counters.Published++
	q.lastBusy = q.node.now
	q.dispatch(m)
	q.trim()
	q.touch()
}

// full reports whether the queue refuses m.
func (q *liveQueue) full(m Message) bool {
	return q.rules.Overflow != queue.DropHead &&
		q.rules.Exceeded(q.messages.Ready()+1, q.messages.ReadyBytes()+int64(len(m.Body())))
}

func (q *liveQueue) overLimit() bool {
	return q.rules.Overflow == queue.DropHead && q.rules.Exceeded(q.messages.Ready(), q.messages.ReadyBytes())
}

// trim drops from the head until the queue is within its limits.
func (q *liveQueue) trim() (cold queue.Place) {
	for q.overLimit() {
		p, ok := q.messages.Head()
		if !ok {
			break
		}
		m := p.Message()
		if m == nil {
			return p
		}
		q.kill(p.Take(m), maxLen)
	}
	return noPlace
}

// dispatch delivers in turn to the consumers that have room. fresh, the message just pushed, is
// delivered even if its TTL is 0.
func (q *liveQueue) dispatch(fresh Message) (cold queue.Place) {
	for budget := tendBudget; q.messages.Ready() > 0; {
		c := q.nextConsumer()
		if c == nil {
			break
		}
		p, _ := q.messages.Head()
		m := p.Message()
		if m == nil {
			return p
		}
		if !q.expired(m) || fresh != nil && &fresh[0] == &m[0] {
			q.willing.rotate(c)
			c.deliver(p, m)
			continue
		}
		q.kill(p.Take(m), expired)
		if budget--; budget == 0 {
			q.wakeAt(q.node.now)
			break
		}
	}
	return noPlace
}

func (q *liveQueue) expired(m Message) bool {
	deadline := q.rules.Deadline(m)
	return deadline != queue.None && q.node.now >= deadline
}

// expire looks only at the head of each priority, so there is no timer per message.
func (q *liveQueue) expire() (cold queue.Place) {
	for budget := tendBudget; ; {
		before := budget
		for p := range q.messages.Heads() {
			if q.rules.MessageTTL == queue.None && !p.MayExpire() {
				continue
			}
			if q.deadLettersHeld() >= 4*tendBudget {
				return noPlace // bury sets the timer.
			}
			switch deadline, known := p.Deadline(&q.rules); {
			case !known:
				return p
			case deadline == queue.None:
			case q.node.now < deadline:
				q.wakeAt(deadline)
			default:
				m := p.Message()
				if m == nil {
					return p
				}
				q.kill(p.Take(m), expired)
				budget--
			}
		}
		if budget == before {
			return noPlace
		}
		if budget <= 0 {
			q.wakeAt(q.node.now)
			return noPlace
		}
	}
}

// wakeAt has the queue tended no later than at.
func (q *liveQueue) wakeAt(at int64) {
	if q.timerAt != 0 && q.timerAt <= at {
		return
	}
	q.timerAt = at
	delay := time.Duration(at-q.node.now) * time.Millisecond
	if q.timer != nil {
		q.timer.Reset(delay)
		return
	}
	q.timer = time.AfterFunc(delay, func() {
		q.node.lock()
		defer q.node.unlock()
		q.timerAt = 0
		q.touch()
	})
}

func (q *liveQueue) stopTimer() {
	if q.timer != nil {
		q.timer.Stop()
	}
}
