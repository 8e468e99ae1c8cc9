package exchange

import "github.com/harelane/harelane/broker/internal/wire"

// direct matches the bindings whose key equals the routing key.
type direct[T comparable] map[string]*set[T]

func (d direct[T]) Add(key string, _ wire.Table, binding T) {
	if d[key] == nil {
		d[key] = &set[T]{}
	}
	d[key].add(binding)
}

func (d direct[T]) Remove(key string, _ wire.Table, binding T) {
	bindings := d[key]
	if bindings == nil {
		return
	}
	bindings.remove(binding)
	if len(bindings.items) == 0 {
		delete(d, key)
	}
}

func (d direct[T]) Match(key []byte, _ wire.RawTable, out []T) []T {
	if bindings := d[string(key)]; bindings != nil {
		return append(out, bindings.items...)
	}
	return out
}
