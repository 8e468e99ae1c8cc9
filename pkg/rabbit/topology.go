package rabbit

import (
	"fmt"
	"math"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/message"
)

const (
	consumerTimeout = 7 * 24 * time.Hour
	// RabbitMQ waits this long for a quorum queue's counts, and then reports zeros.
	countTimeout = 250 * time.Millisecond
	countTries   = 4
)

// keepingArguments describe a queue that never drops a message by itself.
func keepingArguments() amqp.Table {
	return amqp.Table{
		"x-queue-type": "quorum",
		"x-overflow":   "reject-publish",
		// Out of reach. With -1, RabbitMQ would requeue to the back of the queue.
		"x-delivery-limit":   int64(math.MaxInt32),
		"x-consumer-timeout": consumerTimeout.Milliseconds(),
	}
}

// forwardingArguments describe a keeping queue that dead-letters safely to exchange.
func forwardingArguments(exchange string) amqp.Table {
	arguments := keepingArguments()
	arguments["x-dead-letter-strategy"] = "at-least-once"
	arguments["x-dead-letter-exchange"] = exchange
	return arguments
}

// ensureQueue leaves a queue that exists as it is. It declares a missing one,
// after its dead-letter queue unless it is a helper queue itself.
func (c *connection) ensureQueue(name string) error {
	defer c.saveQueues()
	return c.declareMissing(name)
}

func (c *connection) declareMissing(name string) error {
	if exists, err := c.queueExists(name); exists || err != nil {
		return err
	}
	if message.IsHelperQueue(name) {
		return c.declareQueue(name, keepingArguments())
	}
	dead := message.DeadQueue(name)
	if err := c.declareMissing(dead); err != nil {
		return err
	}
	c.logCreation(name)
	arguments := forwardingArguments("")
	arguments["x-dead-letter-routing-key"] = dead
	return c.declareQueue(name, arguments)
}

// loggedCreations keeps the connections of a process, which all find a queue missing at once, to one line.
var loggedCreations sync.Map

func (c *connection) logCreation(queue string) {
	if c.log == nil {
		return
	}
	key := [...]string{c.dialer.endpoint.Addrs[0], c.dialer.endpoint.Vhost, queue}
	if _, logged := loggedCreations.LoadOrStore(key, true); !logged {
		c.log.Info("creating a queue that the broker does not have; if it should, check QUEUE and RABBIT_VHOST", zap.String("queue", queue))
	}
}

// inspectQueue asks again after zeros that came so late that they may mean "I don't know".
func (c *connection) inspectQueue(name string) (state amqp.Queue, err error) {
	err = c.withChannel(func(channel *amqp.Channel) error {
		for try := 1; ; try++ {
			asked := time.Now()
			state, err = channel.QueueDeclarePassive(name, true, false, false, false, nil)
			doubtful := state.Messages == 0 && state.Consumers == 0 && c.isRabbitMQ() && time.Since(asked) >= countTimeout
			if err != nil || !doubtful || try == countTries {
				return err
			}
		}
	})
	return state, err
}

func (c *connection) queueExists(name string) (bool, error) {
	_, err := c.inspectQueue(name)
	switch replyCode(err) {
	case amqp.NotFound:
		return false, nil
	case amqp.AccessRefused, amqp.ResourceLocked: // We may not look, but may still be allowed to use it.
		return true, nil
	}
	return err == nil, err
}

// declareQueue makes a queue that was found missing. Call saveQueues before using it.
func (c *connection) declareQueue(name string, arguments amqp.Table) error {
	err := c.withChannel(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, true, false, false, false, arguments)
		return err
	})
	switch replyCode(err) {
	case amqp.PreconditionFailed: // Somebody else may have been first, with other arguments.
		if exists, _ := c.queueExists(name); exists {
			return nil
		}
	case amqp.AccessRefused:
		return refusalError{fmt.Errorf("the queue %q is missing and cannot be declared (%w): create it, or let this user configure it", name, err)}
	}
	if err != nil {
		return fmt.Errorf("declare the queue %q: %w", name, err)
	}
	c.created.Add(1)
	return nil
}
