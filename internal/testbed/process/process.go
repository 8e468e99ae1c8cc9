// Package process runs harelane, or any program, as a child that a test can watch, signal and restart.
package process

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/wait"
)

// Process is one program across its restarts. Its output accumulates over all of them.
type Process struct {
	// These may be set between New and the first Start.
	Dir    string
	Stdin  io.Reader
	OnLine func(string) // takes each line of stdout, which is then not kept

	t              testing.TB
	path           string
	args, env      []string
	stdout, stderr lines

	mu      sync.Mutex
	current *run
}

type run struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Harelane starts the harelane program. Each entry of env is NAME=value.
func Harelane(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	return Start(t, Binary(t), env, args...)
}

// Start is New followed by Process.Start.
func Start(t testing.TB, path string, env []string, args ...string) *Process {
	t.Helper()
	p := New(t, path, env, args...)
	p.Start()
	return p
}

// New prepares a program, which is killed when the test ends. It runs in an empty folder and
// inherits only PATH, HOME and TMPDIR, so that a developer's own settings cannot reach it.
func New(t testing.TB, path string, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{Dir: t.TempDir(), t: t, path: path, args: args}
	for _, name := range []string{"PATH", "HOME", "TMPDIR"} {
		p.env = append(p.env, name+"="+os.Getenv(name))
	}
	p.env = append(p.env, env...)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("last output of %s:\n%s\n%s", p, p.stdout.tail(), p.stderr.tail())
		}
	})
	return p
}

func (p *Process) String() string {
	return strings.Join(append([]string{filepath.Base(p.path)}, p.args...), " ")
}

// Start starts the program, which must not be running.
func (p *Process) Start() {
	p.t.Helper()
	p.stdout.onLine = p.OnLine
	cmd := exec.Command(p.path, p.args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.Dir, p.env, Tied()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, &p.stdout, &p.stderr
	cmd.WaitDelay = 5 * time.Second // a grandchild may hold the pipes open
	if err := cmd.Start(); err != nil {
		p.t.Fatalf("start %s: %v", p, err)
	}
	r := &run{cmd: cmd, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		_ = cmd.Wait()
		p.stdout.flush()
		p.stderr.flush()
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = r
}

func (p *Process) run() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// PID returns the id of the latest run.
func (p *Process) PID() int { return p.run().cmd.Process.Pid }

// Exited reports whether the latest run has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.run().done:
		return true
	default:
		return false
	}
}

// Signal sends sig, unless the program has ended.
func (p *Process) Signal(sig os.Signal) { _ = p.run().cmd.Process.Signal(sig) }

// Wait returns the exit status, which is -1 after death by a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	r := p.run()
	wait.Receive(p.t, p.String()+" to exit", r.done)
	return r.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill is kill -9. It returns once the program is gone.
func (p *Process) Kill() {
	if r := p.run(); r != nil {
		_ = r.cmd.Process.Kill()
		<-r.done
	}
}

// Restart kills the program and starts it again.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.Start()
}

// Stdout returns the lines written to standard output so far.
func (p *Process) Stdout() []string { return p.stdout.all() }

// Stderr returns the lines written to standard error so far.
func (p *Process) Stderr() []string { return p.stderr.all() }

// Output returns Stdout and then Stderr as one text.
func (p *Process) Output() string { return strings.Join(append(p.Stdout(), p.Stderr()...), "\n") }

// WaitOutput waits until either stream holds text.
func (p *Process) WaitOutput(text string) {
	p.t.Helper()
	p.until("print "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// WaitReady waits until a GET of url answers 200.
func (p *Process) WaitReady(url string) {
	p.t.Helper()
	p.until("answer 200 at "+url, func() bool { return Ready(url) })
}

func (p *Process) until(what string, done func() bool) {
	p.t.Helper()
	wait.Until(p.t, p.String()+" to "+what, func() bool {
		exited := p.Exited()
		if done() {
			return true
		}
		if exited {
			p.t.Fatalf("%s exited with status %d and did not %s", p, p.Wait(), what)
		}
		return false
	})
}

var probe = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Ready reports whether a GET of url answers 200.
func Ready(url string) bool {
	response, err := probe.Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
