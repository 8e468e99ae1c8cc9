package manage_test

import (
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/broker/amqpload"
)

var backlog = flag.Int("backlog", 10_000_000, "messages in the queue that BenchmarkPeek looks into")

// queueColumns is what the dashboard asks of each queue in a list.
const queueColumns = "&history=60&columns=name,vhost,consumers,damage,oldest_message_age," +
	"messages_ready,messages_unacknowledged,messages_details,message_stats,history.messages_ready"

// overviewPage is what the dashboard's busiest page asks for every second.
var overviewPage = []string{
	"GET /overview",
	"GET /nodes",
	"GET /harelane/history?seconds=120",
	"GET /queues?page=1&page_size=6&sort=messages&sort_reverse=true" + queueColumns,
	"GET /queues?page=1&page_size=500&sort=messages&sort_reverse=true&use_regex=true&name=%5C.dead%24&columns=name,messages_ready",
}

func (a api) target() amqpload.Target {
	return amqpload.Target{Addr: a.AMQPAddr, VHost: a.VHost, User: a.User, Password: a.Password}
}

func BenchmarkTenThousandQueues(b *testing.B) {
	a := start(b, broker.Config{})
	a.must("POST /definitions " + manyQueues(10_000))
	for _, c := range []struct{ name, request string }{
		{"page", "GET /queues?page=50"},
		{"page by depth", "GET /queues?page=1&sort=messages&sort_reverse=true" + queueColumns},
		{"page by rate", "GET /queues?page=1&sort=message_stats.publish_details.rate&sort_reverse=true" + queueColumns},
		{"search", "GET /queues?page=1&use_regex=true&name=7.%2A7%24"},
		{"whole list", "GET /queues/%2F"},
	} {
		b.Run(c.name, func(b *testing.B) {
			a.t = b
			for b.Loop() {
				a.must(c.request)
			}
		})
	}
	for name, path := range map[string]string{"scrape": "/metrics", "scrape per object": "/metrics/per-object"} {
		b.Run(name, func(b *testing.B) {
			a.t = b
			for b.Loop() {
				a.scrape(path)
			}
		})
	}
}

// watch does what an open dashboard and a scraper do in one second.
func (a api) watch() {
	a.must(overviewPage...)
	a.scrape("/metrics/per-object")
}

// BenchmarkWatching is the work of one second's watching, the client's included.
func BenchmarkWatching(b *testing.B) {
	a := start(b, broker.Config{})
	a.must("POST /definitions " + manyQueues(20))
	for b.Loop() {
		a.watch()
	}
}

// BenchmarkThroughputWhileWatched saturates the broker, and watches it in every
// other second, so that drift in the machine's speed cancels out. Use
// -benchtime=30x: a round is two seconds.
func BenchmarkThroughputWhileWatched(b *testing.B) {
	a := start(b, broker.Config{})
	a.must("POST /definitions " + manyQueues(20))
	load, err := a.target().Prepare(b.Context(), amqpload.Flow{Publishers: 1, Unconfirmed: 1000})
	check(b, err)
	stop := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		if _, err := load.Run(stop); err != nil {
			b.Error(err)
		}
	})
	defer running.Wait()
	defer close(stop)

	acked := func() (float64, time.Time) {
		var overview struct {
			Stats struct{ Ack float64 } `json:"message_stats"`
		}
		a.decode("GET /overview?columns=message_stats.ack", &overview)
		return overview.Stats.Ack, time.Now()
	}
	rateDuring := func(work func()) float64 {
		before, began := acked()
		work()
		time.Sleep(time.Second - time.Since(began))
		after, ended := acked()
		return (after - before) / ended.Sub(began).Seconds()
	}
	var alone, watched float64
	for b.Loop() {
		alone += rateDuring(func() {})
		watched += rateDuring(a.watch)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone/float64(b.N), "msg/s-alone")
	b.ReportMetric(watched/float64(b.N), "msg/s-watched")
	b.ReportMetric(100*(1-watched/alone), "%-lost")
}

func BenchmarkPeek(b *testing.B) {
	a := start(b, broker.Config{})
	a.must(`PUT /queues/%2F/q {"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
	check(b, a.target().Fill(b.Context(), "q", *backlog, 64))
	began := time.Now()
	a.must("GET /harelane/queues/%2F/q/messages")
	first := time.Since(began)
	for b.Loop() {
		a.must("GET /harelane/queues/%2F/q/messages")
	}
	b.ReportMetric(float64(first.Nanoseconds()), "ns-first")
}
