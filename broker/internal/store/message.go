package store

import (
	"encoding/binary"
	"iter"
)

// Message is one message in the form that it has in memory, in the log and in segments. It is never
// changed, so queues and connections share it freely.
//
//	time u64 | ttl+1 u56 | flags u8 | properties length u32 | keys length u24 | exchange length u8
//	exchange | keys, each after its length u8 | properties | body
type Message []byte

const (
	messageHeader = 24
	flagDead      = 1
)

// NoTTL is the TTL of a message that has no expiration of its own.
const NoTTL = -1

var le = binary.LittleEndian

// Content is what a Message is built from.
type Content struct {
	Time       int64 // of arrival, in Unix milliseconds
	TTL        int64 // in milliseconds, or NoTTL
	Dead       bool  // the broker dead-lettered it, so its x-death header is the broker's own
	Exchange   []byte
	RoutingKey []byte
	MoreKeys   [][]byte // from CC and BCC
	Properties []byte
	Body       []byte
}

func (c *Content) keysSize() int {
	size := 1 + len(c.RoutingKey)
	for _, key := range c.MoreKeys {
		size += 1 + len(key)
	}
	return size
}

// Size is the length of the Message that Append makes.
func (c *Content) Size() int {
	return messageHeader + len(c.Exchange) + c.keysSize() + len(c.Properties) + len(c.Body)
}

// Append encodes the message at the end of dst. Names and keys have at most 255 bytes each.
func (c *Content) Append(dst []byte) []byte {
	dst = le.AppendUint64(dst, uint64(c.Time))
	dst = le.AppendUint64(dst, uint64(c.TTL+1)|flag(c.Dead)*flagDead<<56)
	dst = le.AppendUint32(dst, uint32(len(c.Properties)))
	dst = le.AppendUint32(dst, uint32(c.keysSize())|uint32(len(c.Exchange))<<24)
	dst = append(dst, c.Exchange...)
	dst = append(append(dst, byte(len(c.RoutingKey))), c.RoutingKey...)
	for _, key := range c.MoreKeys {
		dst = append(append(dst, byte(len(key))), key...)
	}
	return append(append(dst, c.Properties...), c.Body...)
}

// Message encodes the content into memory of its own.
func (c *Content) Message() Message { return c.Append(make([]byte, 0, c.Size())) }

// Time is when the message entered its queue, in Unix milliseconds.
func (m Message) Time() int64 { return int64(le.Uint64(m)) }

// TTL is the message's own expiration in milliseconds, or NoTTL.
func (m Message) TTL() int64 { return int64(le.Uint64(m[8:])&(1<<56-1)) - 1 }

// Dead reports whether the broker dead-lettered the message.
func (m Message) Dead() bool { return m[15]&flagDead != 0 }

// Stamp sets the time of a message that no lane has yet.
func (m Message) Stamp(time int64) { le.PutUint64(m, uint64(time)) }

func (m Message) keysAt() int       { return messageHeader + int(m[23]) }
func (m Message) propertiesAt() int { return m.keysAt() + int(le.Uint32(m[20:])&0xffffff) }
func (m Message) bodyAt() int       { return m.propertiesAt() + int(le.Uint32(m[16:])) }

// Exchange is the exchange that the message was published to.
func (m Message) Exchange() []byte { return m[messageHeader:m.keysAt()] }

// RoutingKey is the key that the message was published with.
func (m Message) RoutingKey() []byte {
	at := m.keysAt()
	return m[at+1 : at+1+int(m[at])]
}

// Keys yields the routing key, then those from CC and BCC.
func (m Message) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for keys := m[m.keysAt():m.propertiesAt()]; len(keys) > 0; {
			end := 1 + int(keys[0])
			if !yield(keys[1:end]) {
				return
			}
			keys = keys[end:]
		}
	}
}

// Properties are the property flags and list of the content header.
func (m Message) Properties() []byte { return m[m.propertiesAt():m.bodyAt()] }

// Body is the payload.
func (m Message) Body() []byte { return m[m.bodyAt():] }

// wellFormed reports whether the accessors stay within m.
func (m Message) wellFormed() bool {
	if len(m) < messageHeader || m.bodyAt() > len(m) {
		return false
	}
	at, end := m.keysAt(), m.propertiesAt()
	for at < end {
		at += 1 + int(m[at])
	}
	return at == end && end > m.keysAt()
}
