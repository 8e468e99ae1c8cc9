package queue

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestLedgerAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ledger Ledger[uint64]
		held, taken := map[uint64]uint64{}, map[uint64]uint64{}
		var last uint64
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for range rapid.IntRange(1, 20).Draw(t, "count") {
					last += rapid.Uint64Range(1, 2).Draw(t, "step")
					ledger.Add(last, last*7)
					held[last] = last * 7
				}
			},
			"take": func(t *rapid.T) {
				tag, multiple := rapid.Uint64Range(0, last+1).Draw(t, "tag"), rapid.Bool().Draw(t, "multiple")
				_, known := held[tag]
				all := multiple && tag == 0
				var want, got []uint64
				for _, other := range slices.Sorted(maps.Keys(held)) {
					if all || known && (other == tag || multiple && other < tag) {
						want = append(want, other)
					}
				}
				ok := ledger.Take(tag, multiple, func(tag, value uint64) {
					got, taken[tag] = append(got, tag), value
					delete(held, tag)
				})
				if ok != (known || all) || !slices.Equal(got, want) {
					t.Fatalf("took %v (%v), want %v", got, ok, want)
				}
			},
			"restore": func(*rapid.T) {
				ledger.Restore(maps.All(taken))
				maps.Copy(held, taken)
				clear(taken)
			},
			"": func(t *rapid.T) {
				if got := maps.Collect(ledger.All()); !maps.Equal(got, held) || ledger.Len() != len(held) {
					t.Fatalf("holds %v (%d), want %v", got, ledger.Len(), held)
				}
			},
		})
	})
}

func TestOneStuckDeliveryDoesNotGrowTheLedger(t *testing.T) {
	var ledger Ledger[int]
	ledger.Add(1, 0)
	for tag := uint64(2); tag < 100_000; tag++ {
		ledger.Add(tag, 0)
		ledger.Take(tag, false, func(uint64, int) {})
	}
	if cap(ledger.slots) > 16 {
		t.Fatalf("%d slots for one delivery", cap(ledger.slots))
	}
}
