package rabbit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"
)

const closeTimeout = 2 * time.Second

// A connection is one AMQP connection. It is never revived: delivery tags and
// confirms mean nothing on its successor.
type connection struct {
	*amqp.Connection
	socket *socket
	dialer *dialer
	addr   string
	closes chan *amqp.Error
	log    *zap.Logger // nil for a command

	created atomic.Int64 // queues that this connection has made
	saving  sync.Mutex
	saved   atomic.Int64 // how many of them saveQueues has dealt with
}

// lost is closed when the connection has ended, for whatever reason.
func (c *connection) lost() <-chan struct{} { return c.socket.closed }

// abort ends the connection at once, and with it every call that waits on it.
func (c *connection) abort(cause error) { c.socket.abort(cause) }

// close says goodbye, which shows that all earlier writes have arrived. It does not wait long.
func (c *connection) close() {
	timer := time.AfterFunc(closeTimeout, func() { c.abort(net.ErrClosed) })
	defer timer.Stop()
	_ = c.Close()
	c.abort(net.ErrClosed)
}

// cause says why a lost connection ended. Call it once.
func (c *connection) cause() error {
	select {
	case err := <-c.closes:
		if err != nil && err.Server {
			return fmt.Errorf("the broker at %s closed the connection: %s", c.addr, err.Reason)
		}
	default:
	}
	switch err := c.socket.cause(); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the broker at %s has gone silent", c.addr)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the broker at %s hung up", c.addr)
	default:
		return fmt.Errorf("lost the broker at %s: %w", c.addr, err)
	}
}

// withChannel runs work on a channel of its own, since a failed declare closes its channel.
func (c *connection) withChannel(work func(*amqp.Channel) error) error {
	channel, err := c.Channel()
	if err != nil {
		return err
	}
	defer func() { _ = channel.Close() }()
	return work(channel)
}

// await runs call, one of the library's that know no deadline, and stops
// waiting when ctx ends. The call itself ends with its connection at the latest.
func await(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// replyCode returns the code with which the broker refused something, or 0.
func replyCode(err error) int {
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Server {
		return refusal.Code
	}
	return 0
}
