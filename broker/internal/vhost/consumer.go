package vhost

import (
	"cmp"
	"container/list"
	"crypto/rand"

	"github.com/harelane/harelane/broker/internal/queue"
	"github.com/harelane/harelane/broker/internal/wire"
)

// ConsumeSpec is a subscription as it is asked for.
type ConsumeSpec struct {
	Queue, Tag       string
	NoAck, Exclusive bool
	Args             wire.Table
}

type consumer struct {
	ConsumeSpec
	session  *Session
	queue    *liveQueue // nil for direct reply-to
	priority int64
	prefetch int
	unacked  int
	removed  bool

	listed         *list.Element // in its queue's roster
	starved        bool          // it is in its client's list
	previous, next *consumer
}

// Consume subscribes to a queue. An empty Tag asks for a generated one.
func (s *Session) Consume(spec ConsumeSpec) (tag string, err error) {
	s.node.lock()
	defer s.node.unlock()
	if err := s.checkOpen(); err != nil {
		return "", err
	}
	if spec.Tag == "" {
		spec.Tag = "amq.ctag-" + rand.Text()
	}
	if s.consumers[spec.Tag] != nil {
		return "", refuse(NotAllowed, "attempt to reuse consumer tag '%s'", spec.Tag)
	}
	c := &consumer{ConsumeSpec: spec, session: s, prefetch: s.prefetch}
	if spec.Queue == replyQueue {
		err = c.joinReplies()
	} else {
		err = c.joinQueue()
	}
	if err != nil {
		return "", err
	}
	s.consumers[c.Tag] = c
	return c.Tag, nil
}

func (c *consumer) joinQueue() error {
	v := c.session.client.vhost
	q, err := v.findQueue(c.session.client, c.Queue)
	if err != nil {
		return err
	}
	if priority, ok := c.Args["x-priority"]; ok {
		if c.priority, ok = wire.Int(priority); !ok {
			return refuse(PreconditionFailed, "invalid arg 'x-priority' for %s: expected an integer", v.queueName(q.Name))
		}
	}
	if c.Exclusive && q.rules.SingleActive || q.consumers.len() > 0 && (c.Exclusive || q.consumers.first().Exclusive) {
		return refuse(AccessRefused, "%s in exclusive use", v.queueName(q.Name))
	}
	c.queue = q
	q.consumers.add(c)
	if q.rules.SingleActive && (q.active == nil || q.quorum && c.priority > cmp.Or(q.heir, q.active).priority) {
		q.elect(c)
	}
	c.offer()
	return nil
}

// Cancel ends a subscription. What it holds stays unacknowledged.
func (s *Session) Cancel(tag string) {
	s.node.lock()
	defer s.node.unlock()
	if c := s.consumers[tag]; c != nil {
		c.remove()
	}
}

func (c *consumer) remove() {
	c.removed = true
	delete(c.session.consumers, c.Tag)
	q := c.queue
	if q == nil {
		c.leaveReplies()
		return
	}
	q.willing.remove(c)
	q.consumers.remove(c)
	q.lastUsed = q.node.now
	q.touch()
	switch {
	case q.consumers.len() == 0:
		if q.active, q.heir = nil, nil; q.AutoDelete && !q.node.stopping {
			q.delete()
		}
	case (q.active == c || q.heir == c) && !q.deleted:
		q.elect(q.consumers.foremost())
	}
}

// elect makes c the single active consumer, if it outranks the present one. That one gets
// nothing more, but stays active until it has settled what it holds, which keeps the order.
func (q *liveQueue) elect(c *consumer) {
	q.heir = nil
	switch present := q.active; {
	case present == nil || present.removed:
		q.active = c
	case c.priority <= present.priority:
	case present.unacked > 0:
		q.willing.remove(present)
		q.heir = c
	default:
		q.willing.remove(present)
		q.active = c
	}
	q.active.offer()
}

func (c *consumer) isActive() bool { return c.queue.active == nil || c.queue.active == c }

// offer puts the consumer in line for messages. nextConsumer takes it out again if it has no room.
func (c *consumer) offer() {
	if c.next != nil || c.removed || c.starved || c.queue == nil || !c.isActive() || c.queue.heir != nil {
		return
	}
	c.queue.willing.add(c)
	c.queue.touch()
}

// nextConsumer returns whose turn it is. Those without room leave the line until they are offered
// again, so that a delivery costs the same however many of them wait.
func (q *liveQueue) nextConsumer() *consumer {
	for c := q.willing.first; c != nil; c = q.willing.first {
		s, client := c.session, c.session.client
		switch {
		case !c.NoAck && c.prefetch > 0 && c.unacked >= c.prefetch:
		case client.outboxBytes >= outboxSize, !c.NoAck && s.consumed >= cmp.Or(s.sharedPrefetch, maxUnacked):
			c.starved = true
			client.starved = append(client.starved, c)
		default:
			return c
		}
		q.willing.remove(c)
	}
	return nil
}

func (c *consumer) deliver(p queue.Place, m Message) { c.session.deliver(c.queue, c, c.NoAck, p, m) }
