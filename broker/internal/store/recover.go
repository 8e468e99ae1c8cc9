package store

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"slices"

	"go.uber.org/zap"
)

// recover rebuilds the state from the manifest and the log, then saves it anew under a fresh salt.
// After a kill, the page cache may show bytes that the disk lacks, so nothing is served, and no old
// file is touched, until that new manifest is synced.
func (s *Store) recover() error {
	names, err := s.fs.List()
	if err != nil {
		return err
	}
	if err := s.syncDir(); err != nil {
		return err
	}
	if slices.Contains(names, manifestName) {
		err = s.load(names)
	} else {
		err = s.create(names)
	}
	if err != nil {
		return err
	}
	if err := s.restart(); err != nil {
		return err
	}
	return s.checkSpace(true)
}

// restart saves the recovered state, and begins the log again.
func (s *Store) restart() error {
	s.log.place = logPlace{salt: random()}
	m, states := s.capture(false)
	m.start = s.log.place
	for i := range logNames {
		if err := s.fixLength(i); err != nil {
			return err
		}
		m.logSizes[i] = min(s.log.sizes[i], s.budget.log)
	}
	for _, g := range s.segments {
		g.moved = true // The removals that emptied it may be only in the page cache.
	}
	return s.save(m, states)
}

// fixLength makes a log file's length durable, so that the manifest can promise it, and never zero,
// so that a file which somebody has emptied is noticed. A sync alone would not do: after one that
// failed, the kernel takes the file's end for saved.
func (s *Store) fixLength(i int) error {
	f, size := s.log.files[i], max(s.log.sizes[i], 1)
	var last [1]byte
	if _, err := f.ReadAt(last[:], size-1); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	err := s.withReserve(func() error {
		_, err := f.WriteAt(last[:], size-1)
		return err
	})
	if err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return s.failSync(logNames[i], err)
	}
	s.log.sizes[i] = size
	return nil
}

// random sets the top bit, so that the number is never anyFolder and always encodes to one length.
func random() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return le.Uint64(b[:]) | 1<<63
}

// create starts a new folder, unless it holds the remains of an old one.
func (s *Store) create(names []string) error {
	lost := s.damage(manifestName, 0, "the file is missing")
	for _, name := range names {
		if _, ok := segmentNumber(name); ok {
			return lost
		}
	}
	for i, name := range logNames {
		var err error
		if slices.Contains(names, name) {
			err = s.openLog(i)
		} else {
			s.log.files[i], err = s.fs.Create(name)
		}
		if err != nil {
			return err
		}
		if s.log.sizes[i] >= pageSize {
			return lost
		}
	}
	s.folder = random()
	return s.syncDir()
}

func (s *Store) openLog(i int) error {
	f, err := s.fs.Open(logNames[i])
	if errors.Is(err, fs.ErrNotExist) {
		return s.damage(logNames[i], 0, "the file is missing")
	}
	if err != nil {
		return err
	}
	s.log.files[i] = f
	s.log.sizes[i], err = f.Size()
	return err
}

// checkLog opens a log file, which must be as long as the manifest knows it.
func (s *Store) checkLog(i int, m *manifest) error {
	if err := s.openLog(i); err != nil {
		return err
	}
	if s.log.sizes[i] < m.logSizes[i] && !m.clean {
		return s.damage(logNames[i], s.log.sizes[i], "the file is cut short")
	}
	return nil
}

func (s *Store) load(names []string) error {
	m, err := s.readManifest()
	if err != nil {
		return err
	}
	s.adopt(m)
	for i := range logNames {
		if err := s.checkLog(i, m); err != nil {
			return err
		}
	}
	// Also after a clean stop: a commit may have slipped in behind its manifest.
	replayed, err := s.replayLog(m.start)
	if err != nil {
		return err
	}
	for _, l := range s.lanes {
		l.recall(replayed || !m.clean)
	}
	return s.tidy(names)
}

// adopt takes the manifest's state as the store's.
func (s *Store) adopt(m *manifest) {
	s.folder, s.settings = m.folder, m.settings
	for _, saved := range m.lanes {
		for _, e := range saved.extents {
			s.segments[e.segment.number] = e.segment
			s.nextSegment = max(s.nextSegment, e.segment.number+1)
		}
		l := s.Lane(saved.id, true)
		l.laneState = saved.laneState
		l.replaceExtents(0, 0, saved.extents)
	}
}

// tidy deletes the segments that the manifest does not name: unfinished, rewritten or transient
// ones. A missing or damaged segment troubles only its queues, when they come to it.
func (s *Store) tidy(names []string) error {
	for _, name := range names {
		number, ok := segmentNumber(name)
		if !ok {
			continue
		}
		s.nextSegment = max(s.nextSegment, number+1)
		if s.segments[number] == nil {
			if err := s.remove(name); err != nil {
				return err
			}
		}
	}
	for _, g := range s.segments {
		if _, exists := slices.BinarySearch(names, g.name()); g.extents > 0 && !exists {
			s.logger.Error("a queue will stop at a missing segment", zap.Error(s.damage(g.name(), 0, "the file is missing")))
		}
	}
	return s.findReserve(names)
}
