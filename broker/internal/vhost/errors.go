package vhost

import (
	"fmt"

	"github.com/harelane/harelane/broker/internal/wire"
)

// Kind picks an error's consequence. Each protocol maps it to its own codes.
type Kind uint8

// The kinds of Error.
const (
	NotFound Kind = iota + 1
	AccessRefused
	ResourceLocked
	PreconditionFailed
	NotAllowed
	Malformed
	Internal
)

// Error is a refusal. Text follows RabbitMQ's wording, which some clients match.
type Error struct {
	Kind Kind
	Text string
}

func (e *Error) Error() string { return e.Text }

func refuse(kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

func (v *VHost) queueName(name string) string {
	return fmt.Sprintf("queue '%s' in vhost '%s'", name, v.name)
}

func (v *VHost) exchangeName(name string) string {
	return fmt.Sprintf("exchange '%s' in vhost '%s'", name, v.name)
}

func inequivalent(resource, key string, received, current any) error {
	describe := func(v, other any) string {
		switch {
		case v == nil:
			return "none"
		case other == nil:
			return fmt.Sprintf("the value '%v' of type '%s'", v, typeName(v))
		}
		return fmt.Sprintf("'%v'", v)
	}
	return refuse(PreconditionFailed, "inequivalent arg '%s' for %s: received %s but current is %s",
		key, resource, describe(received, current), describe(current, received))
}

func typeName(v any) string {
	switch v.(type) {
	case string:
		return "longstr"
	case bool:
		return "bool"
	case int32:
		return "signedint"
	}
	if _, ok := wire.Int(v); ok {
		return "long"
	}
	return fmt.Sprintf("%T", v)
}
