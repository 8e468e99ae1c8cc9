package vhost

import (
	"crypto/rand"
	"strings"
)

// Direct reply-to: a session consumes from replyQueue, and its requests carry an address that leads
// straight back to it, through no queue.
const (
	replyQueue  = "amq.rabbitmq.reply-to"
	replyPrefix = replyQueue + "."
	// replyBacklog is how many bytes may wait for a requester that does not read. Later replies are
	// dropped, which the extension allows.
	replyBacklog = 32 << 20
)

func (c *consumer) joinReplies() error {
	s := c.session
	if s.replyName != "" {
		return refuse(PreconditionFailed, "reply consumer already set")
	}
	if !c.NoAck {
		return refuse(PreconditionFailed, "reply consumer cannot acknowledge")
	}
	s.replyName = replyPrefix + rand.Text()
	s.client.vhost.replies[s.replyName] = c
	return nil
}

func (c *consumer) leaveReplies() {
	s := c.session
	delete(s.client.vhost.replies, s.replyName)
	if !s.closed { // Close may run beside a Publish, which reads the name without the lock.
		s.replyName = ""
	}
}

func (c *consumer) reply(m Message) {
	s := c.session
	if c.removed || s.client.outboxBytes >= replyBacklog {
		return
	}
	s.lastTag++
	s.emit(Event{Kind: Deliver, ConsumerTag: c.Tag, Tag: s.lastTag, Message: m})
}

// checkReplyQueue lets a responder ask whether its requester is still there.
func (v *VHost) checkReplyQueue(name string) (Declared, error) {
	if name == replyQueue || strings.HasPrefix(name, replyPrefix) && v.replies[name] != nil {
		return Declared{Name: name, Consumers: 1}, nil
	}
	return Declared{}, refuse(NotFound, "no %s", v.queueName(name))
}
