package message

import (
	"reflect"
	"strings"
	"time"
)

// Harelane's headers. Times are strings in RFC 3339, in UTC, to the millisecond.
const (
	// HeaderAttempt numbers the coming attempt. Without it, that is the first.
	HeaderAttempt = "harelane-attempt"
	// HeaderDueAt is when a delayed or retrying message may be delivered.
	HeaderDueAt = "harelane-due-at"
	// HeaderExpiresAt is the time after which no attempt may start.
	HeaderExpiresAt = "harelane-expires-at"

	// HeaderError is the last attempt's error, on a retry and on a dead letter.
	HeaderError = "harelane-error"
	// HeaderDeadReason holds the Reason of a dead letter, or of the reply that reports one.
	HeaderDeadReason = "harelane-dead-reason"
	// HeaderDeadAttempts is the number of attempts made at a dead letter.
	HeaderDeadAttempts = "harelane-dead-attempts"
	// HeaderDeadAt is when the message became a dead letter.
	HeaderDeadAt = "harelane-dead-at"
	// HeaderDeadQueue is the queue in which the message died.
	HeaderDeadQueue = "harelane-dead-queue"

	// HeaderRequest tells a request from others that have its id and went elsewhere.
	HeaderRequest = "harelane-request"
	// HeaderInReplyTo is the HeaderRequest, or else the id, of the message that a reply answers.
	HeaderInReplyTo = "harelane-in-reply-to"

	// HeaderDeduplication makes the bundled broker store a message once per queue.
	HeaderDeduplication = "x-deduplication-header"

	// HeaderPrefix starts every header of Harelane's own.
	HeaderPrefix = "harelane-"
)

// TimeLayout is the format of the times in headers.
const TimeLayout = "2006-01-02T15:04:05.000Z07:00"

// brokerHeaders are written or obeyed by brokers, and describe one trip through one.
var (
	brokerHeaders = map[string]bool{
		"cc": true, "bcc": true, HeaderDeduplication: true, "x-death": true, "x-delay": true,
		"x-delivery-count": true, "x-acquired-count": true, "x-stream-offset": true,
	}
	brokerPrefixes = []string{"x-first-death-", "x-last-death-"}
)

// IsReserved reports whether a header steers a broker or Harelane. Such a
// header is not accepted from an HTTP caller, nor shown to a handler.
func IsReserved(name string) bool {
	name = strings.ToLower(name)
	if brokerHeaders[name] || strings.HasPrefix(name, HeaderPrefix) {
		return true
	}
	for _, prefix := range brokerPrefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// SetHeader sets a header, in a map that copies of m made by assignment share.
func (m *Message) SetHeader(name string, value any) {
	if m.Headers == nil {
		m.Headers = map[string]any{}
	}
	m.Headers[name] = value
}

// SetTime sets a header to t, rounded up so that nothing due then is early.
func (m *Message) SetTime(name string, t time.Time) {
	m.SetHeader(name, t.Add(time.Millisecond-1).UTC().Format(TimeLayout))
}

// Text returns a header that is a string, and otherwise "".
func (m *Message) Text(name string) string {
	switch value := m.Headers[name].(type) {
	case string:
		return value
	case []byte:
		return string(value)
	}
	return ""
}

// Int returns a header that is an integer of any width, and otherwise 0.
func (m *Message) Int(name string) int {
	switch value := reflect.ValueOf(m.Headers[name]); {
	case value.CanInt():
		return int(value.Int())
	case value.CanUint():
		return int(value.Uint())
	}
	return 0
}

// Time returns a header that holds a time, and otherwise the zero time.
func (m *Message) Time(name string) time.Time {
	text := m.Text(name)
	if text == "" {
		return time.Time{}
	}
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

// Attempt returns the number of the coming attempt, counted from 1.
func (m *Message) Attempt() int { return max(m.Int(HeaderAttempt), 1) }

// Expired reports whether it is too late to start an attempt at the given time.
func (m *Message) Expired(at time.Time) bool {
	deadline := m.Time(HeaderExpiresAt)
	return !deadline.IsZero() && at.After(deadline)
}
