package vhost

import (
	"cmp"
	"slices"
)

// maxTransaction bounds the bytes of the messages that wait for one commit.
const maxTransaction = 64 << 20

var errNotTransactional = refuse(PreconditionFailed, "channel is not transactional")

// transaction is what a session did since its last commit.
type transaction struct {
	published []heldPublishing
	bytes     int
	settled   []heldSettlement
}

// heldPublishing was routed when it was published, as in RabbitMQ.
type heldPublishing struct {
	envelope
	route     route
	mandatory bool
}

type heldSettlement struct {
	tag uint64
	delivery
	action Action
}

func (tx *transaction) hold(e envelope, r *route, mandatory bool) error {
	const overhead = 256
	if tx.bytes += len(e.message) + overhead + 8*len(r.queues); tx.bytes > maxTransaction {
		return refuse(PreconditionFailed, "a transaction holds at most %d MiB of messages; commit more often", maxTransaction>>20)
	}
	e.headers = propertiesOf(e.message).Headers // The caller's buffer will be reused.
	kept := route{queues: slices.Clone(r.queues), replies: slices.Clone(r.replies), replied: r.replied}
	tx.published = append(tx.published, heldPublishing{e, kept, mandatory})
	return nil
}

// Transact makes publishes and settlements wait for Commit.
func (s *Session) Transact() error {
	s.node.lock()
	defer s.node.unlock()
	if s.confirming {
		return refuse(PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if s.tx == nil {
		s.tx = &transaction{}
	}
	return nil
}

// Commit applies the transaction in one batch of the log, and returns its mandatory messages that
// no queue took. Call Node.Sync before answering.
func (s *Session) Commit() (returns []Message, err error) {
	s.node.lock()
	defer s.node.unlock()
	if s.tx == nil {
		return nil, errNotTransactional
	}
	tx := *s.tx
	*s.tx = transaction{}
	logged := false
	for _, p := range tx.published {
		for i, q := range p.route.queues {
			// A queue that was deleted and declared again meanwhile still gets the message.
			p.route.queues[i] = cmp.Or(q.vhost.queues[q.Name], q)
		}
		switch outcome := s.place(p.envelope, &p.route, p.mandatory, &logged); {
		case outcome == Refused:
			err = refuse(PreconditionFailed, "partial tx completion")
		case outcome == Unroutable && p.mandatory:
			returns = append(returns, p.message)
		}
	}
	for _, held := range tx.settled {
		logged = logged || held.queue.durable
		s.settle(held.delivery, held.action)
	}
	s.client.feedStarved()
	if logged {
		s.node.syncLater()
	}
	return returns, err
}

// Rollback forgets the transaction's publishes. What it settled is unacknowledged again.
func (s *Session) Rollback() error {
	s.node.lock()
	defer s.node.unlock()
	if s.tx == nil {
		return errNotTransactional
	}
	s.rollBack()
	return nil
}

func (s *Session) rollBack() {
	s.unacked.Restore(func(yield func(uint64, delivery) bool) {
		for _, held := range s.tx.settled {
			if !yield(held.tag, held.delivery) {
				return
			}
		}
	})
	*s.tx = transaction{}
}
