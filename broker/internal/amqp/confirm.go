package amqp

import (
	"slices"

	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// confirm is owed for a run of publishes with one outcome. Confirms leave in
// the order of their publishes, so one that covers several tags never reaches
// back to a tag with another outcome.
type confirm struct {
	channel     *channel
	first, last uint64 // delivery tags
	position    uint64 // due once the log is durable up to here
	refused     bool
}

// confirmSize is about what a confirm takes in memory.
const confirmSize = 40

// published queues what a channel is owed for messages that have their
// outcome: returns at once, and confirms for when position is durable.
func (o *outbox) published(ch *channel, messages []vhost.Publishing, position uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if ch.closed.Load() {
		return
	}
	var run *confirm
	for i := range messages {
		m := &messages[i]
		if m.Mandatory && m.Outcome == vhost.Unroutable {
			o.output().returned(ch.number, m, o.frameMax)
			o.wake()
		}
		if !ch.confirming {
			continue
		}
		ch.published++
		if refused := m.Outcome == vhost.Refused; run == nil || run.refused != refused {
			o.confirms = append(o.confirms, confirm{channel: ch, first: ch.published, position: position, refused: refused})
			run = &o.confirms[len(o.confirms)-1]
		}
		run.last = ch.published
	}
	// The node's own call may have come before these confirms were listed.
	if run != nil && o.node.Durable() >= position {
		o.wake()
	}
}

// collectConfirms encodes those that are due, as few frames as their runs allow.
func (o *outbox) collectConfirms() {
	durable := o.node.Durable()
	taken := 0
	due := func() bool { return taken < len(o.confirms) && o.confirms[taken].position <= durable }
	for due() {
		run := o.confirms[taken]
		for taken++; due() && o.confirms[taken].channel == run.channel && o.confirms[taken].refused == run.refused; taken++ {
			run.last = o.confirms[taken].last
		}
		if !run.channel.closed.Load() {
			o.output().confirm(run)
		}
	}
	o.confirms = slices.Delete(o.confirms, 0, taken)
}

// unconfirmed counts the publishes of a channel whose confirm is still owed.
func (o *outbox) unconfirmed(number uint16) (count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, run := range o.confirms {
		if run.channel.number == number {
			count += int(run.last-run.first) + 1
		}
	}
	return count
}

// awaitConfirms waits until every confirm that is owed has come due, or never will.
func (o *outbox) awaitConfirms() {
	var position uint64
	o.mu.Lock()
	for _, owed := range o.confirms {
		position = max(position, owed.position)
	}
	o.mu.Unlock()
	if position > o.node.Durable() {
		_ = o.node.WaitDurable(position) // after a failed sync they stay unsent
	}
}

func (out *output) confirm(run confirm) {
	multiple := run.last > run.first
	if run.refused {
		nack := wire.BasicNack{DeliveryTag: run.last, Multiple: multiple}
		out.buf = nack.Append(out.buf, run.channel.number)
		return
	}
	ack := wire.BasicAck{DeliveryTag: run.last, Multiple: multiple}
	out.buf = ack.Append(out.buf, run.channel.number)
}
