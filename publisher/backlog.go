package publisher

import (
	"sync/atomic"
	"time"
)

// freeBacklog may always wait for the broker, however slow that has been.
const freeBacklog = 1 << 20

// A backlog is the bytes that wait for a confirm. It turns a message away at once
// if it would wait past patience, since a time-out leaves its sender in doubt.
// Each confirm shows how much the broker takes in that time.
type backlog struct {
	patience time.Duration
	bytes    atomic.Int64
	limit    atomic.Int64 // 0 while there is little backlog
}

// join returns the bytes that are ahead. If it admits the message, call leave afterwards.
func (b *backlog) join(size int64) (ahead int64, admitted bool) {
	ahead = b.bytes.Add(size) - size
	if limit := b.limit.Load(); limit != 0 && ahead > limit {
		b.leave(size)
		return ahead, false
	}
	return ahead, true
}

func (b *backlog) leave(size int64) { b.bytes.Add(-size) }

// confirmed learns from a message that took so long behind so many bytes.
func (b *backlog) confirmed(ahead int64, took time.Duration) {
	var limit int64
	if ahead >= freeBacklog && took > 0 { // Otherwise the wait was not the backlog's doing.
		limit = max(freeBacklog, int64(float64(ahead)*b.patience.Seconds()/took.Seconds()))
	}
	if b.limit.Load() != limit {
		b.limit.Store(limit)
	}
}
