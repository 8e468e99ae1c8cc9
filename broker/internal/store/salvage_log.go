package store

import (
	"cmp"
	"slices"
)

// readLog applies every whole batch, going on past those that are not.
func (v *salvager) readLog(m *manifest) error {
	r := &logReader{store: v.store, badPage: func(damage error) error { return note(&v.problems, damage) }}
	batches, err := v.findBatches(r, m)
	if err != nil {
		return err
	}
	want := m.start
	for i, info := range batches {
		at := info.place
		if at.number != want.number && !v.blind {
			if want.lap != at.lap && at.offset > 0 {
				want = want.nextLap()
			}
			v.noteLog(want, "a synced batch is unreadable")
		}
		want = at.after(info.length)
		payload, whole, err := r.batchAt(at)
		switch {
		case err != nil:
			return err
		case !whole && i < len(batches)-1: // The last may be torn.
			v.noteLog(at, "a synced batch is unreadable")
		case whole && !decodeBatch(payload, v.apply):
			v.noteLog(at, "a batch is malformed")
		}
		if v.misfit && len(v.problems) == 0 {
			v.noteLog(at, "a batch does not fit the records before it")
		}
	}
	return nil
}

func (v *salvager) noteLog(at logPlace, cause string) {
	_ = note(&v.problems, v.store.damage(logNames[at.file()], at.offset, cause))
}

// findBatches returns the headers from the manifest's place on, in order.
func (v *salvager) findBatches(r *logReader, m *manifest) ([]batchInfo, error) {
	var batches []batchInfo
	for i := range logNames {
		if err := note(&v.problems, v.store.checkLog(i, m)); err != nil {
			return nil, err
		}
		err := r.headers(i, 0, func(info batchInfo) bool {
			batches = append(batches, info)
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	start := m.start
	if v.blind && len(batches) > 0 {
		// Every run writes first to the head of the first file. Only its last two laps are whole.
		start.salt = batches[0].place.salt
		for _, info := range batches {
			if info.place.salt == start.salt && info.place.lap > start.lap+1 {
				start.lap = info.place.lap - 1
			}
		}
	}
	batches = slices.DeleteFunc(batches, func(info batchInfo) bool {
		return info.place.salt != start.salt || info.place.lap < start.lap || info.place.number < start.number
	})
	slices.SortFunc(batches, func(a, b batchInfo) int { return cmp.Compare(a.place.number, b.place.number) })
	return batches, nil
}

// apply redoes a record as far as it fits what is known.
func (v *salvager) apply(r *record) bool {
	switch r.op {
	case opPut, opDelete:
		v.store.put(r.key, r.value)
	case opDrop:
		delete(v.lanes, r.lane)
	default:
		w := v.lane(r.lane)
		if v.blind && w.live.next == 0 {
			if r.op != opAppend {
				return true // It concerns messages that are older than the log.
			}
			w.unknown, w.live = r.seq, liveSet{floor: r.seq, next: r.seq}
		}
		v.misfit = !w.apply(r) || v.misfit
	}
	return true
}

func (v *salvager) lane(id uint64) *wreck {
	if v.lanes[id] == nil {
		v.lanes[id] = &wreck{id: id, logged: map[uint64]Message{}}
	}
	return v.lanes[id]
}

// apply reports whether the record fits. The numbers that it skips were appended in a lost batch,
// so they count as alive and will be missed.
func (w *wreck) apply(r *record) bool {
	fits := w.live.has(r.seq)
	switch r.op {
	case opAppend:
		fits = r.seq == w.live.next
		w.live.next = max(w.live.next, r.seq+1)
		w.logged[r.seq] = r.message
	case opRemove:
		w.live.next = max(w.live.next, r.seq+1)
		w.live.remove(r.seq)
		delete(w.logged, r.seq)
	case opReturn, opLend:
		w.changeReturns(byte(r.op), r.seq)
	case opTruncate:
		fits = w.live.floor <= r.seq && r.seq <= w.live.next
		w.live.next = max(w.live.next, r.seq)
		w.live.truncate(max(r.seq, w.live.floor))
	}
	return fits
}
