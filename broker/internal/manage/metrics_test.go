package manage_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/disk"
	"github.com/harelane/harelane/broker/internal/manage"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

func (a api) scrape(path string) string {
	a.t.Helper()
	got := a.as("", "").send(http.MethodGet, "http://"+a.broker.MetricsAddr()+path, "")
	if got.status != http.StatusOK {
		a.t.Fatalf("%s: %d %s", path, got.status, got.body)
	}
	return got.body
}

func TestMetricsHaveRabbitMQsNames(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("PUT /queues/%2F/q", `PUT /queues/%2F/a%22b`)
	a.publish("q", "1", strings.Repeat("2", 100), strings.Repeat("3", 101))
	channel := a.Channel(t)
	_, _, err := channel.Get("q", false)
	check(t, err)

	for path, lines := range map[string][]string{
		"/metrics": {
			"rabbitmq_queue_messages_ready 2", "rabbitmq_queue_messages_unacked 1", "rabbitmq_queues 2", "rabbitmq_connections 2",
			"rabbitmq_global_messages_received_total 3", "rabbitmq_global_messages_confirmed_total 3", "rabbitmq_global_publishers 1",
			"rabbitmq_global_messages_delivered_total 1", "rabbitmq_alarms_free_disk_space_watermark 0",
			"# TYPE rabbitmq_queues_created_total counter",
			`rabbitmq_message_size_bytes_bucket{protocol="amqp091",le="100"} 2`, `rabbitmq_message_size_bytes_bucket{protocol="amqp091",le="1000"} 3`,
			`rabbitmq_message_size_bytes_sum{protocol="amqp091"} 202`, `rabbitmq_message_size_bytes_count{protocol="amqp091"} 3`,
		},
		"/metrics/per-object": {
			`rabbitmq_queue_messages{queue="q",vhost="/"} 3`, `rabbitmq_queue_consumers{queue="a\"b",vhost="/"} 0`,
			`rabbitmq_queue_messages_published_total{queue="q",vhost="/"} 3`,
		},
		"/metrics/detailed?family=queue_coarse_metrics&vhost=/": {`rabbitmq_detailed_queue_messages_ready{queue="q",vhost="/"} 2`},
	} {
		page := a.scrape(path)
		for _, line := range lines {
			if !strings.Contains(page, "\n"+line+"\n") {
				t.Errorf("%s lacks %s", path, line)
			}
		}
		if !strings.Contains(page, "\nrabbitmq_identity_info{") {
			t.Errorf("%s lacks the series that dashboards join on", path)
		}
	}
}

func TestAnAlarmShowsEverywhere(t *testing.T) {
	t.Parallel()
	fs, err := disk.OpenDir(t.TempDir())
	check(t, err)
	defer fs.Close()
	stored, err := store.Open(fs, store.Options{})
	check(t, err)
	node, err := vhost.Open(stored, vhost.Config{Logger: zap.NewNop(), MemoryLimit: 1})
	check(t, err)
	defer node.Close()
	users, err := access.Open(access.Config{Store: node})
	check(t, err)
	m := manage.New(manage.Config{Node: node, Access: users})
	defer m.Close()
	server := httptest.NewServer(m.Handler())
	defer server.Close()

	a := api{Endpoint: rabbitmq.Guest("", server.Listener.Addr().String()), t: t}
	a.await("GET /overview", `{"alarms":["memory"]}`)
	a.expect("GET /nodes", 200, `[{"mem_alarm":true}]`)
	a.expect("GET /health/checks/alarms", 503, `{"status":"failed","alarms":[{"resource":"memory"}]}`)
	a.expect(`POST /exchanges/%2F/amq.default/publish {"payload":""}`, 503, `{"error":"blocked"}`)
	page := httptest.NewRecorder()
	m.MetricsHandler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if !strings.Contains(page.Body.String(), "\nrabbitmq_alarms_memory_used_watermark 1\n") {
		t.Error("the metrics show no alarm")
	}
}
