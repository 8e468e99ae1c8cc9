package store

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/harelane/harelane/broker/internal/disk"
)

const (
	// sparseRatio: a segment is rewritten when less than one part in this many is alive.
	sparseRatio = 4
	// mergeRun is how many small extents it takes before they are merged.
	mergeRun = 8
)

// markSparse reports whether a segment is worth rewriting. It must be sparse at two looks in a row,
// which spares the one that a consumer is just finishing.
func (s *Store) markSparse() (due bool) {
	live := make(map[*segment]int64, len(s.segments))
	for _, l := range s.lanes {
		for _, e := range l.extents {
			if e.damaged {
				live[e.segment] += e.segment.size
			}
			live[e.segment] += e.liveBytes()
		}
	}
	for _, g := range s.segments {
		sparse := g.extents > 0 && live[g]*sparseRatio < g.size && g.size >= s.budget.block
		g.rewrite = sparse && g.sparse
		g.sparse = sparse
		due = due || g.rewrite || g.moved
	}
	return due
}

// planRewrites picks runs of extents to copy, up to a budget that keeps a checkpoint short.
func (s *Store) planRewrites(states map[*Lane]*laneState) []*job {
	var jobs []*job
	for l, state := range states {
		merge := s.mergeFrom(l.extents)
		var run *job
		for i, e := range l.extents {
			if e.damaged || i < merge && !e.segment.rewrite {
				run = nil
				continue
			}
			if run == nil || run.bytes >= s.budget.segment {
				run = &job{lane: l, state: state, start: e.first}
				jobs = append(jobs, run)
			}
			run.old = append(run.old, e)
			run.bytes += e.liveBytes()
		}
	}
	// Oldest files first, so that no lane is passed over for ever.
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(a.old[0].segment.number, b.old[0].segment.number), cmp.Compare(a.old[0].offset, b.old[0].offset))
	})
	left := 2 * s.budget.memory
	for i, j := range jobs {
		if left <= 0 {
			return jobs[:i]
		}
		left -= j.bytes
	}
	return jobs
}

// mergeFrom finds the newest extents that are small and of a like size. Merging those keeps a slow
// lane from collecting an extent per checkpoint, and copies each byte only a few times.
func (s *Store) mergeFrom(extents []*extent) int {
	from := len(extents)
	var total, largest int64
	for i := len(extents) - 1; i >= 0 && !extents[i].damaged; i-- {
		size := extents[i].liveBytes()
		if size >= s.budget.small {
			break
		}
		total, largest = total+size, max(largest, size)
		if len(extents)-i >= mergeRun && largest*(mergeRun/2) <= total {
			from = i
		}
	}
	return from
}

func (s *Store) copyExtent(w *segmentWriter, state *laneState, e *extent) error {
	r, err := s.openExtent(e)
	if err != nil {
		return err
	}
	defer r.close()
	return r.each(func(seq uint64, m Message) error {
		if !state.live.has(seq) {
			return nil
		}
		return w.add(state.id, seq, m)
	})
}

// sweep deletes the segments that no lane uses. That needs no new manifest, and so no free space:
// the log shows that their messages are gone.
func (s *Store) sweep() error {
	s.mu.Lock()
	var dead []*segment
	for _, g := range s.segments {
		if g.extents == 0 && !g.moved {
			dead = append(dead, g)
		}
	}
	s.mu.Unlock()
	if len(dead) == 0 {
		return nil
	}
	if err := s.Commit(); err != nil {
		return err
	}
	if err := s.Mark(); err != nil && !disk.IsFull(err) { // A full disk needs the deletion more than the mark.
		return err
	}
	slices.SortFunc(dead, func(a, b *segment) int { return cmp.Compare(a.number, b.number) })
	for _, g := range dead {
		if err := s.remove(g.name()); err != nil {
			return err
		}
		s.mu.Lock()
		delete(s.segments, g.number)
		s.mu.Unlock()
	}
	return nil
}

func (s *Store) remove(name string) error {
	if err := s.fs.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
