package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker/internal/amqp/amqptest"
	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestEachPublishGetsExactlyOneRightConfirm(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("+", nil)
	c.declare("-", wire.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	c.write(c.message("-", "fills it"))
	rapid.Check(t, func(rt *rapid.T) {
		c.call(1, &wire.ConfirmSelect{})
		want := rapid.StringMatching(`[-+]{1,40}`).Draw(rt, "outcomes")
		for part := range slices.Chunk([]byte(want), rapid.IntRange(1, 40).Draw(rt, "burst")) {
			var burst []byte
			for _, queue := range part {
				burst = append(burst, c.message(string(queue), "x")...)
			}
			c.write(burst)
		}
		if got := c.outcomes(len(want)); got != want {
			rt.Fatalf("got %s, want %s", got, want)
		}
		c.call(1, &wire.ChannelClose{})
		c.call(1, &wire.ChannelOpen{})
	})
}

func TestConfirmWaitsForTheSync(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	c.declare("q", nil)
	c.call(1, &wire.ConfirmSelect{})
	syncing, release := make(chan struct{}, 1), make(chan struct{})
	b.disk.SetFault(func(op disktest.Op, _ string) error {
		if op == disktest.Sync {
			signal(syncing)
			<-release
		}
		return nil
	})
	c.write(c.message("q", "x"))
	wait.Receive(t, "a sync", syncing)
	c.send(1, &wire.BasicQos{})
	early := c.receive().Method.ID()
	unconfirmed := b.cfg.Node.Clients()[0].Unconfirmed
	owed := unconfirmed(1)
	close(release)
	if early != wire.IDBasicQosOk {
		t.Fatalf("got %v while the sync was held up", early)
	}
	if got := c.outcomes(1); got != "+" {
		t.Fatalf("got %q", got)
	}
	if left := unconfirmed(1); owed != 1 || left != 0 {
		t.Fatalf("%d were unconfirmed during the sync, and %d after it", owed, left)
	}
}

func TestReturnKeepsItsHeadersAndPrecedesItsConfirm(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.call(1, &wire.ConfirmSelect{})
	properties := wire.Properties{Flags: wire.FlagHeaders, Headers: wire.Table{"n": 7}.Encode()}
	c.write(c.Message(1, wire.BasicPublish{RoutingKey: []byte("nowhere"), Mandatory: true}, properties, []byte("x")))
	m, r := expect[*wire.BasicReturn](c)
	if m.ReplyCode != wire.NoRoute || string(m.RoutingKey) != "nowhere" || !bytes.Equal(r.Properties.Headers, properties.Headers) {
		t.Fatalf("got %+v, %+v", m, r)
	}
	if got := c.outcomes(1); got != "+" {
		t.Fatalf("got %q", got)
	}
}

// The client fails on any frame that exceeds what it negotiated.
func TestSmallestFrameSizeCarriesALargeMessage(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connectAs(amqptest.Login{FrameMax: wire.MinFrameMax})
	c.declare("q", nil)
	for _, size := range []int{0, 4088, 4089, copyLimit, copyLimit + 1, 1 << 20} {
		body := strings.Repeat("0123456", size/7+1)[:size]
		c.write(c.message("q", body))
		if _, r := c.get("q"); string(r.Body) != body {
			t.Fatalf("sent %d bytes and got %d others back", size, len(r.Body))
		}
	}
}

func TestHeadersPastAConsumersFrameSizeAreSentExplainedAndNotLost(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c, strict := b.connect(), b.connectAs(amqptest.Login{FrameMax: wire.MinFrameMax})
	c.declare("q", nil)
	large := wire.Properties{Flags: wire.FlagHeaders, Headers: wire.Table{"trace": strings.Repeat("x", wire.MinFrameMax)}.Encode()}
	c.write(c.Message(1, wire.BasicPublish{RoutingKey: []byte("q")}, large, []byte("job")))
	strict.call(1, &wire.BasicConsume{Queue: "q"})
	if _, err := strict.Receive(); err == nil || !strings.Contains(err.Error(), "larger than the agreed limit") {
		t.Fatalf("got %v", err)
	}
	strict.Socket.Close()

	c.call(1, &wire.BasicConsume{Queue: "q"})
	if _, r := expect[*wire.BasicDeliver](c); !bytes.Equal(r.Properties.Headers, large.Headers) {
		t.Fatal("the headers changed")
	}
	if warnings := b.logs.FilterMessageSnippet("raise its frame_max").Len(); warnings != 1 {
		t.Fatalf("%d warnings", warnings)
	}
}

func TestAnEmptyBodyFrameChangesNothing(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("q", nil)
	// Dropping BCC shortens a message, for one of these bodies by just its length.
	properties := wire.Properties{Flags: wire.FlagHeaders, Headers: wire.Table{"BCC": []any{}}.Encode()}
	for size := 1; size < 20; size++ {
		body := strings.Repeat("x", size)
		frames := wire.AppendHeader(amqptest.Frames(1, &wire.BasicPublish{RoutingKey: []byte("q")}), 1, properties.Append(nil), uint64(size))
		for _, piece := range []string{"", body} {
			frames = append(append(wire.AppendBodyHead(frames, 1, len(piece)), piece...), wire.FrameEnd)
		}
		c.write(frames)
		if _, r := c.get("q"); string(r.Body) != body {
			t.Errorf("got %q, want %q", r.Body, body)
		}
	}
}

func TestMessagesSurviveAnyInterleavingAndAnyCutsBetweenReads(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connectByPipe(amqptest.Login{FrameMax: wire.MinFrameMax})
	const channels = 3
	c.call(2, &wire.ChannelOpen{})
	c.call(3, &wire.ChannelOpen{})
	for channel := 1; channel <= channels; channel++ {
		c.declare(fmt.Sprint("q", channel), nil)
	}
	rapid.Check(t, func(rt *rapid.T) {
		sent := map[string][]string{}
		var streams [][]byte
		for channel := uint16(1); channel <= channels; channel++ {
			queue, stream := fmt.Sprint("q", channel), []byte(nil)
			for range rapid.IntRange(1, 3).Draw(rt, "messages") {
				id := rapid.StringMatching(`[a-z]{1,3}`).Draw(rt, "id")
				body := strings.Repeat(id, rapid.SampledFrom([]int{0, 1, 100, 5000}).Draw(rt, "repeats"))
				properties := wire.Properties{Flags: wire.FlagMessageID, MessageID: []byte(id)}
				stream = append(stream, c.Message(channel, wire.BasicPublish{RoutingKey: []byte(queue)}, properties, []byte(body))...)
				sent[queue] = append(sent[queue], id+body)
			}
			streams = append(streams, stream)
		}
		for mixed := interleave(rt, streams); len(mixed) > 0; {
			n := min(len(mixed), rapid.SampledFrom([]int{1, 13, 40, 3000, 20000}).Draw(rt, "cut"))
			c.write(mixed[:n])
			mixed = mixed[n:]
		}
		for queue, messages := range sent {
			for _, want := range messages {
				if _, r := c.get(queue); string(r.Properties.MessageID)+string(r.Body) != want {
					rt.Fatalf("%s: got %q and %.20q, want %.20q", queue, r.Properties.MessageID, r.Body, want)
				}
			}
		}
	})
}

func interleave(t *rapid.T, streams [][]byte) (mixed []byte) {
	for len(streams) > 0 {
		i := rapid.IntRange(0, len(streams)-1).Draw(t, "stream")
		_, size, _ := wire.CutFrame(streams[i], frameMax)
		mixed, streams[i] = append(mixed, streams[i][:size]...), streams[i][size:]
		if len(streams[i]) == 0 {
			streams = slices.Delete(streams, i, i+1)
		}
	}
	return mixed
}

func beginning(channel uint16, size uint64) []byte {
	return wire.AppendHeader(amqptest.Frames(channel, &wire.BasicPublish{}), channel, []byte{0, 0}, size)
}

func TestBeginningManyHugeMessagesClosesTheConnection(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	for channel := uint16(2); channel <= 10; channel++ {
		c.call(channel, &wire.ChannelOpen{})
		c.write(beginning(channel, vhost.MaxMessageSize))
	}
	c.expectConnectionClose(wire.ResourceError, "unfinished messages")
}

func TestStalledUploadGivesWayToAWaitingPublisher(t *testing.T) {
	t.Parallel()
	b := startBroker(t, func(l *limits) { l.uploads, l.slowUpload = 1<<20, 20*time.Millisecond })
	stalled, waiting := b.connect(), b.connect()
	stalled.write(beginning(1, 1<<20))
	stalled.call(2, &wire.ChannelOpen{})
	waiting.declare("q", nil)
	waiting.write(waiting.message("q", strings.Repeat("x", largeMessage+1)))
	if depth := waiting.depth("q"); depth != 1 {
		t.Fatalf("%d messages are queued", depth)
	}
	stalled.expectConnectionClose(wire.ResourceError, "while other publishers waited")
}

func TestClientThatDoesNotReadIsReadNoMoreAndThenDropped(t *testing.T) {
	t.Parallel()
	b := startBroker(t, func(l *limits) { l.unsent, l.unread, l.goodbye = 64<<10, 50*time.Millisecond, time.Millisecond })
	deaf := b.connectByPipe(amqptest.Login{})
	returned := deaf.Message(1, wire.BasicPublish{Mandatory: true}, wire.Properties{}, make([]byte, 1000))
	var err error
	for burst := bytes.Repeat(returned, 1000); err == nil; {
		_, err = deaf.Socket.Write(burst)
	}
	if taken := b.cfg.Node.Status().Published; !errors.Is(err, io.ErrClosedPipe) || taken > 2000 {
		t.Fatalf("the broker took %d messages that it could not return: %v", taken, err)
	}
	b.connect().roundTrip()
}

func TestStalledConsumerLeavesTheBacklogToOthers(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	stalled, c := b.connectByPipe(amqptest.Login{}), b.connect()
	stalled.declare("q", nil)
	stalled.call(1, &wire.BasicConsume{Queue: "q"})
	c.write(bytes.Repeat(c.message("q", strings.Repeat("x", 10_000)), 500))
	if depth := c.depth("q"); depth < 400 {
		t.Fatalf("only %d of 500 messages are left for other consumers", depth)
	}
}

func TestConsumerAdvancesWhilePublishingIsSaturated(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	publisher, consumer := b.connect(), b.connect()
	publisher.declare("q", nil)
	consumer.call(1, &wire.BasicQos{PrefetchCount: 100})
	consumer.call(1, &wire.BasicConsume{Queue: "q"})
	var stop atomic.Bool
	flooded := make(chan error)
	go func() {
		burst := bytes.Repeat(publisher.message("q", "x"), 1000)
		var err error
		for err == nil && !stop.Load() {
			err = publisher.Write(burst)
		}
		flooded <- err
	}()
	for range 1000 {
		m, _ := expect[*wire.BasicDeliver](consumer)
		consumer.send(1, &wire.BasicAck{DeliveryTag: m.DeliveryTag})
	}
	stop.Store(true)
	if err := <-flooded; err != nil {
		t.Fatal(err)
	}
}
