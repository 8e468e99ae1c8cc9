package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"go.uber.org/zap"
)

// batchInfo is a header that passed its checksum.
type batchInfo struct {
	place  logPlace
	length int
	sum    uint32
}

func parseBatchHeader(b []byte, offset int64) (batchInfo, bool) {
	if len(b) < batchHeader || le.Uint32(b) != batchMagic || le.Uint32(b[36:]) != crc32.Checksum(b[:36], castagnoli) {
		return batchInfo{}, false
	}
	place := logPlace{salt: le.Uint64(b[4:]), lap: le.Uint64(b[12:]), number: le.Uint64(b[20:]), offset: offset}
	return batchInfo{place: place, length: int(le.Uint32(b[28:])), sum: le.Uint32(b[32:])}, true
}

// logReader reads the log's files through one buffer.
type logReader struct {
	store  *Store
	buffer []byte
	redone bool // some record was applied
	// badPage judges a page that the drive cannot read. If it returns nil, the page counts as zeros.
	badPage func(damage error) error
}

// read returns up to length bytes, which last until the next read.
func (r *logReader) read(file int, offset int64, length int) ([]byte, error) {
	log := r.store.log
	length = int(min(int64(length), log.sizes[file]-offset))
	if length <= 0 {
		return nil, nil
	}
	r.buffer = slices.Grow(r.buffer[:0], length)[:length]
	if _, err := log.files[file].ReadAt(r.buffer, offset); !unreadable(err) {
		return r.buffer, err
	}
	for rest := r.buffer; len(rest) > 0; {
		page := rest[:min(len(rest), int(pageSize-offset%pageSize))]
		_, err := log.files[file].ReadAt(page, offset)
		if unreadable(err) {
			clear(page)
			err = r.badPage(r.store.damage(logNames[file], offset-offset%pageSize, "the drive cannot read it"))
		}
		if err != nil {
			return nil, err
		}
		rest, offset = rest[len(page):], offset+int64(len(page))
	}
	return r.buffer, nil
}

// batchAt returns the payload of the batch that belongs at the place. If that batch was begun but
// is not whole, what there is of it comes back with whole false.
func (r *logReader) batchAt(at logPlace) (payload []byte, whole bool, err error) {
	header, err := r.read(at.file(), at.offset, batchHeader)
	info, ok := parseBatchHeader(header, at.offset)
	if err != nil || !ok || info.place != at {
		return nil, false, err
	}
	payload, err = r.read(at.file(), at.offset+batchHeader, info.length)
	return payload, len(payload) == info.length && crc32.Checksum(payload, castagnoli) == info.sum, err
}

// headers calls visit for every header from an offset of a file on, until visit returns false.
// visit must not read.
func (r *logReader) headers(file int, from int64, visit func(batchInfo) bool) error {
	for offset := from; offset < r.store.log.sizes[file]; offset += logChunk {
		chunk, err := r.read(file, offset, logChunk)
		if err != nil {
			return err
		}
		for at := 0; at < len(chunk); at += pageSize {
			if info, ok := parseBatchHeader(chunk[at:], offset+int64(at)); ok && !visit(info) {
				return nil
			}
		}
	}
	return nil
}

// hasLater looks, from a place to the end of its file, for a batch of that lap with a higher number.
func (r *logReader) hasLater(from logPlace) (found bool, err error) {
	err = r.headers(from.file(), from.offset, func(info batchInfo) bool {
		found = info.place.salt == from.salt && info.place.lap == from.lap && info.place.number > from.number
		return !found
	})
	return found, err
}

// replayLog applies the batches from the manifest's place on, and reports whether they held any
// record: the mark that a clean stop may write behind its manifest has none. They fill at most two laps.
func (s *Store) replayLog(start logPlace) (replayed bool, err error) {
	r := &logReader{store: s, badPage: func(damage error) error { return damage }}
	first, torn, err := s.replayLap(r, start)
	if err != nil {
		return false, err
	}
	second, tornLater, err := s.replayLap(r, first.nextLap())
	var damage *DamageError
	if errors.As(err, &damage) && damage.Offset == 0 {
		// The batch that is lost is the last of one lap or the first of the next.
		damage.Cause += fmt.Sprintf(", here or at offset %d of %s", first.offset, logNames[first.file()])
	}
	if err != nil {
		return false, err
	}
	if second.offset > 0 || tornLater != nil {
		s.keepTornTail(second, tornLater)
	} else {
		s.keepTornTail(first, torn)
	}
	return r.redone, nil
}

// replayLap applies whole batches, and returns where they end and what was begun there.
func (s *Store) replayLap(r *logReader, at logPlace) (end logPlace, torn []byte, err error) {
	for {
		payload, whole, err := r.batchAt(at)
		if err != nil {
			return at, nil, err
		}
		if !whole {
			torn = slices.Clone(payload)
			found, err := r.hasLater(at)
			if found {
				err = s.damage(logNames[at.file()], at.offset, "a synced batch is unreadable")
			}
			return at, torn, err
		}
		if !decodeBatch(payload, s.apply) {
			return at, nil, s.damage(logNames[at.file()], at.offset, "a batch does not fit the records before it")
		}
		r.redone = r.redone || len(payload) > 0
		at = at.after(len(payload))
	}
}

const tornName = "torn-tail"

// keepTornTail reports a batch that a crash cut short. Nothing in it was confirmed.
func (s *Store) keepTornTail(at logPlace, torn []byte) {
	if torn == nil {
		return
	}
	f, err := s.fs.Create(tornName)
	if err == nil {
		_, err = f.WriteAt(torn, 0)
		_ = f.Close()
	}
	s.logger.Warn("discarded an unfinished write at the end of the log",
		zap.String("file", s.fs.Path(logNames[at.file()])), zap.Int64("offset", at.offset),
		zap.Int("bytes", len(torn)), zap.String("kept_in", s.fs.Path(tornName)), zap.Error(err))
}
