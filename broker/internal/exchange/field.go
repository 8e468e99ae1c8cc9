package exchange

import (
	"cmp"
	"slices"

	"github.com/harelane/harelane/broker/internal/wire"
)

// A field holds the conditions that a headers exchange's bindings place on one
// header name.
type field[T comparable] struct {
	name    string
	present *condition[T] // a void argument asks only that the header be there
	texts   map[string]*condition[T]
	ints    map[int64]*condition[T]
	others  []*condition[T] // booleans, floats, tables: too rare to index
}

// A condition is a value that bindings require of a field.
type condition[T comparable] struct {
	field *field[T]
	value any
	users int           // rules that have this condition
	rules set[*rule[T]] // those of them that are filed under it
}

func newField[T comparable](name string) *field[T] {
	return &field[T]{name: name, texts: map[string]*condition[T]{}, ints: map[int64]*condition[T]{}}
}

// metBy returns the condition that asks for this value, if there is one.
func (f *field[T]) metBy(value wire.RawValue) *condition[T] {
	if text, ok := value.Text(); ok {
		return f.texts[string(text)]
	}
	if n, ok := value.Int(); ok {
		return f.ints[n]
	}
	if len(f.others) == 0 {
		return nil
	}
	return f.other(value.Decode())
}

func (f *field[T]) other(value any) *condition[T] {
	for _, c := range f.others {
		if wire.Equal(c.value, value) {
			return c
		}
	}
	return nil
}

// acquire returns the condition for a value, creating it for its first user.
func (f *field[T]) acquire(value any) *condition[T] {
	if b, ok := value.([]byte); ok {
		value = string(b)
	} else if n, ok := wire.Int(value); ok {
		value = n
	}
	fresh := &condition[T]{field: f, value: value}
	var c *condition[T]
	switch v := value.(type) {
	case nil:
		f.present = cmp.Or(f.present, fresh)
		c = f.present
	case string:
		c = cmp.Or(f.texts[v], fresh)
		f.texts[v] = c
	case int64:
		c = cmp.Or(f.ints[v], fresh)
		f.ints[v] = c
	default:
		if c = f.other(v); c == nil {
			c = fresh
			f.others = append(f.others, c)
		}
	}
	c.users++
	return c
}

// release undoes one acquire.
func (c *condition[T]) release() {
	c.users--
	if c.users > 0 {
		return
	}
	f := c.field
	switch v := c.value.(type) {
	case nil:
		f.present = nil
	case string:
		delete(f.texts, v)
	case int64:
		delete(f.ints, v)
	default:
		f.others = slices.DeleteFunc(f.others, func(other *condition[T]) bool { return other == c })
	}
}

func (f *field[T]) unused() bool {
	return f.present == nil && len(f.texts)+len(f.ints)+len(f.others) == 0
}
