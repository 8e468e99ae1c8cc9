package consumer

import "time"

const (
	// maxSpare is the most that PREFETCH=auto asks for beyond the workers. More is no faster.
	maxSpare = 2000
	// lookahead is how much work a replica keeps in hand, so that its workers do
	// not wait for the broker. Whatever would wait longer is left to other replicas.
	lookahead = 100 * time.Millisecond

	// reviewPeriod is how long the pace of jobs is watched before a window shrinks.
	reviewPeriod = time.Second
	// waryPeriod takes its place after a window has shrunk, so that a mix of fast
	// and slow jobs is judged by its average and the window does not swing.
	waryPeriod = 5 * time.Second
	// A window that has shrunk regains one place for this many finished jobs. So it
	// never gives the same message back often enough to make that a suspect.
	jobsPerPlace = 8
)

// usage is what a queue's deliveries did during some time.
type usage struct {
	elapsed time.Duration
	done    int           // deliveries finished
	busy    time.Duration // workers' time spent on them
	bytes   int           // their size
	dry     bool          // at some moment, no delivery was waiting for a worker
}

func (u *usage) add(more usage) {
	u.elapsed += more.elapsed
	u.done += more.done
	u.busy += more.busy
	u.bytes += more.bytes
	u.dry = u.dry || more.dry
}

// window decides the prefetch of one queue. It does no I/O. Every change costs
// a new subscription, so it changes rarely and in large steps.
type window struct {
	workers int
	fixed   int // PREFETCH, or zero for auto
	budget  int // bytes that the window may hold

	size   int
	wary   bool
	seen   usage // since the last review
	shrunk bool
	done   int // jobs since the window last shrank
}

func newWindow(workers, fixed, budget int) *window {
	w := &window{workers: workers, fixed: fixed, budget: budget, size: workers}
	if fixed > 0 {
		w.size = fixed
	}
	return w
}

// observe takes the latest usage, and returns the size that the window should have.
func (w *window) observe(latest usage) int {
	w.seen.add(latest)
	w.done += latest.done
	due := w.seen.elapsed >= reviewPeriod
	if w.wary {
		due = w.seen.elapsed >= waryPeriod
	}
	switch larger, smaller := w.larger(), w.smaller(); {
	case larger > w.size && (due || !w.wary):
		w.resize(larger)
	case smaller < w.size && w.seen.elapsed >= reviewPeriod:
		w.resize(smaller)
	case due:
		w.seen, w.wary = usage{}, false
	}
	return w.size
}

// overflowed shrinks the window to fit messages of the given size.
func (w *window) overflowed(messageSize int) int {
	w.resize(min(w.size, w.fitting(messageSize)))
	return w.size
}

func (w *window) resize(size int) {
	w.size, w.wary, w.seen = size, size <= w.size, usage{}
	if w.wary {
		w.shrunk, w.done = true, 0
	}
}

// larger returns the size to grow to, if the window is in full use and the
// workers could do much more.
func (w *window) larger() int {
	if w.seen.done < w.size {
		return w.size
	}
	want := w.fixed
	if want == 0 {
		// The pace that the workers would reach if they never had to wait.
		want = w.forPace(w.seen.done*w.workers, w.seen.busy)
	}
	// Half of the budget is left for messages above the average size.
	want = min(want, w.fitting(2*w.seen.bytes/w.seen.done))
	if w.shrunk {
		want = min(want, w.workers+w.done/jobsPerPlace)
	}
	if want > 2*w.size || want == w.fixed || w.size <= w.workers {
		return max(want, w.size)
	}
	return w.size
}

// smaller returns the size to shrink to, if deliveries have waited all along and
// the window holds much more than the pace of jobs calls for.
func (w *window) smaller() int {
	if w.fixed > 0 || w.seen.dry {
		return w.size
	}
	want := w.forPace(w.seen.done, w.seen.elapsed)
	if w.size-w.workers > 4*(want-w.workers)+w.workers/2 {
		return want
	}
	return w.size
}

func (w *window) forPace(jobs int, per time.Duration) int {
	spare := float64(jobs) * float64(lookahead) / float64(max(per, 1))
	return w.workers + int(min(spare, maxSpare))
}

func (w *window) fitting(messageSize int) int {
	return max(1, w.budget/max(messageSize, 1))
}
