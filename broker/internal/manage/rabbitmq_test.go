//go:build peers

package manage_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	hole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// The subtests look at the whole server, so they have their own and take turns.
func TestAgainstRabbitMQ(t *testing.T) {
	server := rabbitmq.Start(t, rabbitmq.Options{Config: []string{
		"collect_statistics_interval = 200",
		"management.sample_retention_policies.global.minute = 1",
		"management.sample_retention_policies.basic.minute = 1",
		"management.sample_retention_policies.detailed.10 = 1",
	}})
	rabbit := func(t *testing.T) api { return api{Endpoint: server.Endpoint, t: t} }

	t.Run("it follows the transcript", func(t *testing.T) { followTranscript(rabbit(t)) })
	t.Run("monitors read the same", func(t *testing.T) {
		askAsMonitors(rabbit(t))
		rabbit(t).must("DELETE /queues/%2F/jobs", "DELETE /queues/%2F/jobs.dead")
	})
	t.Run("rabbit-hole gets the same answers", func(t *testing.T) { compareClients(t, start(t, broker.Config{}), rabbit(t)) })

	t.Run("its definitions load here", func(t *testing.T) {
		exported := rabbit(t).must("POST /definitions "+shop(t), "GET /definitions")
		ours := start(t, broker.Config{})
		ours.must("POST /definitions " + exported)
		useShop(ours)
		rabbit(t).must("DELETE /vhosts/shop", `POST /users/bulk-delete {"users":["plain","sha512","md5"]}`)
	})
	t.Run("our definitions load there", func(t *testing.T) {
		exported := start(t, broker.Config{}).must("POST /definitions "+shop(t), "GET /definitions")
		rabbit(t).must("POST /definitions " + exported)
		useShop(rabbit(t))
	})
}

// clientCall is one use of rabbit-hole. Of its result, fields are compared: the
// rest names a process or a moment.
type clientCall struct {
	name   string
	fields string
	run    func() (any, error)
}

func result[T any](run func() (T, error)) func() (any, error) {
	return func() (any, error) { return run() }
}

func result1[A, T any](run func(A) (T, error), a A) func() (any, error) {
	return func() (any, error) { return run(a) }
}

func result2[A, B, T any](run func(A, B) (T, error), a A, b B) func() (any, error) {
	return func() (any, error) { return run(a, b) }
}

func result3[A, B, C, T any](run func(A, B, C) (T, error), a A, b B, c C) func() (any, error) {
	return func() (any, error) { return run(a, b, c) }
}

