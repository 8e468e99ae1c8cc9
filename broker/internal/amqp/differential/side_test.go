//go:build peers

package differential

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/harelane/harelane/broker/internal/amqp/amqptest"
	"github.com/harelane/harelane/broker/internal/wire"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

const (
	actors       = 3
	workChannel  = 1
	probeChannel = 2
)

// observations are what one step showed: for each stream whose order is
// defined, such as one client's deliveries, its items in that order.
type observations map[string][]string

func (o observations) brief() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(o)) {
		fmt.Fprintf(&text, "      %s: %.150s\n", key, strings.Join(o[key], " | "))
	}
	return text.String()
}

// side is one broker with its clients.
type side struct {
	endpoint rabbitmq.Endpoint
	actors   [actors]*actor
	seen     observations
	visible  map[string]int // by queue, an actor who may look at it
	watched  map[string]int // the same, with those that this step may make or delete
}

// actor is a connection that works on one channel, and counts queues on another.
type actor struct {
	client *amqptest.Client
	channelState
}

type channelState struct {
	unacked     []uint64
	consumer    string // its tag, while there is one
	sharing     bool   // it has a prefetch for the whole channel
	confirming  bool
	transacted  bool
	lostQueue   bool // a queue was deleted during its present transaction
	unconfirmed int

	limited          bool // it has set a prefetch for each consumer
	cancelledHolding bool // it has cancelled a consumer while it held deliveries
}

func newSide(t *testing.T, endpoint rabbitmq.Endpoint) *side {
	s := &side{endpoint: endpoint, seen: observations{}, visible: map[string]int{}}
	for who := range s.actors {
		s.connect(who)
	}
	t.Cleanup(s.hangUp)
	return s
}

func (s *side) hangUp() {
	for _, a := range s.actors {
		a.client.Socket.Close()
	}
}

func (s *side) connect(who int) {
	e := s.endpoint
	client, err := amqptest.Dial(e.AMQPAddr, amqptest.Login{User: e.User, Password: e.Password, VHost: e.VHost})
	s.check(err)
	s.actors[who] = &actor{client: client}
	s.call(who, workChannel, &wire.ChannelOpen{})
	s.call(who, probeChannel, &wire.ChannelOpen{})
}

// lostConnection is the panic that ends a sequence whose broker cannot be talked to.
type lostConnection struct {
	error
	side *side
}

func (s *side) check(err error) {
	if err != nil {
		panic(lostConnection{fmt.Errorf("%s: %w", s.endpoint.AMQPAddr, err), s})
	}
}

func (s *side) send(who int, channel uint16, methods ...wire.Method) {
	s.check(s.actors[who].client.Write(amqptest.Frames(channel, methods...)))
}

// call sends a method of the test's own and returns its answer, or nil if the
// channel or connection closed instead. All else that arrives is recorded.
func (s *side) call(who int, channel uint16, method wire.Method) wire.Method {
	s.send(who, channel, method)
	for {
		r, err := s.actors[who].client.Receive()
		s.check(err)
		switch id := r.Method.ID(); {
		case id == wire.IDConnectionClose:
			s.recordClose(who, r.Method)
			s.send(who, 0, &wire.ConnectionCloseOk{})
			s.reconnect(who)
			return nil
		case id == wire.IDChannelClose:
			if r.Channel == workChannel {
				s.recordClose(who, r.Method)
			}
			s.send(who, r.Channel, &wire.ChannelCloseOk{})
			if method.ID() == wire.IDChannelClose && r.Channel == channel {
				continue
			}
			s.reopen(who, r.Channel)
			if r.Channel == channel {
				return nil
			}
		case r.Channel == channel && id == method.ID()+1:
			return r.Method
		default:
			s.record(who, r)
		}
	}
}

func (s *side) reconnect(who int) {
	s.actors[who].client.Socket.Close()
	s.connect(who)
}

func (s *side) reopen(who int, channel uint16) {
	if channel == workChannel {
		s.actors[who].channelState = channelState{}
	}
	s.send(who, channel, &wire.ChannelOpen{})
}

// barrier returns once the broker has dealt with all that was sent on the work channel.
func (s *side) barrier(who int) { s.call(who, workChannel, &wire.ChannelFlow{Active: true}) }

func (s *side) perform(op operation) {
	s.seen, s.watched = observations{}, maps.Clone(s.visible)
	a := s.actors[op.who]
	switch m := op.method.(type) {
	case *wire.ChannelClose:
		s.call(op.who, workChannel, m)
		s.reopen(op.who, workChannel)
		delete(s.seen, stream(op.who, "deliveries"))
	case *wire.ConnectionClose:
		s.call(op.who, 0, m)
		s.reconnect(op.who)
		delete(s.seen, stream(op.who, "deliveries"))
	case *wire.BasicPublish:
		if a.confirming {
			a.unconfirmed++
		}
		s.check(a.client.Write(a.client.Message(workChannel, *m, op.properties, op.body)))
	case *wire.TxCommit, *wire.BasicConsume, *wire.BasicCancel: // the barrier would overtake their answers
		if answer := s.call(op.who, workChannel, m); answer != nil {
			s.record(op.who, amqptest.Received{Method: answer})
		}
	case *wire.BasicQos:
		a.sharing = m.Global
		a.limited = a.limited || !m.Global && m.PrefetchCount > 0
		s.send(op.who, workChannel, m)
	case *wire.QueueDeclare:
		if name := strings.TrimSpace(m.Queue); slices.Contains(queueNames, name) {
			s.watched[name] = s.visible[name]
		}
		s.send(op.who, workChannel, m)
	default:
		s.send(op.who, workChannel, m)
	}
	s.barrier(op.who)
}

