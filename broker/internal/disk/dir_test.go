package disk_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

func open(t *testing.T, path string) disk.FS {
	t.Helper()
	folder, err := disk.OpenDir(path)
	must(t, err)
	t.Cleanup(func() { must(t, folder.Close()) })
	return folder
}

func TestRealAndFakeFoldersBehaveAlike(t *testing.T) {
	for name, folder := range map[string]disk.FS{"real": open(t, t.TempDir()), "fake": disktest.New(1).Mount()} {
		t.Run(name, func(t *testing.T) {
			if _, err := folder.Open("a"); !errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("missing file: %v", err)
			}
			f, err := folder.Create("a")
			must(t, err)
			_, err = f.WriteAt([]byte("hello"), 1)
			must(t, err)
			must(t, errors.Join(f.Truncate(5), f.Allocate(7), f.Allocate(2), f.Sync(), f.Close()))
			must(t, errors.Join(folder.Rename("a", "b"), folder.SyncDir()))
			if err := f.Sync(); err == nil {
				t.Error("synced a closed file")
			}

			f, err = folder.Open("b")
			must(t, err)
			data := make([]byte, 10)
			if n, err := f.ReadAt(data, 0); string(data[:n]) != "\x00hell\x00\x00" || !errors.Is(err, io.EOF) {
				t.Errorf("read %q: %v", data[:n], err)
			}
			must(t, f.Close())
			if names, err := folder.List(); !slices.Equal(names, []string{"b"}) {
				t.Errorf("listed %q: %v", names, err)
			}

			f, err = folder.Create("b")
			must(t, err)
			if size, err := f.Size(); size != 0 || err != nil {
				t.Errorf("created anew, it has %d bytes: %v", size, err)
			}
			must(t, errors.Join(f.Close(), folder.Remove("b")))
			if err := folder.Remove("b"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("removed twice: %v", err)
			}
			if free, total, err := folder.Space(); free <= 0 || free > total {
				t.Errorf("%d of %d bytes free: %v", free, total, err)
			}
		})
	}
}

func TestNewFolderAndItsFilesArePrivate(t *testing.T) {
	folder := open(t, filepath.Join(t.TempDir(), "some", "data"))
	f, err := folder.Create("a")
	must(t, err)
	must(t, f.Close())
	for name, want := range map[string]fs.FileMode{".": 0o700, "a": 0o600} {
		info, err := os.Stat(folder.Path(name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode().Perm(), want)
		}
	}
}

func TestFolderServesOneBrokerAtATime(t *testing.T) {
	path := t.TempDir()
	first, err := disk.OpenDir(path)
	must(t, err)
	if _, err := disk.OpenDir(path); err == nil || !strings.Contains(err.Error(), path+" is in use by another broker") {
		t.Fatalf("second broker: %v", err)
	}
	must(t, first.Close())
	open(t, path)
}

func TestClosedFolderIsFreeWhileTheProgramStartsOthers(t *testing.T) {
	var starting sync.WaitGroup
	var started atomic.Int64
	for range 4 {
		starting.Go(func() {
			for started.Add(1) < 40 {
				_ = exec.Command("true").Run()
			}
		})
	}
	defer starting.Wait()
	for path := t.TempDir(); started.Load() < 40; {
		folder, err := disk.OpenDir(path)
		must(t, err)
		must(t, folder.Close())
	}
}

func TestUnusableFolderIsRefusedWithTheFix(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	paths := []string{file, filepath.Join(file, "below")}
	if os.Getuid() != 0 {
		readOnly := filepath.Join(t.TempDir(), "read-only")
		must(t, os.Mkdir(readOnly, 0o500))
		paths = append(paths, readOnly)
	}
	for _, path := range paths {
		_, err := disk.OpenDir(path)
		if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "BROKER_DATA_DIR") {
			t.Errorf("%s: %v", path, err)
		}
	}
}
