package store

import (
	"errors"
	"fmt"
	"syscall"
)

// ErrClosed is returned to those who wait on a store that was closed.
var ErrClosed = errors.New("the broker's storage is closed")

// errNoRoom is returned to those who wait for a log that cannot be written, even with the reserve spent.
var errNoRoom = errors.New("the broker's disk is full, so the change is not saved; free some space and try again")

// DamageError says that bytes which had been synced are not what was written.
type DamageError struct {
	Path   string
	Offset int64
	Cause  string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s. Restore the data folder from a backup, "+
		"or stop the broker and run `harelane salvage` to keep all that is readable", e.Path, e.Offset, e.Cause)
}

func (s *Store) damage(name string, offset int64, cause string) error {
	return &DamageError{Path: s.fs.Path(name), Offset: offset, Cause: cause}
}

func isDamage(err error) bool {
	var damage *DamageError
	return errors.As(err, &damage)
}

// unreadable reports a bad sector, or a checksum failure in the file system itself.
func unreadable(err error) bool {
	return errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EBADMSG)
}
