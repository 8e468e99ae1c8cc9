package store

import (
	"maps"
	"slices"
	"sort"
)

// slotSize is what a place in a lane's tail costs in memory, with or without its message.
const slotSize = 32

// Lane is a sequence of messages, numbered from 0. Any of them can be removed at any time.
type Lane struct {
	laneState
	store   *Store
	durable bool
	dropped bool

	extents []*extent // on disk, in order
	blocks  []*block  // read back from extents
	tail    []Message // the newest, only in memory; nil where removed; it ends at live.next
}

// laneState is what a manifest says of a lane, besides where its messages are.
type laneState struct {
	id       uint64
	live     liveSet
	bytes    int64             // of all live bodies
	seen     uint64            // all before it may have been delivered
	expiring bool              // some message has a TTL of its own
	returns  map[uint64]uint32 // how often a message came back unacknowledged
}

func (s laneState) clone() laneState {
	s.live.stragglers = maps.Clone(s.live.stragglers)
	s.returns = maps.Clone(s.returns)
	return s
}

// Len is the number of live messages.
func (l *Lane) Len() int { return l.live.len() }

// Bytes is the size of all live bodies.
func (l *Lane) Bytes() int64 { return l.bytes }

// Next is the number that the next message will get.
func (l *Lane) Next() uint64 { return l.live.next }

// Live describes the live messages: those listed, and all from floor up to Next.
func (l *Lane) Live() (stragglers []uint64, floor uint64) {
	return l.live.sortedStragglers(), l.live.floor
}

// Expiring reports whether a message may have a TTL of its own.
func (l *Lane) Expiring() bool { return l.expiring }

// Seen reports whether seq may have been delivered. After an unclean stop that is true of all.
func (l *Lane) Seen(seq uint64) bool { return seq < l.seen }

// MarkSeen notes a delivery.
func (l *Lane) MarkSeen(seq uint64) { l.seen = max(l.seen, seq+1) }

// Append adds a message, which the lane keeps.
func (l *Lane) Append(m Message) {
	if l.durable {
		l.store.open.append(l.id, l.live.next, m)
		l.store.urgent = true
	}
	l.append(m)
}

func (l *Lane) append(m Message) {
	l.expiring = l.expiring && l.Len() > 0 || m.TTL() != NoTTL
	l.tail = append(l.tail, m)
	l.live.next++
	l.bytes += int64(len(m.Body()))
	l.store.unsaved += int64(len(m)) + slotSize
}

// Remove deletes a message, whose body has size bytes. The record is written lazily, since losing
// it only means a redelivery, unless the message is one that came back before.
func (l *Lane) Remove(seq uint64, size int) {
	if len(l.returns) > 0 && l.returns[seq] != 0 && l.durable {
		l.store.urgent = true
	}
	if l.remove(seq, int64(size)) && l.durable {
		l.store.open.record(opRemove, l.id, seq, uint64(size))
	}
}

func (l *Lane) remove(seq uint64, size int64) bool {
	if !l.live.remove(seq) {
		return false
	}
	l.bytes -= size
	if len(l.returns) > 0 {
		delete(l.returns, seq)
	}
	if start := l.tailStart(); seq >= start {
		l.forget(seq-start, seq-start+1)
	} else if i, e := l.extentOf(seq); e != nil {
		e.freed += size
		if e.live--; e.live == 0 {
			l.replaceExtents(i, i+1, nil)
		}
	}
	return true
}

// Truncate deletes seq and all after it, whose bodies have size bytes together. None of those may
// have been removed before.
func (l *Lane) Truncate(seq uint64, size int64) {
	if l.truncate(seq, size) && l.durable {
		l.store.open.record(opTruncate, l.id, seq, uint64(size))
		l.store.urgent = true
	}
}

func (l *Lane) truncate(seq uint64, size int64) bool {
	if seq < l.live.floor || seq > l.live.next {
		return false
	}
	l.live.truncate(seq)
	l.bytes -= size
	maps.DeleteFunc(l.returns, func(at uint64, _ uint32) bool { return at >= seq })
	start := l.tailStart()
	l.forget(max(seq, start)-start, uint64(len(l.tail)))

	i := l.searchExtents(seq)
	if i < len(l.extents) {
		e := l.extents[i]
		if e.live = l.live.count(e.first, e.end); e.live > 0 {
			i++
		}
	}
	l.replaceExtents(i, len(l.extents), nil)
	return true
}

// Drop deletes the lane and all in it. Removing from it afterwards does nothing.
func (l *Lane) Drop() {
	if l.durable {
		l.store.open.record(opDrop, l.id)
		l.store.urgent = true
	}
	l.drop()
}

func (l *Lane) drop() {
	l.forget(0, uint64(len(l.tail)))
	l.replaceExtents(0, len(l.extents), nil)
	l.laneState = laneState{id: l.id}
	l.dropped = true
	delete(l.store.lanes, l.id)
}

// Get returns a live message if it is in memory. Otherwise it returns nil: call Load.
func (l *Lane) Get(seq uint64) Message {
	if start := l.tailStart(); seq >= start && seq < l.live.next {
		return l.tail[seq-start]
	}
	for _, b := range l.blocks {
		if m := b.find(seq); m != nil {
			return m
		}
	}
	return nil
}

// Time is when a live message arrived. For one that is only on disk, it is the arrival of the
// first message saved together with it.
func (l *Lane) Time(seq uint64) int64 {
	if m := l.Get(seq); m != nil {
		return m.Time()
	}
	if _, e := l.extentOf(seq); e != nil {
		return e.time
	}
	return 0
}

func (l *Lane) tailStart() uint64 { return l.live.next - uint64(len(l.tail)) }

// tailBefore is the part of the tail whose numbers are below end.
func (l *Lane) tailBefore(end uint64) []Message {
	if start := l.tailStart(); !l.dropped && start < end {
		return l.tail[:end-start]
	}
	return nil
}

// forget frees tail[from:to], and the places that this leaves empty at the front.
func (l *Lane) forget(from, to uint64) {
	for i := from; i < to; i++ {
		l.store.unsaved -= int64(len(l.tail[i]))
		l.tail[i] = nil
	}
	for len(l.tail) > 0 && l.tail[0] == nil {
		l.tail = l.tail[1:]
		l.store.unsaved -= slotSize
	}
}

// searchExtents finds the first extent that ends after seq.
func (l *Lane) searchExtents(seq uint64) int {
	return sort.Search(len(l.extents), func(i int) bool { return l.extents[i].end > seq })
}

func (l *Lane) extentOf(seq uint64) (int, *extent) {
	if i := l.searchExtents(seq); i < len(l.extents) && l.extents[i].first <= seq {
		return i, l.extents[i]
	}
	return 0, nil
}

// replaceExtents puts fresh in the place of extents[from:to], leaving out any with nothing alive.
func (l *Lane) replaceExtents(from, to int, fresh []*extent) {
	for _, e := range l.extents[from:to] {
		e.gone = true
		e.segment.extents--
	}
	l.store.cache.dropGone(l)
	fresh = slices.DeleteFunc(fresh, func(e *extent) bool {
		e.live = l.live.count(e.first, e.end)
		return e.live == 0
	})
	for _, e := range fresh {
		e.segment.extents++
	}
	l.extents = slices.Replace(l.extents, from, to, fresh...)
}
