//go:build peers

package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/wire"
)

// The script keeps to sequences with one right outcome: a channel has at most
// one consumer, consumers have different priorities, and only the first queue
// drops messages by itself into another.

var (
	queueNames    = []string{"q0", "q1", "q2"}
	exchangeNames = []string{"x0", "x1", "x2"}
	builtIn       = []string{"amq.direct", "amq.fanout", "amq.topic", "amq.headers"}
	routingKeys   = []string{"", "a", "a", "b", "a.b", "a.b.c", "a..c", "q0", "q1"}
	bindingKeys   = []string{"", "a", "a", "b", "#", "#", "*", "a.*", "a.#", "#.c", "*.*.c", "a.#.b", "q1"}
)

const (
	manualTag = "manual"
	noAckTag  = "no-ack"
)

type operation struct {
	who        int
	method     wire.Method
	properties wire.Properties
	body       []byte
}

func (op operation) String() string {
	text := stream(op.who, describe(op.method))
	if op.method.ID() == wire.IDBasicPublish {
		text += fmt.Sprintf(" %.8s %s", op.body, describeProperties(op.properties))
	}
	return text
}

func (op operation) mayRejectMany() bool {
	nack, ok := op.method.(*wire.BasicNack)
	return ok && nack.Multiple && !nack.Requeue || op.method.ID() == wire.IDTxCommit
}

// script draws each operation from its seed and from the state of one side.
type script struct {
	rand      *rand.Rand
	side      *side
	quorum    bool // whether its queues are quorum queues
	step      int
	queues    map[string]wire.QueueDeclare // as last declared
	exchanges map[string]wire.ExchangeDeclare
	bindings  []wire.Method // the methods that would undo them

	settledMany bool // a nack or a commit may have rejected several messages at once
}

func newScript(seed uint64, s *side) *script {
	return &script{
		rand: rand.New(rand.NewPCG(seed, 0)), side: s, quorum: seed%8 == 0,
		queues: map[string]wire.QueueDeclare{}, exchanges: map[string]wire.ExchangeDeclare{},
	}
}

func pick[T any](s *script, choices ...T) T { return choices[s.rand.IntN(len(choices))] }

// chance is true once in so many times.
func (s *script) chance(in int) bool { return s.rand.IntN(in) == 0 }

func (s *script) next() operation {
	s.step++
	for {
		op := operation{who: s.rand.IntN(actors)}
		op.method = s.draw(op.who)
		if publish, ok := op.method.(*wire.BasicPublish); ok {
			op.properties = s.properties(publish)
			op.body = fmt.Appendf(nil, "m%-*d", pick(s, 7, 7, 7, 20, 5000), s.step)
			if s.chance(20) && !s.quorum { // there, bodies tell redeliveries apart
				op.body = nil
			}
		}
		if op.method != nil && !s.avoids(op) {
			s.settledMany = s.settledMany || op.mayRejectMany()
			return op
		}
	}
}

func (s *script) draw(who int) wire.Method {
	switch {
	case s.step <= 2:
		return s.declareQueue(queueNames[s.step-1])
	case s.step <= 4:
		return s.declareExchange(exchangeNames[s.step-3])
	case s.step <= 8:
		return s.bind()
	}
	switch n := s.rand.IntN(100); {
	case n < 30:
		return s.publish()
	case n < 55:
		return s.settle(who)
	case n < 64:
		return &wire.BasicGet{Queue: s.queue(), NoAck: s.chance(4)}
	case n < 71:
		return s.consume(who)
	case n < 75:
		return s.bind()
	case n < 80:
		return s.declareQueue(pick(s, queueNames...))
	case n < 83:
		return s.declareExchange(pick(s, exchangeNames...))
	case n < 88:
		return s.mode(who)
	case n < 91:
		return &wire.BasicQos{PrefetchCount: pick[uint16](s, 0, 1, 1, 2), Global: s.chance(4)}
	case n < 98:
		return s.undo()
	default:
		return s.nonsense()
	}
}

// learn notes what an operation achieved.
func (s *script) learn(op operation) {
	answers := s.side.seen[stream(op.who, "answers")]
	if len(answers) == 0 || strings.Contains(answers[0], ".close ") {
		a := s.side.actors[op.who]
		switch m := op.method.(type) {
		case *wire.BasicAck:
			a.settled(m.DeliveryTag, m.Multiple)
		case *wire.BasicNack:
			a.settled(m.DeliveryTag, m.Multiple)
		case *wire.BasicReject:
			a.settled(m.DeliveryTag, false)
		}
		return
	}
	s.learnSuccess(op, answers[0])
}

