package vhost

import (
	"maps"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/wire"
)

// VHost is a namespace of exchanges and queues.
type VHost struct {
	node *Node
	name string

	meta      Metadata
	deleted   bool
	queues    map[string]*liveQueue
	exchanges map[string]*liveExchange
	policies  []*livePolicy // highest priority first
	replies   map[string]*consumer
	sorted    []string // the queues' names, or nil once they change
}

// Metadata describes a virtual host.
type Metadata struct {
	Description string
	Tags        []string
	// DefaultQueueType is "classic", "quorum" or empty, which means classic.
	DefaultQueueType string
}

// VHost finds a virtual host.
func (n *Node) VHost(name string) (*VHost, bool) {
	n.lock()
	defer n.unlock()
	v, ok := n.vhosts[name]
	return v, ok
}

// VHosts lists the virtual hosts by name.
func (n *Node) VHosts() []*VHost {
	n.lock()
	defer n.unlock()
	return slices.SortedFunc(maps.Values(n.vhosts), func(a, b *VHost) int { return strings.Compare(a.name, b.name) })
}

// PutVHost creates a virtual host, or changes its metadata.
func (n *Node) PutVHost(name string, meta Metadata) (created bool, err error) {
	if name == "" || len(name) > wire.MaxShortText {
		return false, refuse(PreconditionFailed, "a virtual host's name has 1 to %d bytes", wire.MaxShortText)
	}
	if meta.DefaultQueueType != "" {
		if _, err := isQuorum(meta.DefaultQueueType); err != nil {
			return false, refuse(PreconditionFailed, "invalid default queue type: %v", err)
		}
	}
	n.lock()
	defer n.unlock()
	v, exists := n.vhosts[name]
	if !exists {
		v = n.addVHost(name)
	}
	v.meta = meta
	n.save(v)
	return !exists, nil
}

func (n *Node) addVHost(name string) *VHost {
	v := &VHost{
		node: n, name: name,
		queues: map[string]*liveQueue{}, exchanges: map[string]*liveExchange{}, replies: map[string]*consumer{},
	}
	for name, kind := range builtInExchanges {
		v.addExchange(ExchangeSpec{Name: name, Kind: kind, Durable: true, Internal: name == traceExchange})
	}
	n.vhosts[name] = v
	return v
}

// DeleteVHost deletes a virtual host with all in it, and ends its connections.
func (n *Node) DeleteVHost(name string) bool {
	n.lock()
	v, ok := n.vhosts[name]
	if ok {
		v.delete()
	}
	n.unlock()
	n.disconnect(func(c *Client) bool { return c.vhost == v }, "vhost '"+name+"' is deleted")
	return ok
}

func (v *VHost) delete() {
	for _, q := range v.queues {
		q.delete()
	}
	for _, x := range v.exchanges {
		x.delete()
	}
	for _, p := range v.policies {
		v.node.erase(p)
	}
	v.node.erase(v)
	v.deleted = true
	delete(v.node.vhosts, v.name)
}

// checkAlive keeps a late caller from adding to a virtual host that was deleted.
func (v *VHost) checkAlive() error {
	if v.deleted {
		return refuse(NotAllowed, "vhost %s not found", v.name)
	}
	return nil
}

// Name is the virtual host's name.
func (v *VHost) Name() string { return v.name }

// Metadata is what PutVHost was last given.
func (v *VHost) Metadata() Metadata {
	v.node.lock()
	defer v.node.unlock()
	return v.meta
}

var lineEnds = strings.NewReplacer("\r", "", "\n", "")

// CleanName drops line ends from the name of a queue or exchange, as RabbitMQ does. Check
// permissions against the clean name.
func CleanName(name string) string { return lineEnds.Replace(name) }

func checkNewName(what, name string) error {
	if strings.HasPrefix(name, "amq.") {
		return refuse(AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", what, name)
	}
	if len(name) > wire.MaxShortText {
		return refuse(PreconditionFailed, "%s name has %d bytes, and at most %d are allowed", what, len(name), wire.MaxShortText)
	}
	return nil
}
