package amqp

import (
	"bytes"
	"io"
	"net"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/amqp/amqptest"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// script is a socket that gives its input and then ends, and takes any output.
type script struct {
	net.Conn
	input io.Reader
	from  net.IP
}

func (s script) Read(p []byte) (int, error)     { return s.input.Read(p) }
func (script) Write(p []byte) (int, error)      { return len(p), nil }
func (script) Close() error                     { return nil }
func (script) LocalAddr() net.Addr              { return loopbackPipe{}.RemoteAddr() }
func (s script) RemoteAddr() net.Addr           { return &net.TCPAddr{IP: s.from} }
func (script) SetDeadline(time.Time) error      { return nil }
func (script) SetReadDeadline(time.Time) error  { return nil }
func (script) SetWriteDeadline(time.Time) error { return nil }

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func FuzzConnection(f *testing.F) {
	const name = "fuzz"
	handshake := slices.Concat(amqptest.Login{VHost: name}.Handshake()...)
	f.Add(handshake, false)
	for _, conversation := range conversations() {
		f.Add(conversation, true)
	}
	b := startBroker(f)
	must(f, b.cfg.Access.Update(func(e *access.Edit) error { return e.SetPermission("guest", name, access.Everything) }))
	f.Fuzz(func(t *testing.T, input []byte, loggedIn bool) {
		from := net.IPv4(127, 0, 0, 2) // Wrong passwords shut their address out.
		if loggedIn {
			from = net.IPv4(127, 0, 0, 1)
			input = slices.Concat(handshake, amqptest.Frames(1, &wire.ChannelOpen{}), input)
		}
		_, err := b.cfg.Node.PutVHost(name, vhost.Metadata{})
		must(t, err)
		before := allocated()
		hang := time.AfterFunc(amqptest.Patience, func() { panic("the connection hangs") })
		b.serve(script{input: bytes.NewReader(input), from: from})
		hang.Stop()
		if used := allocated() - before; used > 256<<20 {
			t.Fatalf("%d bytes of input took %d of memory", len(input), used)
		}
		if status := b.cfg.Node.Status(); status.Clients+status.Sessions+status.Consumers+status.Unacked != 0 {
			t.Fatalf("the connection left something behind: %+v", status)
		}
		b.cfg.Node.DeleteVHost(name)
		b.logs.TakeAll()
	})
}

// conversations use every method, for the fuzzer to start from.
func conversations() [][]byte {
	frames := func(methods ...wire.Method) []byte { return amqptest.Frames(1, methods...) }
	properties := wire.Properties{
		Flags:   wire.FlagHeaders | wire.FlagPriority | wire.FlagExpiration,
		Headers: wire.Table{"h": 1, "CC": []any{"r"}, "BCC": []any{"q"}, "x-deduplication-header": "d"}.Encode(), Priority: 3, Expiration: []byte("90000"),
	}
	publish := func(exchange string, p wire.Properties) []byte {
		m := &wire.BasicPublish{Exchange: []byte(exchange), RoutingKey: []byte("q"), Mandatory: true}
		return wire.AppendContent(frames(m), 1, p.Append(nil), []byte("two frames"), wire.FrameOverhead+6)
	}
	messages := slices.Concat(publish("", wire.Properties{}), publish("x", properties), publish("", properties), publish("y", wire.Properties{}))
	settle := frames(&wire.BasicNack{DeliveryTag: 1, Requeue: true}, &wire.BasicReject{DeliveryTag: 2}, &wire.BasicAck{Multiple: true})
	var all [][]byte
	for _, args := range []wire.Table{
		{"x-max-priority": 5, "x-max-length": 2, "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "x"},
		{"x-queue-type": "quorum", "x-delivery-limit": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "r"},
		{"x-message-ttl": 0, "x-expires": 90000, "x-single-active-consumer": true, "x-dead-letter-exchange": "y"},
	} {
		topology := frames(
			&wire.ExchangeDeclare{Exchange: "x", Type: "topic", AutoDelete: true, Arguments: wire.Table{"alternate-exchange": "y"}.Encode()},
			&wire.ExchangeDeclare{Exchange: "y", Type: "headers"},
			&wire.ExchangeBind{Source: "x", Destination: "y", RoutingKey: "#"},
			&wire.QueueDeclare{Queue: "r", Exclusive: true, AutoDelete: true},
			&wire.QueueBind{Exchange: "y", Arguments: wire.Table{"x-match": "any", "h": 1}.Encode()},
			&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: args.Encode()},
			&wire.QueueBind{Exchange: "x", RoutingKey: "*"})
		consume := frames(&wire.BasicQos{PrefetchCount: 2}, &wire.BasicConsume{Queue: "q", ConsumerTag: "c"}, &wire.BasicConsume{Queue: "r"})
		all = append(all,
			slices.Concat(topology, frames(&wire.ConfirmSelect{}), messages, consume, settle,
				frames(&wire.BasicRecover{Requeue: true}, &wire.BasicCancel{ConsumerTag: "c"}, &wire.ChannelClose{})),
			slices.Concat(topology, consume, messages, frames(&wire.TxSelect{}), messages, settle,
				frames(&wire.TxCommit{}, &wire.TxRollback{}), amqptest.Frames(0, &wire.ConnectionClose{})),
			slices.Concat(topology, messages, frames(&wire.BasicGet{}, &wire.BasicGet{Queue: "r"}, &wire.QueuePurge{},
				&wire.QueueUnbind{Exchange: "x", RoutingKey: "*"}, &wire.ExchangeUnbind{Source: "x", Destination: "y", RoutingKey: "#"},
				&wire.QueueDelete{}, &wire.ExchangeDelete{Exchange: "y"}), settle))
	}
	ask := wire.Properties{Flags: wire.FlagReplyTo, ReplyTo: []byte(directReplyTo)}
	return append(all, slices.Concat(frames(&wire.BasicConsume{Queue: directReplyTo, NoAck: true}), publish("", ask)))
}
