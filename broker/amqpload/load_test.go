package amqpload

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker/internal/wire"
	"github.com/harelane/harelane/internal/testbed"
)

func TestEveryKindOfFlowIsConsumedInFull(t *testing.T) {
	t.Parallel()
	flows := map[string]Flow{
		"plain":        {Publishers: 1, Unconfirmed: 100},
		"large bodies": {Publishers: 1, Unconfirmed: 2, Size: 3 * frameMax},
		"many queues":  {Publishers: 2, Unconfirmed: 10, Queues: maxConsumers + 1},
		"fanout":       {Publishers: 1, Unconfirmed: 10, Queues: 3, Exchange: "fanout"},
		"topic":        {Publishers: 1, Unconfirmed: 10, Exchange: "topic", Bindings: 5},
		"headers":      {Publishers: 1, Unconfirmed: 10, Exchange: "headers", Bindings: 5},
		"priorities":   {Publishers: 1, Unconfirmed: 10, Priorities: true},
		"expiry":       {Publishers: 1, Unconfirmed: 10, Expire: true},
		"transactions": {Publishers: 1, Unconfirmed: 10, Transactions: true},
		"get":          {Backlog: 20, Get: true},
	}
	for name, flow := range flows {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := testbed.NewBroker(t)
			target := Target{Addr: broker.AMQPAddr, VHost: broker.VHost, User: broker.User, Password: broker.Password}
			load, err := target.Prepare(t.Context(), flow)
			if err != nil {
				t.Fatal(err)
			}
			stop := make(chan struct{})
			go func() {
				defer close(stop)
				for load.acked.Load() < 20 && t.Context().Err() == nil {
					time.Sleep(time.Millisecond)
				}
			}()
			acked, err := load.Run(stop)
			if err != nil || acked < 20 {
				t.Fatalf("got %d deliveries and error %v", acked, err)
			}
			confirmed := int64(flow.Backlog)
			for _, p := range load.publishers {
				confirmed += int64(p.confirmed) * int64(flow.copies())
			}
			if acked != confirmed {
				t.Errorf("%d deliveries were acked, and %d confirmed", acked, confirmed)
			}
		})
	}
}

func TestConfirmsMayComeInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		window := rapid.IntRange(1, 8).Draw(t, "window")
		p := newPublisher(nil, nil, window)
		var open []uint64
		for range 50 {
			for p.sent-p.confirmed < uint64(window) {
				p.sent++
				open = append(open, p.sent)
			}
			i := rapid.IntRange(0, len(open)-1).Draw(t, "index")
			ack := wire.BasicAck{DeliveryTag: open[i], Multiple: rapid.Bool().Draw(t, "multiple")}
			if err := p.confirm(ack); err != nil {
				t.Fatal(err)
			}
			if ack.Multiple {
				open = open[i+1:]
			} else {
				open = append(open[:i], open[i+1:]...)
			}
			want := p.sent
			if len(open) > 0 {
				want = open[0] - 1
			}
			if p.confirmed != want {
				t.Fatalf("confirmed up to %d, want %d", p.confirmed, want)
			}
		}
	})
}

// BenchmarkClient is the generator's own cost for one message, without the kernel's.
func BenchmarkClient(b *testing.B) {
	const window = 1000
	deliver := wire.BasicDeliver{ConsumerTag: []byte("amq.ctag-0123456789"), DeliveryTag: 1, RoutingKey: []byte("load-0")}
	delivery := wire.AppendContent(deliver.Append(nil, channel), channel, []byte{0, 0}, make([]byte, 256), frameMax)
	deliveries := bytes.Repeat(delivery, window)
	p := newPublisher(&conn{socket: sink{}}, [][]byte{encode("", "load-0", wire.Properties{}, 256)}, window)
	source := bytes.NewReader(nil)
	c := consumer{conn: &conn{socket: sink{}, in: wire.NewReader(source, frameMax)}}

	var acked atomic.Int64
	for b.Loop() {
		_ = p.send(window)
		_ = p.confirm(wire.BasicAck{DeliveryTag: p.sent, Multiple: true})
		source.Reset(deliveries)
		_ = c.run(&acked)
	}
	b.ReportMetric(float64(acked.Load())/b.Elapsed().Seconds(), "messages/s")
}

type sink struct{ net.Conn }

func (sink) Write(b []byte) (int, error) { return len(b), nil }
