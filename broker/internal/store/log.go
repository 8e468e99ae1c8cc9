package store

import (
	"hash/crc32"
	"runtime"
	"slices"

	"github.com/harelane/harelane/broker/internal/disk"
)

// The log is two files that take turns: lap n overwrites file n%2 from its start, once a manifest
// has made lap n-2 needless. Reusing written space means that a sync changes no file metadata.
//
// Each batch starts on a page boundary, so that a write never touches a page with confirmed data:
//
//	magic u32 | salt u64 | lap u64 | number u64 | length u32 | payload CRC u32 | header CRC u32 | payload
//
// The salt is new at every start and known only from the manifest, so neither old contents nor a
// message body can pass as a header.
const (
	batchMagic  = 0x42_4c_52_48 // "HRLB"
	batchHeader = 40
	pageSize    = 4096
	logChunk    = 1 << 20
	// directSize is the size from which bytes go to the file from where they are, not through a buffer.
	directSize = 128 << 10
)

var (
	logNames   = [2]string{"log-0", "log-1"}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	zeros      [logChunk]byte
)

// logPlace is where in the log the next batch stands.
type logPlace struct {
	salt, lap, number uint64
	offset            int64
}

func (p logPlace) file() int { return int(p.lap % 2) }

func (p logPlace) nextLap() logPlace { return logPlace{salt: p.salt, lap: p.lap + 1, number: p.number} }

func (p logPlace) after(length int) logPlace {
	p.number++
	p.offset += int64(batchHeader+length+pageSize-1) &^ (pageSize - 1)
	return p
}

// logWriter appends batches and syncs each one before the next is written. Recovery relies on
// that: a batch proves that all before it were whole.
type logWriter struct {
	files [2]disk.File
	sizes [2]int64
	place logPlace
	begun bool // part of a batch may stand at place
	chunk []byte
}

// write puts the batch at the current place. It can be repeated until sync is called.
func (w *logWriter) write(b *batch) error {
	end := w.place.after(b.size()).offset
	w.begun = true
	var sum uint32
	for piece := range b.pieces() {
		sum = crc32.Update(sum, castagnoli, piece)
	}
	out := le.AppendUint32(w.chunk[:0], batchMagic)
	out = le.AppendUint64(le.AppendUint64(le.AppendUint64(out, w.place.salt), w.place.lap), w.place.number)
	out = le.AppendUint32(le.AppendUint32(out, uint32(b.size())), sum)
	out = le.AppendUint32(out, crc32.Checksum(out, castagnoli))

	file, at := w.files[w.place.file()], w.place.offset
	// Every write is of whole pages, which spares the kernel from reading the old contents first.
	for piece := range b.pieces() {
		if head := -len(out) & (pageSize - 1); len(piece) >= directSize || len(piece) >= head && len(out) >= logChunk {
			out, piece = append(out, piece[:head]...), piece[head:]
			whole := len(piece) &^ (pageSize - 1)
			if err := writeThrough(file, at, out, piece[:whole]); err != nil {
				return err
			}
			at += int64(len(out) + whole)
			out, piece = out[:0], piece[whole:]
		}
		out = append(out, piece...)
	}
	out = append(out, zeros[:end-at-int64(len(out))]...)
	w.chunk = out
	if err := writeThrough(file, at, out); err != nil {
		return err
	}
	return w.grow(end)
}

// writeThrough writes parts one after another, and has the disk begin while the rest is copied.
// Linux caches a large write as one large page, which would slow each small commit into it later.
func writeThrough(file disk.File, at int64, parts ...[]byte) error {
	from := at
	for _, part := range parts {
		for chunk := range slices.Chunk(part, directSize) {
			if _, err := file.WriteAt(chunk, at); err != nil {
				return err
			}
			if at += int64(len(chunk)); at-from >= logChunk/2 {
				file.StartSync(from, at-from)
				from = at
			}
		}
	}
	return nil
}

// grow writes zeros beyond a small batch that lengthens the file, so that those after it need not.
func (w *logWriter) grow(end int64) error {
	i := w.place.file()
	if end <= w.sizes[i] || end-w.place.offset >= directSize {
		return nil
	}
	more := min(end, logChunk)
	err := writeThrough(w.files[i], end, zeros[:more])
	if disk.IsFull(err) {
		return nil // The batch itself did fit.
	}
	w.sizes[i] = end + more
	return err
}

func (w *logWriter) sync(b *batch) error {
	i, next := w.place.file(), w.place.after(b.size())
	// Sync holds on to its core for a while. So the disk begins first, and deliveries go out as it works.
	w.files[i].StartSync(w.place.offset, next.offset-w.place.offset)
	runtime.Gosched()
	if err := w.files[i].Sync(); err != nil {
		return err
	}
	w.place, w.begun = next, false
	w.sizes[i] = max(w.sizes[i], w.place.offset)
	return nil
}

// trimSpare shortens the file that is not in use, which a huge batch may have stretched.
func (w *logWriter) trimSpare(limit int64) error {
	i := 1 - w.place.file()
	if w.sizes[i] <= limit {
		return nil
	}
	w.sizes[i] = limit
	return w.files[i].Truncate(limit)
}

func (w *logWriter) close() {
	for i, f := range w.files {
		if f != nil {
			_ = f.Close() // All that matters was synced.
			w.files[i] = nil
		}
	}
}
