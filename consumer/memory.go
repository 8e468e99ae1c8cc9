package consumer

import (
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/harelane/harelane/pkg/rabbit"
)

// memoryBudget returns how many bytes of messages a replica may hold. A body
// takes several times its size on its way through, as garbage and as copies.
func memoryBudget() int {
	limit := min(debug.SetMemoryLimit(-1), 2<<30) // A negative argument only reads.
	if container, err := memlimit.FromCgroup(); err == nil && container < uint64(limit) {
		limit = int64(container)
	}
	return int(limit / 6)
}

// sizeOf returns roughly what a delivery takes in memory.
func sizeOf(d *rabbit.Delivery) int {
	size := 512 + cap(d.Body)
	for name := range d.Headers {
		size += 64 + len(name) + len(d.Text(name))
	}
	return size
}

// A hold keeps a queue's deliveries within a budget of bytes. AMQP's prefetch
// counts messages, so large ones can flood a window that was sized for small
// ones. From the first that does not fit, a hold drops every body and keeps only
// what is needed to give the messages back.
type hold struct {
	budget   int
	overflow chan struct{} // gets a signal at the first drop

	mu      sync.Mutex
	bytes   *int // of the deliveries since the last reset
	largest int
	dropped []*rabbit.Delivery
}

// A share is one delivery's part of a hold.
type share struct {
	size int
	of   *int
}

func newHold(budget int) *hold {
	return &hold{budget: budget, overflow: make(chan struct{}, 1), bytes: new(int)}
}

// admit reports whether d fits. One delivery always does.
func (h *hold) admit(d *rabbit.Delivery) (share, bool) {
	size := sizeOf(d)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.largest = max(h.largest, size)
	if len(h.dropped) == 0 && (*h.bytes == 0 || *h.bytes+size <= h.budget) {
		*h.bytes += size
		return share{size, h.bytes}, true
	}
	d.Body, d.Headers = nil, nil
	if h.dropped = append(h.dropped, d); len(h.dropped) == 1 {
		h.overflow <- struct{}{}
	}
	return share{}, false
}

func (h *hold) release(s share) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*s.of -= s.size
}

func (h *hold) largestSize() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.largest
}

// reset returns the dropped deliveries, and starts a new count. Jobs that still
// run are left out of it, since the new window has room for as many again.
func (h *hold) reset() []*rabbit.Delivery {
	h.mu.Lock()
	defer h.mu.Unlock()
	dropped := h.dropped
	h.bytes, h.largest, h.dropped = new(int), 0, nil
	select {
	case <-h.overflow:
	default:
	}
	return dropped
}
