package vhost

import (
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

const watchEvery = 250 * time.Millisecond

// gate holds publishers back. Its channel is closed when it is lifted or its reason changes.
type gate struct {
	lifted chan struct{}
	alarm  string
}

// Gate tells whether messages may be published now. If wait is not nil, wait for it and ask again.
// alarm is empty while the disk merely catches up; otherwise it is a reason to tell the client.
func (n *Node) Gate() (wait <-chan struct{}, alarm string) {
	if g := n.gate.Load(); g != nil {
		return g.lifted, g.alarm
	}
	return nil, ""
}

func (n *Node) alarm() string {
	switch _, _, low := n.store.Space(); {
	case low:
		return "low on disk"
	case n.store.Stuck():
		return "cannot write to disk"
	case n.memory.raised:
		return "low on memory"
	}
	return ""
}

func (n *Node) updateGate() {
	alarm, old := n.alarm(), n.gate.Load()
	switch shut := alarm != "" || n.store.Crowded(); {
	case shut && old != nil && old.alarm == alarm, !shut && old == nil:
		return
	case shut:
		n.gate.Store(&gate{make(chan struct{}), alarm})
	default:
		n.gate.Store(nil)
	}
	if old != nil {
		close(old.lifted)
	}
}

type memoryAlarm struct {
	limit, used int64
	raised      bool
}

func newMemoryAlarm(limit int64) memoryAlarm {
	if limit == 0 {
		available, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		limit = int64(available / 10 * 8)
	}
	return memoryAlarm{limit: limit, used: memoryUsed()}
}

// exceeded clears at a lower level than sets it.
func (m memoryAlarm) exceeded(used int64) bool {
	return m.limit > 0 && (used > m.limit || m.raised && used > m.limit/10*9)
}

func memoryUsed() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

// reminder lets a lasting trouble be logged once a minute.
type reminder struct{ next int64 }

func (r *reminder) due(now int64) bool {
	if now < r.next {
		return false
	}
	r.next = now + time.Minute.Milliseconds()
	return true
}

// watch does what depends on the clock alone.
func (n *Node) watch() {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for {
		select {
		case <-n.stop:
			return
		case <-ticker.C:
		}
		n.checkMemory()
		n.lock()
		n.checkDedup()
		for c := range n.clients {
			for s := range c.sessions {
				s.checkTimeout()
			}
		}
		n.unlock()
	}
}

// checkMemory may read n.memory without the lock, being its only writer.
func (n *Node) checkMemory() {
	used := memoryUsed()
	if n.memory.exceeded(used) {
		debug.FreeOSMemory() // Garbage is no reason to block anybody.
		used = memoryUsed()
	}
	raised, was := n.memory.exceeded(used), n.memory.raised
	n.lock()
	n.memory.used, n.memory.raised = used, raised
	n.unlock()
	switch {
	case raised && !was:
		n.logger.Warn("low on memory: publishers are blocked until it clears", zap.Int64("used", used), zap.Int64("limit", n.memory.limit))
		if err := n.store.Checkpoint(); err != nil {
			n.logger.Warn("cannot move messages from memory to disk", zap.Error(err))
		}
	case was && !raised:
		n.logger.Info("enough memory again: publishers may go on")
	}
}
