package store

// lent is set in a message's count of returns while it is out for a repeated delivery.
const lent = 1 << 31

// Returns is how often seq came back: by CountReturn, or by a crash after Lend.
func (l *Lane) Returns(seq uint64) int { return int(l.returns[seq] &^ lent) }

// CountReturn notes that a delivery came back.
func (l *Lane) CountReturn(seq uint64) { l.logReturns(opReturn, seq) }

// Lend notes that a message is being delivered again, so that a crash counts as its return. Without
// that, a job that takes the broker down with its worker would be run for ever.
func (l *Lane) Lend(seq uint64) {
	l.logReturns(opLend, seq)
	l.store.urgent = l.store.urgent || l.durable
}

func (l *Lane) logReturns(op byte, seq uint64) {
	if l.changeReturns(op, seq) && l.durable {
		l.store.open.record(op, l.id, seq)
	}
}

// changeReturns applies opReturn or opLend, and reports whether seq is alive.
func (s *laneState) changeReturns(op byte, seq uint64) bool {
	if !s.live.has(seq) {
		return false
	}
	if s.returns == nil {
		s.returns = map[uint64]uint32{}
	}
	if op == opLend {
		s.returns[seq] |= lent
	} else {
		s.returns[seq] = s.returns[seq]&^lent + 1
	}
	return true
}

// recall ends the deliveries that were under way when the broker stopped.
func (s *laneState) recall(crashed bool) {
	if crashed {
		s.seen = s.live.next // First deliveries are not logged, and may run ahead of the sync.
	}
	for seq, count := range s.returns {
		if count&lent != 0 && crashed {
			count++
		}
		if s.returns[seq] = count &^ lent; count == lent {
			delete(s.returns, seq)
		}
	}
}
