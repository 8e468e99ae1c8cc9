package publisher

import (
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"
)

const (
	// requestOverhead is charged for every request, whatever its body.
	requestOverhead = 4 << 10
	// A request that holds more than smallRequest may not take the last quarter
	// of the budget, so that large bodies never lock out small ones.
	smallRequest = 128 << 10
	// connectionCost is a generous figure for a connection's buffers and goroutines.
	connectionCost = 40 << 10
	// maxBudget applies where Go's memory limit is high or unset.
	maxBudget = 256 << 20
)

// A budget bounds the memory that requests hold, by a quarter of Go's memory
// limit. What does not fit is refused at once, and never queued.
type budget struct {
	bytes          int64
	maxConnections int64
	used           atomic.Int64
	connections    atomic.Int64
	headerBytes    atomic.Int64 // of large request headers, which may add a quarter to bytes
}

func newBudget(maxBody int64) *budget {
	memory := debug.SetMemoryLimit(-1)
	return &budget{
		// The largest request, a JSON batch, holds two copies of its body.
		bytes:          max(min(memory/4, maxBudget), 4*maxBody, 8<<20),
		maxConnections: memory / connectionCost,
	}
}

// limitFor returns how far a request of this size may fill the budget.
func (b *budget) limitFor(size int64) int64 {
	if size > smallRequest {
		return b.bytes / 4 * 3
	}
	return b.bytes
}

// hasRoom reports whether size bytes could be reserved now.
func (b *budget) hasRoom(size int64) bool { return b.used.Load()+size <= b.limitFor(size) }

// crowded reports whether there are so many connections that requests must be turned away.
func (b *budget) crowded() bool { return b.connections.Load() > b.maxConnections }

// trackConnection is an http.Server's ConnState. Well past the limit, a connection gets no answer.
func (b *budget) trackConnection(conn net.Conn, state http.ConnState) {
	meterHeader(conn, state)
	switch state {
	case http.StateNew:
		if b.connections.Add(1) > b.maxConnections+b.maxConnections/8 {
			_ = conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		b.connections.Add(-1)
	}
}

// A reservation is one request's share of the budget.
type reservation struct {
	budget *budget
	held   int64
}

// grow reports whether it could reserve n more bytes.
func (r *reservation) grow(n int64) bool {
	for limit := r.budget.limitFor(r.held + n); n > 0; {
		used := r.budget.used.Load()
		if used+n > limit {
			return false
		}
		if r.budget.used.CompareAndSwap(used, used+n) {
			r.held += n
			break
		}
	}
	return true
}

// force accounts for n bytes that are in memory already, or, if n is negative, no longer.
func (r *reservation) force(n int64) {
	r.budget.used.Add(n)
	r.held += n
}

func (r *reservation) release() { r.force(-r.held) }
