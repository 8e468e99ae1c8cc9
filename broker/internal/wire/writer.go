package wire

import (
	"encoding/binary"
	"time"
)

// TableWriter encodes a table entry by entry, for paths that cannot afford a Table. Outside an
// Array, each value follows a Key. The zero value is empty.
type TableWriter struct{ buf []byte }

// Reset starts another table in the same memory.
func (w *TableWriter) Reset() { w.buf = w.buf[:0] }

// Written is the table so far, valid until Reset.
func (w *TableWriter) Written() RawTable { return w.buf }

// Key begins an entry.
func (w *TableWriter) Key(key string) *TableWriter {
	w.buf = appendShort(w.buf, key)
	return w
}

// Copy writes a whole entry of another table.
func (w *TableWriter) Copy(key []byte, value RawValue) {
	w.buf = append(appendShort(w.buf, key), value...)
}

// Raw writes a value that is encoded already.
func (w *TableWriter) Raw(value RawValue) { w.buf = append(w.buf, value...) }

// Text writes a string.
func (w *TableWriter) Text(text []byte) { w.buf = appendLong(append(w.buf, tagString), text) }

// Int writes a 64-bit integer.
func (w *TableWriter) Int(n int64) {
	w.buf = binary.BigEndian.AppendUint64(append(w.buf, tagInt64), uint64(n))
}

// Time writes a timestamp, in whole seconds.
func (w *TableWriter) Time(t time.Time) {
	w.buf = binary.BigEndian.AppendUint64(append(w.buf, tagTime), uint64(t.Unix()))
}

// Table nests the entries that fill writes.
func (w *TableWriter) Table(fill func()) { w.nest(tagTable, fill) }

// Array nests the values that fill writes.
func (w *TableWriter) Array(fill func()) { w.nest(tagArray, fill) }

func (w *TableWriter) nest(tag byte, fill func()) {
	start := len(w.buf)
	w.buf = openNested(w.buf, tag)
	fill()
	w.buf = closeNested(w.buf, start)
}
