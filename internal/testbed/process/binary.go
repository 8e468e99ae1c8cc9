package process

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Root returns the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Binary returns the path of the harelane program.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := Build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Build builds the harelane program once per process, unless HARELANE_TEST_BINARY names one.
var Build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("HARELANE_TEST_BINARY"); path != "" {
		return path, nil
	}
	dir, err := Scratch()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "harelane")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/harelane")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build harelane: %w\n%s", err, output)
	}
	return path, filepath.WalkDir(Root(), noteSource)
})

// noteSource reads each source folder, so that go test's cache knows the result depends on it.
func noteSource(_ string, entry fs.DirEntry, _ error) error {
	if entry != nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
		return filepath.SkipDir
	}
	return nil
}

var sweepers struct {
	sync.Mutex
	pipes []io.Closer
}

// Scratch makes a folder that is removed when this process ends, however it ends.
func Scratch() (string, error) {
	dir, err := os.MkdirTemp("", "harelane-test-")
	if err != nil {
		return "", err
	}
	// The pause lets tied children die before their files go.
	sweeper := exec.Command("sh", "-c", `trap '' INT TERM; read -r _; sleep 1; rm -rf "$0"`, dir)
	pipe, err := sweeper.StdinPipe()
	if err != nil {
		return "", err
	}
	sweepers.Lock()
	defer sweepers.Unlock()
	sweepers.pipes = append(sweepers.pipes, pipe)
	return dir, sweeper.Start()
}
