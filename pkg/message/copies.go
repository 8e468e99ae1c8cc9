package message

import (
	"cmp"
	"strings"
	"time"
)

// Reason says why a message became a dead letter.
type Reason string

// The reasons for a dead letter.
const (
	ReasonExhausted Reason = "exhausted" // every attempt failed
	ReasonPermanent Reason = "permanent" // the handler said that no retry can succeed
	ReasonExpired   Reason = "expired"   // its ttl passed
	ReasonPoison    Reason = "poison"    // it keeps killing its consumer
)

// Death is what a dead letter records of its end.
type Death struct {
	Reason   Reason
	Error    string
	Attempts int
	Queue    string
	At       time.Time
}

// Fresh returns m as if it were newly published: with its id, body and the
// user's headers, and nothing that a broker or Harelane added since.
func (m *Message) Fresh() Message {
	fresh := *m
	fresh.Headers, fresh.Expiration, fresh.Transient = nil, "", false
	for name, value := range m.Headers {
		// To a broker, only CC and BCC in capitals are routing keys.
		ordinary := name != "CC" && name != "BCC" && (strings.EqualFold(name, "cc") || strings.EqualFold(name, "bcc"))
		if ordinary || !IsReserved(name) {
			fresh.SetHeader(name, value)
		}
	}
	return fresh
}

// Copy returns m ready to be published again, at the same attempt and with the same ttl.
func (m *Message) Copy() Message {
	again := m.Fresh()
	for _, name := range []string{HeaderAttempt, HeaderExpiresAt, HeaderError, HeaderRequest} {
		if value, ok := m.Headers[name]; ok {
			again.SetHeader(name, value)
		}
	}
	return again
}

// Retry returns the copy of m for the attempt after the one that failed with cause.
func (m *Message) Retry(cause string) Message {
	retry := m.Copy()
	retry.SetHeader(HeaderAttempt, int64(m.Attempt())+1)
	retry.SetHeader(HeaderError, shorten(cause))
	return retry
}

// Dead returns m as a dead letter. That has no attempt count, ttl or
// de-duplication key, so moving it back with any tool starts it afresh.
func (m *Message) Dead(death Death) Message {
	dead := m.Fresh()
	dead.record(death)
	return dead
}

// Death returns what m records as a dead letter. Its Reason is empty if
// Harelane's consumer did not make m one.
func (m *Message) Death() Death {
	return Death{
		Reason:   Reason(m.Text(HeaderDeadReason)),
		Error:    m.Text(HeaderError),
		Attempts: m.Int(HeaderDeadAttempts),
		Queue:    m.Text(HeaderDeadQueue),
		At:       m.Time(HeaderDeadAt),
	}
}

// Reply returns a handler's output as the answer to m, for m.ReplyTo.
func (m *Message) Reply(output []byte, contentType string) Message {
	reply := Message{Body: output, CorrelationID: m.CorrelationID, Transient: true}
	if len(contentType) <= MaxNameBytes {
		reply.ContentType = contentType
	}
	if request := cmp.Or(m.Text(HeaderRequest), m.ID); request != "" {
		reply.SetHeader(HeaderInReplyTo, request)
	}
	return reply
}

// DeadReply returns the answer which tells m's sender that m became a dead letter.
func (m *Message) DeadReply(death Death) Message {
	reply := m.Reply(nil, "")
	reply.record(death)
	return reply
}

func (m *Message) record(death Death) {
	m.SetHeader(HeaderDeadReason, string(death.Reason))
	m.SetHeader(HeaderError, shorten(death.Error))
	m.SetHeader(HeaderDeadAttempts, int64(death.Attempts))
	m.SetHeader(HeaderDeadQueue, death.Queue)
	m.SetTime(HeaderDeadAt, death.At)
}

// shorten makes an error fit a header, as valid UTF-8.
func shorten(text string) string {
	const more = "…"
	text = strings.ToValidUTF8(text, "\ufffd")
	if len(text) <= MaxErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:MaxErrorBytes-len(more)], "") + more
}