func (s *side) count(who int, queue string) wire.Method {
	return s.call(who, probeChannel, &wire.QueueDeclare{Queue: queue, Passive: true})
}

// findQueues returns the queues that exist or did until this step, each with
// an actor who may look at it.
func (s *side) findQueues() map[string]int {
	for queue, last := range s.watched {
		_, existed := s.visible[queue]
		delete(s.visible, queue)
		for i := range actors {
			if who := (last + i) % actors; s.count(who, queue) != nil {
				s.visible[queue], s.watched[queue] = who, who
				break
			}
		}
		if _, exists := s.visible[queue]; existed && !exists {
			for _, a := range s.actors {
				a.lostQueue = a.transacted
			}
		}
	}
	return s.watched
}

// poll counts the queues, and takes in what has been sent to the clients.
func (s *side) poll(queues map[string]int) {
	maps.DeleteFunc(s.seen, func(key string, _ []string) bool { return strings.HasPrefix(key, "queue") })
	for queue, who := range queues {
		if ok, exists := s.count(who, queue).(*wire.QueueDeclareOk); exists {
			s.seen["queue "+queue] = []string{fmt.Sprintf("%d ready, %d consumers", ok.MessageCount, ok.ConsumerCount)}
		}
	}
	for who, a := range s.actors {
		if a.consumer != "" || a.unconfirmed > 0 {
			s.barrier(who)
		}
	}
}

func (s *side) unconfirmed() (n int) {
	for _, a := range s.actors {
		n += a.unconfirmed
	}
	return n
}

// reset leaves the vhost as new.
func (s *side) reset() {
	for who := range s.actors {
		s.call(who, 0, &wire.ConnectionClose{})
		s.reconnect(who)
	}
	for _, queue := range queueNames {
		// An exclusive queue may outlive its connection for a moment.
		if !wait.Poll(wait.Patience, func() bool { return s.call(0, probeChannel, &wire.QueueDelete{Queue: queue}) != nil }) {
			s.check(fmt.Errorf("cannot delete %s", queue))
		}
	}
	for _, exchange := range exchangeNames {
		s.call(0, probeChannel, &wire.ExchangeDelete{Exchange: exchange})
	}
	clear(s.visible)
}

func stream(who int, kind string) string { return fmt.Sprintf("%c %s", 'A'+who, kind) }

func (s *side) note(who int, kind, item string) {
	s.seen[stream(who, kind)] = append(s.seen[stream(who, kind)], item)
}

func (s *side) record(who int, r amqptest.Received) {
	a := s.actors[who]
	kind, item := "answers", describe(r.Method)
	switch m := r.Method.(type) {
	case *wire.ChannelOpenOk, *wire.ChannelFlowOk:
		return
	case *wire.BasicDeliver:
		kind = "deliveries"
		if string(m.ConsumerTag) == manualTag {
			a.unacked = append(a.unacked, m.DeliveryTag)
		}
	case *wire.BasicReturn:
		kind = "returns"
	case *wire.BasicAck:
		kind, item = "confirms", fmt.Sprint("ack ", m.DeliveryTag)
		a.unconfirmed--
	case *wire.BasicNack:
		kind, item = "confirms", fmt.Sprint("nack ", m.DeliveryTag)
		a.unconfirmed--
	case *wire.BasicCancel:
		kind, a.consumer = "cancels", ""
	case *wire.BasicCancelOk:
		if m.ConsumerTag == a.consumer {
			a.consumer = ""
			a.cancelledHolding = a.cancelledHolding || m.ConsumerTag == manualTag && len(a.unacked) > 0
		}
	case *wire.BasicConsumeOk:
		a.consumer = m.ConsumerTag
	case *wire.ConfirmSelectOk:
		a.confirming = true
	case *wire.TxSelectOk:
		a.transacted = true
	}
	if id := r.Method.ID(); id == wire.IDBasicDeliver || id == wire.IDBasicGetOk || id == wire.IDBasicReturn {
		item = fmt.Sprintf("%.8s %s %s", r.Body, item, describeProperties(r.Properties))
	}
	s.note(who, kind, item)
}

// The parts of an error's text that each broker words in its own way.
var (
	explanation = regexp.MustCompile(`(?s)(: |\. | of queue type ).*`)
	argument    = regexp.MustCompile(`(?:type '\w+' for )?(arg '[\w-]+') (?:for|in) `)
)

func (s *side) recordClose(who int, method wire.Method) {
	m, ok := method.(*wire.ChannelClose)
	if !ok {
		m = (*wire.ChannelClose)(method.(*wire.ConnectionClose))
	}
	text := strings.ReplaceAll(m.ReplyText, "vhost '"+s.endpoint.VHost+"'", "vhost")
	s.note(who, "answers", fmt.Sprintf("%v %d by %v: %s", method.ID(), m.ReplyCode, m.Cause, argument.ReplaceAllString(explanation.ReplaceAllString(text, ""), "$1 ")))
	// Whether a closing channel is still sent what it gives back is a race.
	delete(s.seen, stream(who, "deliveries"))
}
