package consumer

import (
	"errors"
	"time"
)

// maxRetryAfter caps the wait that a handler or its target may ask for.
const maxRetryAfter = 24 * time.Hour

type permanentError struct{ error }

type unavailableError struct{ error }

type retryAfterError struct {
	error
	wait time.Duration
}

func (e permanentError) Unwrap() error   { return e.error }
func (e unavailableError) Unwrap() error { return e.error }
func (e retryAfterError) Unwrap() error  { return e.error }

// Permanent marks err as a fault of the message, which no retry can mend: it is
// dead-lettered at once. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// Unavailable marks err as an outage of something that every job needs. When
// different messages in a row fail so, the consumer pauses, and tries one
// message at a time until one gets through. Unavailable(nil) is nil.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return unavailableError{err}
}

// RetryAfter makes the next attempt wait at least this long, up to a day. It
// adds no attempt to those of RETRY_DELAYS. RetryAfter(nil, wait) is nil.
func RetryAfter(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return retryAfterError{err, min(wait, maxRetryAfter)}
}

func isPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

func isUnavailable(err error) bool {
	_, ok := errors.AsType[unavailableError](err)
	return ok
}

func requestedWait(err error) time.Duration {
	request, _ := errors.AsType[retryAfterError](err)
	return request.wait
}

// after returns how long a message waits when the given attempt has failed with
// err, or false if that attempt was its last.
func (d Delays) after(attempt int, err error) (time.Duration, bool) {
	if attempt > len(d) {
		return 0, false
	}
	return max(d[attempt-1], requestedWait(err)), true
}
