package store

import (
	"cmp"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/disk"
)

// The reserve is a file that only holds space, so that draining and restarting work even when
// another program fills the disk. It is given up in parts, since that program may take what is
// left of each.
const (
	reserveName  = "reserve"
	reserveParts = 16
)

// Space tells the free space at the last look, the least that is wanted, and whether it is too low.
// Space that is owed to the reserve does not count as free.
func (s *Store) Space() (free, limit int64, low bool) {
	return s.freeSpace, s.budget.free, s.lowOnSpace
}

// checkSpace raises or clears the alarm. It clears at a higher level than sets it, and only with the
// reserve in place and the folder in good order.
func (s *Store) checkSpace(tidy bool) error {
	s.reserving.Lock()
	defer s.reserving.Unlock()
	free, _, err := s.fs.Space()
	if err != nil {
		return err
	}
	// The reserve has first call on free space, but leaves enough to work with.
	room := free + s.reserved
	if size := min(s.budget.log, room-s.budget.memory); tidy && size > s.reserved {
		err = s.resizeReserve(size)
	}
	free = max(0, room-s.budget.log)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freeSpace = free
	s.setLowOnSpace(s.reserved < s.budget.log || free < s.budget.free || s.lowOnSpace && free < s.budget.free*5/4)
	if disk.IsFull(err) {
		return nil // The alarm says so.
	}
	return err
}

func (s *Store) setLowOnSpace(low bool) {
	if low == s.lowOnSpace {
		return
	}
	s.lowOnSpace = low
	if low {
		s.logger.Warn("low on disk: publishers are blocked until queues drain or space is added", zap.String("folder", s.fs.Path("")))
	} else {
		s.logger.Info("enough disk again: publishers may go on")
	}
	s.onChange()
}

// findReserve takes over the reserve of the last run.
func (s *Store) findReserve(names []string) (err error) {
	if !slices.Contains(names, reserveName) {
		return nil
	}
	s.reserved, err = s.fileSize(reserveName)
	return err
}

func (s *Store) fileSize(name string) (int64, error) {
	f, err := s.fs.Open(name)
	if err != nil {
		return 0, err
	}
	size, err := f.Size()
	return size, errors.Join(err, f.Close())
}

func (s *Store) resizeReserve(size int64) error {
	open := s.fs.Open
	if s.reserved == 0 {
		open = s.fs.Create
	}
	f, err := open(reserveName)
	if err != nil {
		s.reserved = 0 // Somebody may have deleted it to make room.
		return err
	}
	defer f.Close()
	if size < s.reserved {
		s.reserved = size
		return f.Truncate(size)
	}
	if err := cmp.Or(f.Allocate(size), f.Sync()); err != nil {
		return errors.Join(err, f.Truncate(s.reserved)) // Gives back what the attempt took.
	}
	s.reserved = size
	return s.syncDir()
}

// withReserve runs write again and again while the disk is full and the reserve has space to give.
func (s *Store) withReserve(write func() error) error {
	for {
		if err := write(); !disk.IsFull(err) || !s.releaseReserve() {
			return err
		}
	}
}

// writeLog ends the waits in WaitDurable if the batch finds no room, since that can last for ever.
// The batch itself is kept, and tried again.
func (s *Store) writeLog(b *batch) error {
	err := s.withReserve(func() error { return s.log.write(b) })
	if disk.IsFull(err) {
		s.mu.Lock()
		s.noRoom++
		s.changed.Broadcast()
		s.mu.Unlock()
	}
	return err
}

// releaseReserve raises the alarm, and reports whether it could free some space.
func (s *Store) releaseReserve() bool {
	s.reserving.Lock()
	defer s.reserving.Unlock()
	s.mu.Lock()
	s.setLowOnSpace(true)
	s.mu.Unlock()
	return s.reserved > 0 && s.resizeReserve(max(0, s.reserved-s.budget.log/reserveParts)) == nil
}
