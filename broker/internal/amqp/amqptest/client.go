// Package amqptest is a bare AMQP client for tests. It sends exactly the frames
// that it is given, right or wrong, and reports all that comes back.
package amqptest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/harelane/harelane/broker/internal/wire"
)

// Patience bounds every wait for the server.
const Patience = time.Minute

// Login is how a client opens its connection. Zero fields take the usual values.
type Login struct {
	User, Password, VHost string
	Mechanism, Response   string // in place of PLAIN with User and Password
	FrameMax              uint32
	ChannelMax, Heartbeat uint16
	Properties            wire.Table
}

// Client is one connection. It is for one goroutine to send and one to receive.
type Client struct {
	Socket     net.Conn
	Heartbeats int // how many have been received

	frames   *wire.Reader
	frameMax int
}

// Received is a method, with its content if it has any.
type Received struct {
	Channel    uint16
	Method     wire.Method
	Properties wire.Properties
	Body       []byte
}

// ClosedError is a handshake that the server ended with connection.close.
type ClosedError struct{ wire.ConnectionClose }

func (e *ClosedError) Error() string { return e.ReplyText }

// Open performs the handshake on a socket, which it closes on failure.
func Open(socket net.Conn, login Login) (*Client, error) {
	c := &Client{Socket: socket, frameMax: int(cmp.Or(login.FrameMax, 128<<10))}
	c.frames = wire.NewReader(socket, c.frameMax-wire.FrameOverhead)
	if err := c.handshake(login); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}

// Dial connects and performs the handshake.
func Dial(addr string, login Login) (*Client, error) {
	socket, err := net.DialTimeout("tcp", addr, Patience)
	if err != nil {
		return nil, err
	}
	return Open(socket, login)
}

// Handshake returns a client's three parts of the handshake, each of which
// the server answers with one method.
func (l Login) Handshake() [][]byte {
	if l.Properties == nil {
		l.Properties = wire.Table{"capabilities": wire.Table{
			"consumer_cancel_notify": true, "connection.blocked": true, "authentication_failure_close": true,
		}}
	}
	start := &wire.ConnectionStartOk{
		ClientProperties: l.Properties.Encode(),
		Mechanism:        cmp.Or(l.Mechanism, "PLAIN"),
		Response:         cmp.Or(l.Response, "\x00"+cmp.Or(l.User, "guest")+"\x00"+cmp.Or(l.Password, "guest")),
		Locale:           "en_US",
	}
	tune := &wire.ConnectionTuneOk{ChannelMax: cmp.Or(l.ChannelMax, 2047), FrameMax: cmp.Or(l.FrameMax, 128<<10), Heartbeat: l.Heartbeat}
	open := &wire.ConnectionOpen{VirtualHost: cmp.Or(l.VHost, "/")}
	return [][]byte{[]byte(wire.ProtocolHeader), Frames(0, start), Frames(0, tune, open)}
}

func (c *Client) handshake(login Login) error {
	for _, part := range login.Handshake() {
		if err := c.Write(part); err != nil {
			return err
		}
		answer, err := c.Receive()
		if err != nil {
			return err
		}
		if refusal, ok := answer.Method.(*wire.ConnectionClose); ok {
			return &ClosedError{*refusal}
		}
	}
	return nil
}

// Frames encodes methods for one channel.
func Frames(channel uint16, methods ...wire.Method) []byte {
	var frames []byte
	for _, method := range methods {
		frames = method.Append(frames, channel)
	}
	return frames
}

// Message encodes a basic.publish with its content.
func (c *Client) Message(channel uint16, publish wire.BasicPublish, properties wire.Properties, body []byte) []byte {
	return wire.AppendContent(publish.Append(nil, channel), channel, properties.Append(nil), body, c.frameMax)
}

// Write sends bytes as they are.
func (c *Client) Write(frames []byte) error {
	_ = c.Socket.SetWriteDeadline(time.Now().Add(Patience))
	_, err := c.Socket.Write(frames)
	return err
}

// Receive waits for the next method. It fails on a frame beyond frame_max, and
// on content that is interrupted by another frame.
func (c *Client) Receive() (Received, error) {
	_ = c.Socket.SetReadDeadline(time.Now().Add(Patience))
	frame, err := c.next(wire.FrameMethod)
	if err != nil {
		return Received{}, err
	}
	r := Received{Channel: frame.Channel}
	if r.Method, err = wire.ParseMethod(bytes.Clone(frame.Payload)); err != nil {
		return r, err
	}
	if id := r.Method.ID(); id == wire.IDBasicDeliver || id == wire.IDBasicGetOk || id == wire.IDBasicReturn {
		err = c.receiveContent(&r)
	}
	return r, err
}

func (c *Client) receiveContent(r *Received) error {
	frame, err := c.next(wire.FrameHeader)
	if err != nil {
		return err
	}
	header, err := wire.ParseHeader(bytes.Clone(frame.Payload))
	if err != nil {
		return err
	}
	for uint64(len(r.Body)) < header.BodySize {
		if frame, err = c.next(wire.FrameBody); err != nil {
			return err
		}
		r.Body = append(r.Body, frame.Payload...)
	}
	return r.Properties.Parse(header.Properties)
}

func (c *Client) next(want uint8) (wire.Frame, error) {
	for {
		frame, err := c.frames.Read()
		switch {
		case err != nil || frame.Type == want:
			return frame, err
		case frame.Type != wire.FrameHeartbeat:
			return frame, fmt.Errorf("got a frame of type %d in place of %d: %w", frame.Type, want, io.ErrUnexpectedEOF)
		}
		c.Heartbeats++
	}
}
