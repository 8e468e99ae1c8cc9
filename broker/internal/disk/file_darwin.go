package disk

import "golang.org/x/sys/unix"

// Sync is the one of os.File, which on macOS is F_FULLFSYNC: a plain fsync
// would leave the bytes in the drive's cache.
func (f file) Sync() error { return f.File.Sync() }

// StartSync has no system call here.
func (f file) StartSync(_, _ int64) {}

func (f file) reserve(from, to int64) error {
	err := f.control("preallocate", func(fd int) error {
		request := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: to - from}
		return unix.FcntlFstore(uintptr(fd), unix.F_PREALLOCATE, &request)
	})
	if err != nil {
		return err
	}
	return f.Truncate(to)
}

func blockSize(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }
