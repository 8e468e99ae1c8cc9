package amqpload

import (
	"bytes"
	"context"
	"fmt"

	"github.com/harelane/harelane/broker/internal/wire"
)

// burst bounds one write, so that the broker starts on it while the next is made.
const burst = 64 << 10

// encode returns the frames of one persistent message.
func encode(exchange, key string, properties wire.Properties, size int) []byte {
	properties.Flags |= wire.FlagDeliveryMode
	properties.DeliveryMode = wire.Persistent
	publish := wire.BasicPublish{Exchange: []byte(exchange), RoutingKey: []byte(key), Mandatory: true}
	body := bytes.Repeat([]byte("x"), size)
	return wire.AppendContent(publish.Append(nil, channel), channel, properties.Append(nil), body, frameMax)
}

// publisher sends its messages in rotation, and keeps a window of them unconfirmed.
type publisher struct {
	*conn
	messages [][]byte

	sent, confirmed uint64 // every tag up to confirmed is confirmed
	early           []bool // confirms that overtook another, by tag modulo the window
}

func newPublisher(c *conn, messages [][]byte, window int) *publisher {
	return &publisher{conn: c, messages: messages, early: make([]bool, window)}
}

// A quota is asked for up to n more messages. It grants 0 to end the publishing.
type quota func(n int) int

// confirming publishes until the quota ends, and returns when all is confirmed.
func (p *publisher) confirming(grant quota) error {
	for more := true; ; {
		if room := len(p.early) - int(p.sent-p.confirmed); more && room > 0 {
			n := grant(room)
			more = n > 0
			if err := p.send(n); err != nil {
				return err
			}
		}
		if p.sent == p.confirmed {
			return nil
		}
		if err := p.readConfirms(); err != nil {
			return err
		}
	}
}

// committing publishes a window to each transaction until the quota ends.
func (p *publisher) committing(grant quota) error {
	for n := grant(len(p.early)); n > 0; n = grant(len(p.early)) {
		if err := p.send(n); err != nil {
			return err
		}
		if err := p.call(&wire.TxCommit{}); err != nil {
			return err
		}
		p.confirmed = p.sent
	}
	return nil
}

func (p *publisher) send(n int) error {
	for range n {
		p.out = append(p.out, p.messages[p.sent%uint64(len(p.messages))]...)
		p.sent++
		if len(p.out) >= burst {
			if err := p.flush(); err != nil {
				return err
			}
		}
	}
	return p.flush()
}

// readConfirms takes all the confirms that one read brings.
func (p *publisher) readConfirms() error {
	if _, err := p.in.Fill(); err != nil {
		return err
	}
	for {
		frame, ok, err := p.in.Next()
		if !ok {
			return err
		}
		if frame.Type != wire.FrameMethod {
			continue
		}
		var ack wire.BasicAck
		if id, args := wire.SplitMethod(frame.Payload); id != wire.IDBasicAck {
			_, err = parse(frame)
		} else if err = ack.Parse(args); err == nil {
			err = p.confirm(ack)
		}
		if err != nil {
			return err
		}
	}
}

func (p *publisher) confirm(ack wire.BasicAck) error {
	if ack.DeliveryTag <= p.confirmed || ack.DeliveryTag > p.sent {
		return fmt.Errorf("the broker confirmed message %d, which was not awaited", ack.DeliveryTag)
	}
	window := uint64(len(p.early))
	p.early[ack.DeliveryTag%window] = true
	for p.early[(p.confirmed+1)%window] || (ack.Multiple && p.confirmed < ack.DeliveryTag) {
		p.confirmed++
		p.early[p.confirmed%window] = false
	}
	return nil
}

// Fill stores count messages of size bytes in a queue that exists.
func (t Target) Fill(ctx context.Context, queue string, count, size int) error {
	return t.session(ctx, func(c *conn) error {
		if err := c.call(&wire.ConfirmSelect{}); err != nil {
			return err
		}
		message := encode("", queue, wire.Properties{}, size)
		return newPublisher(c, [][]byte{message}, 1000).confirming(func(n int) int {
			n = min(n, count)
			count -= n
			return n
		})
	})
}
