package vhost

import (
	"encoding/binary"
	"math"
)

const (
	keyChunk   = 4096
	keyBuckets = 1 << 18
)

// keyRing is a set of keys that leave in the order of their arrival, at 16 bytes each. Keys are
// numbered from 1, and each points back to the one before it in its bucket. Leaving so changes no
// pointer: a search ends at the first number that has left.
type keyRing struct {
	added, dropped int64
	chunks         []*[keyChunk]keyEntry // the first holds the oldest key
	newest         *[keyBuckets]int64    // the number of each bucket's latest key
}

type keyEntry struct {
	id   dedupID
	back uint32 // the difference to the number of the one before
}

func (id dedupID) bucket() uint32 { return binary.LittleEndian.Uint32(id[:]) % keyBuckets }

func (r *keyRing) len() int { return int(r.added - r.dropped) }

func (r *keyRing) entry(number int64) *keyEntry {
	return &r.chunks[(number-1)/keyChunk-r.dropped/keyChunk][(number-1)%keyChunk]
}

func (r *keyRing) has(id dedupID) bool {
	if r.newest == nil {
		return false
	}
	for number := r.newest[id.bucket()]; number > r.dropped; {
		e := r.entry(number)
		if e.id == id {
			return true
		}
		number -= int64(e.back)
	}
	return false
}

func (r *keyRing) add(id dedupID) {
	if r.newest == nil {
		r.newest = new([keyBuckets]int64)
	}
	if r.added%keyChunk == 0 {
		r.chunks = append(r.chunks, new([keyChunk]keyEntry))
	}
	r.added++
	newest := &r.newest[id.bucket()]
	*r.entry(r.added) = keyEntry{id, uint32(min(r.added-*newest, math.MaxUint32))}
	*newest = r.added
}

func (r *keyRing) dropOldest() {
	if r.dropped++; r.dropped%keyChunk == 0 {
		r.chunks[0], r.chunks = nil, r.chunks[1:]
	}
}
