// Package amqpload is the benchmark's load generator for AMQP 0-9-1 brokers.
//
// It writes and parses frames itself, since a general client costs more for
// each message than the bundled broker does. That is also why it lives here:
// it shares the broker's codec. It is no client for real work.
package amqpload

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/harelane/harelane/broker/internal/wire"
)

const (
	frameMax = 128 << 10
	channel  = 1 // each connection has just one
)

// Target says how to reach a broker.
type Target struct {
	Addr, VHost, User, Password string
	TLS                         *tls.Config
}

// conn is a connection with one open channel, for use by one goroutine.
type conn struct {
	socket  net.Conn
	in      *wire.Reader
	out     []byte // frames that the next flush sends
	unwatch func() bool
}

// dial logs in. The connection breaks when ctx ends.
func (t Target) dial(ctx context.Context) (*conn, error) {
	dial := new(net.Dialer).DialContext
	if t.TLS != nil {
		dial = (&tls.Dialer{Config: t.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", t.Addr)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket, in: wire.NewReader(socket, frameMax), out: []byte(wire.ProtocolHeader)}
	c.unwatch = context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := c.handshake(t); err != nil {
		c.drop()
		return nil, fmt.Errorf("log in to %s: %w", t.Addr, err)
	}
	return c, nil
}

func (c *conn) handshake(t Target) error {
	if _, err := c.reply(); err != nil {
		return err
	}
	login := wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00" + t.User + "\x00" + t.Password, Locale: "en_US"}
	c.out = login.Append(c.out, 0)
	if _, err := c.reply(); err != nil {
		return err
	}
	c.out = (&wire.ConnectionTuneOk{ChannelMax: channel, FrameMax: frameMax}).Append(c.out, 0)
	c.out = (&wire.ConnectionOpen{VirtualHost: t.VHost}).Append(c.out, 0)
	if _, err := c.reply(); err != nil {
		return err
	}
	return c.call(&wire.ChannelOpen{})
}

// call sends each method, and waits for its answer before the next.
func (c *conn) call(methods ...wire.Method) error {
	for _, method := range methods {
		c.out = method.Append(c.out, channel)
		if _, err := c.reply(); err != nil {
			return fmt.Errorf("%v: %w", method.ID(), err)
		}
	}
	return nil
}

// reply flushes, and returns the next method that the broker sends.
func (c *conn) reply() (wire.Method, error) {
	if err := c.flush(); err != nil {
		return nil, err
	}
	for {
		frame, err := c.in.Read()
		if err != nil {
			return nil, err
		}
		if frame.Type == wire.FrameMethod {
			return parse(frame)
		}
	}
}

// parse decodes a method, and makes an error of the ones that end the work.
func parse(frame wire.Frame) (wire.Method, error) {
	method, err := wire.ParseMethod(frame.Payload)
	switch m := method.(type) {
	case *wire.ConnectionClose:
		err = fmt.Errorf("the broker closed the connection: %s", m.ReplyText)
	case *wire.ChannelClose:
		err = fmt.Errorf("the broker closed the channel: %s", m.ReplyText)
	case *wire.BasicNack, *wire.BasicReturn, *wire.BasicCancel:
		err = fmt.Errorf("the broker sent %v", m.ID())
	}
	return method, err
}

func (c *conn) flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_, err := c.socket.Write(c.out)
	c.out = c.out[:0]
	return err
}

// close says goodbye, and waits for the broker's.
func (c *conn) close() error {
	defer c.drop()
	c.out = (&wire.ConnectionClose{ReplyCode: 200}).Append(c.out, 0)
	_, err := c.reply()
	return err
}

func (c *conn) drop() {
	c.unwatch()
	_ = c.socket.Close()
}

// session runs work on a connection of its own.
func (t Target) session(ctx context.Context, work func(*conn) error) error {
	c, err := t.dial(ctx)
	if err != nil {
		return err
	}
	if err := work(c); err != nil {
		c.drop()
		return err
	}
	return c.close()
}

// Depth returns how many messages are ready in a queue.
func (t Target) Depth(ctx context.Context, queue string) (depth int, err error) {
	err = t.session(ctx, func(c *conn) error {
		c.out = (&wire.QueueDeclare{Queue: queue, Passive: true}).Append(c.out, channel)
		answer, err := c.reply()
		if ok, is := answer.(*wire.QueueDeclareOk); is {
			depth = int(ok.MessageCount)
		}
		return err
	})
	return depth, err
}
