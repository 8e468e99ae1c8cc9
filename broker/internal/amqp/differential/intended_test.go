//go:build peers

package differential

import (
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
	case *wire.QueueDelete:
		// Quorum queues support if-unused and if-empty.
		return s.quorum && (m.IfUnused || m.IfEmpty)
	case *wire.QueueDeclare:
		// Quorum queues reject at their limit exactly, and not a little past it.
		return s.quorum && m.Arguments.Has("x-overflow")
	}
	return false
}
