package rabbit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
)

const (
	// A link has at most this many bytes, and this many messages, unconfirmed.
	windowBytes    = 16 << 20
	windowMessages = 4096
	// maxSoloLanes bounds the channels that are open for one message each.
	maxSoloLanes = 64
	// safeBodySize is below any broker's limit for a message.
	safeBodySize = 16 << 10
	// maxRemembered bounds what a link remembers of exchanges and declarations.
	maxRemembered = 10_000

	// A connection that owes an answer for this long, unblocked, is replaced.
	stallTimeout  = 20 * time.Second
	probeInterval = 3 * time.Second
)

var errStalled = errors.New("it is connected but does not answer; a cluster needs a majority of its nodes, " +
	"and a quorum queue a leader: see rabbitmq-queues quorum_status")

// A link is one connection of a Pool, with all that is true only while it lasts.
type link struct {
	*connection
	pool        *Pool
	window      *semaphore.Weighted
	soloSlots   chan struct{}
	blockings   chan amqp.Blocking
	alarm       atomic.Pointer[error] // set while the broker blocks publishers
	unconfirmed atomic.Int64
	overdue     atomic.Int64 // answers that are late
	plainLane   atomic.Pointer[lane]
	replyLane   atomic.Pointer[lane] // for messages that want a reply
	pending     singleflight.Group   // opening of shared lanes, and declarations

	// A broker answers some publishes by closing the channel: those to a missing
	// or forbidden exchange, and those over its size limit. So only the like of
	// what it has already confirmed may share a channel.
	provenSize atomic.Int64

	mu              sync.Mutex
	provenExchanges map[string]bool
	declared        map[string]time.Time // until when each declaration is trusted
}

func newLink(pool *Pool, conn *connection) *link {
	l := &link{
		connection:      conn,
		pool:            pool,
		window:          semaphore.NewWeighted(windowBytes),
		soloSlots:       make(chan struct{}, maxSoloLanes),
		blockings:       conn.NotifyBlocked(make(chan amqp.Blocking, 16)),
		provenExchanges: map[string]bool{},
		declared:        map[string]time.Time{},
	}
	l.provenSize.Store(safeBodySize)
	return l
}

// prepare makes the link fit to publish on.
func (l *link) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	err := await(ctx, func() error {
		for _, queue := range l.pool.options.Queues {
			if err := l.ensureQueue(queue); err != nil {
				return err
			}
		}
		l.probe()
		_, err := l.sharedLane(ctx, false)
		return err
	})
	switch {
	case l.socket.cause() != nil:
		return l.cause()
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the broker at %s: %w", l.addr, errStalled)
	}
	return err
}

// watch follows the broker's alarms and health until the link is lost or ctx ends.
func (l *link) watch(ctx context.Context) error {
	ticks := time.NewTicker(probeInterval)
	defer ticks.Stop()
	var probing atomic.Bool
	for blockings := l.blockings; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.lost():
			return l.cause()
		case blocking, open := <-blockings:
			if !open {
				blockings = nil
				continue
			}
			l.noteAlarm(blocking)
		case <-ticks.C:
			if !probing.Swap(true) {
				go func() {
					defer probing.Store(false)
					l.expect(probeInterval, l.probe)
				}()
			}
		}
	}
}

func (l *link) noteAlarm(blocking amqp.Blocking) {
	log := l.pool.options.Logger.With(zap.String("addr", l.addr))
	if blocking.Active {
		log.Warn("the broker is blocking publishers; give it more memory or disk, or consume", zap.String("reason", blocking.Reason))
		l.alarm.Store(new(errors.New(blocking.Reason)))
	} else {
		log.Info("the broker accepts messages again")
		l.alarm.Store(nil)
	}
	l.pool.announce(nil)
}

func (l *link) probe() {
	if queues := l.pool.options.Queues; len(queues) > 0 {
		l.probeMajority(queues[0])
	}
}

// expect runs wait, which returns when the broker has answered or the link is
// lost. After patience the link counts as stalled, and later it is given up.
func (l *link) expect(patience time.Duration, wait func()) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		wait()
	}()
	select {
	case <-answered:
		return
	case <-time.After(patience):
	}
	l.overdue.Add(1)
	defer l.overdue.Add(-1)
	for {
		wasBlocked := l.alarm.Load() != nil
		select {
		case <-answered:
			return
		case <-time.After(stallTimeout):
			if !wasBlocked && l.alarm.Load() == nil {
				l.abort(errStalled)
			}
		}
	}
}

// burden ranks links: a stalled one comes after any that is merely busy.
func (l *link) burden() int64 {
	return l.unconfirmed.Load() + min(l.overdue.Load(), 1)*2*windowMessages
}

// proven reports whether f may share a channel with other messages.
func (l *link) proven(f *flight) bool {
	if f.suspect || int64(len(f.Body)) > l.provenSize.Load() {
		return false
	}
	if f.exchange == "" || f.exchange == ladderEntry {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.provenExchanges[f.exchange]
}

// prove records that the broker took f without closing the channel.
func (l *link) prove(f *flight) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.provenSize.Store(max(l.provenSize.Load(), int64(len(f.Body))))
	if len(l.provenExchanges) >= maxRemembered {
		clear(l.provenExchanges)
	}
	l.provenExchanges[f.exchange] = true
}

// forget drops what the link knows of the broker's topology, after a surprise.
func (l *link) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.provenExchanges)
	clear(l.declared)
}

// once runs work for all who ask for key at the same time, and waits for it no longer than ctx.
func (l *link) once(ctx context.Context, key string, work func() error) error {
	select {
	case result := <-l.pending.DoChan(key, func() (any, error) { return nil, work() }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// declare runs work unless that has succeeded for key within trust.
func (l *link) declare(ctx context.Context, key string, trust time.Duration, work func() error) error {
	l.mu.Lock()
	until := l.declared[key]
	l.mu.Unlock()
	if time.Now().Before(until) {
		return nil
	}
	return l.once(ctx, key, func() error {
		if err := work(); err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.declared) >= maxRemembered {
			clear(l.declared)
		}
		l.declared[key] = time.Now().Add(trust)
		return nil
	})
}
