package vhost

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/wire"
)

const logSize = 1 << 20

// largerThanTheCache is a body whose reading evicts every other from a bed's memory.
var largerThanTheCache = strings.Repeat("x", 130<<10)

// bed is a node on a fake disk and a fake clock, with one client.
type bed struct {
	*testing.T
	disk    *disktest.Disk
	logs    *observer.ObservedLogs
	node    *Node
	vhost   *VHost
	client  *Client
	session *Session
}

func inBed(t *testing.T, test func(*bed)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := &bed{T: t, disk: disktest.New(1)}
		b.start()
		defer b.stop()
		test(b)
	})
}

func (b *bed) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bed) start() {
	core, logs := observer.New(zap.WarnLevel)
	b.logs = logs
	stored, err := store.Open(b.disk.Mount(), store.Options{Logger: zap.New(core), LogSize: logSize})
	b.ok(err)
	b.node, err = Open(stored, Config{Logger: zap.New(core)})
	b.ok(err)
	b.vhost, _ = b.node.VHost("/")
	b.client, err = b.vhost.Connect(Peer{})
	b.ok(err)
	b.session = b.client.Open(1)
}

func (b *bed) stop() {
	b.node.Stopping()
	b.client.Close()
	b.ok(b.node.Close())
}

func (b *bed) restart() {
	b.stop()
	b.start()
}

// spill leaves every message only on disk, by filling memory until the store saves it. Calling
// Checkpoint could wait on a mutex whose holder sleeps, and that would stop the fake clock.
func (b *bed) spill() {
	b.node.lock()
	defer b.node.unlock()
	filler := b.node.store.Lane(math.MaxUint32, false)
	defer filler.Drop()
	filler.Append((&store.Content{TTL: store.NoTTL, Body: make([]byte, logSize/4)}).Message())
	for filler.Get(0) != nil {
		b.node.unlock()
		time.Sleep(time.Millisecond)
		b.node.lock()
	}
}

func (b *bed) declare(name string, args wire.Table) {
	b.Helper()
	_, err := b.vhost.DeclareQueue(b.client, QueueSpec{Name: name, Durable: true, Args: args})
	b.ok(err)
}

func (b *bed) send(queue, body string, headers wire.Table) Outcome {
	b.Helper()
	props := wire.Properties{Flags: wire.FlagHeaders, Headers: headers.Encode()}
	batch := []Publishing{{RoutingKey: []byte(queue), Properties: props.Append(nil), Body: []byte(body)}}
	_, _, err := b.session.Publish(batch)
	b.ok(err)
	return batch[0].Outcome
}

func (b *bed) fill(queue string, count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprint(i))
		b.send(queue, bodies[i], nil)
	}
	return bodies
}

func (b *bed) consume(queue, tag string, args wire.Table) {
	b.Helper()
	_, err := b.session.Consume(ConsumeSpec{Queue: queue, Tag: tag, Args: args})
	b.ok(err)
}

func (b *bed) events() []Event {
	synctest.Wait()
	return b.client.Drain(nil)
}

func (b *bed) settle(tag uint64, action Action) {
	b.Helper()
	_, err := b.session.Settle([]Settlement{{Tag: tag, Action: action}})
	b.ok(err)
}

// holds checks a queue's ready messages.
func (b *bed) holds(queue string, want ...string) []Peeked {
	b.Helper()
	synctest.Wait()
	peeked, err := b.vhost.Peek(queue, 0, len(want)+1)
	b.ok(err)
	var got []string
	for _, p := range peeked {
		got = append(got, string(p.Message.Body()))
	}
	if !slices.Equal(got, want) {
		b.Fatalf("%s holds %d messages, want %d: %.8q, want %.8q", queue, len(got), len(want), got[:min(len(got), 9)], want[:min(len(want), 9)])
	}
	return peeked
}

func deadLettersTo(queue string, more wire.Table) wire.Table {
	more["x-dead-letter-exchange"], more["x-dead-letter-routing-key"] = "", queue
	return more
}
