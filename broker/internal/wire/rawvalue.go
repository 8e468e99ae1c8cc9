package wire

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"
)

// RawValue is one value of a validated table, encoded, with its type tag. Nil
// stands for a missing one, which reads as void.
type RawValue []byte

func (v RawValue) tag() byte {
	if len(v) == 0 {
		return tagVoid
	}
	return v[0]
}

// IsString reports whether the value is a string, and not a byte array.
func (v RawValue) IsString() bool { return v.tag() == tagString }

// Text returns a view of a string or byte-array value.
func (v RawValue) Text() ([]byte, bool) {
	if tag := v.tag(); tag != tagString && tag != tagBytes {
		return nil, false
	}
	return v[prefixedHead:], true
}

// Table returns a view of a nested table. Any other value gives an empty one.
func (v RawValue) Table() RawTable {
	if v.tag() != tagTable {
		return nil
	}
	return RawTable(v[prefixedHead:])
}

// Items yields views of an array's values. Any other value has none.
func (v RawValue) Items(yield func(RawValue) bool) {
	if v.tag() != tagArray {
		return
	}
	for items := []byte(v[prefixedHead:]); len(items) > 0; {
		item, rest, err := cutValue(items)
		if err != nil || !yield(item) {
			return
		}
		items = rest
	}
}

// Int returns the value of an integer of any width, without allocating.
func (v RawValue) Int() (int64, bool) {
	switch v.tag() {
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
	if v.tag() == tagVoid {
		return nil
	}
	b := []byte(v[1:])
	switch v.tag() {
	case tagBool:
		return b[0] != 0
	case tagInt8:
		return int8(b[0])
	case tagUint8:
		return b[0]
	case tagInt16:
		return int16(binary.BigEndian.Uint16(b))
	case tagUint16:
		return binary.BigEndian.Uint16(b)
	case tagInt32:
		return int32(binary.BigEndian.Uint32(b))
	case tagUint32:
		return binary.BigEndian.Uint32(b)
	case tagInt64, tagInt64Spec:
		return int64(binary.BigEndian.Uint64(b))
	case tagFloat32:
		return math.Float32frombits(binary.BigEndian.Uint32(b))
	case tagFloat64:
		return math.Float64frombits(binary.BigEndian.Uint64(b))
	case tagDecimal:
		return Decimal{Scale: b[0], Value: int32(binary.BigEndian.Uint32(b[1:]))}
	case tagTime:
		return time.Unix(int64(binary.BigEndian.Uint64(b)), 0).UTC()
	case tagString:
		return string(b[4:])
	case tagBytes:
		return bytes.Clone(b[4:])
	case tagTable:
		return v.Table().Decode()
	case tagArray:
		items := []any{}
		for item := range v.Items {
			items = append(items, item.Decode())
		}
		return items
	default:
		return nil
	}
}
