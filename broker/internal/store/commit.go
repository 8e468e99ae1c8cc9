package store

import (
	"fmt"
	"time"

	"github.com/harelane/harelane/broker/internal/disk"
)

const (
	// lazyDelay is how long records that nobody waits for may wait for a commit to ride on.
	lazyDelay = 10 * time.Millisecond
	// markDelay is the quiet time before an empty batch vouches for the last one, whose decay
	// could otherwise not be told from a torn write.
	markDelay = 100 * time.Millisecond
	// fullDelay is the pause before the log is tried again on a full disk.
	fullDelay = 100 * time.Millisecond
)

// Position names all changes made so far: they are on disk once Durable has reached it.
func (s *Store) Position() uint64 {
	if s.open.empty() {
		return s.open.position - 1
	}
	return s.open.position
}

// Durable is the position up to which all is on disk. It needs no lock.
func (s *Store) Durable() uint64 { return s.durable.Load() }

// WaitDurable waits until Durable has reached the position, or the log finds no room.
// Call it without the lock.
func (s *Store) WaitDurable(position uint64) error {
	if s.Durable() >= position {
		return nil
	}
	if s.manual {
		return s.Commit()
	}
	signal(s.commitNow)
	s.mu.Lock()
	defer s.mu.Unlock()
	for noRoom := s.noRoom; s.Durable() < position; {
		if s.err != nil {
			return s.err
		}
		if s.noRoom != noRoom {
			return errNoRoom
		}
		s.changed.Wait()
	}
	return nil
}

// Commit writes and syncs all changes made so far. Call it without the lock.
func (s *Store) Commit() error {
	s.committing.Lock()
	defer s.committing.Unlock()
	return s.commit(func() {})
}

// commit calls cut under the lock at the very point up to which it commits.
func (s *Store) commit(cut func()) error {
	if !s.sealed.empty() {
		if err := s.writeSealed(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	err := s.err
	if err == nil {
		if !s.open.empty() {
			s.open, s.sealed = s.sealed, s.open
			s.open.position = s.sealed.position + 1
		}
		s.urgent = false
		cut()
	}
	s.mu.Unlock()
	if err != nil || s.sealed.empty() {
		return err
	}
	return s.writeSealed()
}

func (s *Store) writeSealed() error {
	if err := s.writeBatch(&s.sealed); err != nil {
		return err
	}
	s.mu.Lock()
	s.durable.Store(s.sealed.position)
	s.logUsed = s.log.place.offset
	s.changed.Broadcast()
	s.onChange()
	due := s.checkpointDue()
	s.mu.Unlock()
	s.sealed.reset()
	if due {
		signal(s.checkpointNow)
	}
	return nil
}

// writeBatch fails for good on any error but a full disk.
func (s *Store) writeBatch(b *batch) error {
	select {
	case <-s.failed:
		return s.fail(nil)
	default:
	}
	err := s.writeLog(b)
	if disk.IsFull(err) {
		return err
	}
	if err != nil {
		return s.fail(fmt.Errorf("writing the log: %w", err))
	}
	if err := s.log.sync(b); err != nil {
		return s.failSync(logNames[s.log.place.file()], err)
	}
	return nil
}

// failSync does not wrap err, so that no caller takes it for a full disk and tries again.
func (s *Store) failSync(name string, err error) error {
	return s.fail(fmt.Errorf("syncing %s failed: %s; check the disk, then start the broker again", s.fs.Path(name), err.Error()))
}

// Mark vouches for the last batch with an empty one. Call it without the lock.
func (s *Store) Mark() error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if !s.sealed.empty() {
		return nil
	}
	return s.writeBatch(&batch{})
}

// commitLoop has no linger: an idle log syncs at once, and what arrives meanwhile is the next batch.
func (s *Store) commitLoop() {
	timer := time.NewTimer(markDelay)
	timer.Stop()
	soon := s.commitSoon // nil while the timer runs for lazy records
	marked := s.Durable()
	for {
		select {
		case <-s.stop:
			return
		case <-s.failed:
			return
		case <-soon:
			soon = nil
			timer.Reset(lazyDelay)
		case <-s.commitNow:
			if s.Commit() != nil {
				s.pause(fullDelay)
				signal(s.commitNow)
			} else if soon != nil {
				timer.Reset(markDelay)
			}
		case <-timer.C:
			if soon == nil {
				soon = s.commitSoon
				signal(s.commitNow)
			} else if at := s.Durable(); at != marked && s.Mark() == nil {
				marked = at
			}
		}
	}
}

func (s *Store) pause(d time.Duration) {
	select {
	case <-s.stop:
	case <-time.After(d):
	}
}
