package wire

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"
)

var (
	errTruncated = errors.New("it ends in the middle of a field")
	errNotUTF8   = errors.New("it has a name that is not UTF-8")
	errTrailing  = errors.New("it has bytes after its last field")
)

// decoder reads fields in order. Its first error sticks, and reads after an
// error give zero values, so callers check once, in finish.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.rest = nil
}

func (d *decoder) finish() error {
	if len(d.rest) > 0 {
		return errTrailing
	}
	return d.err
}

func (d *decoder) take(n uint32) []byte {
	if uint64(n) > uint64(len(d.rest)) {
		d.fail(errTruncated)
		return nil
	}
	field := d.rest[:n:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) uint8() uint8 {
	if b := d.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (d *decoder) uint16() uint16 {
	if b := d.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (d *decoder) uint32() uint32 {
	if b := d.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (d *decoder) uint64() uint64 {
	if b := d.take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (d *decoder) short() []byte { return d.take(uint32(d.uint8())) }

// text reads a short string that names something, and so must be UTF-8.
func (d *decoder) text() string {
	b := d.short()
	if !utf8.Valid(b) {
		d.fail(errNotUTF8)
	}
	return string(b)
}

func (d *decoder) long() []byte { return d.take(d.uint32()) }

func (d *decoder) table() RawTable {
	table := RawTable(d.long())
	if err := table.Validate(); err != nil {
		d.fail(err)
		return nil
	}
	return table
}