func clientCalls(a api) []clientCall {
	const (
		v          = "v"
		queue      = "name vhost type durable auto_delete arguments policy state messages messages_ready messages_unacknowledged consumers"
		exchange   = "name vhost type durable auto_delete internal arguments"
		connection = "vhost user protocol state channels auth_mechanism ssl host peer_host frame_max channel_max timeout client_properties"
		channel    = "number vhost user prefetch_count consumer_count confirm transactional messages_unacknowledged"
		consumer   = "consumer_tag queue ack_required exclusive prefetch_count arguments"
		vhost      = "name description tags default_queue_type tracing"
	)
	c := a.Management(a.t)
	_, portText, _ := strings.Cut(a.AMQPAddr, ":")
	port, _ := strconv.Atoi(portText)
	binding := hole.BindingInfo{Source: "x", Destination: "q", DestinationType: "queue", RoutingKey: "a.*", PropertiesKey: "a.%2A"}
	var name string // of the one connection
	consume := func() (any, error) {
		a.VHost = v
		ch := a.as("u", "pw").Channel(a.t)
		check(a.t, ch.Qos(1, 0, false))
		deliveries, err := ch.Consume("q", "worker", false, false, false, false, nil)
		check(a.t, err)
		wait.Receive(a.t, "a delivery", deliveries)
		wait.Until(a.t, "the connection to be listed", func() bool {
			all, _ := c.ListConnectionsOfUser("u")
			if len(all) > 0 {
				name = all[0].Name
			}
			return name != ""
		})
		return nil, nil
	}
	message := hole.PublishOptions{RoutingKey: "a.b", Payload: "hi", PayloadEncoding: "string", Properties: map[string]any{"delivery_mode": 2}}
	limit := hole.PolicyDefinition{"max-length": 9}

	hashed := hole.UserSettings{PasswordHash: "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR", Tags: []string{"management"}}
	return []clientCall{
		{"PutVhost", "", result2(c.PutVhost, v, hole.VhostSettings{Description: "d", Tags: []string{"t"}, DefaultQueueType: "classic"})},
		{"PutUser", "", result2(c.PutUser, "u", hole.UserSettings{Password: "pw", Tags: []string{"monitoring"}})},
		{"PutUser with a hash", "", result2(c.PutUser, "h", hashed)},
		{"PutUserWithoutPassword", "", result2(c.PutUserWithoutPassword, "w", hole.UserSettings{})},
		{"UpdatePermissionsIn", "", result3(c.UpdatePermissionsIn, v, "u", hole.Permissions{Read: ".*"})},
		{"UpdateTopicPermissionsIn", "", result3(c.UpdateTopicPermissionsIn, v, "u", hole.TopicPermissions{Exchange: "x", Read: "a"})},
		{"PutPolicy", "", result3(c.PutPolicy, v, "p", hole.Policy{Pattern: "^q$", ApplyTo: "queues", Definition: limit})},
		{"PutOperatorPolicy", "", result3(c.PutOperatorPolicy, v, "o", hole.OperatorPolicy{Pattern: "^r", ApplyTo: "queues", Definition: limit})},
		{"DeclareQueue", "", result3(c.DeclareQueue, v, "q", hole.QueueSettings{Durable: true})},
		{"DeclareQueue quorum", "", result3(c.DeclareQueue, v, "r", hole.QueueSettings{Durable: true, Type: "quorum"})},
		{"DeclareQueue differently", "", result3(c.DeclareQueue, v, "q", hole.QueueSettings{})},
		{"DeclareExchange", "", result3(c.DeclareExchange, v, "x", hole.ExchangeSettings{Type: "topic", Durable: true})},
		{"DeclareBinding", "", result2(c.DeclareBinding, v, binding)},
		{"PublishToExchange", "", result3(c.PublishToExchange, v, "x", message)},
		{"PublishToExchange again", "", result3(c.PublishToExchange, v, "x", message)},
		{"PutGlobalParameter", "", result2(c.PutGlobalParameter, "g", any([]int{1}))},
		{"SetClusterName", "", result1(c.SetClusterName, hole.ClusterName{Name: "n"})},
		{"consume", "", consume},

		{"GetClusterName", "", result(c.GetClusterName)},
		{"GetGlobalParameter", "", result1(c.GetGlobalParameter, "g")},
		{"GetOverview", "connections channels consumers queues", func() (any, error) { // RabbitMQ has one more exchange, for its log
			overview, err := c.Overview()
			check(a.t, err)
			return overview.ObjectTotals, nil
		}},
		{"GetWhoami", "", result(c.Whoami)},
		{"ListNodes", "running type mem_alarm disk_free_alarm", result(c.ListNodes)},
		{"ListVhosts", "name tracing", result(c.ListVhosts)},
		{"GetVhost", vhost + " messages messages_ready messages_unacknowledged", result1(c.GetVhost, v)},
		{"ListUsers", "name tags hashing_algorithm", result(c.ListUsers)},
		{"GetUser", "", result1(c.GetUser, "h")},
		{"GetUser passwordless", "name tags hashing_algorithm", result1(c.GetUser, "w")}, // RabbitMQ salts an empty password
		{"GetUser missing", "", result1(c.GetUser, "missing")},
		{"ListPermissions", "", result(c.ListPermissions)},
		{"ListPermissionsOf", "", result1(c.ListPermissionsOf, "u")},
		{"GetPermissionsIn", "", result2(c.GetPermissionsIn, v, "u")},
		{"ListTopicPermissions", "", result(c.ListTopicPermissions)},
		{"ListTopicPermissionsOf", "", result1(c.ListTopicPermissionsOf, "u")},
		{"GetTopicPermissionsIn", "", result2(c.GetTopicPermissionsIn, v, "u")},
		{"ListPolicies", "", result(c.ListPolicies)},
		{"GetPolicy", "", result2(c.GetPolicy, v, "p")},
		{"ListOperatorPoliciesIn", "", result1(c.ListOperatorPoliciesIn, v)},
		{"ListQueues", queue, result(c.ListQueues)},
		{"ListQueuesIn", queue, result1(c.ListQueuesIn, v)},
		{"ListQueues paged", "page page_count page_size item_count filtered_count total_count",
			result1(c.PagedListQueuesWithParameters, url.Values{"page": {"1"}, "name": {"r"}})},
		{"GetQueue", queue + " message_bytes message_bytes_ready message_bytes_unacknowledged", result2(c.GetQueue, v, "q")},
		{"ListExchangesIn", exchange, result1(c.ListExchangesIn, v)},
		{"GetExchange", exchange, result2(c.GetExchange, v, "x")},
		{"ListBindings", "", result(c.ListBindings)},
		{"ListQueueBindings", "", result2(c.ListQueueBindings, v, "q")},
		{"ListExchangeBindingsWithSource", "", result2(c.ListExchangeBindingsWithSource, v, "x")},
		{"ListQueueBindingsBetween", "", result3(c.ListQueueBindingsBetween, v, "x", "q")},
		{"ListConnections", connection, result(c.ListConnections)},
		{"ListVhostConnections", connection, result1(c.ListVhostConnections, v)},
		{"GetConnection", connection, func() (any, error) { return c.GetConnection(name) }},
		{"ListChannels", channel, result(c.ListChannels)},
		{"GetChannel", channel, func() (any, error) { return c.GetChannel(name + " (1)") }},
		{"ListConsumers", consumer, result(c.ListConsumers)},
		{"ListConsumersIn", consumer, result1(c.ListConsumersIn, v)},
		{"ListVhostDefinitions", "policies parameters exchanges bindings", result1(c.ListVhostDefinitions, v)},
		{"HealthCheckAlarms", "", result(c.HealthCheckAlarms)},
		{"HealthCheckLocalAlarms", "", result(c.HealthCheckLocalAlarms)},
		{"HealthCheckVirtualHosts", "", result(c.HealthCheckVirtualHosts)},
		{"HealthCheckNodeIsQuorumCritical", "", result(c.HealthCheckNodeIsQuorumCritical)},
		{"HealthCheckPortListener", "status", result1(c.HealthCheckPortListener, uint(port))},
		{"HealthCheckProtocolListener", "status", result1(c.HealthCheckProtocolListener, hole.AMQP091)},

		{"CloseConnection", "", func() (any, error) { return c.CloseConnection(name) }},
		{"ListConnections after closing", connection, result(c.ListConnections)},
		{"PurgeQueue", "", result2(c.PurgeQueue, v, "q")},
		{"DeleteBinding", "", result2(c.DeleteBinding, v, binding)},
		{"ClearTopicPermissionsIn", "", result2(c.ClearTopicPermissionsIn, v, "u")},
		{"DeleteExchange", "", result2(c.DeleteExchange, v, "x")},
		{"DeleteQueue", "", func() (any, error) { return c.DeleteQueue(v, "q") }},
		{"DeleteQueue again", "", func() (any, error) { return c.DeleteQueue(v, "q") }},
		{"DeletePolicy", "", result2(c.DeletePolicy, v, "p")},
		{"DeleteOperatorPolicy", "", result2(c.DeleteOperatorPolicy, v, "o")},
		{"DeleteGlobalParameter", "", result1(c.DeleteGlobalParameter, "g")},
		{"ClearPermissionsIn", "", result2(c.ClearPermissionsIn, v, "u")},
		{"DeleteUser", "", result1(c.DeleteUser, "u")},
		{"DeleteUser with a hash", "", result1(c.DeleteUser, "h")},
		{"DeleteUser passwordless", "", result1(c.DeleteUser, "w")},
		{"DeleteVhost", "", result1(c.DeleteVhost, v)},
	}
}

