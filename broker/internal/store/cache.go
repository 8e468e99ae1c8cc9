package store

import "slices"

// laneBlocks is how many blocks a lane keeps: its head, and a few for messages that came back.
const laneBlocks = 4

// blockCache bounds the memory of all blocks read back from segments. The oldest go first.
type blockCache struct {
	blocks []*block
	bytes  int64
}

func (c *blockCache) add(l *Lane, b *block, limit int64) {
	if len(l.blocks) == laneBlocks {
		c.drop(l.blocks[laneBlocks-1])
	}
	for len(c.blocks) > 0 && c.bytes+int64(len(b.payload)) > limit {
		c.drop(c.blocks[0])
	}
	b.lane = l
	l.blocks = slices.Insert(l.blocks, 0, b)
	c.blocks = append(c.blocks, b)
	c.bytes += int64(len(b.payload))
}

func (c *blockCache) drop(b *block) {
	same := func(other *block) bool { return other == b }
	c.blocks = slices.DeleteFunc(c.blocks, same)
	b.lane.blocks = slices.DeleteFunc(b.lane.blocks, same)
	c.bytes -= int64(len(b.payload))
}

// dropGone frees the lane's blocks whose extents it no longer has.
func (c *blockCache) dropGone(l *Lane) {
	for i := len(l.blocks) - 1; i >= 0; i-- {
		if l.blocks[i].extent.gone {
			c.drop(l.blocks[i])
		}
	}
}

// Load reads a message from disk, so that Get finds it until the lock is next released. Load itself
// releases the lock while it reads: anything may have changed when it returns, and the message may
// be gone.
func (l *Lane) Load(seq uint64) error {
	s := l.store
	for l.live.has(seq) && l.Get(seq) == nil {
		_, e := l.extentOf(seq)
		if e == nil {
			return s.damage(manifestName, 0, "it names a message that no segment holds")
		}
		start := e.startFor(seq)
		s.Unlock()
		b, starts, err := s.readBlock(e, start, seq)
		s.Lock()
		if e.gone {
			continue // Consumed or rewritten meanwhile, and its file may be deleted.
		}
		for _, next := range starts {
			if len(e.starts) == 0 || next.seq > e.starts[len(e.starts)-1].seq {
				e.starts = append(e.starts, next)
			}
		}
		if err != nil {
			return err
		}
		s.cache.add(l, b, s.budget.cache)
	}
	return nil
}

// readBlock walks from start to the block that holds seq. It also returns the starts that it met.
func (s *Store) readBlock(e *extent, start blockStart, seq uint64) (*block, []blockStart, error) {
	r, err := s.openExtent(e)
	if err != nil {
		return nil, nil, err
	}
	defer r.close()
	var starts []blockStart
	for offset := start.offset; ; {
		info, err := r.header(offset)
		if err != nil {
			return nil, starts, err
		}
		next := offset + blockHeader + info.length
		starts = append(starts, blockStart{info.end, next})
		if seq < info.end {
			b, err := r.block(offset, info)
			if err == nil && b.find(seq) == nil {
				err = r.damage(offset, "a message is not where the manifest says")
			}
			return b, starts, err
		}
		offset = next
	}
}
