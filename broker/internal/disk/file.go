package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

type file struct{ *os.File }

func (f file) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f file) Allocate(size int64) error {
	have, err := f.Size()
	if err != nil || have >= size {
		return err
	}
	if err := f.reserve(have, size); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	zeros := make([]byte, min(size-have, 1<<20))
	for ; have < size; have += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(size-have, int64(len(zeros)))], have); err != nil {
			return err
		}
	}
	return nil
}

// control makes a system call on the descriptor, which a concurrent Close
// cannot release meanwhile.
func (f file) control(op string, call func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var failure error = unix.EINTR
	err = raw.Control(func(fd uintptr) {
		for errors.Is(failure, unix.EINTR) {
			failure = call(int(fd))
		}
	})
	if err == nil {
		err = failure
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: f.Name(), Err: err}
	}
	return nil
}
