package rabbit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/service"
)

// spillAt is the number of unconfirmed messages from which a further connection
// is used. Below it, sharing one connection merges more writes and confirms.
const spillAt = 128

var (
	errConnecting = errors.New("still connecting to the broker")
	errPoolClosed = errors.New("shutting down")
)

// PoolOptions are the choices of a Pool's owner.
type PoolOptions struct {
	// Name labels the connections in logs and on the broker.
	Name string
	// Size is the number of connections; at least 1.
	Size int
	// Queues are declared if they are missing: at each connect, and whenever a
	// message for one of them, or for its dead or suspect queue, comes back.
	Queues []string
	// FailWhenBlocked makes a publish fail at once while the broker is short of
	// memory or disk. Otherwise it waits.
	FailWhenBlocked bool
	Logger          *zap.Logger
}

// A Pool publishes over persistent connections, with many confirms in flight.
// It is safe for concurrent use.
type Pool struct {
	options PoolOptions
	user    string
	owned   map[string]bool // the queues to declare again if they vanish
	links   []atomic.Pointer[link]
	calls   calls
	losses  atomic.Uint64
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when a link comes, goes, blocks or unblocks
	failure error         // the latest reason for being without a link
}

// NewPool starts to connect, and goes on trying in the background. It fails
// only for bad settings. Close the pool when done.
func NewPool(cfg Config, options PoolOptions) (*Pool, error) {
	endpoint, err := cfg.Endpoint()
	if err != nil {
		return nil, err
	}
	options.Logger = service.LoggerOrNop(options.Logger)
	p := &Pool{
		options: options,
		user:    endpoint.User,
		owned:   map[string]bool{},
		links:   make([]atomic.Pointer[link], max(options.Size, 1)),
		changed: make(chan struct{}),
		failure: errConnecting,
	}
	for _, queue := range options.Queues {
		if len(queue) > message.MaxNameBytes {
			return nil, service.BadSetting("QUEUE", queue, "a name of at most 255 bytes")
		}
		p.owned[queue], p.owned[message.DeadQueue(queue)], p.owned[message.SuspectQueue(queue)] = true, true, true
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	firstNode := newDialer(endpoint, "").next
	for i := range p.links {
		s := supervisor{
			dialer:  &dialer{endpoint: endpoint, name: fmt.Sprintf("%s %d", options.Name, i+1), next: firstNode + i},
			log:     options.Logger,
			session: func(ctx context.Context, conn *connection) error { return p.serve(ctx, conn, &p.links[i]) },
			failed:  p.announce,
		}
		p.running.Go(func() { p.end(s.run(p.life)) })
	}
	return p, nil
}

// serve offers conn to publishers, through slot, for as long as it lasts.
func (p *Pool) serve(ctx context.Context, conn *connection, slot *atomic.Pointer[link]) error {
	l := newLink(p, conn)
	if err := l.prepare(ctx); err != nil {
		return err
	}
	slot.Store(l)
	p.announce(nil)
	err := l.watch(ctx)
	slot.Store(nil)
	if ctx.Err() == nil {
		p.losses.Add(1)
	}
	return err
}

// announce wakes those who wait for a link, and keeps failure, if any, to tell them.
func (p *Pool) announce(failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if failure != nil {
		p.failure = failure
	}
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Pool) news() (changed <-chan struct{}, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changed, p.failure
}

// choose returns the link to publish on now. An alarm concerns the whole
// cluster, so one blocked link speaks for all.
func (p *Pool) choose() (best *link, alarm error) {
	for i := range p.links {
		l := p.links[i].Load()
		if l == nil || l.IsClosed() {
			continue
		}
		if reason := l.alarm.Load(); reason != nil {
			return nil, *reason
		}
		if best == nil || best.burden() >= spillAt && l.burden() < best.burden() {
			best = l
		}
	}
	return best, nil
}

// pick waits for a link.
func (p *Pool) pick(ctx context.Context) (*link, *PublishError) {
	if l, _ := p.choose(); l != nil && ctx.Err() == nil {
		return l, nil
	}
	for {
		changed, failure := p.news()
		l, alarm := p.choose()
		switch {
		case p.life.Err() != nil:
			return nil, &PublishError{Kind: ErrUnavailable, Cause: context.Cause(p.life)}
		case alarm != nil && (p.options.FailWhenBlocked || ctx.Err() != nil):
			return nil, &PublishError{Kind: ErrBlocked, Cause: alarm}
		case ctx.Err() != nil && l != nil:
			return nil, &PublishError{Kind: ErrUnavailable, Cause: fmt.Errorf("no answer in time (%w)", ctx.Err())}
		case ctx.Err() != nil:
			return nil, &PublishError{Kind: ErrUnavailable, Cause: failure}
		case l != nil:
			return l, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-p.life.Done():
		}
	}
}

// Ready returns nil if the pool can publish now, and otherwise the reason.
func (p *Pool) Ready() error {
	_, failure := p.news()
	switch l, alarm := p.choose(); {
	case alarm != nil:
		return &PublishError{Kind: ErrBlocked, Cause: alarm}
	case l == nil:
		return &PublishError{Kind: ErrUnavailable, Cause: failure}
	case l.overdue.Load() > 0:
		return &PublishError{Kind: ErrUnavailable, Cause: errStalled}
	}
	return nil
}

// Connect waits for the first connection, and returns the error if the first
// try at every node fails. It is for commands, which should not wait for a broker.
func (p *Pool) Connect(ctx context.Context) error {
	for {
		changed, failure := p.news()
		if l, alarm := p.choose(); l != nil || alarm != nil {
			return nil
		}
		if !errors.Is(failure, errConnecting) {
			return failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-p.life.Done():
			return context.Cause(p.life)
		}
	}
}

// EnsureQueue declares a queue, with its dead-letter queue, unless it exists.
func (p *Pool) EnsureQueue(ctx context.Context, name string) error {
	if len(name) > message.MaxNameBytes {
		return fmt.Errorf("the queue name has %d bytes, and AMQP allows %d", len(name), message.MaxNameBytes)
	}
	l, failure := p.pick(ctx)
	if failure != nil {
		return failure
	}
	return await(ctx, func() error { return l.ensureQueue(name) })
}

// PoolStats is a snapshot of a Pool, for metrics.
type PoolStats struct {
	Connections     int
	Unconfirmed     int
	ConnectionsLost uint64
}

// Stats returns the pool's present figures.
func (p *Pool) Stats() PoolStats {
	stats := PoolStats{ConnectionsLost: p.losses.Load()}
	for i := range p.links {
		if l := p.links[i].Load(); l != nil {
			stats.Connections++
			stats.Unconfirmed += int(l.unconfirmed.Load())
		}
	}
	return stats
}

// Done is closed when the pool is closed, or has given up because the broker
// refused its first login. Close then returns the reason.
func (p *Pool) Done() <-chan struct{} { return p.life.Done() }

// Close ends the connections, and fails the publishes that still wait.
func (p *Pool) Close() error {
	p.end(errPoolClosed)
	p.running.Wait()
	if err := context.Cause(p.life); !errors.Is(err, errPoolClosed) {
		return err
	}
	return nil
}
