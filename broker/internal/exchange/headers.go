package exchange

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/wire"
)

// headers matches a message's headers against each binding's arguments.
//
// Every distinct argument is one condition, shared by the bindings that have
// it. Match looks up the conditions that a message meets, and considers only
// the rules filed under those: an "any" rule is filed under all its conditions,
// and an "all" rule under the least crowded one.
type headers[T comparable] struct {
	fields map[string]*field[T]
	rules  map[T]*rule[T]
	always set[T] // "all" bindings with no conditions
}

type rule[T comparable] struct {
	binding    T
	conditions []*condition[T]
	needsAll   bool
}

func newHeaders[T comparable]() *headers[T] {
	return &headers[T]{fields: map[string]*field[T]{}, rules: map[T]*rule[T]{}}
}

func (h *headers[T]) Add(_ string, args wire.Table, binding T) {
	mode, _ := parseMatchMode(args) // CheckBinding has refused a bad one
	r := &rule[T]{binding: binding, needsAll: !mode.any}
	for name, value := range args {
		if name == matchArg || (strings.HasPrefix(name, "x-") && !mode.withX) {
			continue
		}
		if h.fields[name] == nil {
			h.fields[name] = newField[T](name)
		}
		r.conditions = append(r.conditions, h.fields[name].acquire(value))
	}
	h.rules[binding] = r

	switch {
	case mode.any:
		for _, c := range r.conditions {
			c.rules.add(r)
		}
	case len(r.conditions) == 0:
		h.always.add(binding)
	default:
		rarest := slices.MinFunc(r.conditions, func(a, b *condition[T]) int { return a.users - b.users })
		rarest.rules.add(r)
	}
}

func (h *headers[T]) Remove(_ string, _ wire.Table, binding T) {
	r := h.rules[binding]
	if r == nil {
		return
	}
	delete(h.rules, binding)
	h.always.remove(binding)
	for _, c := range r.conditions {
		c.rules.remove(r)
		c.release()
		if c.field.unused() {
			delete(h.fields, c.field.name)
		}
	}
}

func (h *headers[T]) Match(_ []byte, table wire.RawTable, out []T) []T {
	// These stay on the stack unless bindings name many of the headers.
	seen := map[*field[T]]*condition[T]{} // with the condition that the value meets, if any
	met := make([]*condition[T], 0, 32)
	for name, value := range table.All {
		f := h.fields[string(name)]
		if _, repeated := seen[f]; f == nil || repeated {
			continue
		}
		c := f.metBy(value)
		seen[f] = c
		if f.present != nil {
			met = append(met, f.present)
		}
		if c != nil {
			met = append(met, c)
		}
	}

	out = append(out, h.always.items...)
	for _, c := range met {
		for _, r := range c.rules.items {
			if !r.needsAll || r.allMet(seen) {
				out = append(out, r.binding)
			}
		}
	}
	return out
}

func (r *rule[T]) allMet(seen map[*field[T]]*condition[T]) bool {
	for _, c := range r.conditions {
		if byValue, present := seen[c.field]; !present || c != byValue && c != c.field.present {
			return false
		}
	}
	return true
}

const matchArg = "x-match"

type matchMode struct {
	any   bool // one condition suffices
	withX bool // arguments named "x-…" are conditions too
}

var matchModes = map[string]matchMode{
	"all":        {},
	"any":        {any: true},
	"all-with-x": {withX: true},
	"any-with-x": {any: true, withX: true},
}

//nolint:staticcheck // The errors are capitalised because they are RabbitMQ's.
func parseMatchMode(args wire.Table) (matchMode, error) {
	value, given := args[matchArg]
	if !given {
		return matchMode{}, nil
	}
	name, isText := value.(string)
	if !isText {
		return matchMode{}, fmt.Errorf("Invalid x-match field type %T (value %v); expected longstr", value, value)
	}
	mode, known := matchModes[name]
	if !known {
		return matchMode{}, fmt.Errorf("Invalid x-match field value <<%q>>; expected all, any, all-with-x, or any-with-x", name)
	}
	return mode, nil
}
