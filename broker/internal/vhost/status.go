package vhost

import (
	"cmp"
	"slices"
	"time"

	"github.com/harelane/harelane/broker/internal/wire"
)

// Status is the whole node at one moment.
type Status struct {
	Started                      time.Time
	MemoryUsed, MemoryLimit      int64
	DiskFree, DiskLimit          int64
	MemoryAlarm, DiskAlarm       bool
	Ready, Unacked               int
	Clients, Sessions, Consumers int
	Queues, Exchanges            int
	Damaged                      int // queues that cannot read from disk
	Sizes                        Sizes
	Counters
	Churn
}

// Status describes the node.
func (n *Node) Status() Status {
	n.lock()
	defer n.unlock()
	s := Status{
		Started: n.started, MemoryUsed: n.memory.used, MemoryLimit: n.memory.limit, MemoryAlarm: n.memory.raised,
		Clients: len(n.clients), Sizes: n.sizes, Counters: n.counters, Churn: n.churn,
	}
	s.DiskFree, s.DiskLimit, s.DiskAlarm = n.store.Space()
	s.DiskAlarm = s.DiskAlarm || n.store.Stuck()
	for c := range n.clients {
		s.Sessions += len(c.sessions)
	}
	for _, v := range n.vhosts {
		s.Exchanges += len(v.exchanges)
	}
	for q := range n.allQueues {
		s.Queues++
		s.Ready += q.messages.Ready()
		s.Unacked += q.held()
		s.Consumers += q.consumers.len()
		if q.damage != nil {
			s.Damaged++
		}
	}
	return s
}

// Sample calls visit for every queue, under the node's lock.
func (n *Node) Sample(visit func(id uint64, ready, unacked int, c *Counters)) {
	n.lock()
	defer n.unlock()
	for q := range n.allQueues {
		visit(q.id, q.messages.Ready(), q.held(), &q.counters)
	}
}

// ClientInfo is a connection at one moment.
type ClientInfo struct {
	Peer
	VHost     string
	Connected time.Time
	Sessions  []SessionInfo
}

// SessionInfo is a channel at one moment.
type SessionInfo struct {
	Number                   uint16
	Confirm, Transactional   bool
	Prefetch, GlobalPrefetch int
	Unacked, Consumers       int
	Counters
}

// Clients describes every connection, by name.
func (n *Node) Clients() []ClientInfo {
	n.lock()
	infos := make([]ClientInfo, 0, len(n.clients))
	for c := range n.clients {
		info := ClientInfo{Peer: c.peer, VHost: c.vhost.name, Connected: c.connected}
		for s := range c.sessions {
			info.Sessions = append(info.Sessions, SessionInfo{
				s.Number, s.confirming, s.tx != nil, s.prefetch, s.sharedPrefetch, s.unacked.Len(), len(s.consumers), s.counters,
			})
		}
		infos = append(infos, info)
	}
	n.unlock()
	for _, info := range infos {
		slices.SortFunc(info.Sessions, func(a, b SessionInfo) int { return cmp.Compare(a.Number, b.Number) })
	}
	slices.SortFunc(infos, func(a, b ClientInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos
}

// ConsumerInfo is a subscription at one moment.
type ConsumerInfo struct {
	VHost, Queue, Tag, Client string
	Session                   uint16
	NoAck, Exclusive, Active  bool
	Prefetch                  int
	Args                      wire.Table
	Timeout                   time.Duration // 0 for none
}

// Consumers describes every subscription to a queue, by queue.
func (n *Node) Consumers() []ConsumerInfo {
	var infos []ConsumerInfo
	n.lock()
	for q := range n.allQueues {
		for c := range q.consumers.all {
			infos = append(infos, ConsumerInfo{
				q.vhost.name, q.Name, c.Tag, c.session.client.peer.Name, c.session.Number, c.NoAck, c.Exclusive, c.isActive(),
				c.prefetch, c.Args, time.Duration(max(q.rules.ConsumerTimeout, 0)) * time.Millisecond,
			})
		}
	}
	n.unlock()
	slices.SortStableFunc(infos, func(a, b ConsumerInfo) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Queue, b.Queue))
	})
	return infos
}
