package store_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
)

// change makes one atomic change to the store and to the model.
func (sim *simulation) change(s step) {
	sim.store.Lock()
	defer sim.store.Unlock()
	slot := s.A % len(sim.ids)
	id := sim.ids[slot]
	lane, entries := sim.store.Lane(id, durable(id)), sim.now.lanes[id]
	switch s.Action {
	case "publish":
		for i := range 1 + s.A/4%12 {
			sim.publish(sim.small(s.B+i), id)
		}
	case "publish large":
		for i := range 1 + s.A/4%3 {
			sim.publish(sim.large(s.B+i), id)
		}
	case "fan out":
		sim.publish(sim.small(s.B), sim.ids[:]...)
	case "fan out large":
		sim.publish(sim.large(s.B), sim.ids[:]...)
	case "ack":
		sim.ack(id, func(i int) bool { return i <= s.B%20 })
	case "ack most":
		sim.ack(id, func(i int) bool { return i%11 != s.B%11 })
	case "ack any":
		sim.ack(id, func(i int) bool { return i == s.B%len(entries) })
	case "move":
		if len(entries) > 0 {
			m := entries[0].message
			sim.ack(id, func(i int) bool { return i == 0 })
			sim.publish(m, sim.ids[s.B%len(sim.ids)])
		}
	case "requeue":
		if len(entries) > 0 {
			e := &entries[s.B%len(entries)]
			e.returns, e.lent = e.returns+1, false
			lane.CountReturn(e.seq)
		}
	case "lend":
		if len(entries) > 0 {
			e := &entries[s.B%len(entries)]
			e.lent = true
			lane.Lend(e.seq)
		}
	case "purge":
		sim.purge(id, uint64(s.B%4))
	case "delete":
		lane.Drop()
		sim.now.set(id, nil)
		sim.ids[slot] += 8
		sim.store.Put(fmt.Sprint("queue ", slot), nil)
		delete(sim.now.settings, fmt.Sprint("queue ", slot))
	case "declare":
		key, value := fmt.Sprint("queue ", slot), strings.Repeat("v", s.B%40)
		sim.store.Put(key, append([]byte{}, value...))
		sim.now.settings[key] = value
	case "deliver":
		sim.deliver(id, s.B)
	}
	sim.history = append(sim.history, moment{sim.store.Position(), sim.now.lasting()})
}

func (sim *simulation) small(choice int) store.Message {
	sim.messages++
	return message(sim.messages, choice*31%700)
}

// large makes a message of about the size from which a batch refers to it instead of copying it, or
// of any size up to the script's largest. It keeps the store small enough to be read at every crash.
func (sim *simulation) large(choice int) store.Message {
	const byReference = 8 << 10
	if sim.now.bytes() > 3*sim.Largest {
		return sim.small(choice)
	}
	sim.messages++
	choice = int(uint32(choice+int(sim.messages)) * scatter >> 4)
	if choice%4 == 0 {
		return message(sim.messages, byReference-40+choice/4%20)
	}
	return message(sim.messages, byReference+choice/4%(sim.Largest-byReference))
}

// publish gives the lanes one copy to share, so that the model shows it if the store changes that.
func (sim *simulation) publish(m store.Message, ids ...uint64) {
	given := slices.Clone(m)
	for _, id := range ids {
		lane := sim.store.Lane(id, durable(id))
		sim.now.lanes[id] = append(sim.now.lanes[id], entry{seq: lane.Next(), message: m})
		lane.Append(given)
	}
}

func (sim *simulation) ack(id uint64, chosen func(i int) bool) {
	var kept []entry
	for i, e := range sim.now.lanes[id] {
		if chosen(i) {
			sim.store.Lane(id, durable(id)).Remove(e.seq, len(e.message.Body()))
		} else {
			kept = append(kept, e)
		}
	}
	sim.now.set(id, kept)
}

// purge spares the first few, as if they were unacknowledged.
func (sim *simulation) purge(id, spare uint64) {
	lane, entries := sim.store.Lane(id, durable(id)), sim.now.lanes[id]
	_, floor := lane.Live()
	from := min(floor+spare, lane.Next())
	var size int64
	for len(entries) > 0 && entries[len(entries)-1].seq >= from {
		size += int64(len(entries[len(entries)-1].message.Body()))
		entries = entries[:len(entries)-1]
	}
	lane.Truncate(from, size)
	sim.now.set(id, entries)
}

// deliver reads a whole lane. Deliveries end before a stop begins, as connections do.
func (sim *simulation) deliver(id uint64, choice int) {
	sim.reading = true
	defer func() { sim.reading = false }()
	lane := sim.store.Lane(id, durable(id))
	got, want := newModel(), newModel()
	entries, err := readLane(lane)
	got.set(id, entries)
	want.set(id, sim.now.lanes[id])
	switch {
	case errors.Is(err, disktest.ErrCrashed):
	case err != nil:
		sim.err = err
	case !got.equal(want):
		sim.err = fmt.Errorf("read\n%v\nbut expected\n%v", got, want)
	case len(entries) > 0 && !sim.stopping:
		seq := entries[choice%len(entries)].seq
		lane.MarkSeen(seq)
		sim.delivered[id] = max(sim.delivered[id], seq+1)
	}
}
