package amqp

import (
	"cmp"
	"math"
	"strings"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

const (
	// directReplyTo is the pseudo-queue of RPC replies. It needs no permission.
	directReplyTo = "amq.rabbitmq.reply-to"
	// serverNamed stands in permission checks for a name yet to be generated.
	serverNamed = "amq.gen-xxxxxxxxxxxxxxxxxxxxxx"
)

// queueName resolves the empty name, which means the queue last declared.
func (ch *channel) queueName(given string) (string, error) {
	switch {
	case given != "":
		return vhost.CleanName(given), nil
	case ch.lastQueue == "":
		return "", faultf(wire.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

// permittedQueue resolves a queue's name and checks an operation on it.
func (c *conn) permittedQueue(ch *channel, op access.Operation, given string) (string, error) {
	name, err := ch.queueName(given)
	if err != nil {
		return "", err
	}
	return name, refused(c.grant.Queue(op, name))
}

// checkTopic applies topic permissions, which bind on topic exchanges only.
func (c *conn) checkTopic(op access.Operation, exchange string, keys ...string) error {
	err := c.grant.Topic(op, exchange, keys...)
	if err != nil {
		if info, _ := c.vhost.Exchange(exchange); info.Kind != "topic" {
			return nil
		}
	}
	return refused(err)
}

func (c *conn) declareExchange(ch *channel, m *wire.ExchangeDeclare) error {
	name := vhost.CleanName(m.Exchange)
	if m.Passive {
		if err := c.vhost.CheckExchange(name); err != nil {
			return err
		}
		return c.reply(ch, m.NoWait, &wire.ExchangeDeclareOk{})
	}
	spec := vhost.ExchangeSpec{
		Name: name, Kind: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal,
		Args: m.Arguments.Decode(),
	}
	if err := refused(c.grant.DeclareExchange(name, spec.Args)); err != nil {
		return err
	}
	if _, err := c.vhost.DeclareExchange(spec); err != nil {
		return err
	}
	return c.replyDurably(ch, m.NoWait, &wire.ExchangeDeclareOk{})
}

func (c *conn) deleteExchange(ch *channel, m *wire.ExchangeDelete) error {
	name := vhost.CleanName(m.Exchange)
	if err := refused(c.grant.Exchange(access.Configure, name)); err != nil {
		return err
	}
	if err := c.vhost.DeleteExchange(name, m.IfUnused); err != nil {
		return err
	}
	return c.replyDurably(ch, m.NoWait, &wire.ExchangeDeleteOk{})
}

func (c *conn) declareQueue(ch *channel, m *wire.QueueDeclare) (err error) {
	var declared vhost.Declared
	name, args := vhost.CleanName(m.Queue), m.Arguments.Decode()
	answer := c.replyDurably
	if m.Passive || strings.HasPrefix(name, directReplyTo) {
		answer = c.reply
		declared, err = c.vhost.CheckQueue(c.client, name)
	} else if err = refused(c.grant.DeclareQueue(cmp.Or(name, serverNamed), args)); err == nil {
		declared, err = c.vhost.DeclareQueue(c.client, vhost.QueueSpec{
			Name: name, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Args: args,
		})
	}
	if err != nil {
		return err
	}
	ch.lastQueue = declared.Name
	return answer(ch, m.NoWait, &wire.QueueDeclareOk{
		Queue: declared.Name, MessageCount: count(declared.Ready), ConsumerCount: count(declared.Consumers),
	})
}

func (c *conn) deleteQueue(ch *channel, m *wire.QueueDelete) error {
	name, err := c.permittedQueue(ch, access.Configure, m.Queue)
	if err != nil {
		return err
	}
	messages, err := c.vhost.DeleteQueue(c.client, name, m.IfUnused, m.IfEmpty)
	if err != nil {
		return err
	}
	return c.replyDurably(ch, m.NoWait, &wire.QueueDeleteOk{MessageCount: count(messages)})
}

func (c *conn) purgeQueue(ch *channel, m *wire.QueuePurge) error {
	name, err := c.permittedQueue(ch, access.Read, m.Queue)
	if err != nil {
		return err
	}
	messages, err := c.vhost.PurgeQueue(c.client, name)
	if err != nil {
		return err
	}
	return c.replyDurably(ch, m.NoWait, &wire.QueuePurgeOk{MessageCount: count(messages)})
}

// bindingChange is VHost.Bind or VHost.Unbind.
type bindingChange func(*vhost.Client, vhost.Binding) error

func (c *conn) bindQueue(ch *channel, m *wire.QueueBind, change bindingChange, answer wire.Method) error {
	name, err := c.permittedQueue(ch, access.Write, m.Queue)
	if err != nil {
		return err
	}
	binding := vhost.Binding{Source: m.Exchange, Destination: name, Key: m.RoutingKey, Args: m.Arguments.Decode()}
	if m.Queue == "" && m.RoutingKey == "" {
		binding.Key = name
	}
	if err := c.changeBinding(binding, change); err != nil {
		return err
	}
	return c.replyDurably(ch, m.NoWait, answer)
}

func (c *conn) bindExchange(ch *channel, m *wire.ExchangeBind, change bindingChange, answer wire.Method) error {
	binding := vhost.Binding{
		Source: m.Source, Destination: vhost.CleanName(m.Destination), ToExchange: true,
		Key: m.RoutingKey, Args: m.Arguments.Decode(),
	}
	if err := refused(c.grant.Exchange(access.Write, binding.Destination)); err != nil {
		return err
	}
	if err := c.changeBinding(binding, change); err != nil {
		return err
	}
	return c.replyDurably(ch, m.NoWait, answer)
}

func (c *conn) changeBinding(binding vhost.Binding, change bindingChange) error {
	binding.Source = vhost.CleanName(binding.Source)
	if err := refused(c.grant.Exchange(access.Read, binding.Source)); err != nil {
		return err
	}
	if err := c.checkTopic(access.Read, binding.Source, binding.Key); err != nil {
		return err
	}
	return change(c.client, binding)
}

// count fits a number of messages or consumers into the protocol's 32 bits.
func count(n int) uint32 { return uint32(min(n, math.MaxUint32)) }
