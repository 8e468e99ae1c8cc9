package consumer

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// A Handler does the job that a message describes. If it returns nil, the
// message leaves its queue. If it returns an error or panics, the message is
// tried again after the next of RETRY_DELAYS; [Permanent], [RetryAfter] and
// [Unavailable] refine that.
//
// WORKERS calls run at once. A handler should return soon after ctx ends, which
// it does at HANDLER_TIMEOUT, SHUTDOWN_TIMEOUT after a stop, and when the
// connection to the broker is lost.
type Handler func(ctx context.Context, m *Message) error

// Message is one attempt at a job.
type Message struct {
	// ID is the same for every repeat of the job. A message that its producer
	// gave no id gets one here, and keeps it through its retries.
	ID    string
	Queue string
	// Attempt counts from 1. An interrupted attempt is repeated under its number.
	Attempt int
	// ReceivedAt is when the job was published, or zero if its producer did not say.
	ReceivedAt time.Time

	ContentType     string
	ContentEncoding string
	CorrelationID   string
	// Headers holds the producer's headers, without the broker's and Harelane's own.
	Headers map[string]any
	// Body must not be changed: a retry or a dead letter is made from it.
	Body []byte

	wantsReply bool
	replyType  string
	reply      []byte
	replyErr   error // why the output of a successful job is missing
}

// Header returns the named header as text, or "" if there is none. Letter case
// does not matter.
func (m *Message) Header(name string) string {
	if value, ok := m.Headers[name]; ok {
		return headerText(value)
	}
	for key, value := range m.Headers {
		if strings.EqualFold(key, name) {
			return headerText(value)
		}
	}
	return ""
}

// Reply sets the handler's output, of at most 4 MiB. If the handler succeeds,
// it goes to whoever waits for the job.
func (m *Message) Reply(contentType string, body []byte) {
	m.replyType, m.reply = contentType, body
}

// headerText writes any AMQP value as text; tables and arrays become JSON.
func headerText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339)
	}
	if encoded, err := json.Marshal(value); err == nil {
		return string(encoded)
	}
	return fmt.Sprint(value) // JSON has no NaN or infinity.
}
