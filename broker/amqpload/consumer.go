package amqpload

import (
	"sync/atomic"

	"github.com/harelane/harelane/broker/internal/wire"
)

// consumer acks each message singly, once the whole of its body has come.
type consumer struct {
	*conn
	get *wire.BasicGet // set to poll a queue instead of subscribing to it

	tag      uint64 // of the message that is arriving
	missing  uint64 // bytes of its body
	finished int64  // messages whose acks wait for a flush
}

// run adds to acked until the connection fails or is dropped.
func (c *consumer) run(acked *atomic.Int64) error {
	c.poll()
	for {
		frame, ok, err := c.in.Next()
		switch {
		case ok:
			err = c.take(frame)
		case err == nil:
			if err = c.flush(); err == nil {
				acked.Add(c.finished)
				c.finished = 0
				_, err = c.in.Fill()
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *consumer) take(frame wire.Frame) error {
	switch frame.Type {
	case wire.FrameMethod:
		return c.takeMethod(frame)
	case wire.FrameHeader:
		header, err := wire.ParseHeader(frame.Payload)
		if err != nil {
			return err
		}
		c.missing = header.BodySize
	case wire.FrameBody:
		c.missing -= uint64(len(frame.Payload))
	default:
		return nil
	}
	if c.missing == 0 {
		c.out = (&wire.BasicAck{DeliveryTag: c.tag}).Append(c.out, channel)
		c.finished++
		c.poll()
	}
	return nil
}

func (c *consumer) takeMethod(frame wire.Frame) (err error) {
	switch id, args := wire.SplitMethod(frame.Payload); id {
	case wire.IDBasicDeliver:
		var deliver wire.BasicDeliver
		err = deliver.Parse(args)
		c.tag = deliver.DeliveryTag
	case wire.IDBasicGetOk:
		var got wire.BasicGetOk
		err = got.Parse(args)
		c.tag = got.DeliveryTag
	default:
		_, err = parse(frame)
		c.poll() // after basic.get-empty
	}
	return err
}

func (c *consumer) poll() {
	if c.get != nil {
		c.out = c.get.Append(c.out, channel)
	}
}
