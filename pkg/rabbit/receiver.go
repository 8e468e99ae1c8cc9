package rabbit

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/service"
)

// ErrNoQueue reports that a queue to be read does not exist.
var ErrNoQueue = errors.New("the queue does not exist")

// A Receiver is one connection for taking messages. It never publishes, so a
// broker that blocks publishers still hears its acks. It is not revived: when
// it ends, the broker takes back whatever was not acked.
type Receiver struct {
	conn *connection
}

// DialReceiver tries each node once. It is for commands, which should not wait for a broker.
func DialReceiver(ctx context.Context, cfg Config, name string) (*Receiver, error) {
	endpoint, err := cfg.Endpoint()
	if err != nil {
		return nil, err
	}
	conn, err := newDialer(endpoint, name).dial(ctx)
	if err != nil {
		return nil, err
	}
	return &Receiver{conn}, nil
}

// Receive calls session with a Receiver, and with a new one each time session
// returns, which it should do when its subscription or ctx ends. Receive returns
// nil when ctx ends, and an error if the broker will not let it in at all.
func Receive(ctx context.Context, cfg Config, name string, log *zap.Logger, session func(context.Context, *Receiver) error) error {
	endpoint, err := cfg.Endpoint()
	if err != nil {
		return err
	}
	s := supervisor{
		dialer: newDialer(endpoint, name),
		log:    service.LoggerOrNop(log),
		session: func(ctx context.Context, conn *connection) error {
			err := session(ctx, &Receiver{conn})
			if conn.socket.cause() != nil {
				return conn.cause()
			}
			return err
		},
	}
	return s.run(ctx)
}

// Close ends the connection, after the acks made so far have reached the broker.
func (r *Receiver) Close() { r.conn.close() }

// Done is closed when the connection has ended.
func (r *Receiver) Done() <-chan struct{} { return r.conn.lost() }

// EnsureQueue declares a queue, with its dead-letter queue, unless it exists.
func (r *Receiver) EnsureQueue(ctx context.Context, queue string) error {
	return r.call(ctx, func() error { return r.conn.ensureQueue(queue) })
}

// Depth returns the number of messages that are ready in a queue.
func (r *Receiver) Depth(ctx context.Context, queue string) (int, error) {
	ready, _, err := r.Count(ctx, queue)
	return ready, err
}

// Count is Depth with the number of the queue's consumers.
func (r *Receiver) Count(ctx context.Context, queue string) (ready, consumers int, err error) {
	var state amqp.Queue
	err = r.call(ctx, func() (err error) {
		state, err = r.conn.inspectQueue(queue)
		return err
	})
	if err != nil {
		return 0, 0, explainRead(queue, err)
	}
	return state.Messages, state.Consumers, nil
}

// Probe ends the connection if its node has been cut off from its cluster,
// where it would stay connected and deliver nothing.
func (r *Receiver) Probe(ctx context.Context, queue string) error {
	return r.call(ctx, func() error {
		r.conn.probeMajority(queue)
		return nil
	})
}

// call runs one of the library's calls. If the broker does not answer, it ends the connection.
func (r *Receiver) call(ctx context.Context, call func() error) error {
	limited, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	err := await(limited, call)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		r.conn.abort(errStalled)
		return fmt.Errorf("the broker at %s: %w", r.conn.addr, errStalled)
	}
	return err
}

// IsForbidden reports whether err is the broker's refusal for want of a permission.
func IsForbidden(err error) bool { return replyCode(err) == amqp.AccessRefused }

func explainRead(queue string, err error) error {
	switch replyCode(err) {
	case amqp.NotFound:
		return fmt.Errorf("read %q: %w (%w)", queue, ErrNoQueue, err)
	case amqp.AccessRefused:
		// The code also stands for another client's exclusive consumer.
		return fmt.Errorf("read %q (%w): this user needs the permission to read it, and no exclusive consumer may hold it", queue, err)
	}
	return fmt.Errorf("read %q: %w", queue, err)
}
