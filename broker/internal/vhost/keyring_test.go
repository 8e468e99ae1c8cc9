package vhost

import (
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"
)

func TestAKeyRingHoldsWhatWasAddedAndNotDropped(t *testing.T) {
	t.Parallel()
	key := func(n int) (id dedupID) {
		binary.LittleEndian.PutUint32(id[:], uint32(n%97)) // Many share a bucket.
		binary.LittleEndian.PutUint64(id[4:], uint64(n))
		return id
	}
	rapid.Check(t, func(t *rapid.T) {
		var ring keyRing
		added, dropped := 0, 0
		for range 6 {
			for range rapid.SampledFrom([]int{0, 1, 100, keyChunk - 1, keyChunk}).Draw(t, "add") {
				ring.add(key(added))
				added++
			}
			for range min(added-dropped, rapid.SampledFrom([]int{0, 1, 99, keyChunk}).Draw(t, "drop")) {
				ring.dropOldest()
				dropped++
			}
			for _, n := range []int{dropped - 1, dropped, added - 1, added, rapid.IntRange(0, added).Draw(t, "key")} {
				if want := dropped <= n && n < added; ring.has(key(n)) != want {
					t.Fatalf("with keys %d to %d, has(%d) is not %v", dropped, added-1, n, want)
				}
			}
			if ring.len() != added-dropped || len(ring.chunks) > ring.len()/keyChunk+2 {
				t.Fatalf("%d keys in %d chunks, want %d", ring.len(), len(ring.chunks), added-dropped)
			}
		}
	})
}
