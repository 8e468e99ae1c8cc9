package queue

import (
	"cmp"
	"iter"
	"slices"
)

// Ledger holds a channel's unacknowledged deliveries by tag. Settling costs the same in any order.
type Ledger[T any] struct {
	slots []slot[T] // by tag; those before first are spent
	first int
	count int
}

type slot[T any] struct {
	tag   uint64
	open  bool
	value T
}

// Len is the number of deliveries held.
func (l *Ledger[T]) Len() int { return l.count }

// Add holds a delivery whose tag is above all others.
func (l *Ledger[T]) Add(tag uint64, value T) {
	if len(l.slots) == cap(l.slots) && l.count <= len(l.slots)/2 {
		l.compact()
	}
	l.slots = append(l.slots, slot[T]{tag, true, value})
	l.count++
}

// Restore puts back deliveries that were taken.
func (l *Ledger[T]) Restore(taken iter.Seq2[uint64, T]) {
	l.compact()
	for tag, value := range taken {
		l.Add(tag, value)
	}
	slices.SortFunc(l.slots, func(a, b slot[T]) int { return cmp.Compare(a.tag, b.tag) })
}

func (l *Ledger[T]) compact() {
	l.slots = slices.DeleteFunc(l.slots, func(s slot[T]) bool { return !s.open })
	l.first = 0
}

// Take removes the delivery with this tag, and with multiple all before it too; tag 0 with multiple
// means all. It hands each to settle in order, and reports whether the tag was held.
func (l *Ledger[T]) Take(tag uint64, multiple bool, settle func(tag uint64, value T)) bool {
	slots := l.slots[l.first:]
	if !multiple || tag != 0 {
		at, ok := findSlot(slots, tag)
		if !ok {
			return false
		}
		if slots = slots[:at+1]; !multiple {
			slots = slots[at:]
		}
	}
	for i := range slots {
		if s := slots[i]; s.open {
			slots[i] = slot[T]{tag: s.tag}
			l.count--
			settle(s.tag, s.value)
		}
	}
	l.trim()
	return true
}

func findSlot[T any](slots []slot[T], tag uint64) (int, bool) {
	if len(slots) == 0 {
		return 0, false
	}
	if at := tag - slots[0].tag; at < uint64(len(slots)) && slots[at].tag == tag {
		return int(at), slots[at].open
	}
	at, ok := slices.BinarySearchFunc(slots, tag, func(s slot[T], tag uint64) int { return cmp.Compare(s.tag, tag) })
	return at, ok && slots[at].open
}

func (l *Ledger[T]) trim() {
	const keep = 1 << 13
	switch {
	case l.count > 0:
		for !l.slots[l.first].open {
			l.first++
		}
	case cap(l.slots) > keep:
		*l = Ledger[T]{}
	default:
		l.slots, l.first = l.slots[:0], 0
	}
}

// All yields the deliveries, oldest first.
func (l *Ledger[T]) All() iter.Seq2[uint64, T] {
	return func(yield func(uint64, T) bool) {
		for _, s := range l.slots[l.first:] {
			if s.open && !yield(s.tag, s.value) {
				return
			}
		}
	}
}
