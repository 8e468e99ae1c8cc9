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

// replay applies a batch's payload, and reports whether all of it made sense.
func (s *Store) replay(payload []byte) bool {
	d := decoder{rest: payload}
	var last Message
	for len(d.rest) > 0 && !d.bad {
		ok := true
		switch op := d.number(); op {
		case opAppend, opRepeat:
			lane, seq := s.Lane(d.number(), true), d.number()
			if op == opAppend {
				last = slices.Clone(d.bytes())
			}
			if ok = seq == lane.Next() && last.wellFormed(); ok {
				lane.append(last)
			}
		case opRemove:
			ok = s.Lane(d.number(), true).remove(d.number(), int64(d.number()))
		case opReturn:
			ok = s.Lane(d.number(), true).countReturn(d.number())
		case opTruncate:
			ok = s.Lane(d.number(), true).truncate(d.number(), int64(d.number()))
		case opDrop:
			s.Lane(d.number(), true).drop()
		case opPut:
			s.put(string(d.bytes()), append([]byte{}, d.bytes()...))
		case opDelete:
			s.put(string(d.bytes()), nil)
		default:
			ok = false
		}
		d.bad = d.bad || !ok
	}
	return !d.bad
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
