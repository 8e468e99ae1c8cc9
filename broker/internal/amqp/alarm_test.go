package amqp

import (
	"bytes"
	"strings"
	"syscall"
	"testing"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/wire"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestLowDiskBlocksPublishersAndNotConsumers(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	publisher, consumer := b.connect(), b.connect()
	publisher.declare("q", nil)
	publisher.call(1, &wire.ConfirmSelect{})
	publisher.write(publisher.message("q", "first"))
	publisher.outcomes(1)

	b.disk.SetCapacity(b.disk.Used())
	wait.Until(t, "the alarm", func() bool { return b.cfg.Node.Status().DiskAlarm })
	publisher.write(publisher.message("q", "second"))
	if m, _ := expect[*wire.ConnectionBlocked](publisher); m.Reason != "low on disk" {
		t.Fatalf("blocked for %q", m.Reason)
	}
	consumer.get("q")
	consumer.send(1, &wire.BasicAck{DeliveryTag: 1})
	if depth := consumer.depth("q"); depth != 0 {
		t.Fatalf("%d messages got past the alarm", depth)
	}

	b.disk.SetCapacity(1 << 40)
	expect[*wire.ConnectionUnblocked](publisher)
	if m, _ := expect[*wire.BasicAck](publisher); m.DeliveryTag != 2 {
		t.Fatalf("got %+v", m)
	}
}

// failWrites fails every write to the files whose names begin with prefix.
func (b *broker) failWrites(prefix string, err error) {
	b.disk.SetFault(func(op disktest.Op, name string) error {
		if op == disktest.Write && strings.HasPrefix(name, prefix) {
			return err
		}
		return nil
	})
}

func TestDeclareIsRefusedWhileTheLogHasNoRoom(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	b.failWrites("log-", syscall.ENOSPC)
	c.send(1, &wire.QueueDeclare{Queue: "q", Durable: true})
	c.expectConnectionClose(wire.InternalError, "disk is full")

	b.disk.SetFault(nil)
	b.connect().declare("q", nil)
}

func TestShutdownLeavesUnconfirmedWhatTheLogHasNoRoomFor(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	c.declare("q", nil)
	c.call(1, &wire.ConfirmSelect{})
	// The disk fills only once the message is past the gate.
	b.disk.SetFault(func(op disktest.Op, _ string) error {
		if op == disktest.Write && b.cfg.Node.Status().Published > 0 {
			return syscall.ENOSPC
		}
		return nil
	})
	c.write(c.message("q", "x"))
	wait.Until(t, "the alarm", func() bool { return b.cfg.Node.Status().DiskAlarm })
	go b.Close()
	c.expectConnectionClose(wire.ConnectionForced, "shutdown")
}

func TestPublisherIsToldWhileSegmentsCannotBeWritten(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	c.declare("q", nil)
	b.failWrites("segment-", syscall.EIO)
	const messages = 100
	written := make(chan error, 1)
	go func() { written <- c.Write(bytes.Repeat(c.message("q", strings.Repeat("x", 10_000)), messages)) }()
	if m, _ := expect[*wire.ConnectionBlocked](c); m.Reason != "cannot write to disk" || !b.cfg.Node.Status().DiskAlarm {
		t.Fatalf("blocked for %q", m.Reason)
	}

	b.disk.SetFault(nil)
	expect[*wire.ConnectionUnblocked](c)
	must(t, wait.Receive(t, "the rest to be read", written))
	if depth := c.depth("q"); depth != messages {
		t.Fatalf("%d messages are queued", depth)
	}
}
