package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/harelane/harelane/broker/amqpload"
)

// A contender is what a row is measured on.
type contender string

const (
	bundled  contender = "bundled"
	rabbitMQ contender = "RabbitMQ"
	noBroker contender = "no broker"
)

// A row is one kind of work.
type row struct {
	name     string
	work     workload
	duration time.Duration
	secure   bool   // TLS on every hop
	smaller  string // the row that does the same at a smaller size
	only     contender
}

func (r row) contenders(brokers []contender) []contender {
	switch {
	case r.only == "":
		return brokers
	case r.only == noBroker || slices.Contains(brokers, r.only):
		return []contender{r.only}
	}
	return nil
}

const (
	doNothing  = "chi handler that does nothing"
	post64     = "POST to acked, 64 connections"
	bento64    = "POST to acked, 64 connections, Bento as the gateway"
	post1      = "POST to acked, 1 connection"
	batch1000  = "/batch of 1,000"
	webhook64  = "webhook delivery, 64 workers"
	amqp1000   = "AMQP, 1,000 unconfirmed"
	amqp1      = "AMQP, 1 unconfirmed"
	amqpQueues = "AMQP, 16 queues, 100 unconfirmed each"
	amqpLarge  = "AMQP, 64 KiB bodies, 64 unconfirmed"

	mainDuration = 3 * time.Second
	wideDuration = 2 * time.Second
)

type flow = amqpload.Flow

var mainSuite = []row{
	{name: doNothing, duration: mainDuration, work: bareHTTP(64), only: noBroker},
	{name: post64, duration: mainDuration, work: post{connections: 64}.run},
	{name: bento64, duration: mainDuration, work: throughBento(post{connections: 64}), only: rabbitMQ},
	{name: post1, duration: mainDuration, work: post{connections: 1}.run},
	{name: batch1000, duration: mainDuration, work: post{connections: 4, batch: 1000}.run},
	{name: webhook64, duration: mainDuration, work: drain{perSecond: 20_000, webhook: "/", workers: 64}.run},
	{name: amqp1000, duration: mainDuration, work: raw(flow{Publishers: 1, Unconfirmed: 1000})},
	{name: amqp1, duration: mainDuration, work: raw(flow{Publishers: 1, Unconfirmed: 1})},
	{name: amqpQueues, duration: mainDuration, work: raw(flow{Queues: 16, Publishers: 16, Unconfirmed: 100})},
	{name: amqpLarge, duration: mainDuration, work: raw(flow{Publishers: 1, Unconfirmed: 64, Size: 64 << 10})},
}

// A target is a ratio that the bundled broker's row should reach.
type target struct {
	row     string
	latency bool  // the ratio is of p99 latencies, and an upper bound
	against entry // if not the same row on RabbitMQ
	ratio   float64
}

var bare = entry{doNothing, noBroker}

var targets = []target{
	{row: post64, against: bare, ratio: 0.42},
	{row: post64, against: entry{bento64, rabbitMQ}, ratio: 3},
	{row: post64, latency: true, ratio: 0.5},
	{row: post1, ratio: 2.5},
	{row: batch1000, against: bare, ratio: 1.8},
	{row: webhook64, against: bare, ratio: 0.27},
	{row: amqp1000, ratio: 20},
	{row: amqp1, ratio: 2.5},
	{row: amqpQueues, ratio: 10},
	{row: amqpLarge, ratio: 2},
}

// withBaseline adds the do-nothing row if a chosen row's target needs it.
func withBaseline(rows []row) []row {
	chosen := func(name string) bool {
		return slices.ContainsFunc(rows, func(r row) bool { return r.name == name })
	}
	if !chosen(doNothing) && slices.ContainsFunc(targets, func(t target) bool { return t.against == bare && chosen(t.row) }) {
		return slices.Insert(rows, 0, mainSuite[0])
	}
	return rows
}

// scaled returns a row for a size, and one for ten times that.
func scaled(name string, size int, work func(n int) workload) []row {
	label := func(n int) string { return fmt.Sprintf(name, humanize.Comma(int64(n))) }
	return []row{
		{name: label(size), duration: wideDuration, work: work(size)},
		{name: label(10 * size), duration: wideDuration, work: work(10 * size), smaller: label(size)},
	}
}

