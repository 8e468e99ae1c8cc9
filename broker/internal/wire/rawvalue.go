package wire

import "encoding/binary"

// RawValue is one encoded field value, with its type tag.
type RawValue []byte

// All yields each entry of a validated table, repeated keys included, as views
// into the table.
func (t RawTable) All(yield func(key []byte, value RawValue) bool) {
	for key, value := range t.entries {
		if !yield(key, value) {
			return
		}
	}
}

// Text returns a view of a string or byte-array value.
func (v RawValue) Text() ([]byte, bool) {
	if v[0] != tagString && v[0] != tagBytes {
		return nil, false
	}
	return v[prefixedHead:], true
}

// Int returns the value of an integer of any width, without allocating.
func (v RawValue) Int() (int64, bool) {
	switch v[0] {
	case tagInt8:
		return int64(int8(v[1])), true
	case tagUint8:
		return int64(v[1]), true
	case tagInt16:
		return int64(int16(binary.BigEndian.Uint16(v[1:]))), true
	case tagUint16:
		return int64(binary.BigEndian.Uint16(v[1:])), true
	case tagInt32:
		return int64(int32(binary.BigEndian.Uint32(v[1:]))), true
	case tagUint32:
		return int64(binary.BigEndian.Uint32(v[1:])), true
	case tagInt64, tagInt64Spec:
		return int64(binary.BigEndian.Uint64(v[1:])), true
	default:
		return 0, false
	}
}

// Decode returns a copy of the value, as Table holds it.
func (v RawValue) Decode() any {
	return decodeValue(v)
}
