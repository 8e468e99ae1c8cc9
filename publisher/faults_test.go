package publisher_test

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/proxy"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/publisher"
)

// send posts in the background, and returns once the mock has the message.
func send(t *testing.T, g *gateway, m *mock, body string) (published, <-chan answer) {
	t.Helper()
	answers := make(chan answer, 1)
	go func() { answers <- g.post("/publish", body) }()
	return m.next(t), answers
}

func TestCumulativeAckDoesNotCoverANack(t *testing.T) {
	t.Parallel()
	m := startMock(t)
	g := start(t, m.endpoint, publisher.Config{PoolSize: 1})
	_, first := send(t, g, m, "1")
	_, second := send(t, g, m, "2")
	last, third := send(t, g, m, "3")
	last.nack(2)
	last.ackUpTo(3)
	(<-first).expect(202)
	(<-second).expect(429)
	(<-third).expect(202)
}

func TestOnlyTheMessageThatClosedAChannelFails(t *testing.T) {
	t.Parallel()
	m := startMock(t)
	g := start(t, m.endpoint, publisher.Config{PoolSize: 1})
	_, good := send(t, g, m, "good")
	shared, bad := send(t, g, m, "bad")
	const reason = "PRECONDITION_FAILED - message size 3 is larger than configured max size 2"
	shared.closeChannel(406, reason)
	for range 2 {
		if again := m.next(t); again.body == "bad" {
			again.closeChannel(406, reason)
		} else {
			again.ackUpTo(again.tag)
		}
	}
	(<-good).expect(202)
	(<-bad).expect(413, "max size")
	if n := m.connections.Load(); n != 1 {
		t.Errorf("it took %d connections", n)
	}
}

func TestAlarmRefusesNewRequestsUntilItClears(t *testing.T) {
	t.Parallel()
	m := startMock(t)
	g := start(t, m.endpoint, publisher.Config{})
	held, first := send(t, g, m, "held")
	held.block("low on memory")
	g.awaitUnready("low on memory")
	g.post("/publish", "new").expect(503, "low on memory", `"maybe_stored":false`)

	held.unblock()
	held.ackUpTo(held.tag)
	(<-first).expect(202)
	g.awaitReadiness(200)
	next, second := send(t, g, m, "next")
	next.ackUpTo(next.tag)
	(<-second).expect(202)

	next.block("low on memory")
	check(t, g.stop())
}

func TestRequestThatAnAlarmOutlastsMayHaveBeenStored(t *testing.T) {
	t.Parallel()
	// The alarm must come before the time-out, so a machine that was too slow gets a longer one.
	for timeout := short; timeout < wait.Patience; timeout *= 2 {
		m := startMock(t)
		g := start(t, m.endpoint, publisher.Config{PublishTimeout: timeout})
		began, answers := time.Now(), make(chan answer, 1)
		go func() { answers <- g.post("/publish", "held") }()
		select {
		case held := <-m.published:
			held.block("low on memory")
		case <-answers:
			continue
		}
		g.awaitUnready("low on memory")
		if inTime, a := time.Since(began) < timeout, <-answers; inTime {
			a.expect(503, "low on memory", `"maybe_stored":true`, `"id"`)
			return
		}
	}
	t.Error("the alarm never came in time")
}

func TestUnconfirmedMessagesAreBoundedAndFailReadiness(t *testing.T) {
	t.Parallel()
	m := startMock(t)
	g := start(t, m.endpoint, publisher.Config{PoolSize: 1, PublishTimeout: short})
	wait.Until(t, "the window is full", func() bool {
		g.post("/batch", strings.Repeat("x\n", rabbit.BatchSize)).expect(503)
		return g.metric("unconfirmed_messages") == 2*rabbit.BatchSize
	})
	g.post("/publish", "x").expect(503, "was not stored")
	g.awaitReadiness(503)

	last := m.last(t, 2*rabbit.BatchSize)
	last.ackUpTo(last.tag)
	g.awaitReadiness(200)
	g.awaitMetric("unconfirmed_messages", 0)
	if more := len(m.published); more > 0 {
		t.Errorf("%d more messages were sent", more)
	}
}

func TestWithoutABrokerItIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	g := launch(t, rabbitmq.Guest(loopback.Addr(), ""), publisher.Config{PublishTimeout: short})
	g.get("/readyz").expect(503)
	g.awaitUnready("cannot reach")
	g.get("/healthz").expect(200)
	g.post("/publish", "x").expect(503, "start the broker", "RABBIT_URL", `"maybe_stored":false`)
	g.post("/batch", "x\ny").expect(503, `"accepted":0`)
}

func TestConnectionThatGoesSilentAfterItsHandshakeIsReplaced(t *testing.T) {
	t.Parallel()
	m := startMock(t)
	m.mute.Store(true)
	g := launch(t, m.endpoint, publisher.Config{PoolSize: 1, PublishTimeout: short, Rabbit: rabbit.Config{Heartbeat: time.Second}})
	g.post("/publish", "x").expect(503)
	wait.Until(t, "it connects again", func() bool { return m.connections.Load() > 1 })
}

func TestMessageIsSentAgainUnderItsIDWhenTheNetworkSwallowsItsConfirm(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	wire := proxy.Start(t, broker.AMQPAddr)
	g := start(t, broker.Via(wire.Addr()), publisher.Config{PoolSize: 1, Rabbit: rabbit.Config{Heartbeat: 2 * time.Second}})
	deliveries := consume(t, broker.Channel(t), "tasks")

	g.awaitPool() // With so short a heartbeat, a busy machine can have cost a connection by now.
	lost := g.metric("broker_connections_lost_total")
	wire.SwallowReplies()
	answers := make(chan answer, 1)
	go func() { answers <- g.post("/publish", "x") }()
	first := wait.Receive(t, "the message", deliveries)
	wait.Until(t, "the silence is noticed", func() bool { return g.metric("broker_connections_lost_total") > lost })
	wire.Resume()
	wire.Cut()
	id := (<-answers).expect(202).ID
	if second := wait.Receive(t, "its repeat", deliveries); first.MessageId != id || second.MessageId != id {
		t.Errorf("ids %s and %s, want %s", first.MessageId, second.MessageId, id)
	}
}

func TestRequestsRideOutAStoppedAndAKilledBrokerAndNoneIsLost(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBrokerProcess(t)
	g := start(t, broker.Endpoint, publisher.Config{PublishTimeout: 5 * wait.Patience}) // outlasts RabbitMQ's start
	broker.Stop()

	var accepted sync.Map
	var count atomic.Int64
	var finished atomic.Bool
	var load sync.WaitGroup
	for range 8 {
		load.Go(func() {
			for !finished.Load() {
				accepted.Store(g.post("/publish", "x").expect(202).ID, true)
				count.Add(1)
			}
		})
	}
	progress := func() {
		goal := count.Load() + 100
		wait.Until(t, strconv.Itoa(int(goal))+" are accepted", func() bool { return count.Load() >= goal })
	}
	broker.Start()
	progress()
	broker.Kill()
	broker.Start()
	progress()
	finished.Store(true)
	load.Wait()

	for _, d := range drain(t, broker.Channel(t), "tasks") {
		accepted.Delete(d.MessageId)
	}
	for id := range accepted.Range {
		t.Errorf("%s got 202 and is lost", id)
	}
}

func TestShutdownFinishesTheRequestsUnderWay(t *testing.T) {
	t.Parallel()
	m := startMock(t)
	g := start(t, m.endpoint, publisher.Config{})
	held, answers := send(t, g, m, "x")
	stopped := make(chan error)
	go func() { stopped <- g.stop() }()
	wait.Until(t, "it stops listening", func() bool { return !loopback.Listens(g.addr) })
	held.ackUpTo(held.tag)
	(<-answers).expect(202)
	check(t, wait.Receive(t, "Run returns", stopped))
}

func TestShutdownEndsWaitsWith202(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	answers := make(chan answer, 1)
	go func() { answers <- g.post("/publish?wait=10m", "x") }()
	wait.Receive(t, "the message", consume(t, channel, "tasks"))
	check(t, g.stop())
	(<-answers).expect(202)
}
