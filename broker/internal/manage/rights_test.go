package manage_test

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/broker/internal/manage"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// The names in the private vhost share a word that no outsider may ever see.
const private = `{
	"vhosts": [{"name": "private"}, {"name": "other"}],
	"users": [
		{"name": "outsider", "password": "pw", "tags": "policymaker"},
		{"name": "reader", "password": "pw", "tags": "management"},
		{"name": "untagged", "password": "pw", "tags": ""}],
	"permissions": [
		{"user": "outsider", "vhost": "other", "configure": ".*", "write": ".*", "read": ".*"},
		{"user": "reader", "vhost": "private", "configure": "", "write": "", "read": ".*"},
		{"user": "untagged", "vhost": "private", "configure": ".*", "write": ".*", "read": ".*"}],
	"policies": [{"vhost": "private", "name": "secret-p", "pattern": "x", "definition": {"max-length": 9}}],
	"parameters": [{"vhost": "private", "component": "operator_policy", "name": "secret-p",
		"value": {"pattern": "x", "definition": {"max-length": 9}}}],
	"queues": [{"vhost": "private", "name": "secret-q", "durable": true}, {"vhost": "private", "name": "secret-r"}],
	"exchanges": [{"vhost": "private", "name": "secret-x", "type": "topic"}],
	"bindings": [{"vhost": "private", "source": "secret-x", "destination": "secret-q", "destination_type": "queue", "routing_key": "k"}]
}`

// everybodys are the routes open to any user with the management tag. They
// show only what that user may see.
var everybodys = strings.Fields(`/whoami /overview /cluster-name /feature-flags /deprecated-features /deprecated-features/used
	/harelane/history /queues /queues/detailed /exchanges /bindings /connections /connections/username/{user} /channels
	/consumers /vhosts /policies /operator-policies /health/checks/alarms /health/checks/local-alarms
	/health/checks/virtual-hosts /health/checks/is-in-service /health/checks/ready-to-serve-clients
	/health/checks/node-is-quorum-critical /health/checks/port-listener/{port} /health/checks/protocol-listener/{protocols}`)

// members are the further routes open to a user who may read in the vhost.
var members = strings.Fields(`/queues/{vhost} /queues/{vhost}/{queue} /queues/{vhost}/{queue}/bindings
	/harelane/queues/{vhost}/{queue}/messages /exchanges/{vhost} /exchanges/{vhost}/{exchange}
	/exchanges/{vhost}/{exchange}/bindings/source /exchanges/{vhost}/{exchange}/bindings/destination /bindings/{vhost}
	/bindings/{vhost}/e/{exchange}/{type:[qe]}/{destination} /bindings/{vhost}/e/{exchange}/{type:[qe]}/{destination}/{key}
	/consumers/{vhost} /vhosts/{vhost}/connections /vhosts/{vhost}/channels /policies/{vhost} /policies/{vhost}/{name}
	/operator-policies/{vhost} /operator-policies/{vhost}/{name} /aliveness-test/{vhost}`)

func startPrivate(t *testing.T) api {
	a := start(t, broker.Config{})
	a.must("POST /definitions " + private)
	a.VHost = "private"
	return a
}

