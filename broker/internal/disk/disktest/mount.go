package disktest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"syscall"

	"github.com/harelane/harelane/broker/internal/disk"
)

// mount is one process's view of the disk.
type mount struct{ disk *Disk }

// Mount starts a process on the disk, and kills the one before it.
func (d *Disk) Mount() disk.FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kill()
	d.process = &mount{disk: d}
	return d.process
}

// call runs do under the lock, unless a crash or a fault comes first.
func (m *mount) call(op Op, name string, do func() error) error {
	return m.callOr(op, name, do, func() {})
}

// callOr is call with the side effect that the call has when a fault fails it.
func (m *mount) callOr(op Op, name string, do func() error, failed func()) error {
	d := m.disk
	d.mu.Lock()
	fault := d.fault
	d.mu.Unlock()
	var err error
	if fault != nil {
		err = fault(op, name)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process == m && d.fuse > 0 && op.Changes() {
		if d.fuse--; d.fuse == 0 {
			err = ErrCrashed
		}
	}
	switch {
	case d.process != m:
		err = ErrCrashed
	case errors.Is(err, ErrCrashed):
		d.kill()
	case errors.Is(err, ErrIgnore):
		return nil
	case err != nil:
		failed()
	default:
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: m.Path(name), Err: err}
	}
	return nil
}

func (m *mount) change(c dirChange) {
	c.apply(m.disk.names)
	m.disk.pending = append(m.disk.pending, c)
}

func (m *mount) handle(name string) *file {
	f := &file{mount: m, name: name, node: m.disk.names[name]}
	m.disk.handles[f] = struct{}{}
	return f
}

func (m *mount) Create(name string) (f disk.File, err error) {
	err = m.call(Create, name, func() error {
		if node := m.disk.names[name]; node != nil {
			node.truncate(0)
		} else {
			m.change(dirChange{to: name, node: &inode{}})
		}
		f = m.handle(name)
		return nil
	})
	return f, err
}

func (m *mount) Open(name string) (f disk.File, err error) {
	err = m.call(Open, name, func() error {
		if m.disk.names[name] == nil {
			return syscall.ENOENT
		}
		f = m.handle(name)
		return nil
	})
	return f, err
}

func (m *mount) Remove(name string) error { return m.move(Remove, name, "") }

func (m *mount) Rename(from, to string) error { return m.move(Rename, from, to) }

func (m *mount) move(op Op, from, to string) error {
	return m.call(op, from, func() error {
		node := m.disk.names[from]
		if node == nil {
			return syscall.ENOENT
		}
		m.change(dirChange{from: from, to: to, node: node})
		return nil
	})
}

func (m *mount) List() (names []string, err error) {
	err = m.call(List, "", func() error {
		names = slices.Sorted(maps.Keys(m.disk.names))
		return nil
	})
	return names, err
}

func (m *mount) SyncDir() error {
	return m.call(SyncDir, "", func() error {
		m.disk.durable, m.disk.pending = maps.Clone(m.disk.names), nil
		m.disk.stats.DirSyncs++
		return nil
	})
}

func (m *mount) Space() (free, total int64, err error) {
	err = m.call(Space, "", func() error {
		free, total = m.disk.free(), m.disk.capacity
		return nil
	})
	return free, total, err
}

func (m *mount) Path(name string) string { return "/data/" + name }

// Close leaves the files open, so that OpenFiles shows what was leaked.
func (m *mount) Close() error { return nil }

type file struct {
	mount *mount
	name  string
	node  *inode
}

func (f *file) call(op Op, do func() error, failed func()) error {
	return f.mount.callOr(op, f.name, func() error {
		if _, open := f.mount.disk.handles[f]; !open {
			return fs.ErrClosed
		}
		return do()
	}, failed)
}

func nothing() {}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.call(Read, func() error {
		if offset < 0 {
			return syscall.EINVAL
		}
		n = copy(p, f.node.cache[min(offset, int64(len(f.node.cache))):])
		f.mount.disk.stats.Read += int64(n)
		return nil
	}, nothing)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// fit returns how much of a new size the volume has room for.
func (f *file) fit(size int64) int64 {
	have := int64(len(f.node.cache))
	if size <= have {
		return size
	}
	return min(size, have+f.mount.disk.free())
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.call(Write, func() error {
		n = int(max(0, f.fit(offset+int64(len(p)))-offset))
		if n > 0 {
			f.node.write(p[:n], int(offset))
			f.mount.disk.stats.Written += int64(n)
		}
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	}, nothing)
	return n, err
}

func (f *file) Sync() error {
	return f.call(Sync, func() error {
		f.node.flush(func() bool { return true })
		f.mount.disk.stats.Syncs++
		return nil
	}, func() { f.node.flush(f.mount.disk.luck()) })
}

// StartSync changes nothing: any unsynced write may reach this disk as it is.
func (f *file) StartSync(_, _ int64) {}

func (f *file) Size() (size int64, err error) {
	err = f.call(Size, func() error {
		size = int64(len(f.node.cache))
		return nil
	}, nothing)
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.call(Truncate, func() error {
		f.node.truncate(int(size))
		return nil
	}, nothing)
}

func (f *file) Allocate(size int64) error {
	return f.call(Allocate, func() error {
		if f.fit(size) < size {
			return syscall.ENOSPC
		}
		if size > int64(len(f.node.cache)) {
			f.node.truncate(int(size))
		}
		return nil
	}, nothing)
}

func (f *file) Close() error {
	d := f.mount.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, open := d.handles[f]; !open {
		return fs.ErrClosed
	}
	delete(d.handles, f)
	return nil
}
