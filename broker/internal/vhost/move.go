package vhost

import (
	"context"

	"github.com/harelane/harelane/broker/internal/queue"
)

// peekSize is the bytes of messages past which Peek stops.
const peekSize = 64 << 20

// Peeked is a ready message.
type Peeked struct {
	ID          uint64
	Message     Message
	Redelivered bool
	Returns     int
}

// Peek returns a queue's ready messages from the offset on, and disturbs neither their order nor their counts.
func (v *VHost) Peek(name string, offset, limit int) ([]Peeked, error) {
	v.node.lock()
	defer v.node.unlock()
	q, err := v.findQueue(nil, name)
	if err != nil {
		return nil, err
	}
	var found []Peeked
	size := 0
	places := q.messages.First(offset + limit)
	for _, p := range places[min(offset, len(places)):] {
		if p.Message() == nil {
			if err := q.load(p); err != nil {
				return found, err
			}
		}
		if m := p.Message(); m != nil { // Or it was consumed during a load.
			found = append(found, Peeked{p.ID(), m, p.Seen(), p.Returns()})
			if size += len(m); size >= peekSize {
				break
			}
		}
	}
	return found, nil
}

// MoveOptions picks the messages to move.
type MoveOptions struct {
	// Limit is how many to take from the head. 0 means as many as are ready at the start.
	Limit int
	// IDs, from Peek, picks messages instead. Those no longer ready are skipped.
	IDs           []uint64
	RemoveHeaders []string
}

// Move sends ready messages to the back of another queue, as if they were published to it now. Each
// one's removal and its copy are in one batch of the log.
func (v *VHost) Move(ctx context.Context, from, to string, opt MoveOptions) (moved int, err error) {
	m := &mover{MoveOptions: opt}
	if err := m.begin(v, from, to); err != nil {
		return 0, err
	}
	for m.left > 0 && err == nil {
		if wait, _ := v.node.Gate(); wait != nil {
			select {
			case <-wait:
			case <-ctx.Done():
			}
		} else {
			err = m.some()
		}
		if err == nil {
			err = ctx.Err()
		}
	}
	return m.moved, err
}

type mover struct {
	MoveOptions
	source, target *liveQueue
	left, moved    int
}

func (m *mover) begin(v *VHost, from, to string) (err error) {
	v.node.lock()
	defer v.node.unlock()
	if m.source, err = v.findQueue(nil, from); err != nil {
		return err
	}
	if m.target, err = v.findQueue(nil, to); err != nil {
		return err
	}
	switch m.left = m.source.messages.Ready(); {
	case m.IDs != nil:
		m.left = len(m.IDs)
	case m.Limit > 0:
		m.left = min(m.left, m.Limit)
	}
	return nil
}

func (m *mover) next() (queue.Place, bool) {
	if m.IDs != nil {
		return m.source.messages.Find(m.IDs[len(m.IDs)-m.left])
	}
	return m.source.messages.Head()
}

// some moves as many as one turn with the lock allows.
func (m *mover) some() error {
	n := m.source.node
	n.lock()
	defer n.unlock()
	defer n.syncLater()
	m.source.touch()
	for budget := tendBudget; budget > 0 && m.left > 0 && !n.store.Crowded(); budget-- {
		p, ok := m.next()
		if !ok {
			m.left--
			continue
		}
		message := p.Message()
		switch target := m.target; {
		case message == nil:
			if err := m.source.load(p); err != nil {
				return err
			}
			continue
		case target.deleted:
			return refuse(NotFound, "no %s", target.vhost.queueName(target.Name))
		case target.full(message):
			return refuse(PreconditionFailed, "%s is full", target.vhost.queueName(target.Name))
		}
		p.Take(message).Remove()
		m.push(message)
		m.left--
		m.moved++
	}
	return nil
}

func (m *mover) push(message Message) {
	props, content := propertiesOf(message), contentOf(message)
	props.Headers = props.Headers.With(nil, m.RemoveHeaders...)
	content.Time, content.Properties = m.target.node.now, props.Append(nil)
	content.Exchange, content.RoutingKey = nil, []byte(m.target.Name)
	m.target.push(content.Message(), priorityOf(&props))
}
