package exchange

import "github.com/harelane/harelane/broker/internal/wire"

// fanout matches every binding.
type fanout[T comparable] struct {
	bindings set[T]
}

func (f *fanout[T]) Add(_ string, _ wire.Table, binding T) {
	f.bindings.add(binding)
}

func (f *fanout[T]) Remove(_ string, _ wire.Table, binding T) {
	f.bindings.remove(binding)
}

func (f *fanout[T]) Match(_ []byte, _ wire.RawTable, out []T) []T {
	return append(out, f.bindings.items...)
}
