package exchange

import "slices"

// indexFrom is the size at which a set starts to keep an index. Most sets hold
// one binding, and a map for each would outweigh everything else.
const indexFrom = 16

// A set adds and removes in constant time, and is read as a plain slice.
type set[T comparable] struct {
	items []T
	index map[T]int // position in items; nil while the set is small
}

func (s *set[T]) add(item T) {
	s.items = append(s.items, item)
	switch {
	case s.index != nil:
		s.index[item] = len(s.items) - 1
	case len(s.items) >= indexFrom:
		s.index = make(map[T]int, len(s.items))
		for i, item := range s.items {
			s.index[item] = i
		}
	}
}

func (s *set[T]) remove(item T) {
	i := s.find(item)
	if i < 0 {
		return
	}
	last := len(s.items) - 1
	if last == 0 {
		*s = set[T]{}
		return
	}
	s.items[i] = s.items[last]
	if s.index != nil {
		s.index[s.items[i]] = i
		delete(s.index, item)
	}
	s.items = slices.Delete(s.items, last, last+1)
}

func (s *set[T]) find(item T) int {
	if s.index == nil {
		return slices.Index(s.items, item)
	}
	if i, ok := s.index[item]; ok {
		return i
	}
	return -1
}
