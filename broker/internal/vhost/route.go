package vhost

import (
	"bytes"
	"slices"

	"github.com/harelane/harelane/broker/internal/wire"
)

// route is where one message goes. The node has one, which it reuses under its lock.
type route struct {
	queues  []*liveQueue // each once
	replies []*consumer
	replied bool // it was addressed to a direct reply-to requester, present or not

	number  uint64
	pending []*liveExchange
	matches []*liveBinding
}

func (r *route) found() bool { return len(r.queues) > 0 || r.replied }

// follow finds the destinations of m from x, which may be nil.
func (r *route) follow(x *liveExchange, m Message, headers wire.RawTable) {
	r.number++
	r.queues, r.replies, r.replied = r.queues[:0], r.replies[:0], false
	r.pending = r.pending[:0]
	r.addExchange(x)
	for i := 0; i < len(r.pending); i++ { //nolint:intrange // It grows meanwhile.
		x := r.pending[i]
		x.in++
		if x.Name == "" {
			r.followDefault(x, m)
			continue
		}
		if r.followBindings(x, m, headers) {
			x.out++
		} else if x.hasAlternate {
			r.addExchange(x.vhost.exchanges[x.alternate])
		}
	}
}

// followBindings takes one key at a time, so that a long CC list multiplies no memory.
func (r *route) followBindings(x *liveExchange, m Message, headers wire.RawTable) (matched bool) {
	for key := range m.Keys() {
		r.matches = x.router.Match(key, headers, r.matches[:0])
		for _, b := range r.matches {
			r.addQueue(b.id.queue)
			r.addExchange(b.id.exchange)
		}
		matched = matched || len(r.matches) > 0
		if x.Kind == "fanout" || x.Kind == "headers" { // They ignore keys.
			break
		}
	}
	return matched
}

func (r *route) followDefault(x *liveExchange, m Message) {
	for key := range m.Keys() {
		if q := x.vhost.queues[string(key)]; q != nil {
			r.addQueue(q)
			x.out++
		} else if bytes.HasPrefix(key, []byte(replyPrefix)) {
			r.replied = true
			if c := x.vhost.replies[string(key)]; c != nil && !slices.Contains(r.replies, c) {
				r.replies = append(r.replies, c)
			}
		}
	}
}

func (r *route) addQueue(q *liveQueue) {
	if q != nil && q.routedIn != r.number {
		q.routedIn = r.number
		r.queues = append(r.queues, q)
	}
}

func (r *route) addExchange(x *liveExchange) {
	if x != nil && x.routedIn != r.number {
		x.routedIn = r.number
		r.pending = append(r.pending, x)
	}
}