func compareClients(t *testing.T, ours, rabbit api) {
	theirCalls := clientCalls(rabbit)
	for i, call := range clientCalls(ours) {
		reads := strings.HasPrefix(call.name, "Get") || strings.HasPrefix(call.name, "List")
		got, want := call.outcome(t), theirCalls[i].outcome(t)
		// RabbitMQ's figures lag.
		for deadline := time.Now().Add(wait.Patience); reads && got != want && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
			got, want = call.outcome(t), theirCalls[i].outcome(t)
		}
		if got != want {
			t.Fatalf("%s\n    ours: %s\nRabbitMQ: %s", call.name, got, want)
		}
	}
}

// outcome renders a call's result so that equal answers give equal text.
func (c clientCall) outcome(t *testing.T) string {
	value, err := c.run()
	if err != nil {
		if _, refused := err.(hole.ErrorResponse); !refused { //nolint:errorlint // rabbit-hole does not wrap it
			t.Errorf("%s: %v", c.name, err)
		}
		return err.Error()
	}
	if response, ok := value.(*http.Response); ok {
		defer response.Body.Close()
		return response.Status + response.Header.Get("Location")
	}
	data, err := json.Marshal(value)
	check(t, err)
	var rows []map[string]any
	if json.Unmarshal(data, &rows) != nil {
		check(t, json.Unmarshal([]byte("["+string(data)+"]"), &rows))
	}
	var lines []string
	for _, row := range rows {
		for key := range row {
			if c.fields != "" && !slices.Contains(strings.Fields(c.fields), key) {
				delete(row, key)
			}
		}
		lines = append(lines, fmt.Sprint(row))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
