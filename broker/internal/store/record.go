package store

import (
	"encoding/binary"
	"iter"
	"slices"
)

// A record is one of these bytes and its fields. Numbers are uvarints; bytes follow their length.
const (
	opAppend   = 1 // lane, seq, message bytes
	opRepeat   = 2 // lane, seq: the message of the batch's last opAppend again
	opRemove   = 3 // lane, seq, body size
	opReturn   = 4 // lane, seq
	opTruncate = 5 // lane, seq, body sizes
	opDrop     = 6 // lane
	opPut      = 7 // key bytes, value bytes
	opDelete   = 8 // key bytes
	opLend     = 9 // lane, seq
)

// copyLimit is the size from which a batch refers to a message instead of copying it under the lock.
const copyLimit = 8 << 10

// batch is the records of one commit.
type batch struct {
	position uint64 // counts commits since Open
	records  []byte
	inserts  []insert
	inserted int
	last     Message
}

// insert is a large message that belongs at an offset of the records.
type insert struct {
	at      int
	message Message
}

func (b *batch) empty() bool { return len(b.records) == 0 }
func (b *batch) size() int   { return len(b.records) + b.inserted }

func (b *batch) reset() {
	clear(b.inserts)
	*b = batch{records: b.records[:0], inserts: b.inserts[:0]}
	if cap(b.records) > 2*batchBudget {
		b.records = nil
	}
}

// pieces yields the payload in order.
func (b *batch) pieces() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		from := 0
		for _, in := range b.inserts {
			if !yield(b.records[from:in.at]) || !yield(in.message) {
				return
			}
			from = in.at
		}
		yield(b.records[from:])
	}
}

func (b *batch) record(op byte, fields ...uint64) {
	b.records = appendNumbers(append(b.records, op), fields...)
}

func (b *batch) append(lane, seq uint64, m Message) {
	if len(b.last) > 0 && &b.last[0] == &m[0] {
		b.record(opRepeat, lane, seq)
		return
	}
	b.last = m
	b.record(opAppend, lane, seq, uint64(len(m)))
	if len(m) < copyLimit {
		b.records = append(b.records, m...)
		return
	}
	b.inserts = append(b.inserts, insert{len(b.records), m})
	b.inserted += len(m)
}

func (b *batch) put(key string, value []byte) {
	if value == nil {
		b.records = appendBytes(append(b.records, opDelete), key)
		return
	}
	b.records = appendBytes(appendBytes(append(b.records, opPut), key), value)
}

// record is a decoded record; which fields it has depends on op.
type record struct {
	op, lane, seq uint64
	size          int64
	message       Message
	key           string
	value         []byte
}

// decodeBatch calls apply with each record of a payload, in memory of its own, until apply returns
// false. It reports whether all records were well formed and applied.
func decodeBatch(payload []byte, apply func(*record) bool) bool {
	var r record
	for d := (decoder{rest: payload}); len(d.rest) > 0; {
		switch r.op = d.number(); r.op {
		case opAppend, opRepeat:
			r.lane, r.seq = d.number(), d.number()
			if r.op == opAppend {
				r.message = slices.Clone(d.bytes())
			}
			r.op, d.bad = opAppend, d.bad || !r.message.wellFormed()
		case opRemove, opTruncate:
			r.lane, r.seq, r.size = d.number(), d.number(), int64(d.number())
		case opReturn, opLend:
			r.lane, r.seq = d.number(), d.number()
		case opDrop:
			r.lane = d.number()
		case opPut:
			r.key, r.value = string(d.bytes()), append([]byte{}, d.bytes()...)
		case opDelete:
			r.key, r.value = string(d.bytes()), nil
		default:
			return false
		}
		if d.bad || !apply(&r) {
			return false
		}
	}
	return true
}

// apply redoes a record, and reports whether it fits the state.
func (s *Store) apply(r *record) bool {
	if r.op == opPut || r.op == opDelete {
		s.put(r.key, r.value)
		return true
	}
	switch lane := s.Lane(r.lane, true); r.op {
	case opAppend:
		if r.seq != lane.Next() {
			return false
		}
		lane.append(r.message)
	case opRemove:
		return lane.remove(r.seq, r.size)
	case opReturn, opLend:
		return lane.changeReturns(byte(r.op), r.seq)
	case opTruncate:
		return lane.truncate(r.seq, r.size)
	case opDrop:
		lane.drop()
	}
	return true
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendBytes[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// decoder reads what appendNumbers and appendBytes wrote. Past a fault it returns zeros.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest, d.bad = nil, true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// count reads the length of a list, which cannot have more items than there are bytes left.
func (d *decoder) count() int {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.rest, d.bad = nil, true
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.count()
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}
