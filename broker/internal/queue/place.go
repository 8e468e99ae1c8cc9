package queue

import "github.com/harelane/harelane/broker/internal/store"

// Place names one message of a queue.
type Place struct {
	lane *Lane
	seq  uint64
}

// ID tells the message from all others of its queue.
func (p Place) ID() uint64 { return p.seq<<8 | uint64(p.lane.priority) }

// Stored says where the store has the message, for the caller to load it.
func (p Place) Stored() (*store.Lane, uint64) { return p.lane.stored, p.seq }

// Message returns the message, or nil if it has to be loaded first.
func (p Place) Message() store.Message { return p.lane.stored.Get(p.seq) }

// Time is about when the message arrived, without loading it.
func (p Place) Time() int64 { return p.lane.stored.Time(p.seq) }

// timing is what decides when a message expires.
type timing struct {
	known        bool
	seq          uint64
	arrival, ttl int64
}

// Deadline is Rules.Deadline of the message, which has to be loaded first unless known is true. The
// lane remembers its last answer, since the heads of all lanes may not fit into memory together.
func (p Place) Deadline(r *Rules) (deadline int64, known bool) {
	t := &p.lane.timed
	if !t.known || t.seq != p.seq {
		m := p.Message()
		if m == nil {
			return None, false
		}
		*t = timing{true, p.seq, m.Time(), m.TTL()}
	}
	return r.deadline(t.arrival, t.ttl), true
}

// MayExpire reports whether the message may have a TTL of its own, without loading it.
func (p Place) MayExpire() bool { return p.lane.stored.Expiring() }

// Seen reports whether the message may have been delivered before.
func (p Place) Seen() bool { return p.lane.stored.Seen(p.seq) }

// MarkSeen notes a delivery.
func (p Place) MarkSeen() { p.lane.stored.MarkSeen(p.seq) }

// Returns is how often CountReturn was called.
func (p Place) Returns() int { return p.lane.stored.Returns(p.seq) }

// CountReturn charges the message with a delivery that came back.
func (p Place) CountReturn() { p.lane.stored.CountReturn(p.seq) }

// Lend notes a repeated delivery, which counts as come back if the broker crashes during it.
func (p Place) Lend() { p.lane.stored.Lend(p.seq) }

// Held is a message that is still stored but no longer ready. It ends with Remove or Return.
type Held struct {
	Place
	Size int // of the body
}

// Take holds m, the ready message at this place.
func (p Place) Take(m store.Message) Held {
	l, size := p.lane, len(m.Body())
	if p.seq < l.cursor {
		l.returned.remove(p.seq)
	} else {
		for ; l.cursor < p.seq; l.cursor++ {
			l.returned.add(l.cursor)
		}
		l.cursor++
	}
	l.heldBytes += int64(size)
	l.queue.ready--
	l.queue.readyBytes -= int64(size)
	return Held{p, size}
}

// Remove deletes the message.
func (h Held) Remove() {
	h.lane.heldBytes -= int64(h.Size)
	h.lane.stored.Remove(h.seq, h.Size)
}

// Return makes the message ready again, in its original position.
func (h Held) Return() {
	l := h.lane
	l.returned.add(h.seq)
	l.heldBytes -= int64(h.Size)
	l.queue.ready++
	l.queue.readyBytes += int64(h.Size)
}
