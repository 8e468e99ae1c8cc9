package store

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// wreck is a lane as far as a damaged folder tells of it.
type wreck struct {
	savedLane
	logged  map[uint64]Message
	unknown uint64 // without a manifest, the log says nothing of the messages below this number

	name        string
	found, lost int
	size        int64
	problems    []string
}

func (w *wreck) damaged() bool { return w.lost > 0 || len(w.problems) > 0 }

// count finds out how much of the lane is readable.
func (v *salvager) count(w *wreck) (err error) {
	w.problems, err = v.each(w, func(_ uint64, m Message) error {
		w.found++
		w.size += int64(len(m))
		return nil
	})
	if !v.blind {
		w.lost = w.live.len() - w.found
	}
	return err
}

// each visits the lane's readable, live messages in order.
func (v *salvager) each(w *wreck, visit func(seq uint64, m Message) error) (problems []string, err error) {
	// A block holds all that was alive in its range, so where blocks overlap the first will do.
	var next uint64
	take := func(seq uint64, m Message) error {
		untold := v.blind && (seq < w.unknown || seq >= w.live.next)
		if seq < next || !untold && !w.live.has(seq) {
			return nil
		}
		next = seq + 1
		return visit(seq, m)
	}
	for _, e := range w.extents {
		if !v.blind && w.live.count(e.first, e.end) == 0 {
			continue // Its file may rightly be gone.
		}
		err := v.scan(e, &problems, func(_ int64, _ blockInfo, b *block) error {
			for _, entry := range b.entries {
				if err := take(entry.seq, b.message(entry)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(w.logged)) {
		if err := take(seq, w.logged[seq]); err != nil {
			return nil, err
		}
	}
	return problems, nil
}

// scan visits the sound blocks of an extent, and notes where each stretch of damage begins.
func (v *salvager) scan(e *extent, problems *[]string, visit func(offset int64, info blockInfo, b *block) error) error {
	r, err := v.store.openExtent(e)
	if err != nil {
		return note(problems, err)
	}
	defer r.close()
	inDamage := false
	for offset := e.offset; offset < e.offset+e.size; {
		info, b, err := r.blockAt(offset)
		if err == nil {
			if err := visit(offset, info, b); err != nil {
				return err
			}
			offset, inDamage = offset+blockHeader+info.length, false
			continue
		}
		if !inDamage || !isDamage(err) {
			if err := note(problems, err); err != nil {
				return err
			}
		}
		inDamage = true
		if offset, err = r.nextMagic(offset + 1); err != nil {
			return err
		}
	}
	return nil
}

// nextMagic returns the first offset from this one on at which a block might start.
func (r *extentReader) nextMagic(offset int64) (int64, error) {
	size, err := r.file.Size()
	if err != nil {
		return 0, err
	}
	end := r.extent.offset + r.extent.size
	for limit := min(end, size); offset < limit; offset += pageSize {
		page, err := r.read(offset, min(limit-offset, pageSize+int64(len(blockMagic))))
		if isDamage(err) {
			continue
		}
		if at := bytes.Index(page, []byte(blockMagic)); at >= 0 || err != nil {
			return offset + int64(at), err
		}
	}
	return end, nil
}

// findExtents stands in for the manifest: every sound block of every segment becomes an extent.
func (v *salvager) findExtents() error {
	for _, name := range v.names {
		number, ok := segmentNumber(name)
		if !ok {
			continue
		}
		size, err := v.store.fileSize(name)
		if err != nil {
			return err
		}
		g := &segment{number: number, size: size}
		err = v.scan(&extent{segment: g, size: size}, &v.problems, func(offset int64, info blockInfo, _ *block) error {
			w := v.lane(info.lane)
			w.extents = append(w.extents, &extent{segment: g, offset: offset, size: blockHeader + info.length, first: info.first, end: info.end})
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, w := range v.lanes {
		slices.SortStableFunc(w.extents, func(a, b *extent) int { return cmp.Compare(a.first, b.first) })
	}
	return nil
}
