package manage

import (
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/harelane/harelane/broker/internal/vhost"
)

// The endpoints, as RabbitMQ names them in rabbitmq_identity_info.
const (
	aggregated = "aggregated"
	perObject  = "per-object"
	detailed   = "detailed"
)

// queueMetric is one figure of a queue. Its family selects it at /metrics/detailed.
type queueMetric struct {
	family, name, help string
	value              func(*vhost.QueueInfo) float64
}

var queueMetrics = []queueMetric{
	{"queue_coarse_metrics", "queue_messages", "Messages ready or unacknowledged.",
		func(q *vhost.QueueInfo) float64 { return float64(q.Ready + q.Unacked) }},
	{"queue_coarse_metrics", "queue_messages_ready", "Messages ready for delivery.",
		func(q *vhost.QueueInfo) float64 { return float64(q.Ready) }},
	{"queue_coarse_metrics", "queue_messages_unacked", "Messages delivered and not yet acknowledged.",
		func(q *vhost.QueueInfo) float64 { return float64(q.Unacked) }},
	{"queue_consumer_count", "queue_consumers", "Consumers.",
		func(q *vhost.QueueInfo) float64 { return float64(q.Consumers) }},
	{"queue_metrics", "queue_messages_bytes", "Size of the messages ready or unacknowledged.",
		func(q *vhost.QueueInfo) float64 { return float64(q.ReadyBytes + q.UnackedBytes) }},
	{"queue_metrics", "queue_messages_ready_bytes", "Size of the ready messages.",
		func(q *vhost.QueueInfo) float64 { return float64(q.ReadyBytes) }},
	{"queue_metrics", "queue_messages_unacked_bytes", "Size of the unacknowledged messages.",
		func(q *vhost.QueueInfo) float64 { return float64(q.UnackedBytes) }},
	{"queue_exchange_metrics", "queue_messages_published_total", "Messages that entered.",
		func(q *vhost.QueueInfo) float64 { return float64(q.Published) }},
	{"queue_delivery_metrics", "queue_messages_delivered_ack_total", "Messages delivered to consumers that acknowledge.",
		func(q *vhost.QueueInfo) float64 { return float64(q.Delivered) }},
	{"queue_delivery_metrics", "queue_messages_delivered_total", "Messages delivered to consumers that do not acknowledge.",
		func(q *vhost.QueueInfo) float64 { return float64(q.DeliveredNoAck) }},
	{"queue_delivery_metrics", "queue_messages_redelivered_total", "Messages delivered again.",
		func(q *vhost.QueueInfo) float64 { return float64(q.Redelivered) }},
	{"queue_delivery_metrics", "queue_messages_acked_total", "Messages acknowledged.",
		func(q *vhost.QueueInfo) float64 { return float64(q.Acked) }},
}

// MetricsHandler serves Prometheus metrics under RabbitMQ's names and paths.
func (s *Server) MetricsHandler() http.Handler {
	mux := probes()
	mux.Handle("GET /metrics", s.scrape(aggregated))
	mux.Handle("GET /metrics/per-object", s.scrape(perObject))
	mux.Handle("GET /metrics/detailed", s.scrape(detailed))
	return mux
}

func (s *Server) scrape(endpoint string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		registry := prometheus.NewRegistry()
		query := r.URL.Query()
		registry.MustRegister(collector{s, endpoint, query["family"], query["vhost"]})
		if endpoint != detailed {
			registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		}
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}
}

// collector reads the node for one scrape.
type collector struct {
	*Server
	endpoint         string
	families, vhosts []string // the choice at /metrics/detailed
}

