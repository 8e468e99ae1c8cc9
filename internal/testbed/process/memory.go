package process

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
)

// RSS returns the resident memory of the running program, in bytes.
func (p *Process) RSS() int64 { return RSS(p.t, p.PID()) }

// PeakRSS returns the most resident memory that the running program has held, in bytes.
func (p *Process) PeakRSS() int64 { return PeakRSS(p.t, p.PID()) }

// RSS is Process.RSS for any process.
func RSS(t testing.TB, pid int) int64 { return memory(t, pid, "VmRSS:") }

// PeakRSS is Process.PeakRSS for any process.
func PeakRSS(t testing.TB, pid int) int64 { return memory(t, pid, "VmHWM:") }

func memory(t testing.TB, pid int, field string) int64 {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("measuring memory needs Linux's /proc")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Fatalf("read the memory of process %d: %v", pid, err)
	}
	_, rest, _ := strings.Cut(string(status), field)
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		t.Fatalf("read %s of process %d: %v", field, pid, err)
	}
	return kib << 10
}
