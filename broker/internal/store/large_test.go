package store_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
)

func TestLargeAndSmallMessagesInOneBatchComeBackFromLogAndSegments(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := openFolder(t, disktest.New(seed), store.Options{Manual: true, LogSize: 8 << 20})
		for range 8 {
			// Around the sizes at which a message is referred to, written from where it is, and written in parts.
			size := []int{200, 8 << 10, 128 << 10, 1 << 20}[random.IntN(4)]
			f.publish(2+2*random.Uint64N(2), 1+random.IntN(2), size+random.IntN(200)-150)
		}
		must(t, f.Commit())
		f.losePower() // The start reads the log, and writes segments.
		f.losePower()
		f.check()
	}
}

func TestCheckpointWaitsBrieflyForMessagesThatConsumersHave(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		delivered   uint64 // the lane whose first message a consumer has
		ackAfter    time.Duration
		wantSegment bool
	}{
		"quick consumer":                  {2, 50 * time.Millisecond, false},
		"stalled consumer":                {2, 300 * time.Millisecond, true},
		"busy with a small job elsewhere": {4, time.Millisecond, true},
		"no consumer":                     {0, time.Millisecond, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := openFolder(t, disktest.New(1), store.Options{LogSize: 1 << 20})
			f.publish(2, 1, 100)
			f.publish(4, 1, 100)
			f.Lock()
			f.Lane(c.delivered, true).MarkSeen(0)
			f.Unlock()
			f.publish(2, 1, 300<<10)
			time.Sleep(c.ackAfter)
			wrote := len(segmentNames(f.disk)) > 0
			f.ack(2, 0, 2)
			f.ack(4, 0, 1)
			time.Sleep(50 * time.Millisecond)
			if wrote = wrote || len(segmentNames(f.disk)) > 0; wrote != c.wantSegment {
				t.Errorf("%s: wrote a segment: %v", name, wrote)
			}
			f.check()
			must(t, f.Close())
		})
	}
}

// Not parallel, since it weighs the heap.
func TestEmptiedLanesHoldLittleMemory(t *testing.T) {
	f := openFolder(t, disktest.New(1), store.Options{Manual: true})
	heap := func() int64 {
		runtime.GC()
		var s runtime.MemStats
		runtime.ReadMemStats(&s)
		return int64(s.HeapAlloc)
	}
	before, m := heap(), message(1, 10)
	for id := range uint64(150) {
		f.Lock()
		lane := f.Lane(id, false)
		for range 3000 {
			lane.Append(m)
		}
		for seq := range uint64(3000) {
			lane.Remove(seq, 10)
		}
		f.Unlock()
	}
	must(t, f.Maintain())
	if held := heap() - before; held > 5<<20 {
		t.Errorf("150 empty lanes hold %d MiB", held>>20)
	}
	runtime.KeepAlive(f)
}
