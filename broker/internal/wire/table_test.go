package wire

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func everyType() Table {
	return Table{
		"bool": true, "int8": int8(-1), "uint8": uint8(200), "int16": int16(-2), "uint16": uint16(60000),
		"int32": int32(-3), "uint32": uint32(1 << 31), "int64": int64(math.MinInt64),
		"float32": float32(1.5), "float64": 2.5, "decimal": Decimal{2, -314}, "string": "é",
		"array": []any{int32(1), "two", []any{}, Table{"k": nil}}, "time": time.Unix(1700000000, 0).UTC(),
		"table": Table{"": false}, "void": nil, "bytes": []byte{0, 1},
	}
}

func TestEveryValueTypeSurvivesEncoding(t *testing.T) {
	raw := everyType().Encode()
	if err := raw.Validate(); err != nil {
		t.Fatal(err)
	}
	if got := raw.Decode(); !reflect.DeepEqual(got, everyType()) {
		t.Fatalf("decoded %#v", got)
	}
	for key, want := range everyType() {
		if got, ok := raw.Get(key); !ok || !Equal(got, want) {
			t.Errorf("Get(%q) = %v, %v", key, got, ok)
		}
	}
}

func TestTagsAreRabbitMQs(t *testing.T) {
	got := Table{"b": []byte("z"), "a": int16(-2), "c": 1}.Encode()
	want := "\x01as\xff\xfe" + "\x01bx\x00\x00\x00\x01z" + "\x01cl\x00\x00\x00\x00\x00\x00\x00\x01"
	if string(got) != want {
		t.Fatalf("encoded %q, want %q", got, want)
	}
	if v, _ := RawTable("\x01nL\x00\x00\x00\x01\x00\x00\x00\x00").Get("n"); v != int64(1<<32) {
		t.Fatalf("L decoded as %#v", v)
	}
}

func TestBadTablesAreRefused(t *testing.T) {
	deep := Table{}
	for range maxTableDepth {
		deep = Table{"d": deep}
	}
	for name, raw := range map[string]RawTable{
		"cut key":       RawTable("\x05ab"),
		"no value":      RawTable("\x01a"),
		"cut value":     RawTable("\x01aI\x00\x00"),
		"lying length":  RawTable("\x01aS\xff\xff\xff\xffx"),
		"unknown tag":   RawTable("\x01a?"),
		"bad in array":  RawTable("\x01aA\x00\x00\x00\x01?"),
		"too deep":      deep.Encode(),
		"over the size": Table{"a": make([]byte, maxTableSize)}.Encode(),
	} {
		if raw.Validate() == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	for name, table := range map[string]Table{
		"long key":     {"a": Table{strings.Repeat("k", 256): 1}},
		"foreign type": {"a": []any{struct{}{}}},
		"too deep":     deep,
	} {
		if table.Validate() == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestWithKeepsOtherEntriesByteForByte(t *testing.T) {
	const kept = "\x01zL\x00\x00\x00\x00\x00\x00\x00\x07"
	raw := append(RawTable(kept), Table{"old": 1, "gone": 2}.Encode()...)
	got := raw.With(Table{"old": "new"}, "gone")
	if want := kept + string(Table{"old": "new"}.Encode()); string(got) != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestEqualComparesNumbersByValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.Int8().Draw(t, "a"), rapid.Int8().Draw(t, "b")
		if Equal(Table{"n": []any{a}}, Table{"n": []any{int64(b)}}) != (a == b) {
			t.Fatal("integers of two widths compared wrongly")
		}
	})
	if Equal("1", 1) || Equal(nil, false) || Equal([]byte("a"), []any{}) || !Equal(float32(0.5), 0.5) {
		t.Fatal("values of different types compared wrongly")
	}
}

func FuzzTable(f *testing.F) {
	f.Add([]byte(everyType().Encode()))
	f.Fuzz(func(t *testing.T, b []byte) {
		raw := RawTable(b)
		if raw.Validate() != nil {
			return
		}
		table := raw.Decode()
		again := table.Encode()
		if again.Validate() != nil || !Equal(again.Decode(), table) {
			t.Fatalf("%q changed in re-encoding to %q", raw, again)
		}
		if !bytes.Equal(raw.With(nil), raw) {
			t.Fatal("With changed a table that it was to copy")
		}
	})
}
