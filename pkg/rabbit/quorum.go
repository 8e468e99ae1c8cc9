package rabbit

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/pkg/message"
)

// RabbitMQ's quorum queues fail in ways that no AMQP error reports. The bundled
// broker needs nothing in this file.

const (
	// scratchExpiry removes a scratch queue whose connection was lost.
	scratchExpiry = time.Minute
	// electionTimeout is longer than a cluster takes to replace a leader.
	electionTimeout = 15 * time.Second
)

// A leaderlessError names a queue that exists, and yet can take no message.
type leaderlessError struct{ queue string }

func (e leaderlessError) Error() string {
	return fmt.Sprintf("the queue %q does not answer, as a quorum queue without a leader does: start a majority of its nodes, or, "+
		"if RabbitMQ logged name_not_registered for it after a crash, delete it, and it is declared again", e.queue)
}

func (c *connection) isRabbitMQ() bool { return c.Properties["product"] == "RabbitMQ" }

// probeMajority returns once a node has shown that it is part of a majority.
// Cut off from that, it still sends heartbeats and answers reads; removing a
// binding that does not exist is a write that changes nothing.
func (c *connection) probeMajority(queue string) {
	if !c.isRabbitMQ() {
		return
	}
	_ = c.withChannel(func(channel *amqp.Channel) error { // A refusal is an answer too.
		return channel.QueueUnbind(queue, "harelane.probe", "amq.direct", nil)
	})
}

func (c *connection) hasUnsavedQueues() bool { return c.saved.Load() < c.created.Load() }

// awaitSaved is saveQueues, for no longer than ctx.
func (c *connection) awaitSaved(ctx context.Context) error {
	if !c.hasUnsavedQueues() {
		return nil
	}
	return await(ctx, func() error {
		c.saveQueues()
		return nil
	})
}

// saveQueues makes the queues that c has created outlive a kill of the broker.
//
// RabbitMQ keeps the name of its newest quorum queue in a write cache for three
// seconds. Killed in that time, it drops the messages that it has confirmed, and
// the queue never elects a leader again. Starting another queue writes the cache
// out, so a scratch queue takes that risk. A user who may not declare one goes without.
func (c *connection) saveQueues() {
	c.saving.Lock()
	defer c.saving.Unlock()
	if !c.hasUnsavedQueues() {
		return
	}
	defer c.saved.Store(c.created.Load())
	if !c.isRabbitMQ() {
		return
	}
	scratch := message.DelayPrefix + "scratch." + message.NewID()
	_ = c.withChannel(func(channel *amqp.Channel) error {
		arguments := amqp.Table{"x-queue-type": "quorum", "x-expires": scratchExpiry.Milliseconds()}
		if _, err := channel.QueueDeclare(scratch, true, false, false, false, arguments); err != nil {
			return err
		}
		_, err := channel.QueueDelete(scratch, false, false, false)
		return err
	})
}

// checkLeader returns a leaderlessError if a queue that looks empty does not
// answer a get; a passive declare cannot tell the two apart. Deleting the queue
// is no cure to apply unasked: in a cluster its messages may be on other nodes.
func (c *connection) checkLeader(queue string) error {
	if !c.isRabbitMQ() {
		return nil
	}
	if state, err := c.inspectQueue(queue); replyCode(err) != 0 || state.Messages > 0 {
		return nil // It is missing, hidden from this user, or alive.
	} else if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), electionTimeout)
	defer cancel()
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		if answered, err := c.answersGet(ctx, queue); answered || err != nil {
			return err
		}
		select { // A get also fails while another client is creating the queue, and during an election.
		case <-time.After(pause):
		case <-ctx.Done():
			return leaderlessError{queue}
		}
	}
}

// answersGet uses a connection of its own, since RabbitMQ ends that of a get which fails.
func (c *connection) answersGet(ctx context.Context, queue string) (bool, error) {
	aside, err := c.dialer.dialNode(ctx, c.addr)
	if err != nil {
		return ctx.Err() == nil, nil // A limit on connections says nothing of the queue.
	}
	defer aside.close()
	err = await(ctx, func() error {
		return aside.withChannel(func(channel *amqp.Channel) error {
			_, _, err := channel.Get(queue, false) // A message that has just come goes back with the channel.
			return err
		})
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded), replyCode(err) == amqp.InternalError:
		return false, nil
	case replyCode(err) != 0: // A refusal is an answer too.
		return true, nil
	}
	return err == nil, err
}