func (s *script) learnSuccess(op operation, answer string) {
	a := s.side.actors[op.who]
	switch m := op.method.(type) {
	case *wire.QueueDeclare:
		if !m.Passive {
			s.queues[strings.TrimSpace(m.Queue)] = *m
		}
	case *wire.ExchangeDeclare:
		if !m.Passive && slices.Contains(exchangeNames, m.Exchange) {
			s.exchanges[m.Exchange] = *m
		}
	case *wire.ExchangeDelete:
		delete(s.exchanges, m.Exchange)
	case *wire.QueueBind:
		s.bindings = append(s.bindings, &wire.QueueUnbind{Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey, Arguments: m.Arguments})
	case *wire.ExchangeBind:
		s.bindings = append(s.bindings, (*wire.ExchangeUnbind)(m))
	case *wire.TxCommit, *wire.TxRollback:
		a.lostQueue = false
	case *wire.BasicGet:
		var tag uint64
		_, fields, _ := strings.Cut(answer, "DeliveryTag=")
		if _, err := fmt.Sscanf(fields, "%d", &tag); err == nil && !m.NoAck {
			a.unacked = append(a.unacked, tag)
		}
	}
}

// settled forgets tags, but not those of the redeliveries that settling caused.
func (a *actor) settled(tag uint64, multiple bool) {
	a.unacked = slices.DeleteFunc(a.unacked, func(t uint64) bool { return t == tag || multiple && (t < tag || tag == 0) })
}

func (s *script) queue() string {
	existing := slices.Sorted(maps.Keys(s.side.visible))
	if len(existing) == 0 || s.chance(15) {
		return pick(s, "q0", "q1", "q2", "")
	}
	return pick(s, existing...)
}

func (s *script) exchange() string {
	declared := slices.Sorted(maps.Keys(s.exchanges))
	switch {
	case s.chance(25):
		return pick(s, "x0", "x1", "x2", "")
	case len(declared) == 0 || s.chance(5):
		return pick(s, builtIn...)
	}
	return pick(s, declared...)
}

func (s *script) declareExchange(name string) wire.Method {
	m := wire.ExchangeDeclare{
		Exchange: name, Type: pick(s, "direct", "fanout", "topic", "topic", "headers"),
		Durable: s.chance(2), AutoDelete: s.chance(6), Internal: s.chance(12), Passive: s.chance(15),
	}
	if s.chance(4) {
		m.Arguments = wire.Table{"alternate-exchange": pick(s, "x0", "x1", "x2", "amq.fanout")}.Encode()
	}
	if before, ok := s.exchanges[name]; ok && s.chance(2) {
		m = before
		m.AutoDelete = m.AutoDelete != s.chance(5)
		m.Internal = m.Internal != s.chance(5)
	}
	return &m
}

func (s *script) declareQueue(name string) wire.Method {
	m := wire.QueueDeclare{Queue: name, Durable: !s.chance(3), Exclusive: s.chance(12), AutoDelete: s.chance(8), Passive: s.step > 2 && s.chance(6)}
	args := s.queueArguments(name)
	if s.quorum {
		args["x-queue-type"] = "quorum"
		if !s.chance(10) {
			m.Durable, m.Exclusive, m.AutoDelete = true, false, false
		}
	}
	m.Arguments = args.Encode()
	if before, ok := s.queues[name]; ok && !s.chance(4) {
		m.Arguments = before.Arguments
		if s.chance(2) {
			m = before
		}
	}
	return &m
}

