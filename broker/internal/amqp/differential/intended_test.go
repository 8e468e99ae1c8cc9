//go:build peers

package differential

import (
	"regexp"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/wire"
)

// This file is the list of intended differences. docs/compatibility.md has them too.

// avoids reports whether an operation would meet one. The script draws another in its place.
func (s *script) avoids(op operation) bool {
	switch m := op.method.(type) {
	case *wire.BasicPublish:
		// Messages expire at the head of each priority, and not only of the whole queue.
		if string(op.properties.Expiration) == "0" && s.queues[string(m.RoutingKey)].Arguments.Has("x-max-priority") {
			return true
		}
		// Quorum queues have 32 strict priorities, and not two weighted ones.
		return s.quorum && op.properties.Has(wire.FlagPriority)
	case *wire.BasicQos:
		// Quorum queues support a prefetch that a channel's consumers share, and no-ack consumers ignore it.
		// Nor is it charged for what basic.get fetched before it was set.
		a := s.side.actors[op.who]
		return m.Global && (s.quorum || a.consumer == noAckTag || len(a.unacked) > 0)
	case *wire.BasicConsume:
		// A no-ack consumer is never held up by its channel's shared prefetch.
		if m.NoAck && s.side.actors[op.who].sharing {
			return true
		}
		// Quorum queues honour the exclusive flag, and charge a new consumer's prefetch
		// nothing for what a cancelled one of the same tag still holds.
		return s.quorum && (m.Exclusive || len(s.side.actors[op.who].unacked) > 0)
	case *wire.QueueDelete:
		// Quorum queues support if-unused and if-empty.
		return s.quorum && (m.IfUnused || m.IfEmpty)
	case *wire.QueueDeclare:
		// Quorum queues reject at their limit exactly, and not a little past it.
		return s.quorum && m.Arguments.Has("x-overflow")
	}
	return false
}

var (
	inequivalentArgument = regexp.MustCompile(`(inequivalent arg) 'x-[\w-]+'`)
	consumerCount        = regexp.MustCompile(`, \d+ consumers| ConsumerCount=\d+`)
	messageCount         = regexp.MustCompile(` MessageCount=\d+`)
	deathKeys            = regexp.MustCompile(`routing-keys:\[.*?\]`)
	deliveryCount        = regexp.MustCompile(` Redelivered=true| x-delivery-count:\S+`)
	lastRejection        = regexp.MustCompile("x-last-death-queue:`(\\w+)` x-last-death-reason:`rejected`")
	priority             = regexp.MustCompile(` Priority=\d+`)
)

// blur hides the parts of an observation that may differ.
func (s *script) blur(item string) string {
	// Of several inequivalent arguments, either broker may name any.
	item = inequivalentArgument.ReplaceAllString(item, "$1")
	// The routing key comes first in x-death, even if BCC repeats it.
	item = deathKeys.ReplaceAllStringFunc(item, func(keys string) string {
		return strings.Join(slices.Sorted(slices.Values(strings.Fields(strings.Trim(keys[len("routing-keys:"):], "[]")))), " ")
	})
	if !s.quorum {
		return item
	}
	// A quorum queue's get-ok leaves out what has expired, as a classic one's does.
	if strings.Contains(item, "basic.get-ok") {
		item = messageCount.ReplaceAllString(item, "")
	}
	// A dead letter starts afresh in its new queue, and does not bring its delivery count along.
	if strings.Contains(item, "x-death:") {
		item = deliveryCount.ReplaceAllString(item, "")
	}
	// A quorum queue counts its subscriptions, as a classic one does.
	return consumerCount.ReplaceAllString(item, "")
}

// diverged reports whether the brokers have met one that cannot be foreseen,
// and that ends the sequence.
func (s *script) diverged(ours, theirs observations) bool {
	for who, a := range s.side.actors {
		answers, deliveries := stream(who, "answers"), stream(who, "deliveries")
		// A commit succeeds although a queue of its messages was deleted meanwhile.
		for _, item := range theirs[answers] {
			if strings.HasPrefix(item, "connection.close 506 by tx.commit") || a.lostQueue && strings.HasSuffix(item, "partial tx completion") {
				return true
			}
		}
		// Settling what a cancelled consumer held does not raise the prefetch of a new one of the same tag.
		if a.cancelledHolding && a.limited && len(theirs[deliveries]) > len(ours[deliveries]) {
			return true
		}
		// A requeue frees a channel's shared prefetch at once, so its consumer is not passed over for that message.
		if a.sharing && s.requeuedElsewhere(who, ours[deliveries], theirs) {
			return true
		}
	}
	for key, items := range theirs {
		for i, item := range items {
			if i < len(ours[key]) && body(ours[key][i]) != body(item) && s.maySwap(ours[key][i], item) {
				return true
			}
		}
	}
	return false
}

// requeuedElsewhere reports whether RabbitMQ gave another actor a message that came back to who here.
func (s *script) requeuedElsewhere(who int, ours []string, theirs observations) bool {
	for other := range s.side.actors {
		for _, item := range theirs[stream(other, "deliveries")] {
			same := func(mine string) bool { return body(mine) == body(item) && strings.Contains(mine, "Redelivered=true") }
			if other != who && slices.ContainsFunc(ours, same) && !slices.ContainsFunc(theirs[stream(who, "deliveries")], same) {
				return true
			}
		}
	}
	return false
}

// maySwap reports whether the brokers may have two messages in the opposite order.
func (s *script) maySwap(ours, theirs string) bool {
	// Quorum queues requeue in the original order, and not in that of returning.
	if s.quorum && strings.Contains(ours, "Redelivered=true") && strings.Contains(theirs, "Redelivered=true") {
		return true
	}
	// A message for both a full queue and its dead-letter queue gets there before the one it pushes out.
	if strings.Contains(theirs, "x-last-death-reason:`maxlen`") && !strings.Contains(ours, "x-death:") {
		return true
	}
	// Messages rejected at once die in the order of their delivery, and not by queue and priority.
	a, b := s.rejectedFrom(ours), s.rejectedFrom(theirs)
	return s.settledMany && a != "" && b != "" && a != b
}

func body(item string) string {
	text, _, _ := strings.Cut(item, " ")
	return text
}

// rejectedFrom names the queue that a dead letter was rejected from, with its priority if that counts there.
func (s *script) rejectedFrom(item string) string {
	match := lastRejection.FindStringSubmatch(item)
	switch {
	case match == nil:
		return ""
	case s.queues[match[1]].Arguments.Has("x-max-priority"):
		return match[1] + priority.FindString(item)
	}
	return match[1]
}
