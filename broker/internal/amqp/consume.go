package amqp

import (
	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

func (c *conn) qos(ch *channel, m *wire.BasicQos) error {
	switch {
	case m.PrefetchSize != 0:
		return faultf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	case c.abilities.liveQos && !m.Global:
		ch.session.Retune(int(m.PrefetchCount))
	default:
		ch.session.Qos(int(m.PrefetchCount), m.Global)
	}
	return c.reply(ch, false, &wire.BasicQosOk{})
}

func (c *conn) consume(ch *channel, m *wire.BasicConsume) (err error) {
	spec := vhost.ConsumeSpec{Queue: m.Queue, Tag: m.ConsumerTag, NoAck: m.NoAck, Exclusive: m.Exclusive, Args: m.Arguments.Decode()}
	if m.Queue != directReplyTo {
		if spec.Queue, err = c.permittedQueue(ch, access.Read, m.Queue); err != nil {
			return err
		}
	}
	return c.out.replyFirst(ch, func() (wire.Method, error) {
		tag, err := ch.session.Consume(spec)
		if err != nil || m.NoWait {
			return nil, err
		}
		return &wire.BasicConsumeOk{ConsumerTag: tag}, nil
	})
}

func (c *conn) get(ch *channel, m *wire.BasicGet) error {
	name, err := c.permittedQueue(ch, access.Read, m.Queue)
	if err != nil {
		return err
	}
	found, err := ch.session.Get(name, m.NoAck)
	if found {
		// The answer is among the session's events, and must precede later ones.
		c.out.reply(ch, nil)
		return nil
	}
	return c.replyUnless(err, ch, &wire.BasicGetEmpty{})
}

func (c *conn) recover(ch *channel, requeue, noWait bool) error {
	if !requeue {
		return faultf(wire.NotImplemented, "requeue=false")
	}
	return c.out.replyFirst(ch, func() (wire.Method, error) {
		ch.session.Recover()
		if noWait {
			return nil, nil
		}
		return &wire.BasicRecoverOk{}, nil
	})
}

// settle batches a basic.ack, basic.nack or basic.reject.
func (c *conn) settle(ch *channel, id wire.MethodID, args []byte) error {
	settlement, err := parseSettlement(id, args)
	if err != nil {
		return malformed(err)
	}
	if err := c.batchFor(ch, id); err != nil {
		return err
	}
	c.batch.settlements = append(c.batch.settlements, settlement)
	return nil
}

func parseSettlement(id wire.MethodID, args []byte) (vhost.Settlement, error) {
	switch id {
	case wire.IDBasicAck:
		var m wire.BasicAck
		err := m.Parse(args)
		return vhost.Settlement{Tag: m.DeliveryTag, Multiple: m.Multiple, Action: vhost.Ack}, err
	case wire.IDBasicNack:
		var m wire.BasicNack
		err := m.Parse(args)
		return vhost.Settlement{Tag: m.DeliveryTag, Multiple: m.Multiple, Action: rejection(m.Requeue)}, err
	default:
		var m wire.BasicReject
		err := m.Parse(args)
		return vhost.Settlement{Tag: m.DeliveryTag, Action: rejection(m.Requeue)}, err
	}
}

func rejection(requeue bool) vhost.Action {
	if requeue {
		return vhost.Requeue
	}
	return vhost.Reject
}
