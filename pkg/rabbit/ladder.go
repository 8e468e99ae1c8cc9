package rabbit

import (
	"hash/crc32"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/harelane/harelane/pkg/message"
)

// Messages wait in the broker, on a ladder of queues whose TTLs are powers of
// two. A broker expires only the head of a queue, but here all messages in a
// queue wait equally long, so none holds up another. A delay of 10 s takes:
//
//	exchange harelane.delay.start → queue harelane.delay.8s
//	exchange harelane.delay.8s    → queue harelane.delay.2s
//	exchange harelane.delay.2s    → queue harelane.delay.to.tasks → tasks
//
// Each queue dead-letters into the exchange of its name. Those are headers
// exchanges: the header harelane-via-8s names the queue that follows the step
// 8s, which leaves the whole routing key to the destination. The last queue has
// a TTL of 0 and belongs to one destination. If that is full or gone, its
// messages are kept there and the steps, which all share, stay free. RabbitMQ
// passes no more than 32 kept messages, so an exchange has many last queues,
// and a routing key that leads nowhere holds up few other keys.
//
// A broker finds a repeat only in the queue that a publish enters first. Which
// step that is depends on the time left, so a message with a de-duplication key
// always starts in harelane.delay.keyed, whose TTL is 0.
const (
	ladderEntry = message.DelayPrefix + entryStep
	entryStep   = "start"
	keyedStep   = "keyed"
	viaPrefix   = message.HeaderPrefix + "via-"
	// headerExchange is the exchange that a waiting message is meant for.
	headerExchange = message.HeaderPrefix + "exchange"

	shortestStep = time.Second / 8
	longestStep  = time.Second << 21
	// hopHeaderBytes is room for one hop's header, and for the broker's record of it.
	hopHeaderBytes = 768
	// exitsPerExchange bounds the last queues of an exchange, whose keys may be countless.
	exitsPerExchange = 32
)

// stepsFor returns steps, longest first, that add up to delay or to less than a second more.
func stepsFor(delay time.Duration) []time.Duration {
	unit := time.Second // Every step costs a write to disk.
	if delay < 2*time.Second {
		unit = shortestStep
	}
	left := (max(delay, 1) + unit - 1).Truncate(unit)
	var steps []time.Duration
	for step := longestStep; step >= shortestStep; step /= 2 {
		if left >= step {
			steps = append(steps, step)
			left -= step
		}
	}
	return steps
}

func stepName(step time.Duration) string {
	if step < time.Second {
		return step.String()
	}
	return strconv.Itoa(int(step/time.Second)) + "s"
}

// A hop leads from the exchange of one step to the next queue.
type hop struct {
	from, queue string
	ttl         time.Duration
	onward      string // the exchange that queue dead-letters into
}

// hopsFor returns p's way through the ladder.
func hopsFor(p *Publishing, delay time.Duration) []hop {
	// A message of higher priority would go to the head of a queue, and hold up older ones.
	class := ""
	if p.Priority != 0 && p.Priority != message.DefaultPriority {
		class = ".p" + strconv.Itoa(int(min(p.Priority, 31)))
	}
	var hops []hop
	from := entryStep
	if p.keyed() {
		hops = append(hops, hop{from, message.DelayPrefix + keyedStep, 0, message.DelayPrefix + keyedStep})
		from = keyedStep
	}
	for _, step := range stepsFor(delay) {
		name := stepName(step)
		hops = append(hops, hop{from, message.DelayPrefix + name + class, step, message.DelayPrefix + name})
		from = name
	}
	return append(hops, hop{from, exitFor(p), 0, p.Exchange})
}

// exitFor names the last queue on p's way.
func exitFor(p *Publishing) string {
	if p.Exchange == "" {
		return message.FitName(message.DelayPrefix+"to.", p.RoutingKey, "")
	}
	number := crc32.ChecksumIEEE([]byte(p.RoutingKey)) % exitsPerExchange
	return message.FitName(message.DelayPrefix+"to-exchange.", p.Exchange, "."+strconv.Itoa(int(number)))
}

// waits reports whether p goes into the ladder. A keyed message that has become
// due on its way still does, to meet its repeats.
func (p *Publishing) waits() bool {
	return !p.Due.IsZero() && (time.Now().Before(p.Due) || p.keyed())
}

// withoutLadder returns a copy of m without the traces of an earlier wait. A
// broker that finds a step in x-death would drop the message as going in circles.
func withoutLadder(m *message.Message) message.Message {
	plain := *m
	plain.Headers = maps.Clone(m.Headers)
	maps.DeleteFunc(plain.Headers, func(name string, _ any) bool {
		return name == headerExchange || name == "x-death" || name == "x-delivery-count" || strings.HasPrefix(name, viaPrefix) ||
			strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
	})
	return plain
}

// Resume takes a message out of a delay queue (see message.IsDelayQueue), with
// the routing key of its delivery, and returns the publishing that lets it wait
// out the rest of its time, on this broker or another.
func Resume(m *message.Message, routingKey string) Publishing {
	return Publishing{
		Message:    withoutLadder(m),
		Exchange:   m.Text(headerExchange),
		RoutingKey: routingKey,
		Due:        m.Time(message.HeaderDueAt),
	}
}
