package amqp

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/harelane/harelane/broker/internal/amqp/amqptest"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

func TestMalformedInputClosesOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	bystander := b.connect()
	frame := func(typ uint8, channel uint16, payload string) []byte {
		return wire.Frame{Type: typ, Channel: channel, Payload: []byte(payload)}.Append(nil)
	}
	publish := amqptest.Frames(1, &wire.BasicPublish{})
	header := wire.AppendHeader(nil, 1, []byte{0, 0}, 2)
	for text, test := range map[string]struct {
		input []byte
		code  wire.ReplyCode
	}{
		"unknown frame type 71":        {[]byte("GET / HTTP/1.1\r\n\r\n"), wire.FrameError},
		"larger than the agreed limit": {[]byte("\x01\x00\x01\xff\xff\xff\xff"), wire.FrameError},
		"frame ends in 0x00":           {[]byte("\x08\x00\x00\x00\x00\x00\x00\x00"), wire.FrameError},
		"malformed queue.declare":      {frame(wire.FrameMethod, 1, "\x00\x32\x00\x0a\x00\x00\xff"), wire.FrameError},
		"malformed basic.ack":          {frame(wire.FrameMethod, 1, "\x00\x3c\x00\x50\x00"), wire.FrameError},
		"malformed basic.publish":      {frame(wire.FrameMethod, 1, "\x00\x3c\x00\x28"), wire.FrameError},
		"not UTF-8":                    {amqptest.Frames(1, &wire.QueueDeclare{Queue: "\xff"}), wire.FrameError},
		"value of unknown type":        {amqptest.Frames(1, &wire.QueueDeclare{Arguments: wire.RawTable("\x01k?")}), wire.FrameError},
		"malformed content header":     {slices.Concat(publish, frame(wire.FrameHeader, 1, "\x00")), wire.FrameError},
		"malformed property list":      {wire.AppendContent(slices.Clone(publish), 1, []byte{0x80, 0}, nil, frameMax), wire.FrameError},
		"exceed the 2 bytes":           {slices.Concat(publish, header, frame(wire.FrameBody, 1, "abc")), wire.FrameError},
		"unknown method 99.1":          {frame(wire.FrameMethod, 1, "\x00\x63\x00\x01"), wire.CommandInvalid},
		"may not send 'basic.deliver'": {amqptest.Frames(1, &wire.BasicDeliver{}), wire.CommandInvalid},
		"second 'channel.open' seen":   {amqptest.Frames(1, &wire.ChannelOpen{}), wire.ChannelError},
		"expected 'channel.open'":      {amqptest.Frames(2, &wire.BasicQos{}), wire.ChannelError},
		"unexpected method":            {amqptest.Frames(0, &wire.BasicQos{}), wire.ChannelError},
		"expected a method":            {header, wire.UnexpectedFrame},
		"expected a content header":    {slices.Concat(publish, publish), wire.UnexpectedFrame},
		"expected a content body":      {slices.Concat(publish, header, header), wire.UnexpectedFrame},
		"content on channel 0":         {frame(wire.FrameBody, 0, "x"), wire.UnexpectedFrame},
		"heartbeat on channel 1":       {frame(wire.FrameHeartbeat, 1, ""), wire.UnexpectedFrame},
		"immediate=true":               {amqptest.Frames(1, &wire.BasicPublish{Immediate: true}), wire.NotImplemented},
	} {
		c := b.connect()
		c.write(test.input)
		c.expectConnectionClose(test.code, text)
	}
	bystander.roundTrip()
}

func TestChannelClosedByTheServerIgnoresInputUntilCloseOk(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("q", nil)
	c.call(1, &wire.ConfirmSelect{})
	astray := c.Message(1, wire.BasicPublish{Exchange: []byte("missing")}, wire.Properties{}, []byte("x"))
	c.write(slices.Concat(c.message("q", "before"), astray, c.message("q", "after")))
	if got := c.outcomes(1); got != "+" {
		t.Fatalf("the publish before the error got %q", got)
	}
	c.expectChannelClose(wire.NotFound, "no exchange 'missing' in vhost '/'")
	c.write(bytes.Repeat(c.message("q", "late"), 100))
	c.send(1, &wire.QueuePurge{Queue: "q"}, &wire.ChannelCloseOk{})
	c.call(1, &wire.ChannelOpen{})
	if depth := c.depth("q"); depth != 1 {
		t.Fatalf("%d messages are queued", depth)
	}
}

