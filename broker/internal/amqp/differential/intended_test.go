//go:build peers

package differential

import (
	"regexp"
	"strings"

	"github.com/harelane/harelane/broker/internal/wire"
)

// intendedDifference reports whether an operation would meet a difference that
// docs/compatibility.md lists. The script draws another in its place.
func (s *script) intendedDifference(op operation) bool {
	switch m := op.method.(type) {
	case *wire.BasicPublish:
		// Quorum queues have 32 strict priorities, and not two weighted ones.
		return s.quorum && op.properties.Has(wire.FlagPriority)
	case *wire.BasicQos:
		// Quorum queues support a prefetch that a channel's consumers share.
		return s.quorum && m.Global
	case *wire.BasicConsume:
		// Quorum queues honour the exclusive flag, and do not ignore it.
		return s.quorum && m.Exclusive
	case *wire.QueueDelete:
		// Quorum queues support if-unused and if-empty.
		return s.quorum && (m.IfUnused || m.IfEmpty)
	case *wire.QueueDeclare:
		// Quorum queues reject at their limit exactly, and not a little past it.
		return s.quorum && m.Arguments.Has("x-overflow")
	}
	return false
}

// intendedAnswer reports whether RabbitMQ's answer is a listed difference that
// cannot be foreseen. It ends the sequence.
func intendedAnswer(answers []string) bool {
	// A commit succeeds although a queue of its messages was deleted meanwhile.
	return len(answers) > 0 && strings.HasPrefix(answers[0], "connection.close 506 by tx.commit")
}

var consumerCount = regexp.MustCompile(`, \d+ consumers| ConsumerCount=\d+`)

// intendedBlur hides the part of an observation that is listed as different.
func (s *script) intendedBlur(item string) string {
	if s.quorum {
		// A quorum queue counts its subscriptions, like a classic one. RabbitMQ's leaves
		// out those that are waiting, and adds channels that hold a message from basic.get.
		return consumerCount.ReplaceAllString(item, "")
	}
	return item
}
