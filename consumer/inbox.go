package consumer

import (
	"slices"
	"sync"
)

// inbox holds the prefetched jobs of all queues, in the order of their arrival,
// until a worker is free. The prefetch windows bound it.
type inbox struct {
	mu      sync.Mutex
	arrived sync.Cond
	jobs    []job // those from next on are waiting
	next    int
	closed  bool
}

func newInbox() *inbox {
	in := &inbox{}
	in.arrived.L = &in.mu
	return in
}

func (in *inbox) put(j job) {
	in.mu.Lock()
	if len(in.jobs) == cap(in.jobs) && in.next >= len(in.jobs)/2 {
		in.jobs, in.next = slices.Delete(in.jobs, 0, in.next), 0
	}
	in.jobs = append(in.jobs, j)
	j.feed.waiting++
	in.mu.Unlock()
	in.arrived.Signal()
}

// take waits for jobs, and moves as many as fit into batch. It returns 0 once
// the inbox is closed.
func (in *inbox) take(batch []job) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.next == len(in.jobs) && !in.closed {
		in.arrived.Wait()
	}
	if in.closed {
		return 0
	}
	n := copy(batch, in.jobs[in.next:])
	clear(in.jobs[in.next : in.next+n])
	in.next += n
	for _, j := range batch[:n] {
		if j.feed.waiting--; j.feed.waiting == 0 {
			j.feed.ranDry = true
		}
	}
	return n
}

// recall removes and returns the waiting jobs of one feed.
func (in *inbox) recall(f *feed) []job {
	in.mu.Lock()
	defer in.mu.Unlock()
	var recalled, kept []job
	for _, j := range in.jobs[in.next:] {
		if j.feed == f {
			recalled = append(recalled, j)
		} else {
			kept = append(kept, j)
		}
	}
	in.jobs, in.next = kept, 0
	f.waiting, f.ranDry = 0, true
	return recalled
}

// wasDry reports whether, at some moment since it was last asked, no job of f was waiting.
func (in *inbox) wasDry(f *feed) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	dry := f.ranDry
	f.ranDry = f.waiting == 0
	return dry
}

// close leaves the waiting jobs untouched, for the broker to take back.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.arrived.Broadcast()
}
