package queue

import (
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/wire"
)

// None stands for a limit that is not set.
const None = -1

// Overflow modes.
const (
	DropHead         = "drop-head"
	RejectPublish    = "reject-publish"
	RejectPublishDLX = "reject-publish-dlx"
)

const (
	quorumPriorities      = 31
	quorumDefaultPriority = 4
	defaultDeliveryLimit  = 20
)

// Rules is what a queue's arguments and policies ask for. Times are in milliseconds.
type Rules struct {
	MessageTTL, Expires, ConsumerTimeout int64
	MaxLength, MaxBytes                  int64
	Overflow                             string
	SingleActive                         bool

	DeadLetters  bool
	DeadExchange string
	HasDeadKey   bool
	DeadKey      string
	// AtLeastOnce keeps a dead letter until a queue takes it.
	AtLeastOnce bool
	// DeliveryLimit is how often a message may come back. OwnLimit tells that somebody asked for it.
	DeliveryLimit int64
	OwnLimit      bool

	maxPriority, defaultPriority uint8
}

// NewRules combines checked arguments with a policy's definition. Of two limits the lower holds;
// otherwise the argument wins.
func NewRules(quorum bool, args, policy wire.Table) Rules {
	limit := func(key string) int64 { return Lower(number(args["x-"+key]), number(policy[key])) }
	text := func(key string) (string, bool) {
		if s, ok := args["x-"+key].(string); ok {
			return s, true
		}
		s, ok := policy[key].(string)
		return s, ok
	}
	r := Rules{
		MessageTTL: limit("message-ttl"), Expires: limit("expires"), ConsumerTimeout: limit("consumer-timeout"),
		MaxLength: limit("max-length"), MaxBytes: limit("max-length-bytes"),
		Overflow: DropHead, DeliveryLimit: None,
	}
	if overflow, ok := text("overflow"); ok {
		r.Overflow = overflow
	}
	r.SingleActive, _ = args["x-single-active-consumer"].(bool)
	r.DeadExchange, r.DeadLetters = text("dead-letter-exchange")
	r.DeadKey, r.HasDeadKey = text("dead-letter-routing-key")
	if !quorum {
		r.maxPriority = uint8(max(number(args["x-max-priority"]), 0))
		return r
	}

	r.maxPriority, r.defaultPriority = quorumPriorities, quorumDefaultPriority
	strategy, _ := text("dead-letter-strategy")
	r.AtLeastOnce = strategy == "at-least-once" && r.Overflow != DropHead
	r.DeliveryLimit = limit("delivery-limit")
	r.OwnLimit = args["x-delivery-limit"] != nil || policy["delivery-limit"] != nil
	if !r.OwnLimit && r.DeadLetters { // With nowhere to put it, no message is given up by default.
		r.DeliveryLimit = defaultDeliveryLimit
	}
	return r
}

func number(v any) int64 {
	if n, ok := wire.Int(v); ok && n >= 0 {
		return n
	}
	return None
}

// Lower is the stricter of two limits.
func Lower(a, b int64) int64 {
	if a == None || b == None {
		return max(a, b)
	}
	return min(a, b)
}

// Priority is the lane for a message whose priority property is given, or None.
func (r *Rules) Priority(given int) uint8 {
	if given == None {
		return r.defaultPriority
	}
	return min(uint8(given), r.maxPriority)
}

// Deadline is the time from which m is expired, or None.
func (r *Rules) Deadline(m store.Message) int64 { return r.deadline(m.Time(), m.TTL()) }

func (r *Rules) deadline(arrival, ownTTL int64) int64 {
	ttl := Lower(r.MessageTTL, ownTTL)
	if ttl == None {
		return None
	}
	return arrival + ttl + min(ttl, 1) // The arrival was rounded down, and a message never expires early.
}

// Exceeded reports whether so many ready messages and bytes are more than the queue may hold.
func (r *Rules) Exceeded(messages int, bytes int64) bool {
	return r.MaxLength != None && int64(messages) > r.MaxLength || r.MaxBytes != None && bytes > r.MaxBytes
}