func (s *script) queueArguments(name string) wire.Table {
	args := wire.Table{}
	maybe := func(in int, key string, values ...any) {
		if s.chance(in) {
			args[key] = pick(s, values...)
		}
	}
	if name != "q2" && !s.chance(3) {
		args["x-dead-letter-exchange"] = pick(s, "", "", "", "x0", "x1", "amq.fanout")
		maybe(2, "x-dead-letter-routing-key", "q0", "q1", "q1", "q2", "a")
	}
	if name == "q0" || name == "q2" {
		maybe(4, "x-max-length", int8(0), int32(1), int64(2), int16(3))
		maybe(10, "x-max-length-bytes", int32(10), int32(30))
		maybe(4, "x-overflow", "drop-head", "reject-publish", "reject-publish-dlx")
		maybe(8, "x-message-ttl", int32(0), int32(600_000), int64(600_000))
	}
	if s.quorum && name != "q2" {
		maybe(2, "x-delivery-limit", int32(0), int32(1), int32(2))
	}
	if !s.quorum || s.chance(5) {
		maybe(4, "x-max-priority", int32(2), uint8(9))
	}
	maybe(8, "x-single-active-consumer", true, false)
	maybe(15, "x-expires", int32(600_000))
	maybe(15, "x-queue-type", "classic")
	maybe(15, "unknown", int32(1), "two")
	return args
}

func (s *script) bind() wire.Method {
	var args wire.Table
	source := s.exchange()
	if source == "amq.headers" || s.exchanges[source].Type == "headers" || s.chance(10) {
		args = s.headers()
		if match := pick(s, "", "all", "any", "any", "all-with-x", "any-with-x"); match != "" {
			args["x-match"] = match
		}
		if s.chance(30) {
			args["x-match"] = "most"
		}
	}
	key := pick(s, bindingKeys...)
	if s.chance(5) {
		return &wire.ExchangeBind{Source: source, Destination: pick(s, "x0", "x0", "x1", "x1", "x2"), RoutingKey: key, Arguments: args.Encode()}
	}
	return &wire.QueueBind{Exchange: source, Queue: s.queue(), RoutingKey: key, Arguments: args.Encode()}
}

func (s *script) headers() wire.Table {
	headers := wire.Table{}
	for _, key := range []string{"h", "i", "x-j"} {
		if s.chance(2) {
			headers[key] = pick[any](s, "v", "v", "w", int32(1), int64(1), true, nil)
		}
	}
	return headers
}

func (s *script) publish() wire.Method {
	if s.chance(2) {
		return &wire.BasicPublish{RoutingKey: []byte(s.queue()), Mandatory: s.chance(2)}
	}
	return &wire.BasicPublish{Exchange: []byte(s.exchange()), RoutingKey: []byte(pick(s, routingKeys...)), Mandatory: s.chance(2)}
}

func (s *script) properties(publish *wire.BasicPublish) wire.Properties {
	var p wire.Properties
	set := func(in int, flag uint16) bool {
		if s.chance(in) {
			p.Flags |= flag
		}
		return p.Has(flag)
	}
	if set(2, wire.FlagHeaders) {
		headers := s.headers()
		for _, key := range []string{"CC", "BCC"} {
			if s.chance(6) {
				headers[key] = []any{pick(s, routingKeys...), pick(s, queueNames...)}
			}
		}
		if s.chance(50) {
			headers["CC"] = "not an array"
		}
		p.Headers = headers.Encode()
	}
	if set(2, wire.FlagDeliveryMode) {
		p.DeliveryMode = pick[uint8](s, 1, 2)
	}
	if set(2, wire.FlagPriority) {
		p.Priority = pick[uint8](s, 0, 1, 2, 5, 200)
	}
	if set(6, wire.FlagExpiration) {
		p.Expiration = []byte(pick(s, "600000", "600000", "600000", "600000", "600000", "600000", "soon", "-1"))
		if len(publish.Exchange) == 0 && !p.Has(wire.FlagHeaders) {
			p.Expiration = []byte("0")
		}
	}
	if set(20, wire.FlagUserID) {
		p.UserID = []byte(pick(s, "guest", "guest", "other"))
	}
	if set(8, wire.FlagContentType|wire.FlagCorrelationID|wire.FlagReplyTo|wire.FlagTimestamp|wire.FlagAppID) {
		p.ContentType, p.CorrelationID, p.ReplyTo, p.Timestamp, p.AppID = []byte("text/plain"), []byte("c"), []byte("r"), 17, []byte("app")
	}
	return p
}

