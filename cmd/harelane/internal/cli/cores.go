package cli

import (
	"context"
	"os"
	"runtime"
	"syscall"
	"time"
)

const (
	paceEvery = 100 * time.Millisecond
	// Shares of one core. Several threads use about a third more for the same work.
	busyLoad, calmLoad = 0.6, 0.45
	// calmLooks is how many looks in a row must be calm before cores are given up.
	calmLooks = 10
)

// paceCores runs a service on one core while that is plenty, unless GOMAXPROCS
// is set. Given idle cores, Go wakes a second thread at each hand-off between
// goroutines, which costs more than the work does. It returns when ctx ends.
func paceCores(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	runtime.GOMAXPROCS(1)
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := time.NewTicker(paceEvery)
	defer ticker.Stop()
	var p pace
	for used, since := cpuTime(), time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		usedBefore, elapsed := used, time.Since(since)
		used, since = cpuTime(), time.Now()
		switch changed := p.observe(float64(used-usedBefore) / float64(elapsed)); {
		case changed && p.allCores:
			runtime.SetDefaultGOMAXPROCS()
		case changed:
			runtime.GOMAXPROCS(1)
		}
	}
}

// A pace takes all cores at the first sign of load, and is slow to give them up.
type pace struct {
	allCores bool
	calm     int
}

func (p *pace) observe(load float64) (changed bool) {
	if p.calm++; load >= calmLoad {
		p.calm = 0
	}
	before := p.allCores
	p.allCores = load >= busyLoad || p.allCores && p.calm < calmLooks
	return p.allCores != before
}

// cpuTime counts a handler's commands too, since starting each holds up a thread.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // It fails only for a bad argument.
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
