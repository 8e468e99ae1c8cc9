// Package exchange decides which bindings a message matches, for AMQP's four
// kinds of exchange. It does no I/O and takes no locks.
package exchange

import "github.com/harelane/harelane/broker/internal/wire"

// A Router holds the bindings of one exchange. Any number of Match calls may
// run together; Add and Remove must run alone.
type Router[T comparable] interface {
	// Add records a binding. Each binding value is added once.
	Add(key string, args wire.Table, binding T)
	// Remove forgets a binding, given the key and arguments it was added with.
	Remove(key string, args wire.Table, binding T)
	// Match appends the matching bindings to out, in no particular order. A
	// binding may repeat, at most once for each of its arguments.
	Match(key []byte, headers wire.RawTable, out []T) []T
}

// New returns an empty router for a direct, fanout, topic or headers exchange,
// and false for any other kind.
func New[T comparable](kind string) (Router[T], bool) {
	switch kind {
	case "direct":
		return direct[T]{}, true
	case "fanout":
		return &fanout[T]{}, true
	case "topic":
		return &topic[T]{}, true
	case "headers":
		return newHeaders[T](), true
	default:
		return nil, false
	}
}

// CheckBinding reports why an exchange of this kind refuses a binding's
// arguments, or nil if it accepts them.
func CheckBinding(kind string, args wire.Table) error {
	if kind != "headers" {
		return nil
	}
	_, err := parseMatchMode(args)
	return err
}
