package amqp

import (
	"bytes"
	"net"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/disk"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// BenchmarkPublishConfirmDeliverAck moves 256-byte messages through a real
// disk, with 1,000 unconfirmed and each acked singly. The clients are included.
func BenchmarkPublishConfirmDeliverAck(b *testing.B) {
	const window, burst = 1000, 250
	folder, err := disk.OpenDir(b.TempDir())
	must(b, err)
	stored, err := store.Open(folder, store.Options{})
	must(b, err)
	node, err := vhost.Open(stored, vhost.Config{})
	must(b, err)
	users, err := access.Open(access.Config{Store: node})
	must(b, err)
	server := &broker{t: b, Server: NewServer(Config{Node: node, Access: users})}
	b.Cleanup(func() {
		server.Close()
		must(b, node.Close())
	})
	server.addr = server.listen(func(l net.Listener) net.Listener { return l })
	publisher, consumer := server.connect(), server.connect()
	publisher.declare("q", nil)
	publisher.call(1, &wire.ConfirmSelect{})
	consumer.call(1, &wire.BasicQos{PrefetchCount: 2 * window})
	consumer.call(1, &wire.BasicConsume{Queue: "q"})
	messages := bytes.Repeat(publisher.message("q", string(make([]byte, 256))), burst)
	total := uint64((b.N + burst - 1) / burst * burst)

	b.ReportAllocs()
	b.ResetTimer()
	var group errgroup.Group
	group.Go(func() error { return ackEach(consumer.Socket, total) })
	for sent, confirmed := uint64(0), uint64(0); confirmed < total; {
		for ; sent < total && sent-confirmed+burst <= window; sent += burst {
			publisher.write(messages)
		}
		ack, _ := expect[*wire.BasicAck](publisher)
		confirmed = ack.DeliveryTag
	}
	must(b, group.Wait())
	b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "msg/s")
}

func ackEach(socket net.Conn, total uint64) error {
	frames := wire.NewReader(socket, frameMax)
	var acks []byte
	for ack := (wire.BasicAck{}); ack.DeliveryTag < total; acks = acks[:0] {
		if _, err := frames.Fill(); err != nil {
			return err
		}
		for frame, ok, _ := frames.Next(); ok; frame, ok, _ = frames.Next() {
			if frame.Type == wire.FrameBody {
				ack.DeliveryTag++
				acks = ack.Append(acks, 1)
			}
		}
		if _, err := socket.Write(acks); err != nil {
			return err
		}
	}
	return nil
}
