package disktest

import "slices"

// SectorSize is the unit that a power loss never tears.
const SectorSize = 512

type inode struct {
	cache   []byte // what processes read
	platter []byte // what survives
	dirty   []change
}

// change is a new size, or with data the new content of whole sectors.
type change struct {
	offset int
	data   []byte
}

func (n *inode) write(p []byte, offset int) {
	end := offset + len(p)
	if end > len(n.cache) {
		n.truncate(end)
	}
	copy(n.cache[offset:], p)
	first := offset - offset%SectorSize
	last := min(len(n.cache), (end+SectorSize-1)/SectorSize*SectorSize)
	n.dirty = append(n.dirty, change{offset: first, data: slices.Clone(n.cache[first:last])})
}

func (n *inode) truncate(size int) {
	n.cache = resize(n.cache, size)
	n.dirty = append(n.dirty, change{offset: size})
}

// flush takes each dirty sector and size to the platter or forgets it. What it
// forgets stays readable in the cache, as on Linux after a failed sync.
func (n *inode) flush(survives func() bool) {
	for _, c := range n.dirty {
		if c.data == nil && survives() {
			n.platter = resize(n.platter, c.offset)
		}
		offset := c.offset
		for sector := range slices.Chunk(c.data, SectorSize) {
			if survives() {
				n.platter = resize(n.platter, max(len(n.platter), offset+len(sector)))
				copy(n.platter[offset:], sector)
			}
			offset += SectorSize
		}
	}
	n.dirty = nil
}

func resize(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}
