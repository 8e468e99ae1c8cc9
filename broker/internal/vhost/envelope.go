package vhost

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/harelane/harelane/broker/internal/queue"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/wire"
)

// envelope is a message with what routing and queueing need to know of its properties.
type envelope struct {
	message  Message
	headers  wire.RawTable
	priority int // or queue.None
}

func priorityOf(props *wire.Properties) int {
	if props.Has(wire.FlagPriority) {
		return int(props.Priority)
	}
	return queue.None
}

// propertiesOf parses properties that were checked when they were published.
func propertiesOf(m Message) (props wire.Properties) {
	_ = props.Parse(m.Properties())
	return props
}

// contentOf is m taken apart, to build a changed copy from.
func contentOf(m Message) store.Content {
	return store.Content{
		Time: m.Time(), TTL: m.TTL(), Exchange: m.Exchange(), RoutingKey: m.RoutingKey(), Properties: m.Properties(), Body: m.Body(),
	}
}

// withHeader returns a copy of m for one delivery.
func withHeader(m Message, key string, value any) Message {
	props := propertiesOf(m)
	props.Headers = props.Headers.With(wire.Table{key: value})
	props.Flags |= wire.FlagHeaders
	content := contentOf(m)
	content.Properties = props.Append(nil)
	return content.Message()
}

// slabSize bounds the memory that several messages share, and that one of them can keep alive.
const slabSize = 32 << 10

// seal checks and copies the messages of a batch, up to the first bad one. It needs no lock.
// Neighbours with the same address share an allocation, since they will mostly go together.
func (s *Session) seal(batch []Publishing) error {
	var slab []byte
	for i := range batch {
		content, e, err := s.inspect(&batch[i])
		if err != nil {
			return err
		}
		size := content.Size()
		if whole := batch[i].whole; len(whole) == size {
			content.Body = nil // It is in its place already.
			e.message = content.Append(whole[:0])[:size:size]
		} else {
			if size > cap(slab)-len(slab) {
				slab = make([]byte, 0, size+followers(batch[i:], size))
			}
			slab = content.Append(slab)
			e.message, slab = slab[:size:size], slab[size:]
		}
		s.sealed = append(s.sealed, e)
	}
	return nil
}

// followers is the size of the messages that can share a slab with batch[0], whose size is given.
func followers(batch []Publishing, size int) (total int) {
	first := &batch[0]
	overhead := size - len(first.Properties) - len(first.Body)
	for i := 1; i < len(batch); i++ {
		p := &batch[i]
		next := overhead + len(p.Properties) + len(p.Body)
		if size+total+next > slabSize || !bytes.Equal(p.RoutingKey, first.RoutingKey) || !bytes.Equal(p.Exchange, first.Exchange) {
			break
		}
		total += next
	}
	return total
}

func (s *Session) inspect(p *Publishing) (content store.Content, e envelope, err error) {
	var props wire.Properties
	if err := props.Parse(p.Properties); err != nil {
		return content, e, refuse(Malformed, "invalid content header: %v", err)
	}
	if len(p.Properties) > maxProperties {
		return content, e, refuse(PreconditionFailed, "headers and properties take %d bytes, and at most %d are allowed; put the data in the body",
			len(p.Properties), maxProperties)
	}
	if len(p.Exchange) > wire.MaxShortText || len(p.RoutingKey) > wire.MaxShortText {
		return content, e, refuse(PreconditionFailed, "an exchange's name and a routing key have at most %d bytes", wire.MaxShortText)
	}
	content = store.Content{TTL: store.NoTTL, Exchange: p.Exchange, RoutingKey: p.RoutingKey, Properties: p.Properties, Body: p.Body}
	if props.Has(wire.FlagExpiration) {
		content.TTL, err = strconv.ParseInt(string(props.Expiration), 10, 64)
		if err != nil || content.TTL < 0 || content.TTL > queue.MaxTTL {
			return content, e, refuse(PreconditionFailed, "invalid expiration '%s': expected milliseconds from 0 to %d", props.Expiration, queue.MaxTTL)
		}
	}

	changed := false
	if string(props.ReplyTo) == replyQueue {
		if s.replyName == "" {
			return content, e, refuse(PreconditionFailed, "fast reply consumer does not exist")
		}
		props.ReplyTo, changed = []byte(s.replyName), true
	}
	if len(props.Headers) > 0 {
		if content.MoreKeys, err = moreKeys(props.Headers); err != nil {
			return content, e, err
		}
		if props.Headers.Has("BCC") {
			props.Headers, changed = props.Headers.With(nil, "BCC"), true
		}
	}
	if peer := &s.client.peer; props.Has(wire.FlagUserID) && string(props.UserID) != peer.User && !peer.Impersonator {
		return content, e, refuse(PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", props.UserID, peer.User)
	}
	if changed {
		content.Properties = props.Append(nil)
	}
	return content, envelope{headers: props.Headers, priority: priorityOf(&props)}, nil
}

// Keys lists all keys that would route the message: its routing key, and those in CC and BCC.
func (p *Publishing) Keys() []string {
	keys := []string{string(p.RoutingKey)}
	var props wire.Properties
	if props.Parse(p.Properties) != nil {
		return keys // Publish refuses it, as it does a bad list.
	}
	more, _ := moreKeys(props.Headers)
	for _, key := range more {
		keys = append(keys, string(key))
	}
	return keys
}

// moreKeys lists the routing keys in the CC and BCC headers.
func moreKeys(headers wire.RawTable) (keys [][]byte, err error) {
	for _, name := range [...]string{"CC", "BCC"} {
		value, ok := headers.Get(name)
		if !ok {
			continue
		}
		list, ok := value.([]any)
		if !ok {
			return nil, refuse(PreconditionFailed, "invalid message: header '%s' must be an array, not a %s", name, typeName(value))
		}
		keys = slices.Grow(keys, len(list))
		for _, item := range list {
			if key, ok := item.(string); ok && len(key) <= wire.MaxShortText {
				keys = append(keys, []byte(key))
			}
		}
	}
	return keys, nil
}
