//go:build full

package durability

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/harelane/harelane/broker/internal/disk"
)

// smallVolume mounts a file system of 64 MiB.
func smallVolume(t *testing.T) string {
	dir := t.TempDir()
	err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=64m")
	if errors.Is(err, unix.EPERM) {
		t.Skip("mounting a tmpfs takes root")
	}
	must(t, err)
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// hog takes every free byte of a volume.
func hog(t *testing.T, path string) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	for err == nil {
		_, err = f.Write(make([]byte, 1<<20))
	}
	if must(t, f.Close()); !disk.IsFull(err) {
		t.Fatal(err)
	}
}

func TestSmallVolumeBlocksDrainsAndUnblocks(t *testing.T) {
	b := newProgram(t, filepath.Join(smallVolume(t), "data"))
	b.start(t)
	p := newProducer(t, b.Endpoint, 8000)
	drained := 0
	for range 3 {
		p.untilBlocked("low on disk")
		t.Logf("blocked with %d messages queued", p.sent-1-drained)
		consume(t, b.Endpoint, drained, p.sent-1, p.size)
		drained = p.sent - 1
		p.awaitUnblocked()
		p.burst(500)
	}
	b.Kill()
	b.start(t)
	consume(t, b.Endpoint, drained, p.sent, p.size)
}

func TestVolumeFilledByAnotherWriterRestartsAndDrains(t *testing.T) {
	volume := smallVolume(t)
	other := filepath.Join(volume, "other")
	b := newProgram(t, filepath.Join(volume, "data"))
	b.start(t)
	p := newProducer(t, b.Endpoint, 8000)
	p.burst(1000)
	hog(t, other)
	p.untilBlocked("low on disk")
	stored := p.sent - 1

	for range 2 {
		b.Kill()
		hog(t, other)
		b.start(t)
	}
	hog(t, other)
	// The message that was pending at the kill may have been stored, or not.
	depth, err := target(b.Endpoint).Depth(t.Context(), jobs)
	if must(t, err); depth != stored && depth != stored+1 {
		t.Fatalf("%d messages were confirmed, and %d are there", stored, depth)
	}
	p = newProducer(t, b.Endpoint, p.size)
	p.sent = depth
	p.untilBlocked("low on disk")
	consume(t, b.Endpoint, 0, depth, p.size)

	must(t, os.Remove(other))
	p.awaitUnblocked()
	p.burst(500)
	consume(t, b.Endpoint, depth, p.sent, p.size)
	if status := b.Stop(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}
