// Package vhost is the broker without its protocols: virtual hosts with their exchanges, bindings
// and queues, the one publish path, and delivery to consumers. It knows nothing of sockets or
// frames, and checks no permissions.
//
// The store's mutex guards all of it. An operation changes state and marks the queues that it
// touched; Node.unlock then tends those, which delivers, expires and dead-letters. Callers hand over
// whole batches, so the lock is taken about once per socket read.
package vhost

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/store"
)

// MaxMessageSize is the largest body. Protocols refuse a larger one before they read it.
const MaxMessageSize = 16 << 20

// A message's properties travel in one frame, and a client hangs up on one above 128 KiB, so such a
// message would block its queue for good. These limits leave room for what the broker adds.
const (
	maxProperties     = 120 << 10 // as published
	maxDeadProperties = 127 << 10 // with x-death
)

// Message is an immutable message.
type Message = store.Message

// Config tunes a Node. The zero value is right for a broker.
type Config struct {
	Logger *zap.Logger
	// DedupWindow is how long a queue remembers an x-deduplication-header. The default is an hour.
	DedupWindow time.Duration
	// MemoryLimit raises the memory alarm. The default is most of what the container or machine has.
	MemoryLimit int64
}

// Node is one broker's state.
type Node struct {
	store   *store.Store
	logger  *zap.Logger
	started time.Time
	gate    atomic.Pointer[gate]
	// mustSync is the position of the last change that has to be on disk before it is answered.
	mustSync  atomic.Uint64
	stop      chan struct{}
	closeOnce sync.Once
	watcher   sync.WaitGroup

	// The store's mutex guards the rest.
	now         int64 // Unix milliseconds, as of taking the lock
	stopping    bool
	closed      bool
	vhosts      map[string]*VHost
	clients     map[*Client]struct{}
	lastQueueID uint64
	dedup       dedupIndex
	memory      memoryAlarm
	counters    Counters
	sizes       Sizes
	churn       Churn

	touched    []*liveQueue // to tend before the lock is released
	waking     []*Client    // have new events
	confirming []*Client    // wait for the log
	route      route
	letter     letterBuffers
}

// Open recovers a node from a store, and takes over closing it. A new node has the virtual host "/".
func Open(s *store.Store, cfg Config) (*Node, error) {
	if cfg.Logger == nil {
		cfg.Logger = zap.NewNop()
	}
	n := &Node{
		store: s, logger: cfg.Logger, started: time.Now(), stop: make(chan struct{}),
		vhosts: map[string]*VHost{}, clients: map[*Client]struct{}{},
		memory: newMemoryAlarm(cfg.MemoryLimit),
	}
	n.lock()
	s.OnChange(n.storeChanged)
	n.openDedup(cfg.DedupWindow)
	err := n.restore()
	n.unlock()
	if err != nil {
		_ = n.Close() // The first error says more.
		return nil, err
	}
	n.watcher.Go(n.watch)
	return n, nil
}

// Stopping says that the clients are about to be closed for a shutdown. That is not their doing, so
// it deletes no auto-delete queue, and does not count against any delivery limit.
func (n *Node) Stopping() {
	n.lock()
	defer n.unlock()
	n.stopping = true
}

// Close stops the node and its store. Close the clients first.
func (n *Node) Close() error {
	n.closeOnce.Do(func() { close(n.stop) })
	n.watcher.Wait()
	n.lock()
	n.closed = true
	for q := range n.allQueues {
		q.stopTimer()
	}
	n.unlock()
	return n.store.Close()
}

// Failed is closed once nothing more can be stored; Err then says why.
func (n *Node) Failed() <-chan struct{} { return n.store.Failed() }

// Err is the reason why nothing more can be stored, or nil.
func (n *Node) Err() error {
	n.lock()
	defer n.unlock()
	return n.store.Err()
}

func (n *Node) lock() {
	n.store.Lock()
	n.now = time.Now().UnixMilli()
}

// unlock finishes what the operation set in motion. Tending may release the lock to read from disk,
// so the operation's own changes must be complete.
func (n *Node) unlock() {
	for len(n.touched) > 0 {
		q := n.touched[0]
		if n.touched[0] = nil; len(n.touched) == 1 {
			n.touched = n.touched[:0]
		} else {
			n.touched = n.touched[1:]
		}
		q.touched = false
		q.tend()
	}
	n.announce()
	n.store.Unlock()
}

// announce tells connections what has changed for them.
func (n *Node) announce() {
	for _, c := range n.waking {
		c.wake()
	}
	clear(n.waking)
	n.waking = n.waking[:0]
	n.updateGate()
}

func (n *Node) storeChanged() {
	durable := n.store.Durable()
	n.confirming = slices.DeleteFunc(n.confirming, func(c *Client) bool {
		if c.confirmFrom <= durable {
			c.wake()
		}
		if c.confirmUntil <= durable {
			c.confirmUntil = 0
		}
		return c.confirmUntil == 0
	})
	n.updateGate()
}

// Durable is the position up to which the log is on disk. It never advances after a failed sync.
func (n *Node) Durable() uint64 { return n.store.Durable() }

// WaitDurable waits until Durable has reached a position that Publish returned.
func (n *Node) WaitDurable(position uint64) error {
	if err := n.store.WaitDurable(position); err != nil {
		return &Error{Internal, err.Error()}
	}
	return nil
}

// Sync waits until every change of topology, and every purge, move and transaction, is on disk.
// The methods that make them do not wait, so that many can share a sync.
func (n *Node) Sync() error { return n.WaitDurable(n.mustSync.Load()) }

func (n *Node) syncLater() { n.mustSync.Store(n.store.Position()) }

// Settings returns what PutSettings stored under keys that start with prefix.
func (n *Node) Settings(prefix string) map[string][]byte {
	n.lock()
	defer n.unlock()
	found := map[string][]byte{}
	for key, value := range n.store.Settings() {
		if key, ok := strings.CutPrefix(key, settingPrefix); ok && strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	return found
}

// PutSettings stores all changes or none, and syncs them. A nil value deletes.
func (n *Node) PutSettings(changes map[string][]byte) error {
	before := n.swapSettings(changes)
	err := n.Sync()
	if err != nil { // A full disk may take the changes later, and the caller has not applied them.
		n.swapSettings(before)
	}
	return err
}

// swapSettings returns the changes that would undo it.
func (n *Node) swapSettings(changes map[string][]byte) map[string][]byte {
	n.lock()
	defer n.unlock()
	before := make(map[string][]byte, len(changes))
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		before[key] = n.store.Setting(settingPrefix + key)
		n.store.Put(settingPrefix+key, changes[key])
	}
	n.syncLater()
	return before
}

func (n *Node) allQueues(yield func(*liveQueue) bool) {
	for _, v := range n.vhosts {
		for _, q := range v.queues {
			if !yield(q) {
				return
			}
		}
	}
}
