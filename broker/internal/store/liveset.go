package store

import (
	"maps"
	"math/bits"
	"slices"
)

// liveSet tells which of a lane's sequence numbers are alive. Messages mostly leave from the front,
// so it is one range and a sparse bitmap of stragglers before it: its size follows the work in
// flight, not the backlog.
type liveSet struct {
	floor, next uint64            // all of [floor, next) are alive
	stragglers  map[uint64]uint64 // below floor: seq/64 → a bit for each one alive
	straggling  int
}

func (s *liveSet) len() int { return int(s.next-s.floor) + s.straggling }

func (s *liveSet) has(seq uint64) bool {
	if seq >= s.floor {
		return seq < s.next
	}
	return s.stragglers[seq/64]&(1<<(seq%64)) != 0
}

// remove reports whether seq was alive.
func (s *liveSet) remove(seq uint64) bool {
	switch {
	case !s.has(seq):
		return false
	case seq >= s.floor:
		s.raiseFloor(seq)
		s.floor++
	default:
		s.straggling--
		if word := s.stragglers[seq/64] &^ (1 << (seq % 64)); word != 0 {
			s.stragglers[seq/64] = word
		} else {
			delete(s.stragglers, seq/64)
		}
	}
	return true
}

// truncate removes seq and all after it; seq is in [floor, next].
func (s *liveSet) truncate(seq uint64) {
	s.raiseFloor(seq)
	s.floor = s.next
}

// raiseFloor turns [floor, to) into stragglers.
func (s *liveSet) raiseFloor(to uint64) {
	for s.floor < to {
		if s.stragglers == nil {
			s.stragglers = map[uint64]uint64{}
		}
		word := s.floor / 64
		s.stragglers[word] |= wordMask(word, s.floor, to)
		end := min(to, (word+1)*64)
		s.straggling += int(end - s.floor)
		s.floor = end
	}
}

// wordMask selects the bits of a word that stand for [from, to).
func wordMask(word, from, to uint64) uint64 {
	base := word * 64
	if to <= base || from >= base+64 {
		return 0
	}
	mask := ^uint64(0) << (max(from, base) - base)
	return mask & (^uint64(0) >> (base + 64 - min(to, base+64)))
}

// count is how many of [from, to) are alive.
func (s *liveSet) count(from, to uint64) int {
	n := 0
	if low, high := max(from, s.floor), min(to, s.next); low < high {
		n = int(high - low)
	}
	if to = min(to, s.floor); from >= to {
		return n
	}
	if (to-from)/64 > uint64(len(s.stragglers)) {
		for word, set := range s.stragglers {
			n += bits.OnesCount64(set & wordMask(word, from, to))
		}
		return n
	}
	for word := from / 64; word*64 < to; word++ {
		n += bits.OnesCount64(s.stragglers[word] & wordMask(word, from, to))
	}
	return n
}

// sortedStragglers lists the live numbers below floor.
func (s *liveSet) sortedStragglers() []uint64 {
	seqs := make([]uint64, 0, s.straggling)
	for _, word := range slices.Sorted(maps.Keys(s.stragglers)) {
		for set := s.stragglers[word]; set != 0; set &= set - 1 {
			seqs = append(seqs, word*64+uint64(bits.TrailingZeros64(set)))
		}
	}
	return seqs
}
