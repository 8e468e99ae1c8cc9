package queue

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/wire"
)

// MaxTTL is ten years in milliseconds, as in RabbitMQ.
const MaxTTL = 315_360_000_000

// scope says where a setting is known.
type scope uint8

const (
	classic scope = 1 << iota
	quorum
	policy   // also as a policy key, without its "x-"
	operator // in an operator policy too
	loose    // a redeclaration may differ in it

	both = classic | quorum
)

type setting struct {
	key   string
	scope scope
	check func(any) error
}

// settings are the arguments that RabbitMQ knows. Those about clustering and storage layout have no
// effect on one node, but are checked and compared all the same, so that a program can move on.
var settings = []setting{
	{"expires", both | policy | operator, between(1, MaxTTL)},
	{"message-ttl", both | policy | operator, between(0, MaxTTL)},
	{"dead-letter-exchange", both | policy, name},
	{"dead-letter-routing-key", both | policy, name},
	{"dead-letter-strategy", quorum | policy, oneOf("at-most-once", "at-least-once")},
	{"max-length", both | policy | operator, between(0, math.MaxInt64)},
	{"max-length-bytes", both | policy | operator, between(0, math.MaxInt64)},
	{"max-in-memory-length", quorum | policy | operator, between(0, math.MaxInt64)},
	{"max-in-memory-bytes", quorum | policy | operator, between(0, math.MaxInt64)},
	{"max-priority", classic, between(0, math.MaxUint8)},
	{"overflow", both | policy | operator, oneOf(DropHead, RejectPublish, RejectPublishDLX)},
	{"queue-mode", classic | policy, oneOf("default", "lazy")},
	{"queue-version", classic | policy | operator, between(1, 2)},
	{"single-active-consumer", both, boolean},
	{"delivery-limit", quorum | policy | operator, between(math.MinInt64, math.MaxInt64)},
	{"consumer-timeout", both | policy | loose, between(0, math.MaxInt64)},
	{"quorum-initial-group-size", quorum, between(1, math.MaxInt64)},
	{"target-group-size", both | policy | operator | loose, between(1, math.MaxInt64)},
	{"queue-leader-locator", both | policy, oneOf("client-local", "balanced", "random", "least-leaders")},
	{"queue-master-locator", classic | policy, oneOf("client-local", "min-masters", "random")},
	{"max-age", 0, nil},
	{"stream-max-segment-size-bytes", 0, nil},
	{"stream-filter-size-bytes", 0, nil},
	{"initial-cluster-size", 0, nil},
}

func between(least, most int64) func(any) error {
	return func(v any) error {
		n, ok := wire.Int(v)
		switch {
		case !ok:
			return fmt.Errorf("expected an integer, got '%v'", v)
		case n < least:
			return fmt.Errorf("%d is below the minimum of %d", n, least)
		case n > most:
			return fmt.Errorf("%d is above the maximum of %d", n, most)
		}
		return nil
	}
}

func oneOf(choices ...string) func(any) error {
	return func(v any) error {
		if s, _ := v.(string); !slices.Contains(choices, s) {
			return fmt.Errorf("expected one of %s, got '%v'", strings.Join(choices, ", "), v)
		}
		return nil
	}
}

func name(v any) error {
	if s, ok := v.(string); !ok || len(s) > wire.MaxShortText {
		return fmt.Errorf("expected a string of at most %d bytes", wire.MaxShortText)
	}
	return nil
}

func boolean(v any) error {
	if _, ok := v.(bool); !ok {
		return fmt.Errorf("expected true or false, got '%v'", v)
	}
	return nil
}

func kindScope(isQuorum bool) (scope, string) {
	if isQuorum {
		return quorum, "quorum"
	}
	return classic, "classic"
}

// CheckArguments returns the first argument that a queue of this type cannot have, and why.
func CheckArguments(isQuorum bool, args wire.Table) (key string, err error) {
	kind, kindName := kindScope(isQuorum)
	for _, s := range settings {
		key = "x-" + s.key
		if v, ok := args[key]; !ok {
			continue
		} else if s.scope&kind == 0 {
			return key, fmt.Errorf("a %s queue does not take it", kindName)
		} else if err := s.check(v); err != nil {
			return key, err
		}
	}
	if args["x-dead-letter-routing-key"] != nil && args["x-dead-letter-exchange"] == nil {
		return "x-dead-letter-routing-key", errors.New("it needs x-dead-letter-exchange")
	}
	return "", nil
}

// FirstDifference returns an argument in which a redeclaration may not differ, but does.
func FirstDifference(isQuorum bool, current, received wire.Table) (key string, differs bool) {
	kind, _ := kindScope(isQuorum)
	for _, s := range settings {
		key = "x-" + s.key
		if s.scope&kind != 0 && s.scope&loose == 0 && !wire.Equal(current[key], received[key]) {
			return key, true
		}
	}
	return "", false
}

// CheckPolicyKey says why a policy cannot set key to value for a queue.
func CheckPolicyKey(key string, value any, isOperator bool) error {
	needed := policy
	if isOperator {
		needed = operator
	}
	i := slices.IndexFunc(settings, func(s setting) bool { return s.key == key && s.scope&needed != 0 })
	if i < 0 {
		return errors.New("this broker does not support it")
	}
	return settings[i].check(value)
}
