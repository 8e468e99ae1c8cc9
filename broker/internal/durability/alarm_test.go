package durability

import (
	"context"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/harelane/harelane/broker/amqpload"
	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/amqp"
	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

const logSize = 256 << 10

// server is a node on a fake disk that serves AMQP on a real socket.
type server struct {
	rabbitmq.Endpoint
	node *vhost.Node
	amqp *amqp.Server
}

func serve(t *testing.T, d *disktest.Disk, memoryLimit int64) *server {
	t.Helper()
	stored, err := store.Open(d.Mount(), store.Options{LogSize: logSize})
	must(t, err)
	node, err := vhost.Open(stored, vhost.Config{MemoryLimit: memoryLimit})
	must(t, err)
	users, err := access.Open(access.Config{Store: node, AdminUser: "guest", AdminPassword: "guest"})
	must(t, err)
	must(t, users.Update(func(e *access.Edit) error { return e.SetPermission("guest", "/", access.Everything) }))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	s := &server{rabbitmq.Guest(listener.Addr().String(), ""), node, amqp.NewServer(amqp.Config{Node: node, Access: users})}
	go s.amqp.Serve(listener) //nolint:errcheck // Its clients would fail.
	t.Cleanup(func() { _ = s.stop() })
	return s
}

func (s *server) stop() error {
	s.amqp.Close()
	return s.node.Close()
}

func TestFullDiskBlocksPublishersUntilConsumersHaveDrained(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	d.SetCapacity(20 * logSize)
	s := serve(t, d, 0)
	p := newProducer(t, s.Endpoint, 2000)
	p.untilBlocked("low on disk")
	drained := p.sent - 1
	consume(t, s.Endpoint, 0, drained, p.size)
	p.awaitUnblocked()
	p.burst(300)

	d.PowerLoss()
	_ = s.stop()
	consume(t, serve(t, d, 0).Endpoint, drained, p.sent, p.size)
}

func TestWriteThatMeetsAFullDiskIsConfirmedOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	s := serve(t, d, 0)
	p := newProducer(t, s.Endpoint, 100)
	p.burst(10)
	d.SetFault(func(op disktest.Op, _ string) error {
		if op == disktest.Write || op == disktest.Allocate {
			return syscall.ENOSPC // Even for space that was the log's own, as on a copy-on-write file system.
		}
		return nil
	})
	p.send()
	wait.Until(t, "the alarm", func() bool { return s.node.Status().DiskAlarm })
	if p.pending.Acked() {
		t.Fatal("a message that could not be written was confirmed")
	}
	d.SetFault(nil)
	p.awaitConfirm()
	p.burst(500)

	d.PowerLoss()
	_ = s.stop()
	consume(t, serve(t, d, 0).Endpoint, 0, p.sent, p.size)
}

// This one is not parallel, because the alarm watches the memory of the whole process.
func TestMemoryAlarmBlocksPublishersButNotConsumersOrTheStop(t *testing.T) {
	const limit = 512 << 20
	d := disktest.New(1)
	s := serve(t, d, limit)
	p := newProducer(t, s.Endpoint, 100)
	block := func(during func()) {
		ballast := make([]byte, limit)
		wait.Until(t, "the alarm", func() bool { return s.node.Status().MemoryAlarm })
		p.untilBlocked("low on memory")
		during()
		runtime.KeepAlive(ballast)
	}

	p.burst(100)
	block(func() {
		consume(t, s.Endpoint, 0, 100, p.size)
		if ready := s.node.Status().Ready; ready > 0 || p.pending.Acked() {
			t.Fatalf("%d messages came in during the alarm", ready)
		}
	})
	p.awaitUnblocked()
	p.burst(100)
	block(func() { must(t, s.stop()) })
	consume(t, serve(t, d, 0).Endpoint, 100, p.sent-1, p.size)
}

func TestMessageWhoseSyncFailsIsNeverConfirmed(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	s := serve(t, d, 0)
	p := newProducer(t, s.Endpoint, 100)
	p.burst(10)
	d.SetFault(func(op disktest.Op, _ string) error {
		if op == disktest.Sync {
			d.SetFault(nil) // A second try would succeed, as it does on Linux.
			return syscall.EIO
		}
		return nil
	})
	p.send()
	wait.Receive(t, "the failure", s.node.Failed())
	mustContain(t, s.stop().Error(), "syncing /data/log-0 failed")
	if wait.Receive(t, "the channel's end", p.pending.Done()); p.pending.Acked() {
		t.Fatal("it was confirmed")
	}
	d.PowerLoss()
	consume(t, serve(t, d, 0).Endpoint, 0, 10, p.size)
}

func TestDroppedConsumersGiveAllBackAndLeaveNothingOnDisk(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	s := serve(t, d, 0)
	declare(t, s.Channel(t), jobs)
	backlog := amqpload.Backlog{Queue: jobs, Count: 20_000, Size: 256}
	must(t, target(s.Endpoint).Store(t.Context(), backlog))
	for range 3 {
		ctx, drop := context.WithCancel(t.Context())
		must(t, target(s.Endpoint).Stall(ctx, jobs))
		wait.Until(t, "deliveries", func() bool { return s.node.Status().Unacked > 0 })
		drop()
		wait.Until(t, "their return", func() bool { return s.node.Status().Ready == backlog.Count })
	}
	must(t, target(s.Endpoint).Drain(t.Context(), backlog))
	wait.Until(t, "the segments to go", func() bool {
		for name := range d.Files() {
			if strings.HasPrefix(name, "segment-") {
				return false
			}
		}
		return len(d.OpenFiles()) == 2
	})
}
