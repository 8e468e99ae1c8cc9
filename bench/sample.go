package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// roles are the parts that CPU time is told apart for. "load" is the
// generator: wrk, the raw-frame client, a webhook's target or a harelane command.
var roles = []string{"publisher", "broker", "consumer", "load"}

// sample is one measurement.
type sample struct {
	messages int64
	elapsed  time.Duration
	p99      time.Duration            // zero unless the load is HTTP
	cpu      map[string]time.Duration // by role
}

func (s sample) rate() float64 { return float64(s.messages) / s.elapsed.Seconds() }

// timed measures work, which returns once its last message is acked.
func (s *stage) timed(work func() (messages int64, err error)) (sample, error) {
	before, began := s.cpuTimes(), time.Now()
	messages, err := work()
	result := sample{messages: messages, elapsed: time.Since(began), cpu: s.cpuTimes()}
	for role, used := range before {
		result.cpu[role] -= used
	}
	if err == nil && messages == 0 {
		err = errors.New("no message got through")
	}
	return result, err
}

func (s *stage) cpuTimes() map[string]time.Duration {
	times := map[string]time.Duration{}
	for role, pid := range s.pids {
		if proc, err := procfs.NewProc(pid); err == nil {
			stat, _ := proc.Stat()
			times[role] = time.Duration(stat.CPUTime() * float64(time.Second))
		}
	}
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		times["load"] += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return times
}

// describeMachine returns a sentence about the processor, and the disk under dir.
func describeMachine(dir string) (string, error) {
	cpus, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return "", fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	model := runtime.GOARCH
	if name := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpus); name != nil {
		model = string(name[1])
	}
	syncs, err := syncTimes(dir)
	if err != nil {
		return "", fmt.Errorf("time the disk: %w", err)
	}
	return fmt.Sprintf("%d cores (%s), load generator included; %s; a synced 4 KiB write takes %s (p99 %s).",
		runtime.NumCPU(), model, runtime.Version(), millis(syncs[len(syncs)/2]), millis(syncs[len(syncs)*99/100])), nil
}

// syncTimes returns, in order, how long it takes to overwrite a block and sync its data.
func syncTimes(dir string) ([]time.Duration, error) {
	const blocks, blockSize = 500, 4096
	file, err := os.OpenFile(filepath.Join(dir, "sync-probe"), os.O_CREATE|os.O_WRONLY|syscall.O_DSYNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, blocks*blockSize)
	if _, err := file.Write(data); err != nil {
		return nil, err
	}
	times := make([]time.Duration, blocks)
	for i := range times {
		began := time.Now()
		if _, err := file.WriteAt(data[:blockSize], int64(i*blockSize)); err != nil {
			return nil, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times, nil
}
