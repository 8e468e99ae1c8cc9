package publisher

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/harelane/harelane/pkg/rabbit"
)

// metrics are labelled only by route and status: nothing that a caller chooses.
type metrics struct {
	handler   http.Handler
	published prometheus.Counter
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

func newMetrics(pool *rabbit.Pool, budget *budget) *metrics {
	const prefix = "harelane_publisher_"
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	gauge := func(name, help string, value func() int64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("ready", "1 if the publisher can publish now.", func() int64 {
		if pool.Ready() != nil {
			return 0
		}
		return 1
	})
	gauge("broker_connections", "Open connections to the broker.", func() int64 { return int64(pool.Stats().Connections) })
	gauge("unconfirmed_messages", "Messages sent and not yet confirmed.", func() int64 { return int64(pool.Stats().Unconfirmed) })
	gauge("reserved_bytes", "Memory reserved for the requests under way.", budget.used.Load)
	gauge("http_connections", "Open connections from clients.", budget.connections.Load)
	factory.NewCounterFunc(prometheus.CounterOpts{Name: prefix + "broker_connections_lost_total", Help: "Connections to the broker that were lost."},
		func() float64 { return float64(pool.Stats().ConnectionsLost) })

	return &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		published: factory.NewCounter(prometheus.CounterOpts{
			Name: prefix + "messages_total", Help: "Messages that the broker confirmed.",
		}),
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "requests_total", Help: "Requests to publish, by route and status code.",
		}, []string{"route", "code"}),
		durations: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "request_duration_seconds", Help: "Time to answer a request to publish.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
		}, []string{"route"}),
	}
}

// route returns the function that records a route's answers. The usual one needs no lookup of labels.
func (m *metrics) route(name string) func(status int, took time.Duration) {
	accepted := m.requests.WithLabelValues(name, strconv.Itoa(http.StatusAccepted))
	durations := m.durations.WithLabelValues(name)
	return func(status int, took time.Duration) {
		if status == http.StatusAccepted {
			accepted.Inc()
		} else {
			m.requests.WithLabelValues(name, strconv.Itoa(status)).Inc()
		}
		durations.Observe(took.Seconds())
	}
}
