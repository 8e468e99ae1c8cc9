package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/harelane/harelane/broker/internal/store"
)

// model is what a store should hold.
type model struct {
	settings map[string]string
	lanes    map[uint64][]entry // the live messages of each lane that has any
}

type entry struct {
	seq     uint64
	message store.Message
	returns int
	lent    bool // out for a repeated delivery, which shows only after a crash
}

func newModel() model {
	return model{settings: map[string]string{}, lanes: map[uint64][]entry{}}
}

func (m model) set(lane uint64, entries []entry) {
	if m.lanes[lane] = entries; len(entries) == 0 {
		delete(m.lanes, lane)
	}
}

// transient lanes have the odd ids.
func durable(lane uint64) bool { return lane%2 == 0 }

// lasting is a copy of the part that outlives the process.
func (m model) lasting() model {
	kept := model{settings: maps.Clone(m.settings), lanes: map[uint64][]entry{}}
	for id, entries := range m.lanes {
		if durable(id) {
			kept.lanes[id] = slices.Clone(entries)
		}
	}
	return kept
}

// restarted is the lasting part after a start: a crash counts as the return of all that was lent.
func (m model) restarted(crashed bool) model {
	after := m.lasting()
	for _, entries := range after.lanes {
		for i := range entries {
			if entries[i].lent && crashed {
				entries[i].returns++
			}
			entries[i].lent = false
		}
	}
	return after
}

func (m model) bytes() (total int) {
	for _, entries := range m.lanes {
		for _, e := range entries {
			total += len(e.message)
		}
	}
	return total
}

func (m model) equal(other model) bool {
	return maps.Equal(m.settings, other.settings) && maps.EqualFunc(m.lanes, other.lanes, func(a, b []entry) bool {
		return slices.EqualFunc(a, b, func(a, b entry) bool {
			return a.seq == b.seq && a.returns == b.returns && bytes.Equal(a.message, b.message)
		})
	})
}

func (m model) String() string {
	text := fmt.Sprint("settings ", m.settings)
	for _, id := range slices.Sorted(maps.Keys(m.lanes)) {
		text += fmt.Sprintf("; lane %d:", id)
		for _, e := range m.lanes[id] {
			text += fmt.Sprintf(" %d=#%d/%d", e.seq, e.message.Time(), e.returns)
			if e.lent {
				text += "+"
			}
		}
	}
	return text
}

// message makes a message that differs from those of other numbers in every few bytes.
func message(number int64, size int) store.Message {
	body := bytes.Repeat(fmt.Appendf(nil, "%d.", number), size/2+1)[:size]
	content := store.Content{Time: number, TTL: store.NoTTL, RoutingKey: []byte("key"), Properties: []byte{0, 0}, Body: body}
	return content.Message()
}

func liveSeqs(lane *store.Lane) []uint64 {
	seqs, floor := lane.Live()
	for seq := floor; seq < lane.Next(); seq++ {
		seqs = append(seqs, seq)
	}
	return seqs
}

// readAll returns all that is readable in a store, and the first fault.
func readAll(s *store.Store) (model, error) {
	s.Lock()
	defer s.Unlock()
	m := newModel()
	for key, value := range s.Settings() {
		m.settings[key] = string(value)
	}
	var fault error
	lanes := maps.Collect(s.Lanes())
	for _, id := range slices.Sorted(maps.Keys(lanes)) {
		entries, err := readLane(lanes[id])
		if m.set(id, entries); err != nil && fault == nil {
			fault = fmt.Errorf("lane %d: %w", id, err)
		}
	}
	return m, fault
}

func readLane(lane *store.Lane) (entries []entry, err error) {
	var size int64
	for _, seq := range liveSeqs(lane) {
		if err := lane.Load(seq); err != nil {
			return entries, err
		}
		entries = append(entries, entry{seq: seq, message: slices.Clone(lane.Get(seq)), returns: lane.Returns(seq)})
		size += int64(len(lane.Get(seq).Body()))
	}
	if lane.Len() != len(entries) || lane.Bytes() != size {
		return entries, fmt.Errorf("it counts %d messages of %d bytes, and holds %d of %d", lane.Len(), lane.Bytes(), len(entries), size)
	}
	return entries, nil
}
