package amqpload

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/harelane/harelane/broker/internal/wire"
)

// Flow describes traffic through durable quorum queues. Every message is
// persistent, confirmed, delivered, and acked singly.
type Flow struct {
	Name   string // of the exchange, and the start of each queue's; "load" if empty
	Queues int    // 1 if zero
	Size   int    // of a body; 256 if zero

	Publishers  int // connections
	Unconfirmed int // messages, on each of them
	Backlog     int // messages stored in the first queue beforehand

	Exchange string // "fanout", "topic" or "headers"; the default exchange if empty
	Bindings int    // of a topic or headers exchange; a message matches one

	Priorities   bool // messages take turns at priorities 1 to 9
	Expire       bool // messages expire, and are consumed as dead letters
	Transactions bool // a commit, in place of confirms, follows each Unconfirmed messages
	Get          bool // the first queue is read with basic.get
}

func (f Flow) withDefaults() Flow {
	f.Name, f.Queues, f.Size = cmp.Or(f.Name, "load"), cmp.Or(f.Queues, 1), cmp.Or(f.Size, 256)
	return f
}

// copies is the number of deliveries that one publish makes.
func (f Flow) copies() int {
	if f.Exchange == "fanout" {
		return f.Queues
	}
	return 1
}

// queue names the queue that consumers read.
func (f Flow) queue(i int) string { return f.Name + "-" + strconv.Itoa(i%f.Queues) }

// entrance names the queue that messages are routed to.
func (f Flow) entrance(i int) string {
	if f.Expire {
		return f.queue(i) + "-expiring"
	}
	return f.queue(i)
}

func quorumQueue(name string, arguments wire.Table) *wire.QueueDeclare {
	return &wire.QueueDeclare{Queue: name, Durable: true, Arguments: wire.Table{"x-queue-type": "quorum"}.Encode().With(arguments)}
}

func (f Flow) topology() []wire.Method {
	var methods []wire.Method
	if f.Exchange != "" {
		methods = append(methods, &wire.ExchangeDeclare{Exchange: f.Name, Type: f.Exchange, Durable: true})
	}
	for i := range f.Queues {
		methods = append(methods, quorumQueue(f.queue(i), nil))
		if f.Expire {
			methods = append(methods, quorumQueue(f.entrance(i), wire.Table{
				"x-message-ttl":             1,
				"x-dead-letter-exchange":    "",
				"x-dead-letter-routing-key": f.queue(i),
				"x-dead-letter-strategy":    "at-least-once",
				"x-overflow":                "reject-publish",
			}))
		}
	}
	for i := range f.routes() {
		bind := &wire.QueueBind{Exchange: f.Name, Queue: f.entrance(i)}
		switch f.Exchange {
		case "":
			continue
		case "topic":
			bind.RoutingKey = fmt.Sprintf("orders.%d.*.#", i)
		case "headers":
			bind.Arguments = customer(i)
		}
		methods = append(methods, bind)
	}
	return methods
}

func (f Flow) routes() int { return max(f.Queues, f.Bindings) }

func customer(i int) wire.RawTable { return wire.Table{"customer": strconv.Itoa(i)}.Encode() }

// messages returns a message for each route, or one for each priority on it.
func (f Flow) messages() [][]byte {
	var messages [][]byte
	for i := range f.routes() {
		var properties wire.Properties
		exchange, key := f.Name, ""
		switch f.Exchange {
		case "":
			exchange, key = "", f.entrance(i)
		case "topic":
			key = fmt.Sprintf("orders.%d.eu.created", i)
		case "headers":
			properties = wire.Properties{Flags: wire.FlagHeaders, Headers: customer(i)}
		}
		if !f.Priorities {
			messages = append(messages, encode(exchange, key, properties, f.Size))
			continue
		}
		properties.Flags |= wire.FlagPriority
		for properties.Priority = 1; properties.Priority <= 9; properties.Priority++ {
			messages = append(messages, encode(exchange, key, properties, f.Size))
		}
	}
	return messages
}
