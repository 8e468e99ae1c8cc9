// Package queue is the state of one queue: which messages are ready and in what order, which are
// held by consumers, and what its arguments ask for. It holds references into the store, never
// bodies, and does no I/O and no locking.
package queue

import (
	"container/heap"
	"iter"
	"slices"

	"github.com/harelane/harelane/broker/internal/store"
)

// Queue orders the messages of one lane per priority in use.
type Queue struct {
	lanes      []*Lane // highest priority first
	ready      int
	readyBytes int64
}

// Lane is the messages of one priority. Those ready are the returned ones, then all from cursor on.
type Lane struct {
	stored    *store.Lane
	queue     *Queue
	priority  uint8
	cursor    uint64
	returned  seqHeap
	heldBytes int64
	timed     timing // of the message last asked about
}

// Ready is the number of messages that wait for a consumer.
func (q *Queue) Ready() int { return q.ready }

// ReadyBytes is the size of their bodies.
func (q *Queue) ReadyBytes() int64 { return q.readyBytes }

// Lane returns the lane of a priority, or nil if none was added.
func (q *Queue) Lane(priority uint8) *Lane {
	for _, l := range q.lanes {
		if l.priority == priority {
			return l
		}
	}
	return nil
}

// AddLane makes all that the store holds at a priority ready.
func (q *Queue) AddLane(priority uint8, stored *store.Lane) *Lane {
	l := &Lane{stored: stored, queue: q, priority: priority}
	l.returned, l.cursor = stored.Live()
	q.ready += stored.Len()
	q.readyBytes += stored.Bytes()
	at, _ := slices.BinarySearchFunc(q.lanes, l, func(a, b *Lane) int { return int(b.priority) - int(a.priority) })
	q.lanes = slices.Insert(q.lanes, at, l)
	return l
}

// Push adds a message at the back.
func (l *Lane) Push(m store.Message) {
	l.stored.Append(m)
	l.queue.ready++
	l.queue.readyBytes += int64(len(m.Body()))
}

func (l *Lane) head() (Place, bool) {
	if len(l.returned) > 0 {
		return Place{l, l.returned[0]}, true
	}
	return Place{l, l.cursor}, l.cursor < l.stored.Next()
}

// Head is the message to deliver next.
func (q *Queue) Head() (Place, bool) {
	for _, l := range q.lanes {
		if p, ok := l.head(); ok {
			return p, true
		}
	}
	return Place{}, false
}

// Heads yields the first ready message of each priority.
func (q *Queue) Heads() iter.Seq[Place] {
	return func(yield func(Place) bool) {
		for _, l := range q.lanes {
			if p, ok := l.head(); ok && !yield(p) {
				return
			}
		}
	}
}

// First lists up to limit ready messages in the order of delivery.
func (q *Queue) First(limit int) []Place {
	var places []Place
	for _, l := range q.lanes {
		slices.Sort(l.returned) // A sorted slice is a heap too.
		for _, seq := range l.returned[:min(len(l.returned), limit-len(places))] {
			places = append(places, Place{l, seq})
		}
		for seq := l.cursor; seq < l.stored.Next() && len(places) < limit; seq++ {
			places = append(places, Place{l, seq})
		}
	}
	return places
}

// findDepth is how far behind the head Find looks: each message that Take passes over costs memory.
const findDepth = 1 << 16

// Find returns the ready message with this Place.ID.
func (q *Queue) Find(id uint64) (Place, bool) {
	l, seq := q.Lane(uint8(id)), id>>8
	switch {
	case l == nil:
		return Place{}, false
	case seq < l.cursor:
		return Place{l, seq}, slices.Contains(l.returned, seq)
	}
	return Place{l, seq}, seq < min(l.stored.Next(), l.cursor+findDepth)
}

// Purge deletes the ready messages, and returns how many there were.
func (q *Queue) Purge() int {
	for _, l := range q.lanes {
		for _, seq := range l.returned {
			l.stored.Remove(seq, 0) // Truncate accounts for their bytes.
		}
		l.stored.Truncate(l.cursor, l.stored.Bytes()-l.heldBytes)
		l.returned, l.cursor = nil, l.stored.Next()
	}
	purged := q.ready
	q.ready, q.readyBytes = 0, 0
	return purged
}

// Drop deletes every message, held ones too. Those can still be removed, but not returned.
func (q *Queue) Drop() {
	for _, l := range q.lanes {
		l.stored.Drop()
	}
	*q = Queue{}
}

// seqHeap is a min-heap. Its users grow and shrink the slice themselves and call heap.Fix, which
// spares the allocation that Push and Pop would cost.
type seqHeap []uint64

func (h *seqHeap) Len() int           { return len(*h) }
func (h *seqHeap) Less(i, j int) bool { return (*h)[i] < (*h)[j] }
func (h *seqHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *seqHeap) Push(any)           { panic("use add") }
func (h *seqHeap) Pop() any           { panic("use remove") }

func (h *seqHeap) add(seq uint64) {
	*h = append(*h, seq)
	heap.Fix(h, len(*h)-1)
}

func (h *seqHeap) remove(seq uint64) {
	i, last := slices.Index(*h, seq), len(*h)-1
	h.Swap(i, last)
	if *h = (*h)[:last]; i < last {
		heap.Fix(h, i)
	}
}
