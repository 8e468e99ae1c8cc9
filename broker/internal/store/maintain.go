package store

import (
	"errors"
	"time"

	"go.uber.org/zap"
)

const (
	maintainEvery = 500 * time.Millisecond
	// batchBudget is how much may wait for the next commit before publishers are held back.
	batchBudget = 4 << 20
)

// budget is the store's sizes, in bytes.
type budget struct {
	log     int64 // a lap of the log; also the reserve file
	memory  int64 // unsaved messages that call for a checkpoint; twice as much holds publishers back
	cache   int64
	segment int64 // a file ends past this size
	small   int64 // below it, an extent shares its file and may be merged
	block   int64
	free    int64 // with less free space, publishers are blocked
}

func newBudget(log, total int64) budget {
	if log == 0 {
		log = min(max(total/16, 1<<20), 64<<20)
	}
	return budget{
		log: log, memory: log / 4, cache: log / 8, segment: log / 2, small: log / 64, block: max(log/1024, 256),
		free: max(2*log, min(total/3, 48<<20)),
	}
}

func (s *Store) checkpointDue() bool {
	return s.unsaved >= s.budget.memory || s.logUsed >= s.budget.log
}

// Crowded reports that the disk is behind, and no messages should be added until OnChange is called.
func (s *Store) Crowded() bool {
	return s.unsaved >= 2*s.budget.memory || s.logUsed >= s.budget.log*5/4 || s.open.size() >= batchBudget
}

// Stuck reports that the store is crowded and cannot catch up, because tidying the folder fails.
func (s *Store) Stuck() bool { return s.untidy && s.Crowded() }

// Maintain frees disk space, runs a checkpoint if one is due, and updates Space. Call it without
// the lock.
func (s *Store) Maintain() error {
	s.checkpointing.Lock()
	err := s.sweep()
	s.mu.Lock()
	for _, l := range s.lanes {
		if len(l.tail) == 0 {
			l.tail = nil // Its last bit of room would keep the array of an old burst alive.
		}
	}
	due := s.markSparse() || s.checkpointDue()
	s.mu.Unlock()
	s.checkpointing.Unlock()
	if due && err == nil {
		err = s.Checkpoint()
	}
	return errors.Join(err, s.checkSpace(err == nil))
}

func (s *Store) maintainLoop() {
	ticker := time.NewTicker(maintainEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-s.failed:
			return
		case <-ticker.C:
		case <-s.checkpointNow:
		}
		err := s.Maintain()
		if s.setUntidy(err != nil) && err != nil {
			s.logger.Warn("cannot tidy the data folder; trying again until it works", zap.Error(err))
		}
		if err != nil {
			s.pause(maintainEvery)
		}
	}
}

func (s *Store) setUntidy(untidy bool) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if changed = untidy != s.untidy; changed {
		s.untidy = untidy
		s.onChange()
	}
	return changed
}
