package amqp

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/harelane/harelane/broker/internal/wire"
)

// largeMessage is the size above which a body must wait for its turn.
const largeMessage = frameMax

// uploads bounds the memory that half-received large messages take across all
// connections. A connection waits for a turn before its first such message,
// and keeps it while any is unfinished. One that keeps its turn too long while
// others wait is closed.
type uploads struct {
	room     *semaphore.Weighted
	patience time.Duration

	mu    sync.Mutex
	turns map[*conn]turn
}

type turn struct {
	size  int64
	since time.Time
}

func newUploads(l limits) *uploads {
	return &uploads{room: semaphore.NewWeighted(l.uploads), patience: l.slowUpload, turns: map[*conn]turn{}}
}

// begin waits for room for a body of the given size.
func (u *uploads) begin(c *conn, size int) error {
	for !u.room.TryAcquire(int64(size)) {
		u.evictSlow()
		ctx, cancel := context.WithTimeout(c.ctx, u.patience/2)
		err := u.room.Acquire(ctx, int64(size))
		cancel()
		if err == nil {
			break
		}
		if c.ctx.Err() != nil {
			return context.Cause(c.ctx)
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.turns[c] = turn{size: int64(size), since: time.Now()}
	return nil
}

// end notes that a large message is over, and whether more are unfinished.
func (u *uploads) end(c *conn, more bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	t, ok := u.turns[c]
	switch {
	case !ok:
	case more:
		u.turns[c] = turn{size: t.size, since: time.Now()}
	default:
		delete(u.turns, c)
		u.room.Release(t.size)
	}
}

func (u *uploads) evictSlow() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for c, t := range u.turns {
		if c.gated.Load() {
			u.turns[c] = turn{size: t.size, since: time.Now()} // the wait is not its doing
		} else if time.Since(t.since) > u.patience {
			c.kill(faultf(wire.ResourceError, "a large message took more than %v to arrive while other publishers waited", u.patience))
		}
	}
}
