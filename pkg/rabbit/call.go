package rabbit

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/harelane/harelane/pkg/message"
)

// directReplyTo is the pseudo-queue through which a broker hands a reply
// straight to the channel that sent the request.
const directReplyTo = "amq.rabbitmq.reply-to"

// A Call is a confirmed message whose reply may still come.
type Call struct {
	calls    *calls
	keys     [2]callKey
	replies  chan message.Message
	lane     *lane
	ownsLane bool
}

// A callKey is a message id or, for workers other than Harelane's, a correlation id.
type callKey struct {
	isID  bool
	value string
}

// calls matches replies with those who wait for them.
type calls struct {
	mu      sync.Mutex
	waiting map[callKey][]*Call
}

// Request is Publish for a message, with an id, whose handler should answer.
// Unless it fails, the caller must call Wait.
func (p *Pool) Request(ctx context.Context, publishing *Publishing) (*Call, error) {
	request := *publishing
	request.ReplyTo = directReplyTo
	if request.CorrelationID == "" {
		request.CorrelationID = request.ID
	}
	id := request.ID
	if request.keyed() { // The same key and body, sent elsewhere, is another job with another answer.
		id = request.scoped(id)
		request.Headers = maps.Clone(request.Headers)
		request.SetHeader(message.HeaderRequest, id)
	}
	call := &Call{
		calls:   &p.calls,
		keys:    [2]callKey{{true, id}, {false, request.CorrelationID}},
		replies: make(chan message.Message, 1),
	}
	p.calls.add(call)
	flights := [1]flight{{Publishing: &request, call: call}}
	p.deliver(ctx, flights[:])
	if err := flights[0].err; err != nil {
		p.calls.remove(call)
		return nil, err
	}
	return call, nil
}

// Wait returns the reply. It reports false if ctx ends first, or if the
// connection is lost, and with it the way back.
func (c *Call) Wait(ctx context.Context) (message.Message, bool) {
	defer c.calls.remove(c)
	if c.ownsLane {
		defer c.lane.close()
	}
	select {
	case reply := <-c.replies:
		return reply, true
	case <-c.lane.ended:
	case <-ctx.Done():
	}
	if len(c.replies) > 0 {
		return <-c.replies, true
	}
	return message.Message{}, false
}

func (c *calls) add(call *Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[callKey][]*Call{}
	}
	for _, key := range call.keys {
		c.waiting[key] = append(c.waiting[key], call)
	}
}

func (c *calls) remove(call *Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range call.keys {
		c.waiting[key] = slices.DeleteFunc(c.waiting[key], func(other *Call) bool { return other == call })
		if len(c.waiting[key]) == 0 {
			delete(c.waiting, key)
		}
	}
}

// listen makes a newly opened lane take the replies to what is sent on it.
func (c *calls) listen(on *lane) error {
	deliveries, err := on.channel.Consume(directReplyTo, "", true, false, false, false, nil)
	if err != nil {
		return err
	}
	on.ended = make(chan struct{})
	go func() {
		defer close(on.ended)
		for delivery := range deliveries {
			c.answer(messageOf(&delivery))
		}
	}()
	return nil
}

func (c *calls) answer(reply message.Message) {
	key := callKey{true, reply.Text(message.HeaderInReplyTo)}
	if key.value == "" {
		key = callKey{false, reply.CorrelationID}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !key.isID && len(c.waiting[key]) > 1 {
		return // Callers chose the same correlation id; none may get another's answer.
	}
	for _, call := range c.waiting[key] {
		select {
		case call.replies <- reply:
		default:
		}
	}
}
