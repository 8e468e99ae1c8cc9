package amqp

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// idleTick paces a writer that sends no heartbeats.
const idleTick = 30 * time.Second

// outbox puts all that a connection sends into one order: the reader's answers,
// the vhost's events, and confirms as their messages reach the disk.
type outbox struct {
	node   *vhost.Node
	limits *limits
	wakeUp chan struct{} // there may be something to write
	room   chan struct{} // the writer has taken what was waiting
	tick   *time.Ticker
	sent   atomic.Uint64

	mu           sync.Mutex
	waiting      *output // nil while there is none
	confirms     []confirm
	channels     map[*vhost.Session]*channel // those that are open
	events       []vhost.Event               // spare, for Drain
	finished     bool
	client       *vhost.Client // nil before the handshake, and after the end
	frameMax     int
	heartbeats   bool
	cancelNotify bool
}

func newOutbox(node *vhost.Node, limits *limits) *outbox {
	return &outbox{
		node:     node,
		limits:   limits,
		wakeUp:   make(chan struct{}, 1),
		room:     make(chan struct{}, 1),
		tick:     time.NewTicker(idleTick),
		channels: map[*vhost.Session]*channel{},
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// wake rouses the writer. It never blocks.
func (o *outbox) wake() { signal(o.wakeUp) }

// unlockAndWake ends every change that may have left something to write.
func (o *outbox) unlockAndWake() {
	o.mu.Unlock()
	o.wake()
}

// attach starts the flow of a client's events.
func (o *outbox) attach(client *vhost.Client, frameMax int, heartbeat time.Duration, cancelNotify bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.client, o.frameMax, o.heartbeats, o.cancelNotify = client, frameMax, heartbeat > 0, cancelNotify
	if o.heartbeats {
		o.tick.Reset(heartbeat / 2)
	}
}

// detach takes what is due for the last time.
func (o *outbox) detach() {
	o.mu.Lock()
	defer o.unlockAndWake()
	o.collect()
	o.client, o.confirms, o.heartbeats = nil, nil, false
}

// finish lets the writer return, once it has written what is waiting.
func (o *outbox) finish() {
	o.mu.Lock()
	defer o.unlockAndWake()
	o.finished = true
}

// send queues a method that needs no open channel.
func (o *outbox) send(number uint16, method wire.Method) {
	o.mu.Lock()
	defer o.unlockAndWake()
	o.output().method(number, method)
}

// open answers channel.open.
func (o *outbox) open(ch *channel) {
	o.mu.Lock()
	defer o.unlockAndWake()
	o.channels[ch.session] = ch
	o.output().method(ch.number, &wire.ChannelOpenOk{})
}

// reply queues an answer, if there is one, after the events so far.
func (o *outbox) reply(ch *channel, answer wire.Method) {
	o.mu.Lock()
	defer o.unlockAndWake()
	o.collect()
	o.answer(ch, answer)
}

// replyFirst runs a request, and queues its answer before the events that it causes.
func (o *outbox) replyFirst(ch *channel, request func() (wire.Method, error)) error {
	o.mu.Lock()
	defer o.unlockAndWake()
	o.collect()
	if ch.closed.Load() {
		return nil
	}
	answer, err := request()
	o.answer(ch, answer)
	return err
}

func (o *outbox) answer(ch *channel, answer wire.Method) {
	if answer != nil && !ch.closed.Load() {
		o.output().method(ch.number, answer)
	}
}

// close ends a channel's session, after what the channel is still owed. With a
// fault, it tells the client. It reports whether the channel was open.
func (o *outbox) close(ch *channel, f *fault) bool {
	if ch.confirming {
		o.awaitConfirms()
	}
	o.mu.Lock()
	defer o.unlockAndWake()
	o.collect()
	return o.closeLocked(ch, f)
}

func (o *outbox) closeLocked(ch *channel, f *fault) bool {
	if ch.closed.Swap(true) {
		return false
	}
	delete(o.channels, ch.session)
	ch.session.Close()
	if f != nil {
		o.output().method(ch.number, &wire.ChannelClose{ReplyCode: f.code, ReplyText: f.text(), Cause: f.cause})
	}
	return true
}

func (o *outbox) output() *output {
	if o.waiting == nil {
		o.waiting = newOutput()
	}
	return o.waiting
}

// collect encodes the confirms and the events that are due.
func (o *outbox) collect() {
	if o.client == nil {
		return
	}
	o.collectConfirms()
	o.events = o.client.Drain(o.events[:0])
	var ch *channel
	for i := range o.events {
		event := &o.events[i]
		if ch == nil || ch.session != event.Session {
			ch = o.channels[event.Session]
		}
		if ch != nil && !ch.closed.Load() {
			o.encode(ch, event)
		}
	}
	clear(o.events)
}

func (o *outbox) encode(ch *channel, event *vhost.Event) {
	switch event.Kind {
	case vhost.Deliver:
		o.output().deliver(ch.number, event, o.frameMax)
	case vhost.Got:
		o.output().got(ch.number, event, o.frameMax)
	case vhost.Cancelled:
		if o.cancelNotify {
			o.output().method(ch.number, &wire.BasicCancel{ConsumerTag: event.ConsumerTag, NoWait: true})
		}
	case vhost.Failed:
		o.closeLocked(ch, blame(0, event.Err))
	}
}

// awaitRoom holds the reader back while the client leaves too much unread.
// Heartbeats go unseen meanwhile, so the wait has a limit of its own.
func (o *outbox) awaitRoom(ctx context.Context) error {
	for o.unsent() > o.limits.unsent {
		select {
		case <-o.room:
		case <-time.After(o.limits.unread):
			return faultf(wire.ResourceError, "the client has not read its answers for %v", o.limits.unread)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (o *outbox) unsent() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := len(o.confirms) * confirmSize
	if o.waiting != nil {
		size += o.waiting.size()
	}
	return size
}

// writeTo is the writing goroutine. It takes deliveries only between writes,
// so a client that does not read is given no more.
func (o *outbox) writeTo(socket net.Conn) error {
	defer o.tick.Stop()
	for wrote := false; ; {
		idle := false
		select {
		case <-o.wakeUp:
		case <-o.tick.C:
			idle, wrote = !wrote, false
		}
		out, finished := o.take(idle)
		if out != nil {
			n, err := out.writeTo(socket)
			if err != nil {
				return err
			}
			o.sent.Add(uint64(n))
			wrote = !idle
		}
		if finished {
			return nil
		}
	}
}

// take returns all that there is to write, or nil.
func (o *outbox) take(idle bool) (out *output, finished bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if idle {
		o.events = nil
		if o.heartbeats {
			o.output().heartbeat()
		}
	}
	o.collect()
	out, o.waiting = o.waiting, nil
	signal(o.room)
	return out, o.finished
}
