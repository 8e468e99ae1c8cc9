package disktest_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"

	"github.com/harelane/harelane/broker/internal/disk"
	"github.com/harelane/harelane/broker/internal/disk/disktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sectors(letters string) []byte {
	var data []byte
	for _, letter := range []byte(letters) {
		data = append(data, bytes.Repeat([]byte{letter}, disktest.SectorSize)...)
	}
	return data
}

// outcomes returns every state that a power loss leaves after the scene.
func outcomes(t *testing.T, scene func(*disktest.Disk, disk.FS, disk.File)) []string {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(300) {
		d := disktest.Load(seed, map[string][]byte{"f": sectors("ab")})
		folder := d.Mount()
		f, err := folder.Open("f")
		must(t, err)
		scene(d, folder, f)
		d.PowerLoss()
		state := map[string]string{}
		for name, data := range d.Files() {
			state[name] = string(slices.Compact(data))
		}
		seen[fmt.Sprint(state)[3:]] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestPowerLossKeepsAnyPartOfWhatWasNotSynced(t *testing.T) {
	overwrite := func(f disk.File) {
		_, err := f.WriteAt(sectors("xy"), 0)
		must(t, err)
	}
	torn := []string{"[f:ab]", "[f:ay]", "[f:xb]", "[f:xy]"}
	tests := map[string]struct {
		scene func(*disktest.Disk, disk.FS, disk.File)
		want  []string
	}{
		"unsynced write": {func(_ *disktest.Disk, _ disk.FS, f disk.File) { overwrite(f) }, torn},
		"synced write": {func(_ *disktest.Disk, _ disk.FS, f disk.File) {
			overwrite(f)
			must(t, f.Sync())
		}, []string{"[f:xy]"}},
		"ignored sync": {func(d *disktest.Disk, _ disk.FS, f disk.File) {
			overwrite(f)
			d.SetFault(func(disktest.Op, string) error { return disktest.ErrIgnore })
			must(t, f.Sync())
		}, torn},
		"sync retried after a failure": {func(d *disktest.Disk, _ disk.FS, f disk.File) {
			overwrite(f)
			d.SetFault(func(disktest.Op, string) error { return syscall.EIO })
			if err := f.Sync(); !errors.Is(err, syscall.EIO) {
				t.Fatalf("sync: %v", err)
			}
			d.SetFault(nil)
			must(t, f.Sync())
		}, torn},
		"write that outlived a kill": {func(d *disktest.Disk, _ disk.FS, f disk.File) {
			overwrite(f)
			d.Kill()
			if !bytes.Equal(d.Files()["f"], sectors("xy")) {
				t.Fatal("a kill lost the cache")
			}
		}, torn},
		"unsynced folder": {func(_ *disktest.Disk, folder disk.FS, _ disk.File) {
			_, err := folder.Create("n")
			must(t, err)
			must(t, folder.Rename("f", "g"))
		}, []string{"[f:ab n:]", "[f:ab]", "[g:ab n:]", "[g:ab]"}},
		"synced folder": {func(_ *disktest.Disk, folder disk.FS, _ disk.File) {
			must(t, folder.Rename("f", "g"))
			must(t, folder.SyncDir())
		}, []string{"[g:ab]"}},
	}
	for name, test := range tests {
		if got := outcomes(t, test.scene); !slices.Equal(got, test.want) {
			t.Errorf("%s: outcomes %q, want %q", name, got, test.want)
		}
	}
}

func TestCrashedProcessChangesNothingMore(t *testing.T) {
	d := disktest.New(1)
	folder := d.Mount()
	d.CrashAt(2)
	f, err := folder.Create("f")
	must(t, err)
	_, err = f.WriteAt([]byte("x"), 0)
	d.Mount()
	if !errors.Is(err, disktest.ErrCrashed) || !errors.Is(folder.Remove("f"), disktest.ErrCrashed) {
		t.Fatalf("the process outlived its crash: %v", err)
	}
	if data, exists := d.Files()["f"]; !exists || len(data) != 0 {
		t.Fatalf("files: %q", d.Files())
	}
}

func TestRemovedFileTakesSpaceWhileItIsOpen(t *testing.T) {
	d := disktest.New(1)
	d.SetCapacity(100)
	folder := d.Mount()
	f, err := folder.Create("f")
	must(t, err)
	if n, err := f.WriteAt(make([]byte, 150), 0); n != 100 || !disk.IsFull(err) {
		t.Fatalf("wrote %d: %v", n, err)
	}
	must(t, folder.Remove("f"))
	if d.Used() != 100 || !slices.Equal(d.OpenFiles(), []string{"f"}) {
		t.Fatalf("used %d, open %q", d.Used(), d.OpenFiles())
	}
	must(t, f.Close())
	if d.Used() != 0 {
		t.Fatalf("used %d after the close", d.Used())
	}
}
