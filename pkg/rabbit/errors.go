package rabbit

import (
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The kinds of PublishError, for errors.Is.
var (
	ErrUnroutable  = errors.New("no queue takes the message")
	ErrNoExchange  = errors.New("the exchange does not exist")
	ErrQueueFull   = errors.New("the queue refused the message, as a full one does")
	ErrForbidden   = errors.New("the broker does not let this user publish there")
	ErrInvalid     = errors.New("the message cannot be published")
	ErrBlocked     = errors.New("the broker is blocking publishers")
	ErrUnavailable = errors.New("the broker is unavailable")
	// ErrTooLarge is a case of ErrInvalid.
	ErrTooLarge = fmt.Errorf("%w, as it is larger than the broker allows", ErrInvalid)
)

// PublishError says why a message was not confirmed.
type PublishError struct {
	// Kind is one of this package's Err variables.
	Kind error
	// Cause, if there is one, has the details.
	Cause error
	// MaybeStored is set if the message went out and no verdict came back.
	MaybeStored bool
}

func (e *PublishError) Error() string {
	if e.Cause == nil {
		return e.Kind.Error()
	}
	return e.Kind.Error() + ": " + e.Cause.Error()
}

// Is reports whether target is e's Kind.
func (e *PublishError) Is(target error) bool { return errors.Is(e.Kind, target) }

func (e *PublishError) Unwrap() error { return e.Cause }

// kindOf maps the broker's refusal of a publish or of its topology to a kind.
// It returns nil for a failure that another try may not meet.
func kindOf(err error) error {
	switch replyCode(err) {
	case amqp.NotFound:
		return ErrNoExchange
	case amqp.AccessRefused:
		return ErrForbidden
	case amqp.ContentTooLarge:
		return ErrTooLarge
	case amqp.PreconditionFailed:
		if strings.Contains(err.Error(), "message size") {
			return ErrTooLarge
		}
		return ErrInvalid
	}
	return nil
}