func TestCrossingClosesAreBothAnswered(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.send(1, &wire.BasicGet{Queue: "missing"}, &wire.ChannelClose{})
	c.expectChannelClose(wire.NotFound, "no queue 'missing'")
	expect[*wire.ChannelCloseOk](c)
	c.send(1, &wire.ChannelCloseOk{})
	c.call(1, &wire.ChannelOpen{})
	c.roundTrip()
}

func TestAckThatRacesAChannelCloseSparesItsSiblings(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("q", nil)
	c.write(c.message("q", "job"))
	c.call(2, &wire.ChannelOpen{})
	c.call(2, &wire.BasicGet{Queue: "q"})
	c.send(2, &wire.ChannelClose{}, &wire.BasicAck{DeliveryTag: 1})
	expect[*wire.ChannelCloseOk](c)
	if got, _ := c.get("q"); !got.Redelivered {
		t.Fatal("not marked as redelivered")
	}
}

func TestChannelsPastTheAgreedNumberAreRefused(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connectAs(amqptest.Login{ChannelMax: 1})
	c.send(2, &wire.ChannelOpen{})
	c.expectConnectionClose(wire.NotAllowed, "channel_max (1)")
}

func TestOversizedMessageClosesItsChannelAtTheHeader(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.write(wire.AppendHeader(amqptest.Frames(1, &wire.BasicPublish{}), 1, []byte{0, 0}, vhost.MaxMessageSize+1))
	c.expectChannelClose(wire.PreconditionFailed, "message size 16777217 is larger than configured max size 16777216")
	c.write(wire.Frame{Type: wire.FrameBody, Channel: 1, Payload: []byte("the body goes on")}.Append(nil))
	c.send(1, &wire.ChannelCloseOk{})
	c.call(1, &wire.ChannelOpen{})
	c.roundTrip()
}

func TestLongErrorTextIsCutBetweenCharacters(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.send(1, &wire.BasicGet{Queue: "x" + strings.Repeat("é", 127)})
	c.expectChannelClose(wire.NotFound, "é...")
}

func TestDeliveriesLieBetweenConsumeOkAndCancelOk(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("q", nil)
	const messages = 5000
	c.write(bytes.Repeat(c.message("q", strings.Repeat("x", 200)), messages))
	c.send(1, &wire.BasicConsume{Queue: "q", ConsumerTag: "c", NoAck: true}, &wire.BasicCancel{ConsumerTag: "c"})
	expect[*wire.BasicConsumeOk](c)
	delivered := 0
	for c.receive().Method.ID() == wire.IDBasicDeliver {
		delivered++
	}
	if left := c.depth("q"); delivered+left != messages {
		t.Fatalf("%d were delivered and %d are left", delivered, left)
	}
}

func TestOnlyCapableClientsAreToldOfACancel(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	capable, plain := b.connect(), b.connectAs(amqptest.Login{Properties: wire.Table{}})
	capable.declare("q", nil)
	capable.call(1, &wire.BasicConsume{Queue: "q", ConsumerTag: "c"})
	plain.call(1, &wire.BasicConsume{Queue: "q"})
	plain.call(1, &wire.QueueDelete{Queue: "q"})
	plain.roundTrip()
	if m, _ := expect[*wire.BasicCancel](capable); m.ConsumerTag != "c" || !m.NoWait {
		t.Fatalf("got %+v", m)
	}
}

func TestConsumerTimeoutClosesTheChannelAndRequeues(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.declare("q", wire.Table{"x-consumer-timeout": 10})
	c.write(c.message("q", "job"))
	c.call(1, &wire.BasicConsume{Queue: "q"})
	expect[*wire.BasicDeliver](c)
	c.expectChannelClose(wire.PreconditionFailed, "timed out")
	c.send(1, &wire.BasicAck{DeliveryTag: 1}, &wire.ChannelCloseOk{})
	c.call(1, &wire.ChannelOpen{})
	if depth := c.depth("q"); depth != 1 {
		t.Fatalf("%d messages are queued", depth)
	}
}

func TestRaisedPrefetchReachesRunningConsumersOfCeleryOnly(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	for product, want := range map[string]int{"py-amqp": 0, "other": 1} {
		c := b.connectAs(amqptest.Login{Properties: wire.Table{"product": product}})
		c.declare(product, nil)
		c.write(bytes.Repeat(c.message(product, "task"), 2))
		c.call(1, &wire.BasicQos{PrefetchCount: 1})
		c.call(1, &wire.BasicConsume{Queue: product})
		c.send(1, &wire.BasicQos{PrefetchCount: 2})
		for c.receive().Method.ID() != wire.IDBasicQosOk {
		}
		if left := b.connect().depth(product); left != want {
			t.Errorf("%s: %d messages were left ready, want %d", product, left, want)
		}
	}
}
