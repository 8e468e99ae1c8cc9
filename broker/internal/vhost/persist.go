package vhost

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/wire"
)

// Topology is kept among the store's settings, each definition as an AMQP field table, which keeps
// names and arguments byte for byte. A key's prefix makes it sort after all that it depends on.
const (
	nodeKey        = "0-node"
	vhostPrefix    = "1-vhost/"
	policyPrefix   = "2-policy/"
	exchangePrefix = "3-exchange/"
	queuePrefix    = "4-queue/"
	bindingPrefix  = "5-binding/"
	settingPrefix  = "6-setting/"
)

// definition is a part of the topology that outlives a restart.
type definition interface {
	key() string
	fields() wire.Table
}

func (n *Node) save(d definition) {
	n.store.Put(d.key(), d.fields().Encode())
	n.syncLater()
}

func (n *Node) erase(d definition) {
	n.store.Put(d.key(), nil)
	n.syncLater()
}

func (v *VHost) key() string { return vhostPrefix + v.name }

func (v *VHost) fields() wire.Table {
	tags := make([]any, len(v.meta.Tags))
	for i, tag := range v.meta.Tags {
		tags[i] = tag
	}
	return wire.Table{"name": v.name, "description": v.meta.Description, "tags": tags, "queue_type": v.meta.DefaultQueueType}
}

func (p *livePolicy) key() string {
	return fmt.Sprintf("%s%q/%t/%s", policyPrefix, p.vhost.name, p.Operator, p.Name)
}

func (p *livePolicy) fields() wire.Table {
	return wire.Table{
		"vhost": p.vhost.name, "name": p.Name, "pattern": p.Pattern, "apply_to": p.ApplyTo,
		"priority": int64(p.Priority), "operator": p.Operator, "args": p.Definition,
	}
}

func (x *liveExchange) key() string {
	return fmt.Sprintf("%s%q/%s", exchangePrefix, x.vhost.name, x.Name)
}

func (x *liveExchange) fields() wire.Table {
	return wire.Table{
		"vhost": x.vhost.name, "name": x.Name, "kind": x.Kind, "auto_delete": x.AutoDelete, "internal": x.Internal, "args": x.Args,
	}
}

func (q *liveQueue) key() string { return fmt.Sprintf("%s%d", queuePrefix, q.id) }

func (q *liveQueue) fields() wire.Table {
	return wire.Table{
		"vhost": q.vhost.name, "name": q.Name, "id": int64(q.id), "salt": int64(q.salt),
		"quorum": q.quorum, "auto_delete": q.AutoDelete, "args": q.Args,
	}
}

func (b *liveBinding) key() string {
	return fmt.Sprintf("%s%q/%q/%t/%q/%q/%s", bindingPrefix, b.source.vhost.name, b.Source, b.ToExchange, b.Destination, b.Key, b.id.args)
}

func (b *liveBinding) fields() wire.Table {
	return wire.Table{
		"vhost": b.source.vhost.name, "source": b.Source, "destination": b.Destination,
		"to_exchange": b.ToExchange, "key": b.Key, "args": b.Args,
	}
}

func field[T any](t wire.Table, key string) T {
	value, _ := t[key].(T)
	return value
}

// restore rebuilds the topology, and gives each queue its lanes.
func (n *Node) restore() error {
	saved := maps.Collect(n.store.Settings())
	if saved[nodeKey] == nil {
		n.store.Put(nodeKey, []byte{})
		n.save(n.addVHost("/"))
	}
	for _, key := range slices.Sorted(maps.Keys(saved)) {
		if key == nodeKey || strings.HasPrefix(key, settingPrefix) {
			continue
		}
		if err := n.restoreOne(key[:strings.IndexByte(key, '/')+1], wire.RawTable(saved[key]).Decode()); err != nil {
			return fmt.Errorf("the data folder's definition %q cannot be restored: %w", key, err)
		}
	}
	byID := map[uint64]*liveQueue{}
	for q := range n.allQueues {
		byID[q.id] = q
	}
	for id, lane := range n.store.Lanes() {
		if q := byID[id>>8]; q != nil {
			q.messages.AddLane(uint8(id), lane)
		} else if id != dedupLane { // Its queue was deleted, and still winding up.
			lane.Drop()
		}
		n.lastQueueID = max(n.lastQueueID, id>>8)
	}
	return nil
}

func (n *Node) restoreOne(prefix string, t wire.Table) error {
	name, args := field[string](t, "name"), field[wire.Table](t, "args")
	if prefix == vhostPrefix {
		v := n.addVHost(name)
		v.meta = Metadata{Description: field[string](t, "description"), DefaultQueueType: field[string](t, "queue_type")}
		for _, tag := range field[[]any](t, "tags") {
			v.meta.Tags = append(v.meta.Tags, fmt.Sprint(tag))
		}
		return nil
	}
	v, ok := n.vhosts[field[string](t, "vhost")]
	if !ok {
		v = n.addVHost(field[string](t, "vhost")) // Only a salvaged folder lacks it.
		n.save(v)
	}
	switch prefix {
	case policyPrefix:
		p, err := compilePolicy(Policy{
			Name: name, Pattern: field[string](t, "pattern"), ApplyTo: field[string](t, "apply_to"),
			Priority: int(field[int64](t, "priority")), Operator: field[bool](t, "operator"), Definition: args,
		})
		if err != nil {
			return err
		}
		v.addPolicy(p)
	case exchangePrefix:
		v.addExchange(ExchangeSpec{
			Name: name, Kind: field[string](t, "kind"), Durable: true,
			AutoDelete: field[bool](t, "auto_delete"), Internal: field[bool](t, "internal"), Args: args,
		})
	case queuePrefix:
		spec := QueueSpec{Name: name, Durable: true, AutoDelete: field[bool](t, "auto_delete"), Args: args}
		q := v.addQueue(spec, field[bool](t, "quorum"), uint64(field[int64](t, "id")))
		q.salt = uint64(field[int64](t, "salt"))
		q.wakeAt(n.now) // Its head may have expired; reading that need not delay the start.
	case bindingPrefix:
		b, err := v.resolveBinding(Binding{
			Source: field[string](t, "source"), Destination: field[string](t, "destination"),
			ToExchange: field[bool](t, "to_exchange"), Key: field[string](t, "key"), Args: args,
		})
		if err == nil { // An end is missing only in a salvaged folder.
			b.attach()
		}
	}
	return nil
}
