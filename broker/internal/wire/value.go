package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// Decimal is Value divided by ten to the power of Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// The type tags are RabbitMQ's, which depart from the specification's.
const (
	tagBool      = 't'
	tagInt8      = 'b'
	tagUint8     = 'B'
	tagInt16     = 's'
	tagUint16    = 'u'
	tagInt32     = 'I'
	tagUint32    = 'i'
	tagInt64     = 'l'
	tagInt64Spec = 'L' // py-amqp writes it; read, and never written
	tagFloat32   = 'f'
	tagFloat64   = 'd'
	tagDecimal   = 'D'
	tagString    = 'S'
	tagArray     = 'A'
	tagTime      = 'T'
	tagTable     = 'F'
	tagVoid      = 'V'
	tagBytes     = 'x'
)

// prefixedHead is the size of a tag and the length that follows it.
const prefixedHead = 5

// cutValue splits a tagged value off the front of b.
func cutValue(b []byte) (value, rest []byte, err error) {
	if len(b) == 0 {
		return nil, nil, errTruncatedTable
	}
	var size uint64
	switch b[0] {
	case tagVoid:
	case tagBool, tagInt8, tagUint8:
		size = 1
	case tagInt16, tagUint16:
		size = 2
	case tagInt32, tagUint32, tagFloat32:
		size = 4
	case tagDecimal:
		size = 5
	case tagInt64, tagInt64Spec, tagFloat64, tagTime:
		size = 8
	case tagString, tagBytes, tagArray, tagTable:
		if len(b) < prefixedHead {
			return nil, nil, errTruncatedTable
		}
		size = 4 + uint64(binary.BigEndian.Uint32(b[1:]))
	default:
		return nil, nil, fmt.Errorf("field table has a value of unknown type %q", b[0])
	}
	if size >= uint64(len(b)) {
		return nil, nil, errTruncatedTable
	}
	return b[:1+size], b[1+size:], nil
}

func appendValue(dst []byte, value any) []byte {
	switch v := value.(type) {
	case Table:
		return closeNested(v.appendEntries(openNested(dst, tagTable)), len(dst))
	case map[string]any:
		return appendValue(dst, Table(v))
	case []any:
		return appendArray(dst, v)
	case []string:
		return appendArray(dst, v)
	}
	dst, ok := appendScalar(dst, value)
	if !ok {
		panic(fmt.Sprintf("wire: a field table cannot hold a %T", value))
	}
	return dst
}

func appendArray[T any](dst []byte, items []T) []byte {
	start := len(dst)
	dst = openNested(dst, tagArray)
	for _, item := range items {
		dst = appendValue(dst, item)
	}
	return closeNested(dst, start)
}

func openNested(dst []byte, tag byte) []byte {
	return append(dst, tag, 0, 0, 0, 0)
}

// closeNested fills in the length of the value that was opened at start.
func closeNested(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-prefixedHead))
	return dst
}

func appendScalar(dst []byte, value any) ([]byte, bool) {
	order := binary.BigEndian
	switch v := value.(type) {
	case nil:
		return append(dst, tagVoid), true
	case bool:
		return append(dst, tagBool, bit(v, 0)), true
	case int8:
		return append(dst, tagInt8, byte(v)), true
	case uint8:
		return append(dst, tagUint8, v), true
	case int16:
		return order.AppendUint16(append(dst, tagInt16), uint16(v)), true
	case uint16:
		return order.AppendUint16(append(dst, tagUint16), v), true
	case int32:
		return order.AppendUint32(append(dst, tagInt32), uint32(v)), true
	case uint32:
		return order.AppendUint32(append(dst, tagUint32), v), true
	case int64:
		return order.AppendUint64(append(dst, tagInt64), uint64(v)), true
	case int:
		return order.AppendUint64(append(dst, tagInt64), uint64(v)), true
	case float32:
		return order.AppendUint32(append(dst, tagFloat32), math.Float32bits(v)), true
	case float64:
		return order.AppendUint64(append(dst, tagFloat64), math.Float64bits(v)), true
	case Decimal:
		return order.AppendUint32(append(dst, tagDecimal, v.Scale), uint32(v.Value)), true
	case time.Time:
		return order.AppendUint64(append(dst, tagTime), uint64(v.Unix())), true
	case string:
		return appendLong(append(dst, tagString), v), true
	case []byte:
		return appendLong(append(dst, tagBytes), v), true
	case RawTable:
		return appendLong(append(dst, tagTable), v), true
	default:
		return dst, false
	}
}

func bit(set bool, position int) byte {
	if set {
		return 1 << position
	}
	return 0
}

// checkValue reports what would make appendValue panic.
func checkValue(value any, depth int) error {
	if depth > maxTableDepth {
		return errDeepTable
	}
	switch v := value.(type) {
	case map[string]any:
		return checkValue(Table(v), depth)
	case Table:
		for key, item := range v {
			if len(key) > MaxShortText {
				return fmt.Errorf("table key %.32q… is longer than %d bytes", key, MaxShortText)
			}
			if err := checkValue(item, depth+1); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range v {
			if err := checkValue(item, depth+1); err != nil {
				return err
			}
		}
	case []string:
	default:
		if _, ok := appendScalar(nil, value); !ok {
			return fmt.Errorf("a field table cannot hold a %T", value)
		}
	}
	return nil
}

// Int returns the value of an integer of any width.
func Int(v any) (int64, bool) {
	switch n := v.(type) {
	case int8:
		return int64(n), true
	case uint8:
		return int64(n), true
	case int16:
		return int64(n), true
	case uint16:
		return int64(n), true
	case int32:
		return int64(n), true
	case uint32:
		return int64(n), true
	case int64:
		return n, true
	case int:
		return int64(n), true
	default:
		return 0, false
	}
}

// Equal reports whether two field values are the same. Integers compare by
// value whatever their width, and so do floats.
func Equal(a, b any) bool {
	if x, ok := Int(a); ok {
		y, ok := Int(b)
		return ok && x == y
	}
	if f, ok := b.(float32); ok {
		b = float64(f)
	}
	switch x := a.(type) {
	case float32:
		return Equal(float64(x), b)
	case float64:
		y, ok := b.(float64)
		return ok && (x == y || math.IsNaN(x) && math.IsNaN(y))
	case time.Time:
		y, ok := b.(time.Time)
		return ok && x.Unix() == y.Unix()
	case []byte:
		y, ok := b.([]byte)
		return ok && bytes.Equal(x, y)
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, Equal)
	case Table:
		y, ok := b.(Table)
		return ok && maps.EqualFunc(x, y, Equal)
	case nil, bool, string, Decimal:
		return a == b
	default:
		return false
	}
}
