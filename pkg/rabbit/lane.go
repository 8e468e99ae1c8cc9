package rabbit

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A lane is a channel in confirm mode. Once open, it carries nothing but
// publishes: another call could land between a message's frames.
type lane struct {
	channel *amqp.Channel
	returns chan amqp.Return
	closes  chan *amqp.Error
	// ended is closed when a lane that takes replies can get no more.
	ended chan struct{}
	// refusal returns what the broker closed the channel for. Call it only on a closed lane.
	refusal func() error

	// A return names no delivery tag, but is in the returns channel before its
	// confirm resolves. It counts against every message sent so far with its
	// address, so a doubt never ends as a false success. Returns are kept in two
	// generations; the older goes when all that was sent in its time has settled.
	mu          sync.Mutex
	generation  int
	generations [2]struct {
		unsettled int
		returned  map[address]uint64 // the last delivery tag that the return may concern
	}
}

type address struct{ exchange, routingKey, id string }

// openLane opens a lane for up to capacity unconfirmed messages.
func (l *link) openLane(capacity int, replies bool) (*lane, error) {
	channel, err := l.Channel()
	if err != nil {
		return nil, err
	}
	opened := &lane{
		channel: channel,
		// The library drops a return for which there is no room.
		returns: channel.NotifyReturn(make(chan amqp.Return, capacity)),
		closes:  channel.NotifyClose(make(chan *amqp.Error, 1)),
	}
	opened.refusal = sync.OnceValue(func() error {
		if err := <-opened.closes; err != nil && kindOf(err) != nil {
			return err
		}
		return nil
	})
	err = channel.Confirm(false)
	if err == nil && replies {
		err = l.pool.calls.listen(opened)
	}
	if err != nil {
		opened.close()
		return nil, err
	}
	return opened, nil
}

func (n *lane) close() {
	go func() { _ = n.channel.Close() }()
}

func (n *lane) isOpen() bool { return n != nil && !n.channel.IsClosed() }

func (l *link) laneSlot(replies bool) *atomic.Pointer[lane] {
	if replies {
		return &l.replyLane
	}
	return &l.plainLane
}

// sharedLane returns the lane for proven messages, and opens it if need be.
func (l *link) sharedLane(ctx context.Context, replies bool) (*lane, error) {
	slot := l.laneSlot(replies)
	if shared := slot.Load(); shared.isOpen() {
		return shared, nil
	}
	err := l.once(ctx, "lane "+strconv.FormatBool(replies), func() error {
		if slot.Load().isOpen() {
			return nil
		}
		opened, err := l.openLane(windowMessages, replies)
		if err == nil {
			slot.Store(opened)
		}
		return err
	})
	return slot.Load(), err
}

// soloLane opens a lane for one message. Unless it fails, the caller frees a solo slot afterwards.
func (l *link) soloLane(ctx context.Context, replies bool) (*lane, error) {
	select {
	case l.soloSlots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	type result struct {
		lane *lane
		err  error
	}
	results := make(chan result)
	go func() {
		opened, err := l.openLane(1, replies)
		select {
		case results <- result{opened, err}:
			if err == nil {
				return
			}
		case <-ctx.Done():
			if err == nil {
				opened.close()
			}
		}
		<-l.soloSlots
	}()
	select {
	case r := <-results:
		return r.lane, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// begin announces a run of messages, and returns the generation to pass to finish.
func (n *lane) begin() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.generations[n.generation].unsettled++
	return n.generation
}

// finish marks those of a run that came back. Their confirms have resolved, or nobody cares any more.
func (n *lane) finish(generation int, run []flight) {
	n.mu.Lock()
	defer n.mu.Unlock()
	current, older := &n.generations[n.generation], &n.generations[1-n.generation]
	for len(n.returns) > 0 {
		back := <-n.returns
		if current.returned == nil {
			current.returned = map[address]uint64{}
		}
		current.returned[address{back.Exchange, back.RoutingKey, back.MessageId}] = n.channel.GetNextPublishSeqNo() - 1
	}
	n.generations[generation].unsettled--
	if current.returned == nil && older.returned == nil {
		return
	}
	for i := range run {
		if f := &run[i]; f.confirm != nil && !f.Optional {
			to := address{f.exchange, f.RoutingKey, f.ID}
			f.returned = f.confirm.DeliveryTag <= max(current.returned[to], older.returned[to])
		}
	}
	if older.unsettled == 0 {
		older.returned = nil
		n.generation = 1 - n.generation
	}
}
