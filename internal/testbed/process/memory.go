package process

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

// RSS returns the resident memory of the running process, in bytes.
func (p *Process) RSS() int64 {
	p.t.Helper()
	return p.memory("VmRSS:")
}

// PeakRSS returns the most resident memory that the running process has held, in bytes.
func (p *Process) PeakRSS() int64 {
	p.t.Helper()
	return p.memory("VmHWM:")
}

func (p *Process) memory(field string) int64 {
	p.t.Helper()
	if runtime.GOOS != "linux" {
		p.t.Skip("measuring memory needs Linux's /proc")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		p.t.Fatalf("read the memory of %s: %v", p, err)
	}
	_, rest, _ := strings.Cut(string(status), field)
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		p.t.Fatalf("read %s of %s: %v", field, p, err)
	}
	return kib << 10
}
