package vhost

import (
	"slices"
	"time"

	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/wire"
)

// deathHeader is a dead letter's history: an entry for each queue and reason, the latest first.
// A delayed message dies many times, so the history is copied as it is encoded, and never decoded.
const deathHeader = "x-death"

// summary is the headers that repeat the queue, reason and exchange of one death.
type summary struct{ queue, reason, exchange string }

var (
	firstDeath = summary{"x-first-death-queue", "x-first-death-reason", "x-first-death-exchange"}
	lastDeath  = summary{"x-last-death-queue", "x-last-death-reason", "x-last-death-exchange"}
)

func (s *summary) has(key []byte) bool {
	return string(key) == s.queue || string(key) == s.reason || string(key) == s.exchange
}

// letterBuffers are where dead letters are put together. The node has one, which it reuses under its lock.
type letterBuffers struct {
	headers    wire.TableWriter
	properties []byte
}

// obituary writes one death into a message's headers.
type obituary struct {
	*wire.TableWriter
	message Message
	props   *wire.Properties
	queue   string
	reason  reason
	time    time.Time
}

// newDeadLetter copies m for the dead-letter exchange, with this death on top of its history. The
// envelope's headers are valid until the next call.
func (q *liveQueue) newDeadLetter(m Message, why reason) envelope {
	buffers, props := &q.node.letter, propertiesOf(m)
	buffers.headers.Reset()
	o := obituary{&buffers.headers, m, &props, q.Name, why, time.UnixMilli(q.node.now)}
	o.writeHeaders()
	props.Headers, props.Flags = o.Written(), props.Flags&^wire.FlagExpiration|wire.FlagHeaders
	if buffers.properties = props.Append(buffers.properties[:0]); len(buffers.properties) > maxDeadProperties {
		buffers.properties = shortenHistory(&props)
	}

	content := store.Content{
		Time: q.node.now, TTL: store.NoTTL, Dead: true, Exchange: []byte(q.rules.DeadExchange),
		RoutingKey: []byte(q.rules.DeadKey), Properties: buffers.properties, Body: m.Body(),
	}
	if !q.rules.HasDeadKey {
		keys := slices.AppendSeq(make([][]byte, 0, 4), m.Keys())
		content.RoutingKey, content.MoreKeys = keys[0], keys[1:]
	}
	return envelope{message: content.Message(), headers: props.Headers, priority: priorityOf(&props)}
}

func (o *obituary) writeHeaders() {
	first := !o.message.Dead() // What a client sent under these names is not history.
	var history wire.RawValue
	for key, value := range o.props.Headers.All {
		switch {
		case string(key) == deathHeader:
			history = value
		case lastDeath.has(key), first && firstDeath.has(key):
		default:
			o.Copy(key, value)
		}
	}
	if first {
		history = nil
		o.writeSummary(&firstDeath)
	}
	o.writeSummary(&lastDeath)
	o.Key(deathHeader).Array(func() { o.writeHistory(history) })
}

func (o *obituary) writeSummary(s *summary) {
	o.Key(s.queue).Text([]byte(o.queue))
	o.Key(s.reason).Text([]byte(o.reason.String()))
	o.Key(s.exchange).Text(o.message.Exchange())
}

func (o *obituary) writeHistory(earlier wire.RawValue) {
	var repeated wire.RawValue
	for entry := range earlier.Items {
		if says(entry, "queue", o.queue) && says(entry, "reason", o.reason.String()) {
			repeated = entry
		}
	}
	if repeated == nil {
		o.Table(o.writeEntry)
	} else {
		o.Table(func() { o.countAgain(repeated.Table()) })
	}
	for entry := range earlier.Items {
		if !slices.Equal(entry, repeated) {
			o.Raw(entry)
		}
	}
}

func (o *obituary) writeEntry() {
	o.Key("queue").Text([]byte(o.queue))
	o.Key("reason").Text([]byte(o.reason.String()))
	o.Key("count").Int(1)
	o.Key("time").Time(o.time)
	o.Key("exchange").Text(o.message.Exchange())
	o.Key("routing-keys").Array(func() {
		o.Text(o.message.RoutingKey())
		for item := range o.props.Headers.Find("CC").Items {
			if item.IsString() {
				o.Raw(item)
			}
		}
	})
	if o.props.Has(wire.FlagExpiration) {
		o.Key("original-expiration").Text(o.props.Expiration)
	}
}

func (o *obituary) countAgain(entry wire.RawTable) {
	for key, value := range entry.All {
		if count, ok := value.Int(); ok && string(key) == "count" {
			o.Key("count").Int(count + 1)
		} else {
			o.Copy(key, value)
		}
	}
}

// shortenHistory encodes properties that have outgrown their limit. The history loses its copies of
// the CC keys, and then its oldest entries.
func shortenHistory(props *wire.Properties) []byte {
	history, _ := props.Headers.Find(deathHeader).Decode().([]any)
	for _, death := range history {
		entry, _ := death.(wire.Table)
		if keys := field[[]any](entry, "routing-keys"); len(keys) > 1 {
			entry["routing-keys"] = keys[:1]
		}
	}
	for ; ; history = history[:len(history)-1] {
		props.Headers = props.Headers.With(wire.Table{deathHeader: history})
		if encoded := props.Append(nil); len(encoded) <= maxDeadProperties || len(history) == 1 {
			return encoded
		}
	}
}

// says reports whether an entry of the history has this text under key.
func says(entry wire.RawValue, key, want string) bool {
	text, _ := entry.Table().Find(key).Text()
	return string(text) == want
}

// isCycle reports whether a dead letter would come back to a queue that it died in, with no client
// having rejected it since. Such a message would circle for ever.
func isCycle(history wire.RawValue, target string) bool {
	for entry := range history.Items {
		if says(entry, "reason", rejected.String()) {
			return false
		}
		if says(entry, "queue", target) {
			return true
		}
	}
	return false
}
