package cli

import (
	"slices"
	"testing"
)

func TestCoresAreTakenAtOnceAndGivenUpSlowly(t *testing.T) {
	calm := slices.Repeat([]float64{0.1}, calmLooks-1)
	loads := slices.Concat([]float64{0.1, 0.5, 0.9}, calm, []float64{0.5}, calm, []float64{0.1, 0.5})
	var p pace
	var changes []int
	for i, load := range loads {
		if p.observe(load) {
			changes = append(changes, i)
		}
	}
	if want := []int{2, len(loads) - 2}; !slices.Equal(changes, want) || p.allCores {
		t.Errorf("the pace changed at looks %v, want %v, and ended as %+v", changes, want, p)
	}
}