func TestEveryRouteChecksItsCaller(t *testing.T) {
	t.Parallel()
	a := startPrivate(t)
	_, err := a.Channel(t).Consume("secret-r", "secret-c", false, false, false, false, nil)
	check(t, err)
	var connections []struct{ Name string }
	a.decode("GET /connections", &connections)
	connection := connections[0].Name
	before := a.must("GET /definitions")

	_, port, _ := strings.Cut(a.AMQPAddr, ":")
	fill := strings.NewReplacer("{vhost}", "private", "{queue}", "secret-q", "{exchange}", "secret-x", "{type:[qe]}", "q",
		"{destination}", "secret-q", "{key}", "k", "{name}", "secret-p", "{user}", "guest", "{node}", "n", "{port}", port,
		"{protocols}", "amqp", "{connection}", url.PathEscape(connection), "{channel}", url.PathEscape(connection+" (1)"))
	// One body that every write would accept.
	const body = ` {"name":"n","value":1,"tags":[],"users":["guest"],"configure":".*","write":".*","read":".*","exchange":"x",
		"pattern":"","definition":{"max-length":1},"routing_key":"j","payload":"","ackmode":"ack_requeue_true","destination":"secret-r"}`

	for _, route := range manage.Routes() {
		method, path, _ := strings.Cut(route, " ")
		if path == "/harelane/login" || path == "/harelane/logout" {
			continue
		}
		request := fill.Replace(route) + body
		for _, stranger := range []api{a.as("", ""), a.as("guest", "wrong"), a.as("untagged", "pw")} {
			stranger.expect(request, http.StatusUnauthorized, "")
		}

		outsider, reader := http.StatusUnauthorized, http.StatusUnauthorized
		switch {
		case strings.Contains(path, "{connection}"), strings.Contains(path, "{channel}"):
			outsider, reader = http.StatusNotFound, http.StatusNotFound // another user's
		case route == "GET /global-parameters": // for policymakers
			outsider = http.StatusOK
		case route == "GET /global-parameters/{name}":
			outsider = http.StatusNotFound
		case method == http.MethodGet && slices.Contains(everybodys, path):
			outsider, reader = http.StatusOK, http.StatusOK
		case method == http.MethodGet && slices.Contains(members, path), strings.HasSuffix(path, "/get"):
			reader = http.StatusOK
		case strings.HasSuffix(path, "/contents"): // AMQP counts a purge as reading
			reader = http.StatusNoContent
		}
		a.as("reader", "pw").expect(request, reader, "")
		seen := a.as("outsider", "pw").expect(request, outsider, "").body
		if strings.Contains(seen, "secret") || strings.Contains(seen, "peer_port") {
			t.Errorf("%s shows another vhost: %s", route, seen)
		}
	}

	if after := a.must("GET /definitions"); after != before {
		t.Errorf("refused requests changed\n%s\ninto\n%s", before, after)
	}
	a.expect("GET /overview", 200, `{"object_totals":{"queues":2,"connections":1}}`)
	a.as("outsider", "pw").expect("GET /overview", 200, `{"object_totals":{"queues":0,"connections":0,"consumers":0}}`)
}

func refusal(err error) int {
	if e, ok := errors.AsType[*amqp.Error](err); ok {
		return e.Code
	}
	return 0
}

// publishOn reports a refusal, which closes the channel in place of a confirm.
func publishOn(c *amqp.Channel, exchange, key string) error {
	return publishWith(c, exchange, key, nil)
}

func publishWith(c *amqp.Channel, exchange, key string, headers amqp.Table) error {
	closed := c.NotifyClose(make(chan *amqp.Error, 1))
	if err := c.Confirm(false); err != nil {
		return err
	}
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{Headers: headers})
	if err != nil || confirm.Wait() {
		return err
	}
	return <-closed
}

func second[T any](_ T, err error) error { return err }

