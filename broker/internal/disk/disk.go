// Package disk is all that the broker asks of a file system: one flat, locked
// folder. It is an interface so that tests can cut the power (see disktest).
//
// Nothing is durable until it is synced: a file's bytes and size by File.Sync,
// and its name, rename or removal by FS.SyncDir.
package disk

import (
	"errors"
	"io"
	"syscall"
)

// FS is one flat folder, held by one process. It is safe for concurrent use.
type FS interface {
	// Create opens a new or emptied file that only its owner can read.
	Create(name string) (File, error)
	// Open opens a file for reading and writing. A missing one is fs.ErrNotExist.
	Open(name string) (File, error)
	Remove(name string) error
	// Rename replaces to, if it exists, in one step.
	Rename(from, to string) error
	// List returns the names of the files, sorted.
	List() ([]string, error)
	// SyncDir makes every earlier Create, Remove and Rename durable.
	SyncDir() error
	// Space returns the bytes that can still be written, and the volume's size.
	Space() (free, total int64, err error)
	// Path is the name as an operator would look for it.
	Path(name string) string
	// Close releases the folder to the next process.
	Close() error
}

// File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	// Sync makes the bytes and the size durable. After an error they may be
	// gone even if a later Sync succeeds, so a failed Sync is never retried.
	Sync() error
	// StartSync lets the disk begin on a range that will soon be synced. It
	// promises nothing: Sync reports any failure.
	StartSync(offset, length int64)
	Size() (int64, error)
	Truncate(size int64) error
	// Allocate grows the file with zeros to at least size and reserves the
	// space, without writing where the file system allows that.
	Allocate(size int64) error
	Close() error
}

// IsFull reports whether err means that the volume, or the user's quota, is used up.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
