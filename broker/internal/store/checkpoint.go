package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/disk"
)

// drainLimit is how long a checkpoint waits for consumers: about what it would take to write their messages.
const drainLimit = 200 * time.Millisecond

// job is one run of messages that a checkpoint writes: part of a lane's tail, or the live rest of
// adjacent extents.
type job struct {
	lane  *Lane
	state *laneState // at the cut
	bytes int64
	fresh []*extent

	start uint64
	tail  []Message

	old []*extent
}

// Checkpoint moves all messages from memory to segments, rewrites wasteful segments, and frees the
// log. If it fails, all is still in the log. Call it without the lock.
func (s *Store) Checkpoint() error { return s.checkpoint(false) }

// checkpoint writes a manifest that has the lanes' state as of a cut through the log, and their
// extents as of a little later. Messages removed in between are in no extent; that is sound because
// the log is synced past their removal first, and is replayed from the cut.
func (s *Store) checkpoint(clean bool) error {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()

	m, states, err := s.cut(clean)
	if err != nil {
		return err
	}
	if !clean && !s.manual {
		s.letDrain(states)
	}
	return s.save(m, states)
}

// letDrain gives consumers that have reached the messages in memory a moment to finish with those
// from before the cut, which then need no segment.
func (s *Store) letDrain(states map[*Lane]*laneState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var draining []*Lane
	for l := range states {
		if l.seen > l.tailStart() {
			draining = append(draining, l)
		}
	}
	for deadline := time.Now().Add(drainLimit); time.Now().Before(deadline) && holdMore(draining, states, s.budget.small); {
		s.mu.Unlock()
		time.Sleep(drainLimit / 50)
		s.mu.Lock()
	}
}

// holdMore reports whether the lanes still have more than size bytes from before the cut in memory.
func holdMore(lanes []*Lane, states map[*Lane]*laneState, size int64) bool {
	for _, l := range lanes {
		for _, m := range l.tailBefore(states[l].live.next) {
			if size -= int64(len(m)); size < 0 {
				return true
			}
		}
	}
	return false
}

// cut commits, and captures the state at exactly that point.
func (s *Store) cut(clean bool) (m *manifest, states map[*Lane]*laneState, err error) {
	s.committing.Lock()
	defer s.committing.Unlock()
	if err := s.commit(func() { m, states = s.capture(clean) }); err != nil {
		return nil, nil, err
	}
	if s.log.begun { // A mark that met a full disk may count at replay, so it must count here too.
		if err := s.writeBatch(&batch{}); err != nil {
			return nil, nil, err
		}
	}
	if s.log.place.lap == s.savedLap { // Otherwise the other file is still needed.
		s.log.place = s.log.place.nextLap()
		s.mu.Lock()
		s.logUsed = 0
		s.onChange()
		s.mu.Unlock()
	}
	m.start = s.log.place
	for i, size := range s.log.sizes {
		m.logSizes[i] = min(size, s.budget.log)
	}
	return m, states, nil
}

func (s *Store) capture(clean bool) (*manifest, map[*Lane]*laneState) {
	states := make(map[*Lane]*laneState, len(s.lanes))
	for _, l := range s.lanes {
		state := l.clone()
		states[l] = &state
	}
	return &manifest{folder: s.folder, clean: clean, settings: maps.Clone(s.settings)}, states
}

func (s *Store) save(m *manifest, states map[*Lane]*laneState) error {
	s.mu.Lock()
	tails := s.planTails(states)
	jobs := tails
	if !m.clean {
		jobs = slices.Concat(tails, s.planRewrites(states))
	}
	s.mu.Unlock()

	written, err := s.writeJobs(jobs)
	if disk.IsFull(err) {
		jobs = tails // Rewrites can wait.
		err = s.withReserve(func() (err error) {
			written, err = s.writeJobs(jobs)
			return err
		})
	}
	if err != nil {
		return err
	}

	s.mu.Lock()
	s.install(jobs, written)
	for l, state := range states {
		if l.durable && state.live.next > 0 {
			m.lanes = append(m.lanes, savedLane{*state, slices.Clone(l.extents)})
		}
	}
	s.onChange()
	s.mu.Unlock()

	if err := s.Commit(); err != nil {
		return err
	}
	if err := s.withReserve(func() error { return s.writeManifest(m) }); err != nil {
		return err
	}
	s.savedLap = m.start.lap
	s.mu.Lock()
	for _, g := range s.segments {
		g.moved = false
	}
	s.mu.Unlock()

	s.committing.Lock()
	err = s.log.trimSpare(s.budget.log * 3 / 2)
	s.committing.Unlock()
	return cmp.Or(err, s.sweep())
}

// planTails takes what is still alive of each tail as it stood at the cut.
func (s *Store) planTails(states map[*Lane]*laneState) []*job {
	var jobs []*job
	for l, state := range states {
		tail := l.tailBefore(state.live.next)
		if len(tail) == 0 {
			continue
		}
		j := &job{lane: l, state: state, start: l.tailStart(), tail: slices.Clone(tail)}
		for _, m := range j.tail {
			j.bytes += int64(len(m))
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// writeJobs gives each large job files of its own, so that they go when its queue drains. Small
// jobs share a file, so that the number of syncs does not follow the number of queues.
func (s *Store) writeJobs(jobs []*job) ([]*segment, error) {
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.state.id, b.state.id), cmp.Compare(a.start, b.start))
	})
	w := &segmentWriter{store: s, folder: s.folder}
	var err error
	for _, j := range jobs {
		if err = s.writeJob(w, j); err == nil && j.bytes >= s.budget.small {
			err = w.endFile()
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = w.endFile()
	}
	if err != nil {
		w.abandon()
		return nil, err
	}
	if len(w.written) > 0 {
		return w.written, s.syncDir()
	}
	return nil, nil
}

func (s *Store) writeJob(w *segmentWriter, j *job) (err error) {
	for i, m := range j.tail {
		if m != nil {
			if err := w.add(j.state.id, j.start+uint64(i), m); err != nil {
				return err
			}
		}
	}
	for _, e := range j.old {
		if err := s.copyExtent(w, j.state, e); isDamage(err) {
			s.logger.Error("cannot compact a segment", zap.Error(err))
			e.damaged, j.old = true, nil // The old extents stay, and the copy is never used.
			_, err = w.endLane()
			return err
		} else if err != nil {
			return err
		}
	}
	j.fresh, err = w.endLane()
	return err
}

func (s *Store) install(jobs []*job, written []*segment) {
	for _, g := range written {
		s.segments[g.number] = g
	}
	for _, j := range jobs {
		l := j.lane
		switch {
		case l.dropped:
		case j.tail != nil:
			if start := l.tailStart(); start < j.state.live.next {
				l.forget(0, j.state.live.next-start)
				l.tail = slices.Clone(l.tail) // Lets go of the long array.
			}
			l.replaceExtents(len(l.extents), len(l.extents), j.fresh)
		case j.old != nil:
			for _, e := range j.old {
				e.segment.moved = true
			}
			l.replaceExtents(l.searchExtents(j.old[0].first), l.searchExtents(j.old[len(j.old)-1].end), j.fresh)
		}
	}
}

func (s *Store) syncDir() error {
	if err := s.fs.SyncDir(); err != nil {
		return s.failSync("", err)
	}
	return nil
}
