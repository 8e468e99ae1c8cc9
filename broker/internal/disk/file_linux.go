package disk

import "golang.org/x/sys/unix"

// Sync leaves out the file's times, which would cost a journal commit.
func (f file) Sync() error { return f.control("fdatasync", unix.Fdatasync) }

func (f file) reserve(from, to int64) error {
	return f.control("fallocate", func(fd int) error {
		return unix.Fallocate(fd, 0, from, to-from)
	})
}

func blockSize(stat *unix.Statfs_t) int64 {
	return int64(stat.Frsize) //nolint:unconvert // 32 bits wide on some machines
}