// Describe says nothing, because the metrics vary with the endpoint.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	e := emitter(metrics)
	e.labelled("rabbitmq_identity_info", "The node and its cluster.", "rabbitmq_node", "rabbitmq_cluster", "rabbitmq_endpoint")(
		1, c.nodeName, c.clusterName(), c.endpoint)
	e.labelled("rabbitmq_build_info", "The RabbitMQ release that is followed, and this build.", "rabbitmq_version", "harelane_version", "go_version")(
		1, rabbitVersion, c.version, runtime.Version())
	if c.endpoint != detailed {
		status := c.node.Status()
		e.node(status)
		e.messages(status.Counters)
		e.sizes(status.Sizes)
		e.one("rabbitmq_global_publishers", "Channels that have published.", float64(c.publishers()))
	}

	var queues []vhost.QueueInfo
	for _, v := range c.node.VHosts() {
		if c.endpoint != detailed || c.vhosts == nil || slices.Contains(c.vhosts, v.Name()) {
			queues = append(queues, v.Queues()...)
		}
	}
	switch c.endpoint {
	case aggregated:
		e.queueSums(queues)
	case perObject:
		e.eachQueue(queues, "rabbitmq_", func(string) bool { return true })
	case detailed:
		e.eachQueue(queues, "rabbitmq_detailed_", func(family string) bool { return slices.Contains(c.families, family) })
	}
}

func (s *Server) publishers() (n int) {
	for _, client := range s.node.Clients() {
		for _, channel := range client.Sessions {
			if channel.Published > 0 {
				n++
			}
		}
	}
	return n
}

type emitter chan<- prometheus.Metric

// labelled returns a function that emits one series of a metric. The name
// decides the type.
func (e emitter) labelled(name, help string, labels ...string) func(value float64, labelValues ...string) {
	desc, kind := prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return func(value float64, labelValues ...string) {
		e <- prometheus.MustNewConstMetric(desc, kind, value, labelValues...)
	}
}

func (e emitter) one(name, help string, value float64) {
	e.labelled(name, help)(value)
}

func level(raised bool) float64 {
	if raised {
		return 1
	}
	return 0
}

func (e emitter) node(s vhost.Status) {
	open, limit := fileDescriptors()
	e.one("rabbitmq_erlang_uptime_seconds", "Time since the broker started.", time.Since(s.Started).Seconds())
	e.one("rabbitmq_process_resident_memory_bytes", "Memory in use.", float64(s.MemoryUsed))
	e.one("rabbitmq_resident_memory_limit_bytes", "Memory use at which publishers are blocked.", float64(s.MemoryLimit))
	e.one("rabbitmq_disk_space_available_bytes", "Free space for the data folder.", float64(s.DiskFree))
	e.one("rabbitmq_disk_space_available_limit_bytes", "Free space at which publishers are blocked.", float64(s.DiskLimit))
	e.one("rabbitmq_alarms_memory_used_watermark", "1 during a memory alarm.", level(s.MemoryAlarm))
	e.one("rabbitmq_alarms_free_disk_space_watermark", "1 during a disk alarm.", level(s.DiskAlarm))
	e.one("rabbitmq_process_open_fds", "Open file descriptors.", float64(open))
	e.one("rabbitmq_process_max_fds", "Limit on open file descriptors.", float64(limit))

	e.one("rabbitmq_connections", "Open connections.", float64(s.Clients))
	e.one("rabbitmq_channels", "Open channels.", float64(s.Sessions))
	e.one("rabbitmq_queues", "Queues.", float64(s.Queues))
	e.one("rabbitmq_consumers", "Consumers.", float64(s.Consumers))
	e.one("rabbitmq_global_consumers", "Consumers.", float64(s.Consumers))
	e.one("harelane_queues_damaged", "Queues in which damaged data was found.", float64(s.Damaged))

	e.one("rabbitmq_connections_opened_total", "Connections opened.", float64(s.ClientsOpened))
	e.one("rabbitmq_connections_closed_total", "Connections closed.", float64(s.ClientsClosed))
	e.one("rabbitmq_channels_opened_total", "Channels opened.", float64(s.SessionsOpened))
	e.one("rabbitmq_channels_closed_total", "Channels closed.", float64(s.SessionsClosed))
	e.one("rabbitmq_queues_declared_total", "Queue declarations.", float64(s.QueuesDeclared))
	e.one("rabbitmq_queues_created_total", "Queues created.", float64(s.QueuesCreated))
	e.one("rabbitmq_queues_deleted_total", "Queues deleted.", float64(s.QueuesDeleted))
}

