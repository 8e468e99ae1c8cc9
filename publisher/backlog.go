package publisher

import (
	"sync/atomic"
	"time"
)

// freeBacklog may always wait for the broker, however slow that has been.
const freeBacklog = 1 << 20

// A backlog is the bytes that wait for a confirm. It turns a message away at once
// if it would wait past patience, since a time-out leaves its sender in doubt.
// While confirms keep coming late, each shows how much the broker takes in that time.
type backlog struct {
	patience  time.Duration
	admitted  atomic.Int64 // all bytes so far, except those that failed
	confirmed atomic.Int64 // all bytes so far
	limit     atomic.Int64 // 0 while the broker keeps up
	lateSince atomic.Pointer[time.Time]
}

// A place is where a message stands in a backlog.
type place struct {
	size, ahead     int64
	confirmedBefore int64
	since           time.Time
}

// join admits a message, or not. If it does, call confirm or fail afterwards.
func (b *backlog) join(size int64, now time.Time) (p place, admitted bool) {
	p = place{size: size, confirmedBefore: b.confirmed.Load(), since: now}
	p.ahead = b.admitted.Add(size) - size - p.confirmedBefore
	if p.ahead == 0 {
		b.lift() // What was learnt may be hours old.
	}
	if limit := b.limit.Load(); limit != 0 && p.ahead > limit {
		b.fail(p)
		return p, false
	}
	return p, true
}

func (b *backlog) fail(p place) { b.admitted.Add(-p.size) }

func (b *backlog) confirm(p place, now time.Time) {
	passed := b.confirmed.Add(p.size) - p.confirmedBefore // also what overtook p, on its way to a quicker queue
	took, late := now.Sub(p.since), b.patience/16
	if p.ahead < freeBacklog || took <= late {
		b.lift()
		return
	}
	switch since := b.lateSince.Load(); {
	case since == nil:
		b.lateSince.Store(new(now))
	case now.Sub(*since) > late: // After a mere pause, the late confirms come all at once.
		b.limit.Store(max(freeBacklog, int64(float64(passed)*b.patience.Seconds()/took.Seconds())))
	}
}

func (b *backlog) lift() {
	if b.lateSince.Load() != nil || b.limit.Load() != 0 {
		b.lateSince.Store(nil)
		b.limit.Store(0)
	}
}
