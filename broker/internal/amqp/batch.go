package amqp

import (
	"context"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// batch is a run of one method on one channel, which the vhost takes in one
// call. It holds views into the read buffer, and is flushed before the next read.
type batch struct {
	channel     *channel // nil while the batch is empty
	method      wire.MethodID
	publishes   []vhost.Publishing
	settlements []vhost.Settlement
}

// batchFor readies the batch for one more use of a method on a channel.
func (c *conn) batchFor(ch *channel, method wire.MethodID) error {
	if c.batch.channel == ch && c.batch.method == method {
		return nil
	}
	if err := c.flush(); err != nil {
		return err
	}
	c.batch.channel, c.batch.method = ch, method
	return nil
}

// flush hands over the batch. An error ends the connection.
func (c *conn) flush() error {
	ch, method, publishes, settlements := c.batch.channel, c.batch.method, c.batch.publishes, c.batch.settlements
	if ch == nil {
		return nil
	}
	c.batch = batch{publishes: publishes[:0], settlements: settlements[:0]}
	var err error
	switch {
	case ch.closed.Load():
	case method == wire.IDBasicPublish:
		err = c.publish(ch, publishes)
	default:
		_, err = ch.session.Settle(settlements)
	}
	clear(publishes)
	if err != nil {
		return c.fail(ch, method, err)
	}
	return nil
}

// publish stores the messages up to the first that is in error.
func (c *conn) publish(ch *channel, messages []vhost.Publishing) error {
	permitted, refusal := c.mayPublish(ch, messages)
	if permitted == 0 {
		return refusal
	}
	if err := c.awaitGate(); err != nil {
		return err
	}
	done, position, err := ch.session.Publish(messages[:permitted])
	c.out.published(ch, messages[:done], position)
	if err != nil {
		return err
	}
	return refusal
}

// mayPublish returns how many of the messages, from the first, are permitted.
func (c *conn) mayPublish(ch *channel, messages []vhost.Publishing) (int, error) {
	var keysLimited bool
	for i := range messages {
		m := &messages[i]
		if changed := string(m.Exchange) != ch.exchange; changed || i == 0 {
			if changed {
				ch.exchange = string(m.Exchange)
			}
			if err := c.grant.Exchange(access.Write, ch.exchange); err != nil {
				return i, refused(err)
			}
			keysLimited = c.grant.LimitsTopics(ch.exchange)
		}
		if keysLimited {
			if err := c.checkTopic(access.Write, ch.exchange, m.Keys()...); err != nil {
				return i, err
			}
		}
	}
	return len(messages), nil
}

// awaitGate holds a publisher back for as long as the node takes no messages.
func (c *conn) awaitGate() error {
	for {
		wait, alarm := c.node.Gate()
		if blocked := alarm != ""; blocked != c.blocked.Load() {
			c.announceBlocked(blocked, alarm)
		}
		if c.gated.Store(wait != nil); wait == nil {
			return nil
		}
		select {
		case <-wait:
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
	}
}

func (c *conn) announceBlocked(blocked bool, alarm string) {
	c.blocked.Store(blocked)
	switch {
	case !c.abilities.blocked:
	case blocked:
		c.out.send(0, &wire.ConnectionBlocked{Reason: alarm})
	default:
		c.out.send(0, &wire.ConnectionUnblocked{})
	}
}

func (c *conn) selectConfirms(ch *channel, m *wire.ConfirmSelect) error {
	if err := ch.session.Confirm(); err != nil {
		return err
	}
	ch.confirming = true
	return c.reply(ch, m.NoWait, &wire.ConfirmSelectOk{})
}

// commit passes no gate: its publishes did, and a transaction that only
// acknowledges must go through, so that consumers can end an alarm.
func (c *conn) commit(ch *channel) error {
	returns, err := ch.session.Commit()
	unroutable := make([]vhost.Publishing, len(returns))
	for i, m := range returns {
		unroutable[i] = vhost.Publishing{
			Exchange: m.Exchange(), RoutingKey: m.RoutingKey(), Properties: m.Properties(), Body: m.Body(),
			Mandatory: true, Outcome: vhost.Unroutable,
		}
	}
	c.out.published(ch, unroutable, 0) // Even if a full queue refused others.
	if err != nil {
		return err
	}
	return c.replyDurably(ch, false, &wire.TxCommitOk{})
}
