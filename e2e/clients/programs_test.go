//go:build peers || full

package clients

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/process"
)

// installed returns the path of something that .ci/install provides.
func installed(t *testing.T, path string) string {
	cache, err := os.UserCacheDir()
	check(t, err)
	return filepath.Join(cache, "harelane", path)
}

func testdata(name string) string {
	return filepath.Join(process.Root(), "e2e", "clients", "testdata", name)
}

func start(t *testing.T, b *testbed.Broker, program string, args ...string) *process.Process {
	env := []string{
		"AMQP_URL=" + b.URL(),
		"NODE_PATH=" + installed(t, "node/node_modules"),
		"PYTHONPATH=" + testdata(""), "PYTHONDONTWRITEBYTECODE=1", "PYTHONUNBUFFERED=1",
	}
	return process.Start(t, program, env, args...)
}

func finish(t *testing.T, p *process.Process) string {
	t.Helper()
	if status := p.Wait(); status != 0 {
		t.Fatalf("%v exited with %d:\n%s", p, status, p.Output())
	}
	return p.Output()
}
