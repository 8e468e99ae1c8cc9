package amqp

import (
	"net"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/amqp/amqptest"
	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

// broker is a server on a loopback port, with its disk in memory.
type broker struct {
	*Server
	t    testing.TB
	addr string
	disk *disktest.Disk
	logs *observer.ObservedLogs
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBroker(t testing.TB, adjust ...func(*limits)) *broker {
	b := newBroker(t, adjust...)
	b.addr = b.listen(func(l net.Listener) net.Listener { return l })
	return b
}

// newBroker has no port, and so can run on a fake clock. Use connectByPipe.
func newBroker(t testing.TB, adjust ...func(*limits)) *broker {
	b := &broker{t: t, disk: disktest.New(1)}
	core, logs := observer.New(zap.InfoLevel)
	stored, err := store.Open(b.disk.Mount(), store.Options{LogSize: 1 << 20})
	must(t, err)
	node, err := vhost.Open(stored, vhost.Config{Logger: zap.New(core)})
	must(t, err)
	users, err := access.Open(access.Config{Store: node})
	must(t, err)
	limits := defaultLimits()
	limits.handshake, limits.goodbye = amqptest.Patience, amqptest.Patience
	for _, change := range adjust {
		change(&limits)
	}
	b.Server, b.logs = newServer(Config{Node: node, Access: users, Logger: zap.New(core), Version: "1.2.3"}, limits), logs
	t.Cleanup(func() {
		b.Close()
		_ = node.Close()
	})
	return b
}

func (b *broker) listen(wrap func(net.Listener) net.Listener) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b.t, err)
	go func() { _ = b.Serve(wrap(listener)) }()
	return listener.Addr().String()
}

// socket connects without a handshake.
func (b *broker) socket() net.Conn {
	socket, err := net.Dial("tcp", b.addr)
	must(b.t, err)
	b.t.Cleanup(func() { socket.Close() })
	return socket
}

// client has channel 1 open, and fails its test on any surprise.
type client struct {
	*amqptest.Client
	t testing.TB
}

func (b *broker) connect() client { return b.connectAs(amqptest.Login{}) }

func (b *broker) connectAs(login amqptest.Login) client { return b.open(b.socket(), login) }

// connectByPipe leaves no buffer between client and server: each write is a
// read of its own, and blocks until the other side takes it.
func (b *broker) connectByPipe(login amqptest.Login) client {
	near, far := net.Pipe()
	b.t.Cleanup(func() { near.Close() })
	b.admit(loopbackPipe{far})
	return b.open(near, login)
}

// loopbackPipe lets guest log in over a pipe.
type loopbackPipe struct{ net.Conn }

func (loopbackPipe) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func (b *broker) open(socket net.Conn, login amqptest.Login) client {
	b.t.Helper()
	raw, err := amqptest.Open(socket, login)
	must(b.t, err)
	c := client{raw, b.t}
	c.call(1, &wire.ChannelOpen{})
	return c
}

func (c client) write(frames []byte) {
	c.t.Helper()
	must(c.t, c.Write(frames))
}

func (c client) send(channel uint16, methods ...wire.Method) {
	c.t.Helper()
	c.write(amqptest.Frames(channel, methods...))
}

func (c client) receive() amqptest.Received {
	c.t.Helper()
	r, err := c.Receive()
	must(c.t, err)
	return r
}

// expect receives a method of type M.
func expect[M wire.Method](c client) (M, amqptest.Received) {
	c.t.Helper()
	r := c.receive()
	method, ok := r.Method.(M)
	if !ok {
		c.t.Fatalf("got %v %+v, want %T", r.Method.ID(), r.Method, method)
	}
	return method, r
}

// call sends a request, and returns its "-ok".
func (c client) call(channel uint16, request wire.Method) wire.Method {
	c.t.Helper()
	c.send(channel, request)
	r := c.receive()
	if r.Channel != channel || r.Method.ID().String() != request.ID().String()+"-ok" {
		c.t.Fatalf("%v was answered by %v %+v on channel %d", request.ID(), r.Method.ID(), r.Method, r.Channel)
	}
	return r.Method
}

func (c client) declare(queue string, args wire.Table) {
	c.t.Helper()
	c.call(1, &wire.QueueDeclare{Queue: queue, Durable: true, Arguments: args.Encode()})
}

func (c client) depth(queue string) int {
	c.t.Helper()
	return int(c.call(1, &wire.QueueDeclare{Queue: queue, Passive: true}).(*wire.QueueDeclareOk).MessageCount)
}

// message encodes a publish to a queue on channel 1.
func (c client) message(queue, body string) []byte {
	return c.Message(1, wire.BasicPublish{RoutingKey: []byte(queue)}, wire.Properties{}, []byte(body))
}

func (c client) get(queue string) (*wire.BasicGetOk, amqptest.Received) {
	c.t.Helper()
	c.send(1, &wire.BasicGet{Queue: queue})
	return expect[*wire.BasicGetOk](c)
}

func (c client) expectChannelClose(code wire.ReplyCode, text string) {
	c.t.Helper()
	if m, _ := expect[*wire.ChannelClose](c); m.ReplyCode != code || !strings.Contains(m.ReplyText, text) {
		c.t.Fatalf("channel closed with %q, want %v and %q", m.ReplyText, code, text)
	}
}

// expectConnectionClose also answers the close, and sees the socket end.
func (c client) expectConnectionClose(code wire.ReplyCode, text string) {
	c.t.Helper()
	if m, _ := expect[*wire.ConnectionClose](c); m.ReplyCode != code || !strings.Contains(m.ReplyText, text) {
		c.t.Fatalf("connection closed with %q, want %v and %q", m.ReplyText, code, text)
	}
	c.send(0, &wire.ConnectionCloseOk{})
	if r, err := c.Receive(); err == nil {
		c.t.Fatalf("got %v after connection.close", r.Method.ID())
	}
	c.Socket.Close()
}

// roundTrip shows that the connection works.
func (c client) roundTrip() {
	c.t.Helper()
	queue := c.call(1, &wire.QueueDeclare{Exclusive: true}).(*wire.QueueDeclareOk).Queue
	c.write(c.message(queue, "alive"))
	if _, r := c.get(queue); string(r.Body) != "alive" {
		c.t.Fatalf("got %q back", r.Body)
	}
}

// outcomes receives confirms up to a tag, and returns "+" for each acked
// publish and "-" for each nacked one.
func (c client) outcomes(last int) string {
	c.t.Helper()
	var marks []byte
	for len(marks) < last {
		var tag uint64
		var multiple bool
		mark := "+"
		switch m := c.receive().Method.(type) {
		case *wire.BasicAck:
			tag, multiple = m.DeliveryTag, m.Multiple
		case *wire.BasicNack:
			tag, multiple, mark = m.DeliveryTag, m.Multiple, "-"
		default:
			c.t.Fatalf("got %v %+v, want a confirm", m.ID(), m)
		}
		covered := int(tag) - len(marks)
		if covered < 1 || covered > 1 && !multiple {
			c.t.Fatalf("tag %d (multiple: %v) confirmed after tag %d", tag, multiple, len(marks))
		}
		marks = append(marks, strings.Repeat(mark, covered)...)
	}
	return string(marks)
}
