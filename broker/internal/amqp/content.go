package amqp

import (
	"slices"

	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// stage says which frame of a message is due next.
type stage uint8

const (
	awaitingMethod stage = iota
	awaitingHeader
	awaitingBody
)

// incoming is the message that a channel is in the middle of receiving.
//
// Nearly every message arrives within one read and has one body frame, and so
// is never copied here. Otherwise, its first frames are copied before the next
// read overwrites them, and its body frames are joined.
type incoming struct {
	stage    stage
	message  vhost.Publishing
	size     int  // of the body, as announced
	charged  int  // what it adds to assembly.incomplete
	borrowed bool // listed in assembly.borrowers
}

func (in *incoming) unexpected() error {
	expected := [...]string{awaitingMethod: "a method", awaitingHeader: "a content header", awaitingBody: "a content body"}
	return faultf(wire.UnexpectedFrame, "expected %s frame", expected[in.stage])
}

// assembly is what a connection knows of all its incoming messages.
type assembly struct {
	borrowers  []*incoming // those that may have views into the read buffer
	incomplete int         // the bytes announced by their headers
	large      int         // how many of them need a turn among the uploads
}

// borrow notes that a message is given a view into the read buffer.
func (a *assembly) borrow(in *incoming) {
	if !in.borrowed {
		in.borrowed = true
		a.borrowers = append(a.borrowers, in)
	}
}

// detach copies what unfinished messages have in the read buffer.
func (a *assembly) detach() {
	for _, in := range a.borrowers {
		in.borrowed = false
		if m := &in.message; in.stage != awaitingMethod {
			held := slices.Concat(m.Exchange, m.RoutingKey, m.Properties)
			key, properties := len(m.Exchange), len(m.Exchange)+len(m.RoutingKey)
			m.Exchange, m.RoutingKey, m.Properties = held[:key], held[key:properties], held[properties:]
		}
	}
	clear(a.borrowers)
	a.borrowers = a.borrowers[:0]
}

func (c *conn) beginMessage(ch *channel, args []byte) error {
	var m wire.BasicPublish
	if err := m.Parse(args); err != nil {
		return malformed(err)
	}
	if m.Immediate {
		return faultf(wire.NotImplemented, "immediate=true")
	}
	in := &ch.incoming
	in.stage = awaitingHeader
	in.message = vhost.Publishing{Exchange: m.Exchange, RoutingKey: m.RoutingKey, Mandatory: m.Mandatory}
	c.assembly.borrow(in)
	return nil
}

func (c *conn) handleContent(ch *channel, frame wire.Frame) error {
	switch in := &ch.incoming; {
	case frame.Type == wire.FrameHeader && in.stage == awaitingHeader:
		return c.takeHeader(ch, frame.Payload)
	case frame.Type == wire.FrameBody && in.stage == awaitingBody:
		return c.takeBody(ch, frame.Payload)
	default:
		return in.unexpected()
	}
}

func (c *conn) takeHeader(ch *channel, payload []byte) error {
	header, err := wire.ParseHeader(payload)
	switch {
	case err != nil:
		return malformed(err)
	case header.Class != wire.ClassBasic:
		return faultf(wire.UnexpectedFrame, "expected content header for class 60, got one for class %d instead", header.Class)
	case header.BodySize > vhost.MaxMessageSize:
		return faultf(wire.PreconditionFailed, "message size %d is larger than configured max size %d", header.BodySize, vhost.MaxMessageSize)
	}
	in := &ch.incoming
	in.stage, in.size, in.message.Properties = awaitingBody, int(header.BodySize), header.Properties
	c.assembly.borrow(in)
	if in.size == 0 {
		return c.finishMessage(ch)
	}
	in.charged = in.size + len(header.Properties)
	c.assembly.incomplete += in.charged
	if in.size > largeMessage {
		c.assembly.large++
	}
	if limit := c.server.limits.incomplete; c.assembly.incomplete > limit {
		return faultf(wire.ResourceError, "unfinished messages on this connection exceed %d bytes: finish each before beginning more", limit)
	}
	if in.size > largeMessage && c.assembly.large == 1 {
		return c.awaitTurn(ch)
	}
	return nil
}

// awaitTurn holds a large message back until there is memory for it.
func (c *conn) awaitTurn(ch *channel) error {
	if err := c.flush(); err != nil || ch.closed.Load() {
		return err
	}
	if err := c.awaitGate(); err != nil {
		return err
	}
	return c.server.uploads.begin(c, ch.incoming.size)
}

func (c *conn) takeBody(ch *channel, payload []byte) error {
	in := &ch.incoming
	m := &in.message
	switch {
	case len(m.Body)+len(payload) > in.size:
		return faultf(wire.FrameError, "body frames exceed the %d bytes that the content header announced", in.size)
	case len(payload) == 0: // It must not begin a body that then comes whole.
	case len(payload) == in.size:
		m.Body = payload
	case c.assembly.large <= 1:
		m.AppendBody(payload, in.size)
	default: // No room was reserved, so memory must follow the bytes that come.
		m.AppendBody(payload, 0)
	}
	if len(m.Body) < in.size {
		return nil
	}
	return c.finishMessage(ch)
}

// finishMessage moves a complete message into the batch.
func (c *conn) finishMessage(ch *channel) error {
	err := c.batchFor(ch, wire.IDBasicPublish)
	if err == nil {
		c.batch.publishes = append(c.batch.publishes, ch.incoming.message)
		if ch.incoming.size > largeMessage {
			err = c.flush() // before its turn is given up
		}
	}
	c.abandonMessage(ch)
	return err
}

// abandonMessage readies a channel for its next message.
func (c *conn) abandonMessage(ch *channel) {
	in := &ch.incoming
	c.assembly.incomplete -= in.charged
	if in.size > largeMessage {
		c.assembly.large--
		c.server.uploads.end(c, c.assembly.large > 0)
	}
	*in = incoming{borrowed: in.borrowed}
}