func (e emitter) messages(c vhost.Counters) {
	count := func(name, help string, n uint64) {
		e.one("rabbitmq_global_messages_"+name+"_total", help, float64(n))
	}
	count("received", "Messages received from publishers.", c.Published)
	count("received_confirm", "Messages received from publishers that asked for confirms.", c.Confirmable)
	count("confirmed", "Of those, the messages accepted: each is confirmed once it is on disk.", c.Confirmed)
	count("routed", "Messages that at least one queue took.", c.Routed)
	count("unroutable_dropped", "Messages that matched no queue and were dropped.", c.Dropped)
	count("unroutable_returned", "Messages that matched no queue and were returned.", c.Returned)
	count("delivered", "Messages delivered in any way.", sent(flowReading(0, 0, &c)))
	count("delivered_consume_manual_ack", "Messages delivered to consumers that acknowledge.", c.Delivered)
	count("delivered_consume_auto_ack", "Messages delivered to consumers that do not acknowledge.", c.DeliveredNoAck)
	count("delivered_get_manual_ack", "Messages fetched, to be acknowledged.", c.Got)
	count("delivered_get_auto_ack", "Messages fetched without acknowledgement.", c.GotNoAck)
	count("get_empty", "Fetches that found nothing.", c.GotEmpty)
	count("redelivered", "Messages delivered again.", c.Redelivered)
	count("acknowledged", "Messages acknowledged.", c.Acked)
	count("dead_lettered_expired", "Messages that outlived their TTL.", c.DeadExpired)
	count("dead_lettered_rejected", "Messages that a consumer rejected.", c.DeadRejected)
	count("dead_lettered_maxlen", "Messages pushed out of a full queue.", c.DeadMaxLen)
	count("dead_lettered_delivery_limit", "Messages that reached their delivery limit.", c.DeadDeliveryLimit)
	e.one("rabbitmq_channel_messages_unroutable_dropped_total", "Messages that matched no queue and were dropped.", float64(c.Dropped))
	e.one("rabbitmq_channel_messages_unroutable_returned_total", "Messages that matched no queue and were returned.", float64(c.Returned))
	e.one("harelane_messages_refused_total", "Messages that a full queue refused.", float64(c.Refused))
	e.one("harelane_messages_deduplicated_total", "Messages dropped as repeats.", float64(c.Duplicates))
}

func (e emitter) sizes(s vhost.Sizes) {
	var count uint64
	upTo := map[float64]uint64{}
	for i, bound := range vhost.SizeBounds {
		count += s.Buckets[i]
		upTo[float64(bound)] = count
	}
	desc := prometheus.NewDesc("rabbitmq_message_size_bytes", "Size of the bodies received from publishers.", []string{"protocol"}, nil)
	e <- prometheus.MustNewConstHistogram(desc, count, float64(s.Sum), upTo, "amqp091")
}

// queueSums leaves out the counters, whose sum would fall when a queue is
// deleted. The global ones stand in for them.
func (e emitter) queueSums(queues []vhost.QueueInfo) {
	for _, m := range queueMetrics {
		if strings.HasSuffix(m.name, "_total") {
			continue
		}
		var sum float64
		for i := range queues {
			sum += m.value(&queues[i])
		}
		e.one("rabbitmq_"+m.name, m.help, sum)
	}
}

func (e emitter) eachQueue(queues []vhost.QueueInfo, prefix string, wanted func(family string) bool) {
	for _, m := range queueMetrics {
		if !wanted(m.family) {
			continue
		}
		emit := e.labelled(prefix+m.name, m.help, "vhost", "queue")
		for i := range queues {
			emit(m.value(&queues[i]), queues[i].VHost, queues[i].Name)
		}
	}
	if !wanted("queue_metrics") {
		return
	}
	oldest := e.labelled(prefix+"queue_head_message_timestamp", "When the oldest ready message arrived, in Unix seconds.", "vhost", "queue")
	damaged := e.labelled("harelane_queue_damaged", "1 if damaged data was found in the queue.", "vhost", "queue")
	for i := range queues {
		q := &queues[i]
		if q.Ready > 0 && !q.Oldest.IsZero() {
			oldest(float64(q.Oldest.Unix()), q.VHost, q.Name)
		}
		if q.Damage != "" {
			damaged(1, q.VHost, q.Name)
		}
	}
}