func (s *script) settle(who int) wire.Method {
	var tag uint64
	multiple := s.chance(4)
	switch unacked := s.side.actors[who].unacked; {
	case s.chance(50):
		tag = pick[uint64](s, 0, 1, 99)
	case len(unacked) == 0:
		return nil
	default:
		tag = pick(s, unacked...)
	}
	return pick[wire.Method](s,
		&wire.BasicAck{DeliveryTag: tag, Multiple: multiple},
		&wire.BasicNack{DeliveryTag: tag, Multiple: multiple, Requeue: s.chance(2)},
		&wire.BasicReject{DeliveryTag: tag, Requeue: s.chance(2)})
}

func (s *script) consume(who int) wire.Method {
	if tag := s.side.actors[who].consumer; tag != "" {
		return &wire.BasicCancel{ConsumerTag: pick(s, tag, tag, "unknown")}
	}
	m := &wire.BasicConsume{
		Queue: s.queue(), ConsumerTag: manualTag, NoAck: s.chance(5), Exclusive: s.chance(10),
		Arguments: wire.Table{"x-priority": int32(who)}.Encode(),
	}
	if m.NoAck {
		m.ConsumerTag = noAckTag
	}
	return m
}

func (s *script) mode(who int) wire.Method {
	if s.side.actors[who].transacted && !s.chance(10) {
		return pick[wire.Method](s, &wire.TxCommit{}, &wire.TxCommit{}, &wire.TxRollback{})
	}
	return pick[wire.Method](s, &wire.ConfirmSelect{}, &wire.ConfirmSelect{}, &wire.TxSelect{})
}

func (s *script) undo() wire.Method {
	if len(s.bindings) > 0 && s.chance(4) {
		return pick(s, s.bindings...)
	}
	return pick[wire.Method](s,
		&wire.QueuePurge{Queue: s.queue()},
		&wire.QueueDelete{Queue: s.queue(), IfUnused: s.chance(3), IfEmpty: s.chance(3)},
		&wire.ExchangeDelete{Exchange: s.exchange(), IfUnused: s.chance(2)},
		&wire.BasicRecover{Requeue: true},
		&wire.ChannelClose{}, &wire.ChannelClose{}, &wire.ConnectionClose{})
}

// nonsense is an operation that is wrong, or at least odd, in any state.
func (s *script) nonsense() wire.Method {
	badArguments := pick(s,
		wire.Table{"x-message-ttl": int32(-1)}, wire.Table{"x-message-ttl": "1"}, wire.Table{"x-expires": int32(0)},
		wire.Table{"x-max-length": int32(-1)}, wire.Table{"x-max-length-bytes": "1"}, wire.Table{"x-overflow": "spill"},
		wire.Table{"x-max-priority": int32(256)}, wire.Table{"x-dead-letter-exchange": int32(1)},
		wire.Table{"x-dead-letter-routing-key": "k"}, wire.Table{"x-single-active-consumer": "yes"},
		wire.Table{"x-queue-type": "other"}, wire.Table{"x-delivery-limit": int32(3)})
	badQueue := &wire.QueueDeclare{Queue: "q2", Durable: true, Arguments: badArguments.Encode()}
	return pick[wire.Method](s, badQueue, badQueue, badQueue, badQueue,
		&wire.QueueDeclare{Queue: "amq.mine", Passive: s.chance(2)},
		&wire.QueueDeclare{Queue: "q2\r\n", Durable: true},
		&wire.QueueDeclare{Queue: "", Passive: true},
		&wire.ExchangeDeclare{Exchange: pick(s, "", "amq.mine", "amq.topic", "amq.direct"), Type: "topic", Durable: true, Passive: s.chance(3)},
		&wire.ExchangeDeclare{Exchange: "x2", Type: "made-up"},
		&wire.ExchangeDeclare{Exchange: "x2", Type: "direct", Arguments: wire.Table{"alternate-exchange": int32(1)}.Encode()},
		&wire.ExchangeBind{Source: s.exchange(), Destination: ""},
		&wire.ExchangeUnbind{Source: s.exchange(), Destination: s.exchange()},
		&wire.QueueUnbind{Exchange: s.exchange(), Queue: s.queue(), RoutingKey: "never bound"},
		&wire.BasicPublish{RoutingKey: []byte("q0"), Immediate: true},
		&wire.BasicQos{PrefetchSize: 1}, &wire.BasicRecover{}, &wire.ChannelFlow{}, &wire.ChannelOpen{},
		&wire.AccessRequest{}, &wire.TxCommit{}, &wire.TxRollback{})
}
