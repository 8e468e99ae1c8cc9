package amqp

import (
	"net"
	"slices"
	"sync"

	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

const (
	// copyLimit is the largest body that is copied for sending. A larger one is
	// written from where the vhost has it, so many consumers share its memory.
	copyLimit = 16 << 10
	// poolLimit is the largest buffer that is kept for another write.
	poolLimit = 1 << 20
)

// output is the frames of one write. Outputs are pooled, so an idle connection has none.
type output struct {
	buf     []byte
	splices []splice
	spliced int // the bytes in splices
	parts   net.Buffers
}

// splice is a piece of a body that belongs at an offset of the buffer.
type splice struct {
	at    int
	piece []byte
}

var outputs = sync.Pool{New: func() any { return new(output) }}

func newOutput() *output { return outputs.Get().(*output) }

func (out *output) size() int { return len(out.buf) + out.spliced }

func (out *output) method(channel uint16, method wire.Method) {
	out.buf = method.Append(out.buf, channel)
}

func (out *output) heartbeat() {
	out.buf = wire.Frame{Type: wire.FrameHeartbeat}.Append(out.buf)
}

func (out *output) deliver(channel uint16, event *vhost.Event, frameMax int) {
	deliver := wire.BasicDeliver{
		ConsumerTag: []byte(event.ConsumerTag), DeliveryTag: event.Tag, Redelivered: event.Redelivered,
		Exchange: event.Message.Exchange(), RoutingKey: event.Message.RoutingKey(),
	}
	out.buf = deliver.Append(out.buf, channel)
	out.content(channel, event.Message, frameMax)
}

func (out *output) got(channel uint16, event *vhost.Event, frameMax int) {
	got := wire.BasicGetOk{
		DeliveryTag: event.Tag, Redelivered: event.Redelivered, MessageCount: count(event.Remaining),
		Exchange: event.Message.Exchange(), RoutingKey: event.Message.RoutingKey(),
	}
	out.buf = got.Append(out.buf, channel)
	out.content(channel, event.Message, frameMax)
}

// returned always copies, since m is a view into the read buffer.
func (out *output) returned(channel uint16, m *vhost.Publishing, frameMax int) {
	back := wire.BasicReturn{ReplyCode: wire.NoRoute, ReplyText: wire.NoRoute.String(), Exchange: m.Exchange, RoutingKey: m.RoutingKey}
	out.buf = wire.AppendContent(back.Append(out.buf, channel), channel, m.Properties, m.Body, frameMax)
}

func (out *output) content(channel uint16, m vhost.Message, frameMax int) {
	body := m.Body()
	if len(body) <= copyLimit {
		out.buf = wire.AppendContent(out.buf, channel, m.Properties(), body, frameMax)
		return
	}
	out.buf = wire.AppendHeader(out.buf, channel, m.Properties(), uint64(len(body)))
	for piece := range slices.Chunk(body, frameMax-wire.FrameOverhead) {
		out.buf = wire.AppendBodyHead(out.buf, channel, len(piece))
		out.splices = append(out.splices, splice{at: len(out.buf), piece: piece})
		out.buf = append(out.buf, wire.FrameEnd)
	}
	out.spliced += len(body)
}

// writeTo sends the frames, and gives up the output.
func (out *output) writeTo(socket net.Conn) (int64, error) {
	defer out.recycle()
	if len(out.splices) == 0 {
		n, err := socket.Write(out.buf)
		return int64(n), err
	}
	from := 0
	for _, s := range out.splices {
		out.parts = append(out.parts, out.buf[from:s.at], s.piece)
		from = s.at
	}
	out.parts = append(out.parts, out.buf[from:])
	parts := out.parts // writing consumes it
	return parts.WriteTo(socket)
}

func (out *output) recycle() {
	if cap(out.buf) > poolLimit {
		return
	}
	clear(out.splices)
	clear(out.parts)
	*out = output{buf: out.buf[:0], splices: out.splices[:0], parts: out.parts[:0]}
	outputs.Put(out)
}
