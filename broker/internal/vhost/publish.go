package vhost

import (
	"cmp"

	"github.com/harelane/harelane/broker/internal/queue"
	"github.com/harelane/harelane/broker/internal/store"
)

// Outcome is what became of a published message.
type Outcome uint8

// The outcomes of a Publishing.
const (
	Accepted   Outcome = iota // stored, or a duplicate of one that is; confirm it once that is durable
	Unroutable                // no queue takes it; return it if it is mandatory, then confirm it
	Refused                   // a full queue refused it
)

// Publishing is a message as it arrives. Its slices are copied before Publish returns, but for a
// body from AppendBody.
type Publishing struct {
	Exchange, RoutingKey, Properties, Body []byte
	Mandatory                              bool
	Outcome                                Outcome

	whole []byte // room for all that precedes the body in a Message, and then the body
}

// AppendBody gathers a body that comes in pieces, in memory that the stored message takes over. Set
// the other slices first. With the first piece, room is made for a body of the expected size.
func (p *Publishing) AppendBody(piece []byte, expected int) {
	if p.whole == nil {
		head := (&store.Content{Exchange: p.Exchange, RoutingKey: p.RoutingKey, Properties: p.Properties}).Size()
		p.whole = make([]byte, head, head+expected)
	}
	head := len(p.whole) - len(p.Body)
	p.whole = append(p.whole, piece...)
	p.Body = p.whole[head:]
}

// Publish routes and stores a batch, and sets the Outcome of batch[:done]. Those may be confirmed
// once Node.Durable has reached position. err is about batch[done]. In a transaction, the messages
// only wait for Commit.
func (s *Session) Publish(batch []Publishing) (done int, position uint64, err error) {
	defer func() {
		clear(s.sealed)
		s.sealed = s.sealed[:0]
	}()
	badMessage := s.seal(batch)

	n, v := s.node, s.client.vhost
	n.lock()
	defer n.unlock()
	var x *liveExchange
	logged := false
	for ; done < len(s.sealed); done++ {
		p, e := &batch[done], s.sealed[done]
		if x == nil || x.Name != string(p.Exchange) {
			if x, err = v.entrance(p.Exchange); err != nil {
				break
			}
		}
		n.route.follow(x, e.message, e.headers)
		if s.tx != nil {
			if p.Outcome, err = Accepted, s.tx.hold(e, &n.route, p.Mandatory); err != nil {
				break
			}
			continue
		}
		if p.Outcome = s.place(e, &n.route, p.Mandatory, &logged); p.Outcome == Unroutable {
			p.Properties = e.message.Properties() // It is returned as it would be delivered, without BCC.
		}
	}
	if err == nil && badMessage != nil { // A bad address is reported before bad properties.
		_, err = v.entrance(batch[done].Exchange)
	}
	if logged {
		position = n.store.Position()
		if s.confirming {
			s.client.wakeWhenDurable(position)
		}
	}
	return done, position, cmp.Or(err, badMessage)
}

// entrance finds an exchange that clients may publish to.
func (v *VHost) entrance(name []byte) (*liveExchange, error) {
	x := v.exchanges[string(name)]
	switch {
	case x == nil:
		return v.findExchange(string(name))
	case x.Internal:
		return nil, refuse(AccessRefused, "cannot publish to internal %s", v.exchangeName(x.Name))
	}
	return x, nil
}

// place puts a client's message into the queues of its route. It sets logged if the outcome must
// wait for the log.
func (s *Session) place(e envelope, r *route, mandatory bool, logged *bool) Outcome {
	n := s.node
	e.message.Stamp(n.now)
	dedupKey, dedup := e.headers.Get(dedupHeader)
	outcome := Accepted
	var overflowed []*liveQueue
	for _, q := range r.queues {
		if q.deleted {
			continue
		}
		*logged = *logged || q.durable
		var key dedupID
		if dedup {
			if key = newDedupID(q.salt, dedupKey); n.dedup.has(key, n.now) {
				q.counters.Duplicates++
				n.counters.Duplicates++
				continue
			}
		}
		if q.full(e.message) {
			outcome = Refused
			q.counters.Refused++
			if q.rules.Overflow == queue.RejectPublishDLX {
				overflowed = append(overflowed, q)
			}
			continue
		}
		if q.push(e.message, e.priority); dedup {
			n.dedup.add(key, n.now)
		}
	}
	for _, c := range r.replies {
		c.reply(e.message)
	}
	if !r.found() {
		outcome = Unroutable
	}
	s.counters.countPublish(outcome, mandatory, s.confirming)
	n.counters.countPublish(outcome, mandatory, s.confirming)
	n.sizes.count(len(e.message.Body()))

	for _, q := range overflowed { // Last, because dead-lettering reuses the route.
		q.counters.countDeath(maxLen)
		n.counters.countDeath(maxLen)
		q.deadLetter(e.message, maxLen, false)
	}
	return outcome
}
