package rabbit_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/proxy"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

// through returns the settings that reach broker through the given addresses.
func through(broker *testbed.Broker, addrs ...string) rabbit.Config {
	return rabbit.Config{Hosts: addrs, User: broker.User, Password: service.Secret(broker.Password), Vhost: broker.VHost, Heartbeat: wait.Patience}
}

func openPool(t *testing.T, cfg rabbit.Config, size int) *rabbit.Pool {
	t.Helper()
	pool, err := rabbit.NewPool(cfg, rabbit.PoolOptions{Size: size, Queues: []string{"tasks"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func mustPublish(t *testing.T, pool *rabbit.Pool, p rabbit.Publishing) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), wait.Patience)
	defer cancel()
	if err := pool.Publish(ctx, &p); err != nil {
		t.Fatal(err)
	}
}

func TestEndpointFromHostsOrURL(t *testing.T) {
	e, err := rabbit.Config{Hosts: []string{"a", "b:1", "::1", "[::2]:2"}, Port: 9}.Endpoint()
	if want := []string{"a:9", "b:1", "[::1]:9", "[::2]:2"}; err != nil || !slices.Equal(e.Addrs, want) || e.User != "guest" || e.TLS != nil {
		t.Errorf("got %+v, %v", e, err)
	}
	e, err = rabbit.Config{URL: "AMQPS://me:p%40ss@host/a%2Fb", Hosts: []string{"ignored"}}.Endpoint()
	if err != nil || e.Addrs[0] != "host:5671" || e.Password.Reveal() != "p@ss" || e.Vhost != "a/b" || e.TLS == nil {
		t.Errorf("got %+v, %v", e, err)
	}
	for _, c := range []struct {
		cfg  rabbit.Config
		want string
	}{
		{rabbit.Config{Hosts: []string{"amqp://me:hunter2@host"}}, "a URL goes in RABBIT_URL"},
		{rabbit.Config{Hosts: []string{"amqp://host:5672"}}, "a URL goes in RABBIT_URL"},
		{rabbit.Config{Hosts: []string{"host:99999"}}, "RABBIT_HOST"},
		{rabbit.Config{URL: "amqp://me:hunter2/x@host"}, "percent-encoded"},
		{rabbit.Config{URL: "amqp://me:12/hunter2@host"}, "percent-encoded"},
		{rabbit.Config{URL: "amqp://me:#hunter2@host"}, "percent-encoded"},
		{rabbit.Config{URL: "amqp://host", CAFile: "ca.pem"}, "amqps://"},
		{rabbit.Config{CAFile: "pool_test.go"}, "PEM"},
	} {
		if _, err := c.cfg.Endpoint(); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestPoolSpreadsOverNodesAndFailsOver(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	nodes := []*proxy.Proxy{proxy.Start(t, broker.AMQPAddr), proxy.Start(t, broker.AMQPAddr), proxy.Start(t, broker.AMQPAddr)}
	pool := openPool(t, through(broker, nodes[0].Addr(), nodes[1].Addr(), nodes[2].Addr()), 3)
	wait.Until(t, "all are connected", func() bool { return pool.Stats().Connections == 3 })
	for i, node := range nodes {
		if open := node.Stats().Open; open != 1 {
			t.Errorf("node %d has %d connections", i, open)
		}
	}
	for _, survivor := range nodes {
		for _, node := range nodes {
			node.Refuse()
		}
		survivor.Resume()
		mustPublish(t, pool, rabbit.Publishing{RoutingKey: "tasks"})
	}
}

func TestCreatingAQueueIsLoggedSinceItsNameMayBeMistyped(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	for _, want := range []int{1, 0} {
		core, logs := observer.New(zap.InfoLevel)
		pool, err := rabbit.NewPool(through(broker, broker.AMQPAddr), rabbit.PoolOptions{Size: 4, Queues: []string{"odrers"}, Logger: zap.New(core)})
		check(t, err)
		check(t, pool.Connect(t.Context()))
		check(t, pool.Close())
		if got := logs.FilterField(zap.String("queue", "odrers")).Len(); got != want {
			t.Errorf("%d lines name the queue, want %d", got, want)
		}
	}
}

func TestTLSWithAPrivateCAThatIsRenewed(t *testing.T) {
	t.Parallel()
	broker, certificate := testbed.NewBroker(t), loopback.NewCertificate(t)
	wire := proxy.Start(t, broker.AMQPAddr)
	var served atomic.Pointer[tls.Config]
	served.Store(certificate.ServerConfig())
	front, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return served.Load(), nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer front.Close()
	go func() {
		for client, err := front.Accept(); err == nil; client, err = front.Accept() {
			if server, err := net.Dial("tcp", wire.Addr()); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			}
		}
	}()
	cfg := rabbit.Config{URL: service.Secret(strings.Replace(broker.Via(front.Addr().String()).URL(), "amqp", "amqps", 1))}
	distrustful := openPool(t, cfg, 1)
	wait.Receive(t, "it gives up", distrustful.Done())
	if err := distrustful.Close(); err == nil || !strings.Contains(err.Error(), "RABBIT_CA_FILE") {
		t.Errorf("without the CA: %v", err)
	}
	cfg.CAFile = certificate.CAFile
	pool := openPool(t, cfg, 1)
	mustPublish(t, pool, rabbit.Publishing{RoutingKey: "tasks", Body: make([]byte, 1<<20)})

	renewed := loopback.NewCertificate(t)
	served.Store(renewed.ServerConfig())
	check(t, os.Rename(renewed.CAFile, cfg.CAFile))
	wire.Cut()
	wait.Until(t, "the cut to be noticed", func() bool { return pool.Stats().ConnectionsLost > 0 })
	mustPublish(t, pool, rabbit.Publishing{RoutingKey: "tasks"})
}

func TestEachMessageOfABatchGetsItsOwnVerdict(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	pool := openPool(t, through(broker, broker.AMQPAddr), 1)
	with := func(m message.Message) rabbit.Publishing { return rabbit.Publishing{Message: m, RoutingKey: "tasks"} }
	header := func(name string, value any) rabbit.Publishing {
		return with(message.Message{Headers: map[string]any{name: value}})
	}
	var batch []rabbit.Publishing
	var want []error
	good := 0
	for _, c := range []struct {
		publishing rabbit.Publishing
		want       error
	}{
		{rabbit.Publishing{RoutingKey: "nowhere"}, rabbit.ErrUnroutable},
		{rabbit.Publishing{RoutingKey: "nowhere", Optional: true}, nil},
		{rabbit.Publishing{Exchange: "nowhere"}, rabbit.ErrNoExchange},
		{rabbit.Publishing{RoutingKey: "tasks", Due: time.Now().AddDate(0, 0, 32)}, rabbit.ErrInvalid},
		{rabbit.Publishing{RoutingKey: "tasks.dead", UserID: "somebody else"}, nil},
		{with(message.Message{ID: strings.Repeat("i", 256)}), rabbit.ErrInvalid},
		{with(message.Message{Expiration: "soon"}), rabbit.ErrInvalid},
		{header("nested", amqp.Table{strings.Repeat("n", 256): 1}), rabbit.ErrInvalid},
		{header("huge", strings.Repeat("v", 200<<10)), rabbit.ErrInvalid},
		{header("foreign", struct{}{}), rabbit.ErrInvalid},
		{header("CC", "not an array"), rabbit.ErrInvalid},
	} {
		batch, want = append(batch, with(message.Message{}), c.publishing), append(want, nil, c.want)
		good++
	}
	verdicts := pool.PublishAll(t.Context(), batch)
	if len(verdicts) != len(batch) {
		t.Fatalf("%d verdicts on %d messages", len(verdicts), len(batch))
	}
	for i, err := range verdicts {
		if !errors.Is(err, want[i]) {
			t.Errorf("message %d: got %v, want %v", i, err, want[i])
		}
	}
	channel := broker.Channel(t)
	wait.Until(t, "each good message is stored once", func() bool {
		queue, err := channel.QueueDeclarePassive("tasks", true, false, false, false, nil)
		return err == nil && queue.Messages == good
	})
	if lost := pool.Stats().ConnectionsLost; lost != 0 {
		t.Errorf("%d connections were lost", lost)
	}
}

func TestWaitingMessageTellsWhereAndWhenItIsDue(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	due := time.Now().Add(3000 * time.Second).Truncate(time.Millisecond)
	mustPublish(t, openPool(t, through(broker, broker.AMQPAddr), 1), rabbit.Publishing{
		Expiration: "1", Headers: map[string]any{"tenant": "a"}, Exchange: "amq.topic", RoutingKey: "a.b", Due: due,
	})
	delivery, found, err := broker.Channel(t).Get("harelane.delay.2048s", true)
	if !found || err != nil {
		t.Fatalf("no message waits: %v", err)
	}
	resumed := rabbit.Resume(&message.Message{Headers: delivery.Headers}, delivery.RoutingKey)
	if resumed.Exchange != "amq.topic" || resumed.RoutingKey != "a.b" || !resumed.Due.Equal(due) || resumed.Text("tenant") != "a" || resumed.Text("harelane-via-start") != "" {
		t.Errorf("got %+v", resumed)
	}
}

func ExamplePool() {
	pool, err := rabbit.NewPool(rabbit.Config{Hosts: []string{"localhost"}}, rabbit.PoolOptions{Queues: []string{"tasks"}})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	err = pool.Publish(ctx, &rabbit.Publishing{
		ID: message.NewID(), Body: []byte("hello"),
		RoutingKey: "tasks",
		Due:        time.Now().Add(time.Minute),
	})
	if err != nil {
		log.Fatal(err)
	}
}
