package manage

import (
	"github.com/harelane/harelane/broker/internal/vhost"
)

// statNames are the keys of message_stats. A queue has those up to redeliver.
var statNames = [numFigures]string{
	published: "publish", delivered: "deliver", deliveredNoAck: "deliver_no_ack", got: "get", gotNoAck: "get_no_ack",
	gotEmpty: "get_empty", acked: "ack", redelivered: "redeliver",
	confirmed: "confirm", returned: "return_unroutable", dropped: "drop_unroutable",
}

// churnNames are the keys of churn_rates, in the order of churnReading.
var churnNames = []string{
	"connection_created", "connection_closed", "channel_created", "channel_closed",
	"queue_declared", "queue_created", "queue_deleted",
}

func churnReading(c vhost.Churn) reading {
	return reading{c.ClientsOpened, c.ClientsClosed, c.SessionsOpened, c.SessionsClosed, c.QueuesDeclared, c.QueuesCreated, c.QueuesDeleted}
}

func details(rate float64) object {
	return object{"rate": rate}
}

// count sets a figure and its rate, in RabbitMQ's layout.
func (o object) count(name string, total uint64, rate float64) {
	o[name] = total
	o[name+"_details"] = details(rate)
}

// messageStats renders the counters from published up to last.
func messageStats(now reading, r rates, last int) object {
	stats := make(object, 2*numFigures)
	for i := published; i <= last; i++ {
		stats.count(statNames[i], now[i], counterRate(r[i]))
	}
	stats.count("deliver_get", sent(now), counterRate(sent(r)))
	return stats
}

// counterRate hides the drop when an object is replaced under the same name.
func counterRate(rate float64) float64 {
	return max(rate, 0)
}

func depthStats(now reading, r rates) object {
	stats := object{}
	stats.count("messages", now[ready]+now[unacked], r[ready]+r[unacked])
	stats.count("messages_ready", now[ready], r[ready])
	stats.count("messages_unacknowledged", now[unacked], r[unacked])
	return stats
}

// totals is the sum over some vhosts' queues.
type totals struct {
	reading
	queues    []subject
	consumers int
}

func sumQueues(vhosts ...*vhost.VHost) (t totals) {
	for _, v := range vhosts {
		for _, q := range v.Queues() {
			for i, figure := range flowReading(q.Ready, q.Unacked, &q.Counters) {
				t.reading[i] += figure
			}
			t.queues = append(t.queues, queueSubject(q.ID))
			t.consumers += q.Consumers
		}
	}
	return t
}

// getHistory feeds the overview's charts.
func getHistory(c *call) (any, error) {
	seconds, err := c.number("seconds", nodeHistory, 1, nodeHistory)
	if err != nil {
		return nil, err
	}
	if c.user.Is(monitor) {
		return c.sampler.history(seconds, subject{kind: ofNode}), nil
	}
	return c.sampler.history(min(seconds, queueHistory), sumQueues(c.vhosts()...).queues...), nil
}
