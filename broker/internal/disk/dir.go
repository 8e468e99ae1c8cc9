package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// lockName is a file and not the folder itself, because NFS locks only files
// that are open for writing.
const lockName = "lock"

type dir struct {
	path string
	lock *os.File
	// handle stays open, so that a sync cannot fail for lack of descriptors.
	handle *os.File
}

// OpenDir makes the folder if it is missing, and locks it against other brokers.
// The lock ends with Close, or with the process.
func OpenDir(path string) (FS, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	if err := makeDir(path); err != nil {
		return nil, unwritable(path, err)
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return nil, unwritable(path, err)
	}
	lock, err := lockDir(path)
	if err != nil {
		return nil, err
	}
	handle, err := os.Open(path)
	if err != nil {
		return nil, errors.Join(unwritable(path, err), lock.Close())
	}
	return &dir{path: path, lock: lock, handle: handle}, nil
}

func unwritable(path string, err error) error {
	return fmt.Errorf("cannot write to the data folder %s: %w; make it a folder that user %d can write to, or set BROKER_DATA_DIR to another",
		path, err, os.Getuid())
}

// makeDir syncs the parent of each folder that it makes: a folder that a power
// loss can undo would take the synced files in it along.
func makeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	handle, err := os.Open(parent)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

func lockDir(path string) (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(path, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, unwritable(path, err)
	}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	switch {
	case err == nil:
		return lock, nil
	case errors.Is(err, unix.EWOULDBLOCK):
		err = fmt.Errorf("the data folder %s is in use by another broker; stop that one, or set BROKER_DATA_DIR to another folder", path)
	default:
		err = fmt.Errorf("cannot lock the data folder %s: %w; set BROKER_DATA_DIR to a folder on a file system with locks", path, err)
	}
	return nil, errors.Join(err, lock.Close())
}

func (d *dir) Create(name string) (File, error) {
	return d.open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (d *dir) Open(name string) (File, error) { return d.open(name, os.O_RDWR) }

func (d *dir) open(name string, flags int) (File, error) {
	f, err := os.OpenFile(d.Path(name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return file{f}, nil
}

func (d *dir) Remove(name string) error { return os.Remove(d.Path(name)) }

func (d *dir) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

func (d *dir) List() ([]string, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name() != lockName {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func (d *dir) SyncDir() error { return d.handle.Sync() }

func (d *dir) Space() (free, total int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(d.path, &stat); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: d.path, Err: err}
	}
	unit := blockSize(&stat)
	return int64(stat.Bavail) * unit, int64(stat.Blocks) * unit, nil
}

func (d *dir) Path(name string) string { return filepath.Join(d.path, name) }

// Close unlocks outright, since a child that was forked and has not reached its exec shares the lock.
func (d *dir) Close() error {
	return errors.Join(d.handle.Close(), unix.Flock(int(d.lock.Fd()), unix.LOCK_UN), d.lock.Close())
}
