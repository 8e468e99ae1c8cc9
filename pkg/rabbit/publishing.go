package rabbit

import (
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/pkg/message"
)

// Publishing is a message and where it goes.
type Publishing struct {
	message.Message
	// Exchange is empty to publish straight to the queue that RoutingKey names.
	Exchange   string
	RoutingKey string
	// Due, if it is in the future, makes the message wait in the broker until then.
	Due time.Time
	// Optional makes it no error if nothing routes the message, as suits a reply.
	Optional bool
}

// keyed reports whether p may be a repeat, which the bundled broker would drop.
func (p *Publishing) keyed() bool { return p.Text(message.HeaderDeduplication) != "" }

// scoped derives from key an id that differs with p's destination.
func (p *Publishing) scoped(key string) string {
	return message.KeyedID(key, []byte(p.Exchange+"\x00"+p.RoutingKey))
}

// messageOf returns a delivery's message, which shares its body and headers.
func messageOf(d *amqp.Delivery) message.Message {
	return message.Message{
		ID: d.MessageId, Body: d.Body, Headers: d.Headers,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo,
		Timestamp: d.Timestamp, Priority: d.Priority, Transient: d.DeliveryMode != amqp.Persistent,
		Expiration: d.Expiration, Type: d.Type, UserID: d.UserId, AppID: d.AppId,
	}
}

// encode returns the library's form of m, as the given user may publish it.
func encode(m *message.Message, user string) amqp.Publishing {
	encoded := amqp.Publishing{
		MessageId: m.ID, Body: m.Body, Headers: m.Headers,
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding,
		CorrelationId: m.CorrelationID, ReplyTo: m.ReplyTo,
		Timestamp: m.Timestamp, Priority: m.Priority, DeliveryMode: amqp.Persistent,
		Expiration: m.Expiration, Type: m.Type, AppId: m.AppID,
	}
	if m.Transient {
		encoded.DeliveryMode = amqp.Transient
	}
	if m.UserID == user { // A broker refuses a message in another user's name.
		encoded.UserId = user
	}
	return encoded
}

// check refuses what would make the library or the broker close a shared
// connection or channel. It returns roughly the size of the encoded properties.
func (p *Publishing) check() (int, error) {
	size := 64
	for _, field := range [...]struct{ name, value string }{
		{"exchange", p.Exchange}, {"routing key", p.RoutingKey}, {"message id", p.ID},
		{"content type", p.ContentType}, {"content encoding", p.ContentEncoding},
		{"correlation id", p.CorrelationID}, {"reply-to address", p.ReplyTo},
		{"type", p.Type}, {"app id", p.AppID}, {"expiration", p.Expiration},
	} {
		if len(field.value) > message.MaxNameBytes {
			return 0, fmt.Errorf("the %s has %d bytes, and AMQP allows %d", field.name, len(field.value), message.MaxNameBytes)
		}
		size += len(field.value)
	}
	if p.Expiration != "" {
		if _, err := strconv.ParseUint(p.Expiration, 10, 64); err != nil {
			return 0, fmt.Errorf("the expiration is %q, and not a number of milliseconds", p.Expiration)
		}
	}
	if !p.Due.IsZero() && time.Until(p.Due) > message.MaxDelay+time.Minute {
		return 0, fmt.Errorf("it is due at %s, more than 30 days from now", p.Due.Format(time.RFC3339))
	}
	if len(p.Headers) == 0 {
		return size, nil
	}
	if err := amqp.Table(p.Headers).Validate(); err != nil {
		return 0, fmt.Errorf("its headers cannot be encoded: %w", err)
	}
	for _, name := range [...]string{"CC", "BCC"} {
		if _, isArray := p.Headers[name].([]any); p.Headers[name] != nil && !isArray {
			return 0, fmt.Errorf("its header %s is not an array of routing keys", name)
		}
	}
	headers, err := encodedSize(amqp.Table(p.Headers))
	return size + headers, err
}

// encodedSize returns an upper bound for a table's field on the wire.
func encodedSize(value any) (int, error) {
	const overhead = 5 // type and length
	size := overhead
	switch value := value.(type) {
	case string:
		size += len(value)
	case []byte:
		size += len(value)
	case []any:
		for _, item := range value {
			n, err := encodedSize(item)
			if err != nil {
				return 0, err
			}
			size += n
		}
	case amqp.Table:
		for name, item := range value {
			if len(name) > message.MaxNameBytes {
				return 0, fmt.Errorf("a header name has %d bytes, and AMQP allows %d", len(name), message.MaxNameBytes)
			}
			n, err := encodedSize(item)
			if err != nil {
				return 0, err
			}
			size += 1 + len(name) + n
		}
	default:
		size += 4 // The widest number has 8 bytes.
	}
	return size, nil
}
