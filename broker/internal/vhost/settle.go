package vhost

import "github.com/harelane/harelane/broker/internal/queue"

// Action is what a client does with a delivery.
type Action uint8

// The actions of a Settlement.
const (
	Ack     Action = iota
	Requeue        // back to its place in the queue
	Reject         // dead-letter it, or drop it
)

// Settlement ends one delivery, or with Multiple all up to it. Tag 0 with Multiple means all.
type Settlement struct {
	Tag      uint64
	Multiple bool
	Action   Action
}

// Settle applies batch[:done]; err is about batch[done]. In a transaction, they wait for Commit.
func (s *Session) Settle(batch []Settlement) (done int, err error) {
	s.node.lock()
	defer s.node.unlock()
	defer s.client.feedStarved()
	for i, one := range batch {
		known := s.unacked.Take(one.Tag, one.Multiple, func(tag uint64, d delivery) {
			if s.tx != nil {
				s.tx.settled = append(s.tx.settled, heldSettlement{tag, d, one.Action})
			} else {
				s.settle(d, one.Action)
			}
		})
		if !known {
			return i, refuse(PreconditionFailed, "unknown delivery tag %d", one.Tag)
		}
	}
	return len(batch), nil
}

// Recover requeues all that the session holds.
func (s *Session) Recover() {
	s.node.lock()
	defer s.node.unlock()
	s.requeueAll()
	s.client.feedStarved()
}

func (s *Session) requeueAll() {
	s.unacked.Take(0, true, func(_ uint64, d delivery) { s.settle(d, Requeue) })
}

func (s *Session) settle(d delivery, action Action) {
	q := d.queue
	q.unacked--
	q.unackedBytes -= int64(d.Size)
	q.lastBusy = s.node.now
	if c := d.consumer; c != nil {
		c.unacked--
		s.consumed--
		if q.heir != nil && !q.deleted {
			q.elect(q.heir)
		}
		c.offer()
	}
	switch {
	case q.deleted:
	case action == Ack:
		d.Remove()
		for _, counters := range s.tallies(q) {
			counters.Acked++
		}
	case action == Reject:
		q.kill(d.Held, rejected)
	default:
		q.requeue(d.Held)
	}
}

func (q *liveQueue) requeue(h queue.Held) {
	if q.quorum && !q.node.stopping {
		h.CountReturn()
		if limit := q.rules.DeliveryLimit; limit != queue.None && int64(h.Returns()) > limit {
			q.kill(h, deliveryLimit)
			return
		}
	}
	h.Return()
	q.touch()
}