func TestEveryAMQPOperationChecksItsCaller(t *testing.T) {
	t.Parallel()
	a := startPrivate(t)
	for name, e := range map[string]api{"no login": a.as("", ""), "wrong password": a.as("reader", "no"), "other vhost": a.as("outsider", "pw")} {
		_, err := amqp.DialConfig(e.URL(), amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: e.User, Password: e.Password}}})
		if code := refusal(err); code != amqp.AccessRefused && code != amqp.NotAllowed {
			t.Errorf("%s: connecting gave %v", name, err)
		}
	}

	const q, x, no = "secret-q", "secret-x", false
	reader, owner := a.as("reader", "pw").Dial(t), a.as("untagged", "pw").Dial(t)
	for _, op := range []struct {
		name    string
		reading bool
		run     func(*amqp.Channel) error
	}{
		{"passive queue.declare", true, func(c *amqp.Channel) error { return second(c.QueueDeclarePassive(q, true, no, no, no, nil)) }},
		{"passive exchange.declare", true, func(c *amqp.Channel) error { return c.ExchangeDeclarePassive(x, "topic", no, no, no, no, nil) }},
		{"basic.consume", true, func(c *amqp.Channel) error { return second(c.Consume(q, "", no, no, no, no, nil)) }},
		{"basic.get", true, func(c *amqp.Channel) error { _, _, err := c.Get(q, no); return err }},
		{"queue.purge", true, func(c *amqp.Channel) error { return second(c.QueuePurge(q, no)) }},
		{"queue.declare", no, func(c *amqp.Channel) error { return second(c.QueueDeclare("new", no, no, no, no, nil)) }},
		{"server-named queue.declare", no, func(c *amqp.Channel) error { return second(c.QueueDeclare("", no, no, true, no, nil)) }},
		{"exchange.declare", no, func(c *amqp.Channel) error { return c.ExchangeDeclare("new", "direct", no, no, no, no, nil) }},
		{"basic.publish", no, func(c *amqp.Channel) error { return publishOn(c, x, "k") }},
		{"basic.publish to the default exchange", no, func(c *amqp.Channel) error { return publishOn(c, "", q) }},
		{"queue.bind", no, func(c *amqp.Channel) error { return c.QueueBind(q, "j", x, no, nil) }},
		{"queue.unbind", no, func(c *amqp.Channel) error { return c.QueueUnbind(q, "k", x, nil) }},
		{"exchange.bind", no, func(c *amqp.Channel) error { return c.ExchangeBind("amq.fanout", "", x, no, nil) }},
		{"exchange.unbind", no, func(c *amqp.Channel) error { return c.ExchangeUnbind("amq.fanout", "", x, no, nil) }},
		{"queue.delete", no, func(c *amqp.Channel) error { return second(c.QueueDelete(q, no, no, no)) }},
		{"exchange.delete", no, func(c *amqp.Channel) error { return c.ExchangeDelete(x, no, no) }},
	} {
		for _, conn := range []*amqp.Connection{reader, owner} {
			channel, err := conn.Channel()
			check(t, err)
			err = op.run(channel)
			if allowed := conn == owner || op.reading; allowed && err != nil || !allowed && refusal(err) != amqp.AccessRefused {
				t.Errorf("%s (allowed: %v) gave %v", op.name, allowed, err)
			}
			_ = channel.Close()
		}
	}
}

func TestPatternsBindAlikeOnAMQPAndHTTP(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must(`PUT /users/app {"password":"pw","tags":"management"}`, "PUT /queues/%2F/theirs",
		`PUT /permissions/%2F/app {"configure":"^app","write":"^app|amq.topic","read":"^app|amq.topic"}`,
		`PUT /topic-permissions/%2F/app {"exchange":"amq.topic","write":"^{username}\\.","read":"^news"}`)
	app := a.as("app", "pw")
	app.must("PUT /queues/%2F/app", `POST /bindings/%2F/e/amq.topic/q/app {"routing_key":"news"}`,
		`POST /exchanges/%2F/amq.topic/publish {"routing_key":"app.1","payload":""}`)
	check(t, publishWith(app.Channel(t), "amq.topic", "app.1", amqp.Table{"CC": []any{"app.2"}}))

	const no = false
	for request, overAMQP := range map[string]func(*amqp.Channel) error{
		`POST /queues/%2F/theirs/get {"ackmode":"ack_requeue_true"}`: func(c *amqp.Channel) error {
			return second(c.Consume("theirs", "", no, no, no, no, nil))
		},
		"GET /harelane/queues/%2F/theirs/messages": func(c *amqp.Channel) error { _, _, err := c.Get("theirs", no); return err },
		"DELETE /queues/%2F/theirs/contents":       func(c *amqp.Channel) error { return second(c.QueuePurge("theirs", no)) },
		`POST /harelane/queues/%2F/app/move {"destination":"theirs"}`: func(c *amqp.Channel) error {
			return publishOn(c, "", "theirs")
		},
		`POST /exchanges/%2F/amq.topic/publish {"routing_key":"bob.1","payload":""}`: func(c *amqp.Channel) error {
			return publishOn(c, "amq.topic", "bob.1")
		},
		`POST /exchanges/%2F/amq.topic/publish {"routing_key":"app.1","payload":"","properties":{"headers":{"CC":["app.2","bob.1"]}}}`: func(c *amqp.Channel) error {
			return publishWith(c, "amq.topic", "app.1", amqp.Table{"CC": []any{"app.2", "bob.1"}})
		},
		`POST /exchanges/%2F/amq.topic/publish {"routing_key":"app.1","payload":"","properties":{"headers":{"BCC":["app.2","bob.1"]}}}`: func(c *amqp.Channel) error {
			return publishWith(c, "amq.topic", "app.1", amqp.Table{"BCC": []any{"app.2", "bob.1"}})
		},
		`POST /bindings/%2F/e/amq.topic/q/app {"routing_key":"#"}`: func(c *amqp.Channel) error {
			return c.QueueBind("app", "#", "amq.topic", no, nil)
		},
		`PUT /queues/%2F/app2 {"arguments":{"x-dead-letter-exchange":""}}`: func(c *amqp.Channel) error {
			return second(c.QueueDeclare("app2", no, no, no, no, amqp.Table{"x-dead-letter-exchange": ""}))
		},
		`PUT /exchanges/%2F/app2 {"arguments":{"alternate-exchange":"amq.fanout"}}`: func(c *amqp.Channel) error {
			return c.ExchangeDeclare("app2", "direct", no, no, no, no, amqp.Table{"alternate-exchange": "amq.fanout"})
		},
	} {
		app.expect(request, http.StatusUnauthorized, `{"error":"not_authorised"}`)
		if err := overAMQP(app.Channel(t)); refusal(err) != amqp.AccessRefused {
			t.Errorf("the AMQP form of %s gave %v", request, err)
		}
	}
}