func secured(rows []row) []row {
	for i := range rows {
		rows[i].secure = true
	}
	return rows
}

func bodySizes() []row {
	var rows []row
	for _, size := range []int{16, 4 << 10, 1 << 20, 16 << 20} {
		rows = append(rows, row{
			name:     "AMQP bodies, " + humanize.IBytes(uint64(size)),
			duration: wideDuration,
			work:     raw(flow{Publishers: 1, Unconfirmed: min(1000, 32<<20/size), Size: size}),
		}, row{
			name:     "POST bodies, " + humanize.IBytes(uint64(size)),
			duration: wideDuration,
			work:     post{connections: min(64, 32<<20/size), size: size}.run,
		})
	}
	return rows
}

func wideSuite() []row {
	// busy is one publisher that keeps the broker busy with the given flow.
	busy := func(f flow) workload {
		f.Publishers, f.Unconfirmed = 1, cmp.Or(f.Unconfirmed, 1000)
		return raw(f)
	}
	return slices.Concat(
		bodySizes(),
		scaled("HTTP connections, %s", 500, func(n int) workload { return post{connections: n}.run }),
		scaled("AMQP connections, %s", 500, func(n int) workload { return raw(flow{Publishers: n, Unconfirmed: 1}) }),
		scaled("busy queues, %s", 100, func(n int) workload { return busy(flow{Queues: n}) }),
		scaled("fan-out to %s", 10, func(n int) workload { return busy(flow{Exchange: "fanout", Queues: n, Unconfirmed: 100}) }),
		scaled("topic routing, %s bindings", 100, func(n int) workload { return busy(flow{Exchange: "topic", Bindings: n}) }),
		scaled("headers routing, %s bindings", 100, func(n int) workload { return busy(flow{Exchange: "headers", Bindings: n}) }),
		scaled("priorities, %s unconfirmed", 100, func(n int) workload { return busy(flow{Priorities: true, Unconfirmed: n}) }),
		scaled("TTL to dead letter, %s unconfirmed", 100, func(n int) workload { return busy(flow{Expire: true, Unconfirmed: n}) }),
		scaled("transactions of %s", 10, func(n int) workload { return busy(flow{Transactions: true, Unconfirmed: n}) }),
		scaled("basic.get, backlog of %s", 500, func(n int) workload { return backlog(flow{Backlog: n, Get: true}, flow{}) }),
		scaled("cold backlog of %s, live traffic", 20_000, func(n int) workload {
			return backlog(flow{Backlog: n}, flow{Publishers: 1, Unconfirmed: 100})
		}),
		scaled("declare churn, clients: %s", 1, func(n int) workload { return churn(amqpload.Target.ChurnQueues, n) }),
		scaled("connection churn, clients: %s", 1, func(n int) workload { return churn(amqpload.Target.ChurnConnections, n) }),

		scaled("delay of 1 s, %s connections", 16, func(n int) workload { return post{connections: n, delay: time.Second}.run }),
		scaled("idempotency keys, %s connections", 16, func(n int) workload { return post{connections: n, keyed: true}.run }),
		scaled("wait, %s connections", 16, func(n int) workload { return post{connections: n, wait: true}.run }),
		scaled("API keys, %s configured", 10, func(n int) workload { return post{connections: 64, apiKeys: n}.run }),
		secured(scaled("TLS, %s HTTP connections", 16, func(n int) workload { return post{connections: n}.run })),
		secured(scaled("TLS, AMQP, %s unconfirmed", 100, func(n int) workload { return busy(flow{Unconfirmed: n}) })),

		scaled("log handler, %s jobs", 10_000, func(n int) workload { return drain{count: n}.run }),
		scaled("Go handler, %s jobs", 10_000, func(n int) workload { return drain{count: n, library: true}.run }),
		scaled("webhook handler, %s jobs", 3000, func(n int) workload { return drain{count: n, webhook: "/"}.run }),
		scaled("command handler, %s jobs", 200, func(n int) workload { return drain{count: n, command: "true"}.run }),
		scaled("retry storm, %s jobs", 1000, func(n int) workload { return drain{count: n, webhook: flakyPath, idle: time.Second}.run }),

		scaled("publish --lines, %s lines", 10_000, publishLines),
		scaled("dead replay, %s letters", 5000, replayDead),
		scaled("migrate, %s messages", 5000, migrate),
	)
}
