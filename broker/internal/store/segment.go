package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"sort"
	"strconv"
	"strings"

	"github.com/harelane/harelane/broker/internal/disk"
)

// A segment is an immutable file of blocks. A block holds messages of one lane, in order:
//
//	magic u32 | folder u64 | lane u64 | first seq u64 | end seq u64 | length u32 | payload CRC u32 | header CRC u32
//	payload: for each message, seq - first as a uvarint, then its bytes after their length
//
// The header's CRC also covers the file's number and the block's offset, so a block is valid only
// where it was written.
const (
	blockMagic  = "HRLS"
	blockHeader = 48
)

type segment struct {
	number  uint64
	size    int64
	extents int  // those that lanes still use
	moved   bool // one of its extents was rewritten, and the manifest on disk does not know yet
	sparse  bool // it was mostly dead at the last look
	rewrite bool // and at the one before
}

func (g *segment) name() string { return fmt.Sprintf("segment-%012d", g.number) }

func segmentNumber(name string) (uint64, bool) {
	digits, ok := strings.CutPrefix(name, "segment-")
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, ok && err == nil && name == (&segment{number: number}).name()
}

// extent is a run of one lane's blocks in a segment.
type extent struct {
	segment      *segment
	offset, size int64
	first, end   uint64 // it holds every live message of [first, end)
	count        int    // messages written
	time         int64  // arrival of the first

	live    int
	freed   int64 // body bytes removed since Open
	gone    bool
	damaged bool
	starts  []blockStart // the blocks found so far after the first
}

// blockStart says that the block at offset is the first that can hold seq or any later message.
type blockStart struct {
	seq    uint64
	offset int64
}

// liveBytes estimates what rewriting the extent would write.
func (e *extent) liveBytes() int64 {
	return min(e.size*int64(e.live)/int64(e.count), e.size-e.freed)
}

// startFor is the known block from which to look for seq.
func (e *extent) startFor(seq uint64) blockStart {
	if i := sort.Search(len(e.starts), func(i int) bool { return e.starts[i].seq > seq }); i > 0 {
		return e.starts[i-1]
	}
	return blockStart{e.first, e.offset}
}

type blockInfo struct {
	lane, first, end uint64
	length           int64
	sum              uint32
}

func blockHeaderSum(g *segment, offset int64, header []byte) uint32 {
	place := le.AppendUint64(le.AppendUint64(make([]byte, 0, 16), g.number), uint64(offset))
	return crc32.Update(crc32.Checksum(place, castagnoli), castagnoli, header[:blockHeader-4])
}

// extentReader reads and verifies an extent's blocks. It needs no lock.
type extentReader struct {
	store  *Store
	extent *extent
	file   disk.File
}

func (s *Store) openExtent(e *extent) (*extentReader, error) {
	file, err := s.fs.Open(e.segment.name())
	if errors.Is(err, fs.ErrNotExist) {
		err = s.damage(e.segment.name(), 0, "the file is missing")
	}
	return &extentReader{s, e, file}, err
}

func (r *extentReader) close() { _ = r.file.Close() }

func (r *extentReader) damage(offset int64, cause string) error {
	return r.store.damage(r.extent.segment.name(), offset, cause)
}

func (r *extentReader) read(offset, length int64) ([]byte, error) {
	if offset+length > r.extent.offset+r.extent.size {
		return nil, r.damage(offset, "a message is not where the manifest says")
	}
	b := make([]byte, length)
	_, err := r.file.ReadAt(b, offset)
	if errors.Is(err, io.EOF) {
		err = r.damage(offset, "the file is cut short")
	} else if unreadable(err) {
		err = r.damage(offset, "the drive cannot read it")
	}
	return b, err
}

func (r *extentReader) header(offset int64) (blockInfo, error) {
	b, err := r.read(offset, blockHeader)
	if err != nil {
		return blockInfo{}, err
	}
	if string(b[:4]) != blockMagic || le.Uint32(b[44:]) != blockHeaderSum(r.extent.segment, offset, b) {
		return blockInfo{}, r.damage(offset, "a block's header fails its checksum")
	}
	if r.store.folder != anyFolder && r.store.folder != le.Uint64(b[4:]) {
		return blockInfo{}, r.damage(offset, "the block belongs to another data folder")
	}
	return blockInfo{
		lane: le.Uint64(b[12:]), first: le.Uint64(b[20:]), end: le.Uint64(b[28:]),
		length: int64(le.Uint32(b[36:])), sum: le.Uint32(b[40:]),
	}, nil
}

func (r *extentReader) block(offset int64, info blockInfo) (*block, error) {
	payload, err := r.read(offset+blockHeader, info.length)
	if err != nil {
		return nil, err
	}
	if crc32.Checksum(payload, castagnoli) != info.sum {
		return nil, r.damage(offset, "a block fails its checksum")
	}
	b, ok := parseBlock(info, payload)
	if !ok {
		return nil, r.damage(offset, "a block is malformed")
	}
	b.extent = r.extent
	return b, nil
}

func (r *extentReader) blockAt(offset int64) (blockInfo, *block, error) {
	info, err := r.header(offset)
	if err != nil {
		return info, nil, err
	}
	b, err := r.block(offset, info)
	return info, b, err
}

// each calls visit for every message of the extent, dead ones too.
func (r *extentReader) each(visit func(seq uint64, m Message) error) error {
	for offset := r.extent.offset; offset < r.extent.offset+r.extent.size; {
		info, b, err := r.blockAt(offset)
		if err != nil {
			return err
		}
		for _, entry := range b.entries {
			if err := visit(entry.seq, b.message(entry)); err != nil {
				return err
			}
		}
		offset += blockHeader + info.length
	}
	return nil
}

// block is a verified payload with an index.
type block struct {
	lane    *Lane
	extent  *extent
	payload []byte
	entries []blockEntry
}

type blockEntry struct {
	seq      uint64
	from, to uint32
}

func parseBlock(info blockInfo, payload []byte) (*block, bool) {
	b := &block{payload: payload, entries: make([]blockEntry, 0, min(info.end-info.first, uint64(len(payload)/messageHeader)))}
	next := info.first
	for d := (decoder{rest: payload}); len(d.rest) > 0; {
		seq, m := info.first+d.number(), Message(d.bytes())
		if seq < next || seq >= info.end || !m.wellFormed() {
			return nil, false
		}
		to := len(payload) - len(d.rest)
		b.entries = append(b.entries, blockEntry{seq, uint32(to - len(m)), uint32(to)})
		next = seq + 1
	}
	return b, len(b.entries) > 0
}

func (b *block) message(e blockEntry) Message { return b.payload[e.from:e.to:e.to] }

func (b *block) find(seq uint64) Message {
	i := seq - b.entries[0].seq // Right unless the block has gaps.
	if i >= uint64(len(b.entries)) || b.entries[i].seq != seq {
		if seq < b.entries[0].seq || seq > b.entries[len(b.entries)-1].seq {
			return nil
		}
		i = uint64(sort.Search(len(b.entries), func(i int) bool { return b.entries[i].seq >= seq }))
	}
	if b.entries[i].seq != seq {
		return nil
	}
	return b.message(b.entries[i])
}
