package vhost

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/harelane/harelane/broker/internal/wire"
)

// QueueInfo is a queue at one moment. Dead letters that wait for room count as unacknowledged.
type QueueInfo struct {
	QueueSpec
	ID                        uint64
	VHost, Type, Owner        string
	Policy, OperatorPolicy    string
	Effective                 wire.Table // what its policies set
	Damage                    string
	Ready, Unacked, Consumers int
	ReadyBytes, UnackedBytes  int64
	DeliveryLimit             int64     // -1 for none
	Oldest                    time.Time // of the ready messages; zero if there is none
	LastUsed                  time.Time
	Counters
}

func (q *liveQueue) held() int { return q.unacked + q.deadLettersHeld() }

func (q *liveQueue) info() QueueInfo {
	info := QueueInfo{
		QueueSpec: q.QueueSpec, ID: q.id, VHost: q.vhost.name, Type: q.kind(),
		Policy: q.policy, OperatorPolicy: q.operatorPolicy, Effective: q.effective,
		Ready: q.messages.Ready(), Unacked: q.held(), Consumers: q.consumers.len(),
		ReadyBytes: q.messages.ReadyBytes(), UnackedBytes: q.unackedBytes, DeliveryLimit: q.rules.DeliveryLimit,
		LastUsed: time.UnixMilli(max(q.lastUsed, q.lastBusy)), Counters: q.counters,
	}
	if q.owner != nil {
		info.Owner = q.owner.peer.Name
	}
	if q.damage != nil {
		info.Damage = q.damage.Error()
	}
	for p := range q.messages.Heads() {
		if at := time.UnixMilli(p.Time()); info.Oldest.IsZero() || at.Before(info.Oldest) {
			info.Oldest = at
		}
	}
	return info
}

// QueueNames lists the queues' names in order. The slice must not be changed.
func (v *VHost) QueueNames() []string {
	v.node.lock()
	defer v.node.unlock()
	return v.sortedQueues()
}

func (v *VHost) sortedQueues() []string {
	if v.sorted == nil {
		v.sorted = slices.Sorted(maps.Keys(v.queues))
	}
	return v.sorted
}

// Queue describes one queue.
func (v *VHost) Queue(name string) (QueueInfo, bool) {
	v.node.lock()
	defer v.node.unlock()
	if q, ok := v.queues[name]; ok {
		return q.info(), true
	}
	return QueueInfo{}, false
}

// Queues describes every queue, by name.
func (v *VHost) Queues() []QueueInfo {
	names := v.QueueNames()
	infos := make([]QueueInfo, 0, len(names))
	for chunk := range slices.Chunk(names, 256) { // Messages flow in between.
		v.node.lock()
		for _, name := range chunk {
			if q, ok := v.queues[name]; ok {
				infos = append(infos, q.info())
			}
		}
		v.node.unlock()
	}
	return infos
}

// ExchangeInfo is an exchange at one moment. In and Out count messages.
type ExchangeInfo struct {
	ExchangeSpec
	VHost, Policy string
	In, Out       uint64
}

func (x *liveExchange) info() ExchangeInfo {
	return ExchangeInfo{x.ExchangeSpec, x.vhost.name, x.policy, x.in, x.out}
}

// Exchange describes one exchange. The default one has the empty name.
func (v *VHost) Exchange(name string) (ExchangeInfo, bool) {
	v.node.lock()
	defer v.node.unlock()
	if x, ok := v.exchanges[name]; ok {
		return x.info(), true
	}
	return ExchangeInfo{}, false
}

// Exchanges describes every exchange, by name.
func (v *VHost) Exchanges() []ExchangeInfo {
	v.node.lock()
	infos := make([]ExchangeInfo, 0, len(v.exchanges))
	for _, x := range v.exchanges {
		infos = append(infos, x.info())
	}
	v.node.unlock()
	slices.SortFunc(infos, func(a, b ExchangeInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos
}

// Bindings lists every binding but the default exchange's implicit ones.
func (v *VHost) Bindings() []Binding {
	return v.listBindings(func() (found []*liveBinding) {
		for _, x := range v.exchanges {
			found = slices.AppendSeq(found, maps.Values(x.bindings))
		}
		return found
	})
}

// BindingsFrom lists the bindings whose source is the exchange.
func (v *VHost) BindingsFrom(exchange string) []Binding {
	return v.listBindings(func() []*liveBinding {
		if x, ok := v.exchanges[exchange]; ok {
			return slices.Collect(maps.Values(x.bindings))
		}
		return nil
	})
}

// BindingsTo lists the bindings that lead to a queue or an exchange.
func (v *VHost) BindingsTo(name string, isExchange bool) []Binding {
	return v.listBindings(func() []*liveBinding {
		if x, ok := v.exchanges[name]; ok && isExchange {
			return slices.Collect(maps.Keys(x.inbound))
		}
		if q, ok := v.queues[name]; ok && !isExchange {
			return slices.Collect(maps.Keys(q.inbound))
		}
		return nil
	})
}

func (v *VHost) listBindings(collect func() []*liveBinding) []Binding {
	v.node.lock()
	found := collect()
	v.node.unlock()
	slices.SortFunc(found, func(a, b *liveBinding) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination),
			cmp.Compare(a.Key, b.Key), cmp.Compare(a.id.args, b.id.args))
	})
	bindings := make([]Binding, len(found))
	for i, b := range found {
		bindings[i] = b.Binding
	}
	return bindings
}
