package manage

import (
	"cmp"
	"maps"
	"time"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

const (
	queueTypeArg = "x-queue-type"
	// idleAfter is how long a queue must go unused to report idle_since.
	idleAfter = 5 * time.Second
)

// queueRow renders a queue field by field, since there may be many thousands.
type queueRow struct {
	*vhost.QueueInfo
	server  *Server
	history int // seconds asked for
}

// absent is the value of a field that a row leaves out.
type absent struct{}

var queueFields = map[string]func(queueRow) any{
	"name":        func(q queueRow) any { return q.Name },
	"vhost":       func(q queueRow) any { return q.VHost },
	"type":        func(q queueRow) any { return q.Type },
	"durable":     func(q queueRow) any { return q.Durable },
	"auto_delete": func(q queueRow) any { return q.AutoDelete },
	"exclusive":   func(q queueRow) any { return q.Exclusive },
	"arguments":   func(q queueRow) any { return tableObject(queueArguments(q.QueueInfo)) },
	"node":        func(q queueRow) any { return q.server.nodeName },
	"state":       func(queueRow) any { return "running" },
	"consumers":   func(q queueRow) any { return q.Consumers },

	"policy":                      func(q queueRow) any { return orNull(q.Policy) },
	"operator_policy":             func(q queueRow) any { return orNull(q.OperatorPolicy) },
	"effective_policy_definition": func(q queueRow) any { return tableObject(q.Effective) },

	"messages":                        func(q queueRow) any { return q.Ready + q.Unacked },
	"messages_ready":                  func(q queueRow) any { return q.Ready },
	"messages_unacknowledged":         func(q queueRow) any { return q.Unacked },
	"messages_details":                func(q queueRow) any { return details(q.rates()[ready] + q.rates()[unacked]) },
	"messages_ready_details":          func(q queueRow) any { return details(q.rates()[ready]) },
	"messages_unacknowledged_details": func(q queueRow) any { return details(q.rates()[unacked]) },
	"message_bytes":                   func(q queueRow) any { return q.ReadyBytes + q.UnackedBytes },
	"message_bytes_ready":             func(q queueRow) any { return q.ReadyBytes },
	"message_bytes_unacknowledged":    func(q queueRow) any { return q.UnackedBytes },
	"message_stats":                   queueRow.messageStats,

	"leader":            func(q queueRow) any { return q.ifQuorum(q.server.nodeName) },
	"members":           func(q queueRow) any { return q.ifQuorum([]string{q.server.nodeName}) },
	"online":            func(q queueRow) any { return q.ifQuorum([]string{q.server.nodeName}) },
	"delivery_limit":    queueRow.deliveryLimit,
	"idle_since":        queueRow.idleSince,
	"owner_pid_details": queueRow.owner,

	// Beyond RabbitMQ's.
	"oldest_message_age": queueRow.oldestAge,
	"damage":             func(q queueRow) any { return orNull(q.Damage) },
	"history":            queueRow.pastSeconds,
}

// queueRates spare a sort by rate from rendering every queue's message_stats.
var queueRates = map[string]func(rates) float64{
	"message_stats.publish_details.rate":     func(r rates) float64 { return r[published] },
	"message_stats.deliver_get_details.rate": func(r rates) float64 { return sent(r) },
	"message_stats.ack_details.rate":         func(r rates) float64 { return r[acked] },
}

func (q queueRow) field(name string) (any, bool) {
	if pick := queueRates[name]; pick != nil {
		return pick(q.rates()), true
	}
	get := queueFields[name]
	if get == nil {
		return nil, false
	}
	value := get(q)
	_, missing := value.(absent)
	return value, !missing
}

func (q queueRow) render() object {
	o := make(object, len(queueFields))
	for name := range queueFields {
		if value, ok := q.field(name); ok {
			o[name] = value
		}
	}
	return o
}

func (q queueRow) rates() rates {
	return q.server.sampler.rates(queueSubject(q.ID))
}

func (q queueRow) messageStats() any {
	return messageStats(flowReading(q.Ready, q.Unacked, &q.Counters), q.rates(), redelivered)
}

func (q queueRow) ifQuorum(value any) any {
	if q.Type != "quorum" {
		return absent{}
	}
	return value
}

func (q queueRow) deliveryLimit() any {
	if q.DeliveryLimit < 0 {
		return q.ifQuorum("unlimited")
	}
	return q.DeliveryLimit
}

func (q queueRow) idleSince() any {
	if q.LastUsed.IsZero() || time.Since(q.LastUsed) < idleAfter {
		return absent{}
	}
	return q.LastUsed.UTC().Format("2006-01-02T15:04:05.000-07:00")
}

func (q queueRow) owner() any {
	if q.Owner == "" {
		return absent{}
	}
	return object{"name": q.Owner}
}

func (q queueRow) oldestAge() any {
	if q.Ready == 0 || q.Oldest.IsZero() {
		return nil
	}
	return max(time.Since(q.Oldest), 0).Round(time.Millisecond).Seconds()
}

func (q queueRow) pastSeconds() any {
	if q.history == 0 {
		return absent{}
	}
	return q.server.sampler.history(q.history, queueSubject(q.ID))
}

// queueArguments always names the type, so that a queue keeps it when it is
// imported into a vhost with another default.
func queueArguments(q *vhost.QueueInfo) wire.Table {
	args := wire.Table{queueTypeArg: q.Type}
	maps.Copy(args, q.Args)
	return args
}

func listQueues(c *call) (any, error) {
	history, err := c.number("history", 0, 0, queueHistory)
	if err != nil {
		return nil, err
	}
	var rows []queueRow
	for _, v := range c.vhosts() {
		queues := v.Queues()
		for i := range queues {
			rows = append(rows, queueRow{&queues[i], c.Server, history})
		}
	}
	return list(c, rows)
}

func (c *call) queue() (vhost.QueueInfo, error) {
	q, ok := c.vhost.Queue(c.param("queue"))
	if !ok {
		return q, errNotFound
	}
	return q, nil
}

// permittedQueue returns the route's queue if the caller may use it so.
func (c *call) permittedQueue(op access.Operation) (vhost.QueueInfo, error) {
	if err := c.permitQueue(op, c.param("queue")); err != nil {
		return vhost.QueueInfo{}, err
	}
	return c.queue()
}

func getQueue(c *call) (any, error) {
	history, err := c.number("history", 0, 0, queueHistory)
	if err != nil {
		return nil, err
	}
	q, err := c.queue()
	if err != nil {
		return nil, err
	}
	o := queueRow{&q, c.Server, history}.render()
	o["consumer_details"] = []object{}
	if q.Consumers > 0 {
		o["consumer_details"] = c.consumerObjects(func(consumer vhost.ConsumerInfo) bool {
			return consumer.VHost == q.VHost && consumer.Queue == q.Name
		})
	}
	return one(c, o)
}

func deleteQueue(c *call) (any, error) {
	q, err := c.permittedQueue(access.Configure)
	ifUnused, unusedErr := c.flag("if-unused")
	ifEmpty, emptyErr := c.flag("if-empty")
	if err := cmp.Or(err, unusedErr, emptyErr); err != nil {
		return nil, err
	}
	_, err = c.vhost.DeleteQueue(nil, q.Name, ifUnused, ifEmpty)
	return changed, err
}

func purgeQueue(c *call) (any, error) {
	q, err := c.permittedQueue(access.Read)
	if err != nil {
		return nil, err
	}
	_, err = c.vhost.PurgeQueue(nil, q.Name)
	return changed, err
}
