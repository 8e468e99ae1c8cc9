package amqp

import (
	"errors"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// channel is the protocol's side of a vhost session.
type channel struct {
	number  uint16
	session *vhost.Session
	// closed is set, under the outbox's lock, once nothing more may be sent on
	// the channel. Input is then dropped until the client has closed it too.
	closed atomic.Bool

	// The rest belongs to the reading goroutine.
	confirming bool
	published  uint64 // the last publish's number, in confirm mode
	lastQueue  string // what an empty queue name stands for
	exchange   string // where the last publish went
	incoming   incoming
}

// handle takes one frame. An error ends the connection.
func (c *conn) handle(frame wire.Frame) error {
	if frame.Channel == 0 {
		return c.handleConnection(frame)
	}
	ch := c.recent
	if ch == nil || ch.number != frame.Channel {
		ch = c.channels[frame.Channel]
		c.recent = ch
	}
	switch {
	case frame.Type == wire.FrameHeartbeat:
		return faultf(wire.UnexpectedFrame, "heartbeat on channel %d, not on channel 0", frame.Channel)
	case ch == nil:
		return c.handleUnopened(frame)
	case ch.closed.Load():
		return c.handleClosing(ch, frame)
	case frame.Type == wire.FrameMethod:
		return c.handleMethod(ch, frame)
	}
	if err := c.handleContent(ch, frame); err != nil {
		return c.fail(ch, wire.IDBasicPublish, err)
	}
	return nil
}

func (c *conn) handleConnection(frame wire.Frame) error {
	if frame.Type == wire.FrameHeartbeat {
		return nil
	}
	if frame.Type != wire.FrameMethod {
		return faultf(wire.UnexpectedFrame, "content on channel 0")
	}
	id, _ := wire.SplitMethod(frame.Payload)
	if _, err := wire.ParseMethod(frame.Payload); err != nil {
		return blame(id, malformed(err))
	}
	switch id {
	case wire.IDConnectionClose:
		return errClientClosed
	case wire.IDConnectionUpdateSecret: // passwords do not expire, so there is nothing to renew
		c.out.send(0, &wire.ConnectionUpdateSecretOk{})
		return nil
	default:
		return blame(id, faultf(wire.ChannelError, "unexpected method in connection state running"))
	}
}

func (c *conn) handleUnopened(frame wire.Frame) error {
	var id wire.MethodID
	if frame.Type == wire.FrameMethod {
		id, _ = wire.SplitMethod(frame.Payload)
	}
	switch id {
	case wire.IDChannelOpen:
		return c.openChannel(frame.Channel)
	case wire.IDChannelCloseOk, wire.IDBasicAck, wire.IDBasicNack, wire.IDBasicReject:
		// These lost a race with the channel's closing, which is no reason to
		// end its siblings. The deliveries have been requeued.
		return nil
	default:
		return blame(id, faultf(wire.ChannelError, "expected 'channel.open'"))
	}
}

func (c *conn) openChannel(number uint16) error {
	if len(c.channels) >= c.channelMax {
		return blame(wire.IDChannelOpen, faultf(wire.NotAllowed,
			"number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax))
	}
	ch := &channel{number: number, session: c.client.Open(number)}
	c.channels[number] = ch
	c.out.open(ch)
	return nil
}

// handleClosing waits for the client to notice that the server closed a channel.
func (c *conn) handleClosing(ch *channel, frame wire.Frame) error {
	c.abandonMessage(ch)
	if frame.Type != wire.FrameMethod {
		return nil
	}
	switch id, _ := wire.SplitMethod(frame.Payload); id {
	case wire.IDChannelClose:
		c.closeChannel(ch)
	case wire.IDChannelCloseOk:
		c.forget(ch)
	}
	return nil
}

// closeChannel answers the client's channel.close.
func (c *conn) closeChannel(ch *channel) {
	c.out.close(ch, nil)
	c.forget(ch)
	c.out.send(ch.number, &wire.ChannelCloseOk{})
}

func (c *conn) forget(ch *channel) {
	delete(c.channels, ch.number)
	c.recent = nil
}

func (c *conn) handleMethod(ch *channel, frame wire.Frame) error {
	id, args := wire.SplitMethod(frame.Payload)
	var err error
	switch {
	case ch.incoming.stage != awaitingMethod:
		err = ch.incoming.unexpected()
	case id == wire.IDBasicPublish:
		err = c.beginMessage(ch, args)
	case id == wire.IDBasicAck, id == wire.IDBasicNack, id == wire.IDBasicReject:
		err = c.settle(ch, id, args)
	default:
		err = c.handleRequest(ch, frame)
	}
	if err != nil {
		return c.fail(ch, id, err)
	}
	return nil
}

// handleRequest takes the methods that are not batched, and so must first wait
// for those that are.
func (c *conn) handleRequest(ch *channel, frame wire.Frame) error {
	if err := c.flush(); err != nil {
		return err
	}
	if ch.closed.Load() {
		return c.handleClosing(ch, frame)
	}
	if err := c.out.awaitRoom(c.ctx); err != nil {
		return err
	}
	method, err := wire.ParseMethod(frame.Payload)
	if err != nil {
		return malformed(err)
	}
	switch m := method.(type) {
	case *wire.ChannelOpen:
		return faultf(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		c.closeChannel(ch)
		return nil
	case *wire.ChannelCloseOk: // the late answer, where two closes crossed
		return nil
	case *wire.ChannelFlow:
		if !m.Active {
			return faultf(wire.NotImplemented, "active=false")
		}
		return c.reply(ch, false, &wire.ChannelFlowOk{Active: true})
	case *wire.AccessRequest:
		return c.reply(ch, false, &wire.AccessRequestOk{Ticket: 1})
	case *wire.ExchangeDeclare:
		return c.declareExchange(ch, m)
	case *wire.ExchangeDelete:
		return c.deleteExchange(ch, m)
	case *wire.ExchangeBind:
		return c.bindExchange(ch, m, c.vhost.Bind, &wire.ExchangeBindOk{})
	case *wire.ExchangeUnbind:
		return c.bindExchange(ch, (*wire.ExchangeBind)(m), c.vhost.Unbind, &wire.ExchangeUnbindOk{})
	case *wire.QueueDeclare:
		return c.declareQueue(ch, m)
	case *wire.QueueDelete:
		return c.deleteQueue(ch, m)
	case *wire.QueuePurge:
		return c.purgeQueue(ch, m)
	case *wire.QueueBind:
		return c.bindQueue(ch, m, c.vhost.Bind, &wire.QueueBindOk{})
	case *wire.QueueUnbind:
		bind := &wire.QueueBind{Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey, Arguments: m.Arguments}
		return c.bindQueue(ch, bind, c.vhost.Unbind, &wire.QueueUnbindOk{})
	case *wire.BasicQos:
		return c.qos(ch, m)
	case *wire.BasicConsume:
		return c.consume(ch, m)
	case *wire.BasicCancel:
		ch.session.Cancel(m.ConsumerTag)
		return c.reply(ch, m.NoWait, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag})
	case *wire.BasicCancelOk: // some clients answer the broker's basic.cancel
		return nil
	case *wire.BasicGet:
		return c.get(ch, m)
	case *wire.BasicRecover:
		return c.recover(ch, m.Requeue, false)
	case *wire.BasicRecoverAsync:
		return c.recover(ch, m.Requeue, true)
	case *wire.ConfirmSelect:
		return c.selectConfirms(ch, m)
	case *wire.TxSelect:
		return c.replyUnless(ch.session.Transact(), ch, &wire.TxSelectOk{})
	case *wire.TxCommit:
		return c.commit(ch)
	case *wire.TxRollback:
		return c.replyUnless(ch.session.Rollback(), ch, &wire.TxRollbackOk{})
	default:
		return faultf(wire.CommandInvalid, "a client may not send '%v' on a channel", m.ID())
	}
}

// reply answers a request, unless the client asked for no answer.
func (c *conn) reply(ch *channel, noWait bool, answer wire.Method) error {
	if !noWait {
		c.out.reply(ch, answer)
	}
	return nil
}

// replyDurably answers a request once what it changed is on disk.
func (c *conn) replyDurably(ch *channel, noWait bool, answer wire.Method) error {
	if noWait {
		return nil
	}
	return c.replyUnless(c.node.Sync(), ch, answer)
}

func (c *conn) replyUnless(err error, ch *channel, answer wire.Method) error {
	if err == nil {
		c.out.reply(ch, answer)
	}
	return err
}

// fail closes the channel for an error of one of its methods, or returns the
// fault that closes the connection.
func (c *conn) fail(ch *channel, cause wire.MethodID, err error) error {
	if _, ofSession := errors.AsType[*vhost.Error](err); ofSession && ch.closed.Load() {
		return nil // the writer closed the session meanwhile, and has told the client why
	}
	f := blame(cause, err)
	if f.code.ClosesConnection() {
		return f
	}
	if err := c.flush(); err != nil {
		return err
	}
	c.abandonMessage(ch)
	if c.out.close(ch, f) {
		level := zap.InfoLevel
		if f.code == wire.NotFound && (cause == wire.IDQueueDeclare || cause == wire.IDExchangeDeclare) {
			level = zap.DebugLevel // the way to ask whether something exists
		}
		c.server.cfg.Logger.Log(level, "AMQP channel closed", append(c.fields(),
			zap.Uint16("channel", ch.number), zap.Stringer("method", f.cause), zap.String("reason", f.Error()))...)
	}
	return nil
}
