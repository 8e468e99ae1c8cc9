package manage

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harelane/harelane/broker/internal/wire"
	"github.com/harelane/harelane/pkg/batch"
	"github.com/harelane/harelane/pkg/service"
)

// object is a JSON object on its way out.
type object map[string]any

func writeJSON(w http.ResponseWriter, status int, body any) error {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(body)
}

// readJSON decodes a document as an editor may have saved it. An empty one
// leaves into as it is.
func readJSON(r io.Reader, into any) error {
	data, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return fmt.Errorf("%w: %w", badRequest("the JSON could not be read to its end"), err)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	err = json.Unmarshal(data, into)
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badRequest("%v", batch.CheckJSON(data, 1))
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return badRequest("expected a JSON object, not a JSON %s", mismatch.Value)
		}
		return badRequest("field %q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return badRequest("%v", err)
	}
	return nil
}

// checkName refuses a name that AMQP could not use as it is.
func checkName(kind, name string) error {
	if name == "" {
		return badRequest("the %s needs a name", kind)
	}
	if strings.ContainsAny(name, "\r\n") {
		return badRequest("the %s name %q holds a line break", kind, name)
	}
	return checkShort("the "+kind+" name", name)
}

// checkShort refuses a name that AMQP could not carry.
func checkShort(what, text string) error {
	if len(text) > wire.MaxShortText {
		return badRequest("%s is %d bytes long; the limit is %d", what, len(text), wire.MaxShortText)
	}
	if !utf8.ValidString(text) {
		return badRequest("%s %q is not UTF-8", what, text)
	}
	return nil
}

// orNull makes an absent name null.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// boolean also reads "true" and "false" in quotes, as older tools send them.
type boolean bool

func (b *boolean) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	value, err := strconv.ParseBool(strings.Trim(string(data), `"`))
	if err != nil {
		return fmt.Errorf("%.40s is neither true nor false", data)
	}
	*b = boolean(value)
	return nil
}

func (b *boolean) isTrue() bool { return b != nil && bool(*b) }

// integer also reads a number in quotes.
type integer int64

func (n *integer) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	value, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64)
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number", data)
	}
	*n = integer(value)
	return nil
}

// tagList reads an array or a comma list, and writes an array.
type tagList []string

func (t *tagList) UnmarshalJSON(data []byte) error {
	var list []string
	if json.Unmarshal(data, &list) != nil {
		list = []string{""}
		if json.Unmarshal(data, &list[0]) != nil {
			return errors.New("tags must be an array of strings, or one string with commas")
		}
	}
	*t = append(tagList{}, service.SplitList(strings.Join(list, ","))...)
	return nil
}

func (t tagList) MarshalJSON() ([]byte, error) {
	return json.Marshal(append([]string{}, t...))
}

// table is an AMQP field table in JSON. Whole numbers stay integers, or a later
// declaration over AMQP would not be equivalent.
type table wire.Table

func (t *table) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	if list, ok := value.([]any); value == nil || ok && len(list) == 0 {
		return nil // RabbitMQ writes an empty table as []
	}
	fields, ok := fromJSON(value).(wire.Table)
	if !ok {
		return errors.New("arguments, headers and definitions must be JSON objects")
	}
	*t = table(fields)
	return fields.Validate()
}

func (t table) MarshalJSON() ([]byte, error) {
	return json.Marshal(tableObject(wire.Table(t)))
}

func fromJSON(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		f, _ := v.Float64()
		return f
	case []any:
		for i := range v {
			v[i] = fromJSON(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = fromJSON(v[key])
		}
		return wire.Table(v)
	}
	return value
}

func tableObject(t wire.Table) object {
	o := make(object, len(t))
	for key, value := range t {
		o[key] = toJSON(value)
	}
	return o
}

func toJSON(value any) any {
	switch v := value.(type) {
	case wire.Table:
		return tableObject(v)
	case []any:
		list := make([]any, len(v))
		for i := range v {
			list[i] = toJSON(v[i])
		}
		return list
	case time.Time:
		return v.Unix()
	case wire.Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	case float32:
		return finite(value, float64(v))
	case float64:
		return finite(value, v)
	case []byte:
		return toJSON(string(v))
	case string:
		if !utf8.ValidString(v) {
			return "Not UTF-8, base64 is: " + base64.StdEncoding.EncodeToString([]byte(v))
		}
	}
	return value
}

// finite spells out the floats for which JSON has no number.
func finite(value any, f float64) any {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Sprint(f)
	}
	return value
}
