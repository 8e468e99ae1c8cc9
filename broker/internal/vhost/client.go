package vhost

import (
	"net"
	"time"

	"github.com/harelane/harelane/broker/internal/wire"
)

const (
	// outboxSize is how many bytes of deliveries may wait for a client before it is passed over.
	outboxSize = 256 << 10
	eventSize  = 96
)

// Peer describes the other end of a connection, and is how the node reaches it.
type Peer struct {
	Name, User, Protocol, Mechanism string
	Local, Remote                   net.Addr
	TLS                             bool
	Properties                      wire.Table
	Heartbeat, FrameMax, ChannelMax int
	// Impersonator lets it publish under any user_id.
	Impersonator bool
	// Hidden keeps it out of lists and counts.
	Hidden bool

	// Wake says that events are waiting, or that Durable has passed one of its publishes. It is
	// called under the node's lock, and must not block. It may be nil, as may the others.
	Wake func()
	// Kill ends the connection. It must not block.
	Kill    func(reason string)
	Traffic func() (in, out uint64, blocked bool)
	// Unconfirmed is how many publishes of a channel wait for their confirm. Call it without the node's lock.
	Unconfirmed func(channel uint16) int
}

// Client is one connection to a virtual host.
type Client struct {
	vhost     *VHost
	peer      Peer
	connected time.Time

	closed    bool
	sessions  map[*Session]struct{}
	exclusive map[*liveQueue]struct{}

	outbox      []Event
	outboxBytes int
	starved     []*consumer // passed over for want of room that they share with others

	confirmFrom, confirmUntil uint64 // the log positions that it waits for
}

// EventKind says what an Event is.
type EventKind uint8

// The kinds of Event.
const (
	Deliver   EventKind = iota // a message for ConsumerTag
	Got                        // the answer to Get
	Cancelled                  // the broker ended ConsumerTag
	Failed                     // the session must be closed with Err
)

// Event is something to send to a client.
type Event struct {
	Kind        EventKind
	Redelivered bool
	Session     *Session
	ConsumerTag string
	Tag         uint64
	Remaining   int
	Message     Message
	Err         error
}

// Connect registers a connection.
func (v *VHost) Connect(peer Peer) (*Client, error) {
	n := v.node
	n.lock()
	defer n.unlock()
	if err := v.checkAlive(); err != nil {
		return nil, err
	}
	c := &Client{vhost: v, peer: peer, connected: time.Now(), sessions: map[*Session]struct{}{}, exclusive: map[*liveQueue]struct{}{}}
	if !peer.Hidden {
		n.clients[c] = struct{}{}
		n.churn.ClientsOpened++
	}
	return c, nil
}

// Close closes the client's sessions and deletes its exclusive queues. Closing twice is safe.
func (c *Client) Close() {
	n := c.vhost.node
	n.lock()
	defer n.unlock()
	if c.closed {
		return
	}
	c.closed = true
	for s := range c.sessions {
		s.close()
	}
	for q := range c.exclusive {
		q.delete()
	}
	c.outbox, c.starved = nil, nil
	if !c.peer.Hidden {
		delete(n.clients, c)
		n.churn.ClientsClosed++
	}
}

// Drain takes the waiting events, in order, and makes room for more. It reuses spare, the slice
// that it returned last time.
func (c *Client) Drain(spare []Event) []Event {
	clear(spare)
	n := c.vhost.node
	n.lock()
	defer n.unlock()
	events := c.outbox
	c.outbox, c.outboxBytes = spare[:0], 0
	c.feedStarved()
	return events
}

// feedStarved offers the consumers that were passed over again, a different one first each time.
func (c *Client) feedStarved() {
	for i := range c.starved {
		consumer := c.starved[(i+1)%len(c.starved)]
		consumer.starved = false
		consumer.offer()
	}
	clear(c.starved)
	c.starved = c.starved[:0]
}

func (s *Session) emit(e Event) {
	c := s.client
	if len(c.outbox) == 0 {
		s.node.waking = append(s.node.waking, c)
	}
	e.Session = s
	c.outbox = append(c.outbox, e)
	c.outboxBytes += len(e.Message) + eventSize
}

func (c *Client) wake() {
	if c.peer.Wake != nil {
		c.peer.Wake()
	}
}

func (c *Client) wakeWhenDurable(position uint64) {
	n := c.vhost.node
	if position <= n.store.Durable() {
		n.waking = append(n.waking, c)
		return
	}
	if c.confirmUntil == 0 {
		c.confirmFrom = position
		n.confirming = append(n.confirming, c)
	}
	c.confirmUntil = position
}

// Disconnect ends the connections that match, and returns their number.
func (n *Node) Disconnect(match func(Peer) bool, reason string) int {
	return n.disconnect(func(c *Client) bool { return match(c.peer) }, reason)
}

func (n *Node) disconnect(match func(*Client) bool, reason string) (count int) {
	n.lock()
	clients := make([]*Client, 0, len(n.clients))
	for c := range n.clients {
		clients = append(clients, c)
	}
	n.unlock()
	for _, c := range clients {
		if c.peer.Kill != nil && match(c) {
			c.peer.Kill(reason)
			count++
		}
	}
	return count
}
