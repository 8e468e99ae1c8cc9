package consumer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// outageStreak is how many different messages in a row must find the target
	// unavailable before the fault is taken to be the target's.
	outageStreak = 5

	firstPause   = time.Second
	longestPause = 10 * time.Second
	// longestAskedPause caps what one message's Retry-After imposes on all others.
	longestAskedPause = time.Minute
)

// outage decides when calls to the handler pause. It does no I/O.
//
// A probe is an ordinary attempt at the next message, and counts as one. So a
// message that the target always answers with 503 still ends as a dead letter,
// and cannot hold up the queue.
type outage struct {
	streak  []string      // ids of the messages that failed in a row
	pause   time.Duration // zero unless paused
	probeAt time.Time
}

func (o *outage) paused() bool { return o.pause > 0 }

// admit returns zero if a call may start now, or else how long to wait.
func (o *outage) admit(now time.Time) time.Duration {
	if !o.paused() {
		return 0
	}
	if wait := o.probeAt.Sub(now); wait > 0 {
		return wait
	}
	o.pause = min(2*o.pause, longestPause)
	o.probeAt = now.Add(o.pause)
	return 0
}

// record takes the result of a call. Any other failure shows that the target is there.
func (o *outage) record(now time.Time, id string, err error) {
	if !isUnavailable(err) {
		*o = outage{}
		return
	}
	if !o.paused() {
		if !slices.Contains(o.streak, id) {
			o.streak = append(o.streak, id)
		}
		if len(o.streak) < outageStreak {
			return
		}
		o.pause, o.probeAt = firstPause, now.Add(firstPause)
	}
	if asked := now.Add(min(requestedWait(err), longestAskedPause)); asked.After(o.probeAt) {
		o.probeAt = asked
	}
}

// breaker makes workers wait out an outage.
type breaker struct {
	log *zap.Logger
	// troubled spares healthy calls the lock.
	troubled atomic.Bool

	mu      sync.Mutex
	outage  outage
	resumed chan struct{} // closed when the pause ends
}

// wait returns when a call may start, or with the error of ctx.
func (b *breaker) wait(ctx context.Context) (waited bool, err error) {
	for b.troubled.Load() {
		b.mu.Lock()
		wait, resumed := b.outage.admit(time.Now()), b.resumed
		b.mu.Unlock()
		if wait == 0 {
			break
		}
		waited = true
		select {
		case <-time.After(wait):
		case <-resumed:
		case <-ctx.Done():
			return true, ctx.Err()
		}
	}
	return waited, nil
}

func (b *breaker) record(id string, err error) {
	if err == nil && !b.troubled.Load() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	wasPaused := b.outage.paused()
	b.outage.record(time.Now(), id, err)
	b.troubled.Store(len(b.outage.streak) > 0)
	switch paused := b.outage.paused(); {
	case paused && !wasPaused:
		b.resumed = make(chan struct{})
		b.log.Warn("the target is unavailable: pausing, and probing it with one message at a time", zap.String("error", reasonOf(err)))
	case wasPaused && !paused:
		close(b.resumed)
		b.log.Info("the target is back: resuming")
	}
}

func (b *breaker) paused() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.outage.paused()
}
