package consumer

import (
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/harelane/harelane/pkg/service"
)

// queueMetrics are one queue's series. Labels come from QUEUE and from this
// file, never from a message.
type queueMetrics struct {
	handled, retried, dead, suspected prometheus.Counter
	subscriptions                     prometheus.Counter
	running, prefetch                 prometheus.Gauge
	duration                          prometheus.Observer
}

func newQueueMetrics(registry prometheus.Registerer, queue string) queueMetrics {
	metric := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"queue": queue}, registry))
	messages := metric.NewCounterVec(prometheus.CounterOpts{
		Name: "harelane_consumer_messages_total",
		Help: "Messages taken off the queue, by what became of them.",
	}, []string{"outcome"})
	return queueMetrics{
		handled:   messages.WithLabelValues("handled"),
		retried:   messages.WithLabelValues("retried"),
		dead:      messages.WithLabelValues("dead"),
		suspected: messages.WithLabelValues("suspected"),
		subscriptions: metric.NewCounter(prometheus.CounterOpts{
			Name: "harelane_consumer_connections_total",
			Help: "Connections made in order to consume the queue.",
		}),
		running: metric.NewGauge(prometheus.GaugeOpts{
			Name: "harelane_consumer_running",
			Help: "Handlers running now.",
		}),
		prefetch: metric.NewGauge(prometheus.GaugeOpts{
			Name: "harelane_consumer_prefetch",
			Help: "Unacknowledged messages that the broker may send; 0 while not subscribed.",
		}),
		duration: metric.NewHistogram(prometheus.HistogramOpts{
			Name:    "harelane_consumer_handler_duration_seconds",
			Help:    "Time of one attempt.",
			Buckets: []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 10, 60, 300, 3600},
		}),
	}
}

// routes serves health and metrics.
func (c *consumer) routes() http.Handler {
	paused := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "harelane_consumer_paused",
		Help: "1 while the consumer waits out an outage of its target.",
	}, func() float64 {
		if c.breaker.paused() {
			return 1
		}
		return 0
	})
	c.registry.MustRegister(paused, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	router := chi.NewRouter()
	router.Get("/healthz", service.Healthz)
	router.Get("/readyz", service.Readyz(c.ready))
	router.Method(http.MethodGet, "/metrics", promhttp.HandlerFor(c.registry, promhttp.HandlerOpts{}))
	return router
}
