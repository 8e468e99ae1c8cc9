package store

import (
	"hash/crc32"

	"github.com/harelane/harelane/broker/internal/disk"
)

// segmentWriter fills new segment files with extents, one lane after another. It needs no lock.
type segmentWriter struct {
	store   *Store
	folder  uint64
	written []*segment

	file    disk.File
	segment *segment
	buffer  []byte  // with large, it ends at segment.size
	large   Message // the end of the open block, if it is too large to copy
	blockAt int     // where the open block starts in buffer
	block   blockInfo
	inBlock bool
	extents []*extent // of the current lane; the last one may still grow
	growing bool
}

// add appends a message of the lane, whose number is above those added since the last endLane.
func (w *segmentWriter) add(lane, seq uint64, m Message) error {
	if w.file == nil {
		if err := w.create(); err != nil {
			return err
		}
	}
	if !w.growing {
		w.extents = append(w.extents, &extent{segment: w.segment, offset: w.segment.size, first: seq, time: m.Time()})
		w.growing = true
	}
	before := len(w.buffer)
	if !w.inBlock {
		w.blockAt, w.block, w.inBlock = before, blockInfo{lane: lane, first: seq}, true
		w.buffer = append(w.buffer, zeros[:blockHeader]...)
	}
	w.buffer = appendNumbers(w.buffer, seq-w.block.first, uint64(len(m)))
	if len(m) < directSize {
		w.buffer = append(w.buffer, m...)
	} else {
		w.large = m
	}
	w.block.end = seq + 1
	w.segment.size += int64(len(w.buffer) - before + len(w.large))

	e := w.extents[len(w.extents)-1]
	e.end, e.size = seq+1, w.segment.size-e.offset
	e.count++
	if w.large == nil && int64(len(w.buffer)-w.blockAt) < w.store.budget.block {
		return nil
	}
	return w.endBlock()
}

func (w *segmentWriter) create() error {
	g := &segment{number: w.store.nextSegment}
	w.store.nextSegment++
	file, err := w.store.fs.Create(g.name())
	if err != nil {
		return err
	}
	w.file, w.segment, w.written = file, g, append(w.written, g)
	return nil
}

func (w *segmentWriter) endBlock() error {
	if !w.inBlock {
		return nil
	}
	w.inBlock = false
	whole := w.buffer[w.blockAt:]
	payload := whole[blockHeader:]
	h := le.AppendUint64(append(whole[:0], blockMagic...), w.folder)
	h = le.AppendUint64(le.AppendUint64(le.AppendUint64(h, w.block.lane), w.block.first), w.block.end)
	h = le.AppendUint32(h, uint32(len(payload)+len(w.large)))
	h = le.AppendUint32(h, crc32.Update(crc32.Checksum(payload, castagnoli), castagnoli, w.large))
	le.PutUint32(whole[len(h):], blockHeaderSum(w.segment, w.segment.size-int64(len(whole)+len(w.large)), h))

	switch {
	case w.segment.size >= w.store.budget.segment:
		return w.endFile()
	case len(w.buffer) >= logChunk || w.large != nil:
		return w.flush()
	}
	return nil
}

func (w *segmentWriter) flush() error {
	err := writeThrough(w.file, w.segment.size-int64(len(w.buffer)+len(w.large)), w.buffer, w.large)
	w.buffer, w.large = w.buffer[:0], nil
	return err
}

// endLane returns the extents written since the last call.
func (w *segmentWriter) endLane() ([]*extent, error) {
	err := w.endBlock()
	extents := w.extents
	w.extents, w.growing = nil, false
	return extents, err
}

// endFile syncs the current file, so that the next message starts a new one.
func (w *segmentWriter) endFile() error {
	if w.file == nil {
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return w.store.failSync(w.segment.name(), err)
	}
	file := w.file
	w.file, w.growing = nil, false
	return file.Close()
}

// abandon removes all that was written. What it cannot remove is swept at the next start.
func (w *segmentWriter) abandon() {
	if w.file != nil {
		_ = w.file.Close()
	}
	for _, g := range w.written {
		_ = w.store.fs.Remove(g.name())
	}
}
