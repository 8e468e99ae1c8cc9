package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Limits on field tables.
const (
	maxTableSize  = 1 << 20
	maxTableDepth = 64
	MaxShortText  = 255 // a table's keys, and the protocol's names
)

// Table is a decoded field table. Its values are bool, int8, uint8, int16,
// uint16, int32, uint32, int64, float32, float64, Decimal, string, []any,
// time.Time, Table, nil or []byte.
type Table map[string]any

// RawTable is a table's encoded entries, without the length prefix:
//
//	key length (1) | key | type tag (1) | value | key length (1) | …
//
// Where a key repeats, its first entry counts.
type RawTable []byte

// Encode returns the entries sorted by key, so equal tables give equal bytes.
// Besides the types of Table it takes int, []string, map[string]any and
// RawTable. It panics on a table that Validate refuses for a key or a type.
func (t Table) Encode() RawTable {
	return t.appendEntries(nil)
}

func (t Table) appendEntries(dst []byte) []byte {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		if len(key) > MaxShortText {
			panic("wire: table key is too long")
		}
		dst = appendValue(appendShort(dst, key), t[key])
	}
	return dst
}

// Validate reports whether t can be encoded within the limits. It is for
// tables that did not come off the wire, such as those read from JSON.
func (t Table) Validate() error {
	if err := checkValue(t, 0); err != nil {
		return err
	}
	return t.Encode().Validate()
}

var (
	errTruncatedTable = errors.New("field table ends in the middle of an entry")
	errDeepTable      = fmt.Errorf("field table is nested more than %d deep", maxTableDepth)
)

// Validate reports whether t is well formed and within the limits.
func (t RawTable) Validate() error {
	if len(t) > maxTableSize {
		return fmt.Errorf("field table of %d bytes is larger than the limit of %d", len(t), maxTableSize)
	}
	return t.validate(1)
}

func (t RawTable) validate(depth int) error {
	for len(t) > 0 {
		_, value, rest, err := t.cut()
		if err != nil {
			return err
		}
		if err := validateNested(value, depth); err != nil {
			return err
		}
		t = rest
	}
	return nil
}

// validateNested looks inside a value whose own length is known to be right.
func validateNested(value []byte, depth int) error {
	tag := value[0]
	if tag != tagTable && tag != tagArray {
		return nil
	}
	if depth >= maxTableDepth {
		return errDeepTable
	}
	inner := value[prefixedHead:]
	if tag == tagTable {
		return RawTable(inner).validate(depth + 1)
	}
	for len(inner) > 0 {
		item, rest, err := cutValue(inner)
		if err != nil {
			return err
		}
		if err := validateNested(item, depth+1); err != nil {
			return err
		}
		inner = rest
	}
	return nil
}

// cut splits off the first entry. The value includes its tag.
func (t RawTable) cut() (key, value []byte, rest RawTable, err error) {
	if len(t) == 0 || len(t) <= int(t[0]) {
		return nil, nil, nil, errTruncatedTable
	}
	end := 1 + int(t[0])
	value, rest, err = cutValue(t[end:])
	return t[1:end], value, rest, err
}

// All yields each entry of a validated table, repeated keys included, as views
// into the table.
func (t RawTable) All(yield func(key []byte, value RawValue) bool) {
	for len(t) > 0 {
		key, value, rest, err := t.cut()
		if err != nil || !yield(key, value) {
			return
		}
		t = rest
	}
}

// Decode returns a copy of a validated table. It is never nil.
func (t RawTable) Decode() Table {
	table := Table{}
	for key, value := range t.All {
		if _, repeated := table[string(key)]; !repeated {
			table[string(key)] = value.Decode()
		}
	}
	return table
}

// Find returns a view of one value of a validated table, or nil.
func (t RawTable) Find(key string) RawValue {
	for name, value := range t.All {
		if string(name) == key {
			return value
		}
	}
	return nil
}

// Get decodes one value of a validated table. A miss allocates nothing.
func (t RawTable) Get(key string) (any, bool) {
	value := t.Find(key)
	return value.Decode(), value != nil
}

// Has reports whether the key is present.
func (t RawTable) Has(key string) bool { return t.Find(key) != nil }

// With returns a copy of t that has the entries of set, and lacks the keys in
// remove. The other entries keep their bytes and their order.
func (t RawTable) With(set Table, remove ...string) RawTable {
	out := make([]byte, 0, len(t)+32*len(set))
	for key, value := range t.All {
		_, replaced := set[string(key)]
		if !replaced && !slices.Contains(remove, string(key)) {
			out = append(appendShort(out, key), value...)
		}
	}
	return set.appendEntries(out)
}

// appendShort writes a short string, which the caller keeps to MaxShortText.
func appendShort[T ~string | ~[]byte](dst []byte, text T) []byte {
	text = text[:min(len(text), MaxShortText)]
	return append(append(dst, byte(len(text))), text...)
}

func appendLong[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
}
