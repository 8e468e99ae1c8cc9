package vhost

import (
	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/queue"
	"github.com/harelane/harelane/broker/internal/wire"
)

// maxUnacked bounds what a session's consumers hold under an unlimited prefetch, at about 20 MB.
const maxUnacked = 1 << 18

// Session is one channel of a client: it numbers deliveries and holds those not yet settled.
// Its methods, Close aside, are for one goroutine at a time.
type Session struct {
	// Number is the channel's number.
	Number uint16
	client *Client
	node   *Node

	sealed    []envelope // the batch being published
	replyName string     // its address for direct reply-to, if it has one

	closed     bool
	confirming bool
	tx         *transaction
	consumers  map[string]*consumer

	prefetch, sharedPrefetch int
	consumed                 int // unacked deliveries to consumers, which the shared prefetch counts
	lastTag                  uint64
	unacked                  queue.Ledger[delivery]
	shortestTimeout          int64
	timedOut                 bool
	counters                 Counters
}

// delivery is a message that waits for its acknowledgement.
type delivery struct {
	queue.Held
	queue    *liveQueue
	consumer *consumer // nil after Get
	time     int64
}

// Open starts a session.
func (c *Client) Open(number uint16) *Session {
	n := c.vhost.node
	n.lock()
	defer n.unlock()
	s := &Session{Number: number, client: c, node: n, closed: c.closed, consumers: map[string]*consumer{}, shortestTimeout: queue.None}
	if !c.closed {
		c.sessions[s] = struct{}{}
	}
	if !c.peer.Hidden {
		n.churn.SessionsOpened++
	}
	return s
}

// Close ends the session's consumers and requeues what they hold. Closing twice is safe.
func (s *Session) Close() {
	s.node.lock()
	defer s.node.unlock()
	s.close()
}

func (s *Session) close() {
	if s.closed {
		return
	}
	s.closed = true
	for _, c := range s.consumers {
		c.remove()
	}
	if s.tx != nil {
		s.rollBack()
	}
	s.requeueAll()
	delete(s.client.sessions, s)
	if !s.client.peer.Hidden {
		s.node.churn.SessionsClosed++
	}
}

func (s *Session) checkOpen() error {
	if s.closed {
		return refuse(Internal, "the channel is closed")
	}
	return nil
}

// Confirm has the client woken when its publishes are durable.
func (s *Session) Confirm() error {
	s.node.lock()
	defer s.node.unlock()
	if s.tx != nil {
		return refuse(PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	s.confirming = true
	return nil
}

// Qos sets the prefetch of later consumers or, with global, one that all of them share. 0 is no limit.
func (s *Session) Qos(count int, global bool) {
	s.node.lock()
	defer s.node.unlock()
	if s.sharedPrefetch = count; !global {
		s.prefetch, s.sharedPrefetch = count, 0 // RabbitMQ lifts the shared one too.
	}
	s.client.feedStarved()
}

// Retune sets the prefetch of each consumer, existing ones too.
func (s *Session) Retune(count int) {
	s.node.lock()
	defer s.node.unlock()
	s.prefetch = count
	for _, c := range s.consumers {
		c.prefetch = count
		c.offer()
	}
}

// Get delivers a queue's next message as a Got event, whatever the prefetch.
func (s *Session) Get(name string, noAck bool) (found bool, err error) {
	n := s.node
	n.lock()
	defer n.unlock()
	for {
		if err := s.checkOpen(); err != nil {
			return false, err
		}
		q, err := s.client.vhost.findQueue(s.client, name)
		if err != nil {
			return false, err
		}
		if q.quorum && q.rules.SingleActive {
			return false, refuse(ResourceLocked, "cannot obtain access to locked %s. basic.get operations are not supported "+
				"by quorum queues with single active consumer", q.vhost.queueName(q.Name))
		}
		q.lastUsed = n.now
		q.touch()
		p, ok := q.messages.Head()
		if !ok {
			for _, counters := range s.tallies(q) {
				counters.GotEmpty++
			}
			return false, nil
		}
		switch m := p.Message(); {
		case m == nil:
			if err := q.load(p); err != nil {
				return false, err
			}
		case q.expired(m):
			q.kill(p.Take(m), expired)
		default:
			s.deliver(q, nil, noAck, p, m)
			return true, nil
		}
	}
}

// deliver takes m, the message at p, out of the ready ones and sends it to c, or to Get if c is nil.
func (s *Session) deliver(q *liveQueue, c *consumer, noAck bool, p queue.Place, m Message) {
	s.lastTag++
	e := Event{Kind: Got, Tag: s.lastTag, Redelivered: p.Seen(), Message: m}
	if e.Redelivered && q.quorum {
		// A count of 0, after a restart, replaces any that the publisher sent along.
		e.Message = withHeader(m, "x-delivery-count", int64(p.Returns()))
		p.Lend()
	}
	s.checkFrameSize(q, e.Message)
	p.MarkSeen()
	held := p.Take(m)
	if c == nil {
		q.expire() // What expired behind it is not counted.
		e.Remaining = q.messages.Ready()
	} else {
		e.Kind, e.ConsumerTag = Deliver, c.Tag
	}
	s.emit(e)
	q.lastBusy = s.node.now
	for _, counters := range s.tallies(q) {
		counters.countDelivery(c == nil, noAck, e.Redelivered)
	}
	if noAck {
		held.Remove()
		return
	}

	s.unacked.Add(e.Tag, delivery{held, q, c, s.node.now})
	s.shortestTimeout = queue.Lower(s.shortestTimeout, q.rules.ConsumerTimeout)
	q.unacked++
	q.unackedBytes += int64(held.Size)
	if c != nil {
		c.unacked++
		s.consumed++
	}
}

// checkFrameSize explains why a client may hang up on m. Properties cannot be split, so they are sent
// whatever its frame size, as RabbitMQ does, and a client that tolerates that gets its message.
func (s *Session) checkFrameSize(q *liveQueue, m Message) {
	peer, size := &s.client.peer, len(m.Properties())+wire.HeaderOverhead
	if peer.FrameMax > 0 && size > peer.FrameMax && q.frameWarning.due(s.node.now) {
		s.node.logger.Warn("a message's headers exceed its consumer's frame_max; if the consumer disconnects, raise its frame_max to 131072",
			zap.String("vhost", q.vhost.name), zap.String("queue", q.Name), zap.String("connection", peer.Name),
			zap.Int("size", size), zap.Int("frame_max", peer.FrameMax))
	}
}

func (s *Session) tallies(q *liveQueue) [3]*Counters {
	return [...]*Counters{&s.counters, &q.counters, &s.node.counters}
}

// checkTimeout fails the session if it has held a delivery for longer than its queue allows.
func (s *Session) checkTimeout() {
	if s.shortestTimeout == queue.None || s.timedOut {
		return
	}
	for _, d := range s.unacked.All() {
		held, timeout := s.node.now-d.time, d.queue.rules.ConsumerTimeout
		if held <= s.shortestTimeout {
			return
		}
		if timeout != queue.None && held > timeout {
			s.timedOut = true
			s.emit(Event{Kind: Failed, Err: refuse(PreconditionFailed,
				"delivery acknowledgement on channel %d timed out. Timeout value used: %d ms, set by x-consumer-timeout or a policy on %s",
				s.Number, timeout, d.queue.vhost.queueName(d.queue.Name))})
			return
		}
	}
}
