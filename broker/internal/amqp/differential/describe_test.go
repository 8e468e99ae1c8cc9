//go:build peers

package differential

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/harelane/harelane/broker/internal/wire"
)

// describe gives a method with those of its fields that are set.
func describe(method wire.Method) string {
	return method.ID().String() + describeFields(reflect.ValueOf(method).Elem())
}

func describeProperties(p wire.Properties) string {
	return describeFields(reflect.ValueOf(p))
}

func describeFields(fields reflect.Value) string {
	var parts []string
	for field, value := range fields.Fields() {
		if value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0 {
			continue
		}
		switch v := value.Interface().(type) {
		case wire.RawTable:
			parts = append(parts, field.Name+"="+describeValue(v.Decode()))
		case []byte, string:
			parts = append(parts, fmt.Sprintf("%s=%#q", field.Name, v))
		default:
			parts = append(parts, fmt.Sprintf("%s=%v", field.Name, v))
		}
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// describeValue shows a field value with its type, and hides the time of day.
func describeValue(value any) string {
	var parts []string
	switch v := value.(type) {
	case wire.Table:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, key+":"+describeValue(v[key]))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, describeValue(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case time.Time:
		return "time"
	case string:
		return "`" + v + "`"
	default:
		return fmt.Sprintf("%T(%v)", v, v)
	}
}
