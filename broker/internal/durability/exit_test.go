//go:build peers

package durability

import (
	"path/filepath"
	"testing"

	"github.com/harelane/harelane/broker/amqpload"
)

func TestBrokerExitsWithAnErrorWhenTheKernelFailsASync(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	segment := filepath.Join(dir, "segment-000000000000")
	b := newProgram(t, dir, "strace", "--daemonize", "--follow-forks", "--output=/dev/null", "--trace-path="+segment,
		"--trace=fdatasync", "--inject=fdatasync:error=EIO")
	b.start(t)
	p := newProducer(t, b.Endpoint, 100)
	p.burst(10)
	if target(b.Endpoint).Store(t.Context(), amqpload.Backlog{Queue: jobs, Count: 200, Size: 1 << 20}) == nil {
		t.Error("messages were confirmed long after the failure")
	}
	if status := b.Wait(); status <= 0 {
		t.Errorf("exit status %d", status)
	}
	mustContain(t, b.Output(), "syncing "+segment+" failed", "input/output error")

	b = newProgram(t, dir)
	b.start(t)
	consume(t, b.Endpoint, 0, p.sent, p.size)
}

func TestSecondBrokerOnAFolderExitsAndTheFirstServesOn(t *testing.T) {
	t.Parallel()
	first := newProgram(t, t.TempDir())
	first.start(t)
	second := newProgram(t, first.dir)
	if second.Start(); second.Wait() <= 0 {
		t.Error("the second broker did not fail")
	}
	mustContain(t, second.Output(), first.dir+" is in use by another broker")
	newProducer(t, first.Endpoint, 100).burst(1)
}
