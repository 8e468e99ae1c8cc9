// Package message is the envelope that publisher, consumer and command line
// agree on: a message's id, attempt and times, how copies of it are made for a
// retry or as a dead letter, and the names of Harelane's helper queues.
// It does no I/O.
package message

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
	"uuid"
)

// Message is a body with every AMQP 0-9-1 property.
type Message struct {
	ID              string
	Body            []byte
	Headers         map[string]any
	ContentType     string
	ContentEncoding string
	CorrelationID   string
	ReplyTo         string
	// Timestamp is when the publisher received the message, to the second.
	Timestamp time.Time
	// Priority 0 is unset, which a quorum queue takes as DefaultPriority.
	Priority uint8
	// Transient is AMQP's delivery mode 1. Harelane's own messages are persistent.
	Transient bool
	// Expiration is the broker's TTL in milliseconds, as other producers set it.
	// Harelane uses HeaderExpiresAt, because a broker's TTL would cut a delay short.
	Expiration string
	Type       string
	UserID     string
	AppID      string
}

// DefaultPriority is the priority of a message that has none.
const DefaultPriority = 4

// MaxDelay is the longest that a message can be made to wait at a time.
const MaxDelay = 30 * 24 * time.Hour

// NewID returns a UUIDv7: unique, and ordered by time.
func NewID() string {
	return uuid.NewV7().String()
}

// KeyedID returns the id of the message with this idempotency key and body.
func KeyedID(key string, body []byte) string {
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(key))))
	hash.Write([]byte(key))
	hash.Write(body)
	id := uuid.UUID(hash.Sum(nil)[:16])
	id[6] = id[6]&0x0f | 0x80 // version 8: a UUID of one's own making
	id[8] = id[8]&0x3f | 0x80
	return id.String()
}
