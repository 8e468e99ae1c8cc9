//go:build soak && linux

package soak_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// A gauge is one resource of one service.
type gauge struct {
	service, unit string
	slack         int64 // growth that is noise, beside a quarter of the earlier value
}

type samples map[gauge][]int64

func (r *rig) sample(into samples) {
	add := func(g gauge, value int64) { into[g] = append(into[g], value) }
	measure := func(service string, pid int, url string) {
		add(gauge{service, "MiB resident", 32}, process.RSS(r.t, pid)>>20)
		add(gauge{service, "open files", 24}, openFiles(r.t, pid))
		if url != "" {
			add(gauge{service, "goroutines", 48}, goroutines(r.t, url))
		}
	}
	measure("publisher", r.publishers[0].PID(), r.publishers[0].URL)
	measure("consumer", r.consumers[0].PID(), r.consumers[0].URL)
	if r.broker.Bundled != nil {
		measure("broker", r.broker.PID(), "http://"+r.broker.MetricsAddr)
	} else {
		measure("RabbitMQ", r.broker.PID(), "")
	}
	add(gauge{"volume", "MiB used", 64}, r.disk.used()>>20)
}

func openFiles(t *testing.T, pid int) int64 {
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		t.Fatal(err)
	}
	return int64(len(files))
}

func goroutines(t *testing.T, url string) int64 {
	response, err := http.Get(url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	_, rest, _ := strings.Cut(string(text), "\ngo_goroutines ")
	var count int64
	if _, err := fmt.Sscan(rest, &count); err != nil {
		t.Fatalf("go_goroutines at %s: %v", url, err)
	}
	return count
}

// checkFlat compares the medians of two periods. RabbitMQ's own use is only reported.
//
// One fault can trouble the whole of a short period. So what has grown gets time, under the same
// load but without faults, to come down again, which a leak never does.
func (r *rig) checkFlat(earlier, later samples) {
	gauges := slices.SortedFunc(maps.Keys(earlier), func(a, b gauge) int {
		return cmp.Compare(a.service+a.unit, b.service+b.unit)
	})
	r.t.Log("medians of the third and the last quarter, and the highest sample:")
	for _, g := range gauges {
		before, after := median(earlier[g]), median(later[g])
		r.t.Logf("  %-10s %-13s %5d %5d %5d", g.service, g.unit, before, after, slices.Max(slices.Concat(earlier[g], later[g])))
		limit := before + before/4 + g.slack
		if g.service == "RabbitMQ" || after <= limit {
			continue
		}
		if !wait.Poll(2*wait.Patience, func() bool { return r.calm()[g] <= limit }) {
			r.t.Errorf("%s grew from %d to %d %s", g.service, before, after, g.unit)
		}
	}
}

// calm returns the medians of a few seconds without faults.
func (r *rig) calm() map[gauge]int64 {
	taken := samples{}
	for range 9 {
		r.load.Advance(*requestRate / 2)
		r.sample(taken)
	}
	medians := map[gauge]int64{}
	for g, values := range taken {
		medians[g] = median(values)
	}
	return medians
}

func median(values []int64) int64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