func TestAnExclusiveQueueIsClosedToOthersOverHTTPToo(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must(`PUT /users/app {"password":"pw","tags":"management"}`, "PUT /queues/%2F/other",
		`PUT /permissions/%2F/app {"configure":".*","write":".*","read":".*"}`)
	check(t, second(a.Channel(t).QueueDeclare("mine", false, false, true, false, nil)))
	a.publish("mine", "private")
	for _, request := range []string{
		"GET /harelane/queues/%2F/mine/messages", `POST /harelane/queues/%2F/mine/move {"destination":"other"}`,
		"DELETE /queues/%2F/mine/contents", "DELETE /queues/%2F/mine", "POST /bindings/%2F/e/amq.fanout/q/mine",
	} {
		a.as("app", "pw").expect(request, http.StatusBadRequest, `{"error":"bad_request"}`)
	}
	a.expect("GET /harelane/queues/%2F/mine/messages", http.StatusOK, `{"items":[{"payload":"private"}]}`)
}

func TestALineBreakInANameEvadesNoCheck(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must(`PUT /users/app {"password":"pw","tags":"management"}`, "PUT /queues/%2F/q",
		`PUT /permissions/%2F/app {"configure":".*","write":".*","read":".*"}`,
		`PUT /topic-permissions/%2F/app {"exchange":"amq.topic","write":"","read":"^news"}`)
	check(t, second(a.Channel(t).QueueDeclare("mine", false, false, true, false, nil)))
	for _, request := range []string{
		`POST /bindings/%2F/e/amq.topic%0A/q/q {"routing_key":"#"}`,
		"POST /bindings/%2F/e/amq.fanout/q/mi%0Dne",
		`POST /harelane/queues/%2F/q/move {"destination":"q\n"}`,
	} {
		a.as("app", "pw").expect(request, http.StatusBadRequest, `{"error":"bad_request"}`)
	}
	a.expect("GET /definitions/%2F", http.StatusOK, `{"bindings":[]}`)
}

func TestWithdrawnRightsEndAConsumersConnection(t *testing.T) {
	t.Parallel()
	for _, request := range []string{
		"DELETE /users/reader",
		"DELETE /permissions/private/reader",
		`PUT /permissions/private/reader {"configure":"","write":"","read":"^public"}`,
	} {
		a := startPrivate(t)
		bystander, reader := a.as("untagged", "pw").Channel(t), a.as("reader", "pw").Channel(t)
		closed := reader.NotifyClose(make(chan *amqp.Error, 1))
		check(t, second(reader.Consume("secret-q", "", false, false, false, false, nil)))
		a.must(request)
		if err := wait.Receive(t, "the close after "+request, closed); err.Code != amqp.ConnectionForced {
			t.Errorf("%s: closed with %v", request, err)
		}
		check(t, publishOn(bystander, "", "secret-q"))
	}
}
