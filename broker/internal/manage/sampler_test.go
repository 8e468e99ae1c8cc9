package manage

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The sampler keeps only changes, cut to 32 bits. A plain list of every reading
// must give the same answers.
func TestSamplerAgreesWithAFullRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &sampler{tick: -1, series: map[subject]*series{}}
		q, now := queueSubject(1), time.Unix(0, 0)
		total := rapid.SampledFrom([]uint64{0, 1<<32 - 50}).Draw(t, "start")
		s.record(now, []sample{{q, reading{published: total}}})

		var depths []uint64
		var perSecond []float64
		for range rapid.IntRange(rateWindow, 2*queueHistory).Draw(t, "ticks") {
			growth := rapid.SampledFrom([]uint64{0, 0, 0, 20, 1 << 30}).Draw(t, "growth")
			depth := rapid.SampledFrom([]uint64{0, 0, 0, 7}).Draw(t, "depth")
			total += growth
			now = now.Add(2 * time.Second) // every tick is late
			s.record(now, []sample{{q, reading{ready: depth, published: total}}})
			depths, perSecond = append(depths, depth), append(perSecond, float64(growth)/2)
		}

		from := max(len(depths)-queueHistory, 0)
		history := s.history(queueHistory, q)
		if !slices.Equal(history["messages_ready"].([]uint64), depths[from:]) || !slices.Equal(history["publish"].([]float64), perSecond[from:]) {
			t.Fatalf("history = %v", history)
		}
		var sum float64
		for _, rate := range perSecond[len(perSecond)-rateWindow:] {
			sum += rate
		}
		if got := s.rates(q)[published]; got != sum/rateWindow {
			t.Fatalf("rate = %v, want %v", got, sum/rateWindow)
		}
		if n := len(s.series[q].points); n > queueHistory+1 {
			t.Fatalf("%d points are kept", n)
		}
		if s.record(now.Add(time.Second), nil); len(s.series) != 0 {
			t.Fatal("a deleted queue's series is kept")
		}
	})
}
