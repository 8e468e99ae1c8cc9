package disk

import "golang.org/x/sys/unix"

// Sync leaves out the file's times, which would cost a journal commit.
func (f file) Sync() error { return f.control("fdatasync", unix.Fdatasync) }

// StartSync does not wait, and so leaves a write error for Sync to collect.
func (f file) StartSync(offset, length int64) {
	_ = f.control("sync_file_range", func(fd int) error {
		return unix.SyncFileRange(fd, offset, length, unix.SYNC_FILE_RANGE_WRITE)
	})
}

func (f file) reserve(from, to int64) error {
	return f.control("fallocate", func(fd int) error {
		return unix.Fallocate(fd, 0, from, to-from)
	})
}

func blockSize(stat *unix.Statfs_t) int64 {
	return int64(stat.Frsize) //nolint:unconvert // 32 bits wide on some machines
}
