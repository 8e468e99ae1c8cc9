//go:build soak && linux

package soak_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/process"
)

const (
	volumeSize = 512 << 20

	// RabbitMQ does not survive a disk that is really full, so it only gets one that raises its alarm.
	rabbitSpare = 100 << 20
)

var rabbitConfig = []string{
	"disk_free_limit.absolute = 128MiB",
	"raft.wal_max_size_bytes = 16000000",
}

// TestMain moves into a private mount namespace, where the volume is seen by nobody else and cannot outlive the run.
func TestMain(m *testing.M) {
	const inside = "HARELANE_SOAK_NAMESPACE"
	if os.Getenv(inside) != "" {
		m.Run()
		return
	}
	args := []string{"--mount"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	cmd := exec.Command("unshare", append(args, os.Args...)...)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), inside+"=1"), process.Tied()
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

// A volume is a small file system in memory, for the broker alone.
type volume struct {
	t   *testing.T
	dir string
}

func mountVolume(t *testing.T) volume {
	v := volume{t: t, dir: t.TempDir()}
	v.must(syscall.Mount("tmpfs", v.dir, "tmpfs", 0, fmt.Sprint("size=", volumeSize)))
	t.Cleanup(func() { v.must(syscall.Unmount(v.dir, syscall.MNT_DETACH)) })
	v.must(os.Mkdir(v.brokerDir(), 0o700))
	return v
}

func (v volume) brokerDir() string { return filepath.Join(v.dir, "broker") }

func (v volume) free() int64 {
	var stat syscall.Statfs_t
	v.must(syscall.Statfs(v.dir, &stat))
	return int64(stat.Bavail) * stat.Bsize
}

func (v volume) used() int64 { return volumeSize - v.free() }

// fillFor takes all free space for a while.
func (v volume) fillFor(span time.Duration) {
	var spare int64
	if testbed.OnRabbitMQ() {
		spare = rabbitSpare
	}
	ballast, err := os.Create(filepath.Join(v.dir, "ballast"))
	v.must(err)
	for size := int64(0); v.free() > spare; {
		step := max(1, min(v.free()-spare, 16<<20))
		err := syscall.Fallocate(int(ballast.Fd()), 0, size, step)
		switch {
		case err == nil:
			size += step
		case !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EINTR):
			v.must(err)
		}
	}
	time.Sleep(time.Second + span)
	v.must(errors.Join(ballast.Close(), os.Remove(ballast.Name())))
}

func (v volume) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatalf("the broker's volume: %v", err)
	}
}
