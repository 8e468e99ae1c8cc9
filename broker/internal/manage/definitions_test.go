package manage_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/harelane/harelane/broker"
)

func shop(t testing.TB) string {
	data, err := os.ReadFile("testdata/shop.json")
	check(t, err)
	return string(data)
}

// useShop checks that everything in testdata/shop.json is in force.
func useShop(a api) {
	a.t.Helper()
	a.VHost = "shop"
	for _, user := range []string{"plain", "sha512", "md5"} {
		a.as(user, "test12").Dial(a.t)
	}
	a.as("plain", "test12").expect("GET /whoami", 200, `{"tags":["management","monitoring"]}`)
	a.expect("GET /vhosts/shop", 200, `{"description":"The shop","tags":["eu"],"default_queue_type":"quorum"}`)
	a.expect("GET /topic-permissions/shop/md5", 200, `[{"exchange":"events","write":"^order"}]`)
	a.await("GET /queues/shop/orders", `{"type":"quorum","effective_policy_definition":{"max-length":50,"expires":3600000}}`)
	a.await("GET /queues/shop/audit", `{"type":"classic"}`)

	channel := a.as("plain", "test12").Channel(a.t)
	_, err := channel.QueueDeclare("orders", true, false, false, false, amqp.Table{"x-message-ttl": int32(60000), "x-queue-type": "quorum"})
	check(a.t, err)
	check(a.t, channel.Publish("events", "order.new", false, false, amqp.Publishing{Headers: amqp.Table{"level": int64(2)}}))
	a.await("GET /queues/shop?sort=name", `[{"name":"audit","messages":1},{"name":"orders","messages":1}]`)
}

func TestDefinitionsLoadAtStartHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(shop(t))
	check(t, err)
	for _, text := range []string{"\ufeff" + strings.ReplaceAll(shop(t), "\n", "\r\n"), utf16} {
		path := filepath.Join(t.TempDir(), "definitions.json")
		check(t, os.WriteFile(path, []byte(text), 0o600))
		useShop(start(t, broker.Config{Definitions: path}))
	}
}

func TestDefinitionsSurviveARestartAndARoundTrip(t *testing.T) {
	t.Parallel()
	cfg := broker.Config{DataDir: t.TempDir()}
	first := start(t, cfg)
	first.must("POST /definitions " + shop(t))
	channel := first.Channel(t)
	own, err := channel.QueueDeclare("mine", false, false, true, false, nil)
	check(t, err)
	check(t, channel.QueueBind(own.Name, "", "amq.fanout", false, nil))
	exported := first.must("GET /definitions")
	check(t, first.broker.Close())

	restarted := start(t, cfg)
	if again := restarted.must("POST /definitions "+exported, "GET /definitions"); again != exported {
		t.Errorf("a restart and an import changed\n%s\ninto\n%s", exported, again)
	}
	check(t, restarted.broker.Close())
	useShop(start(t, cfg))

	var form bytes.Buffer
	writer := multipart.NewWriter(&form)
	check(t, writer.WriteField("file", exported))
	check(t, writer.Close())
	other := start(t, broker.Config{})
	other.with("Content-Type", writer.FormDataContentType()).must("POST /definitions " + form.String())
	useShop(other)
}

func TestOneVHostIsCopiedIntoAnother(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	exported := a.must("POST /definitions "+shop(t), "GET /definitions/shop")
	if copied := a.must("POST /definitions/%2F "+exported, "GET /definitions/%2F"); copied != exported {
		t.Errorf("copied\n%s\nas\n%s", exported, copied)
	}
	if got := a.expect("POST /definitions "+exported, 400, ""); !strings.Contains(got.body, "/api/definitions/VHOST") {
		t.Errorf("the answer does not say where to send the file: %s", got.body)
	}
}

func TestAnImportNamesAllThatIsUnsupportedAndChangesNothing(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	before := a.must("GET /definitions")
	got := a.expect(`POST /definitions {
		"vhosts": [{"name": "fine"}, {"name": "capped", "limits": {"max-queues": 1}}],
		"users": [{"name": "fine", "password": "pw"}, {"name": "bcrypted", "hashing_algorithm": "bcrypt"}],
		"permissions": [{"user": "fine", "vhost": "nowhere", "configure": "", "write": "", "read": ""}],
		"parameters": [{"vhost": "/", "component": "shovel", "name": "spade", "value": {}}],
		"policies": [{"vhost": "/", "name": "fed", "pattern": "", "definition": {"federation-upstream-set": "all"}}],
		"queues": [{"vhost": "/", "name": "fine"}, {"vhost": "/", "name": "log", "arguments": {"x-queue-type": "stream"}},
			{"vhost": "/", "name": "untyped", "arguments": {"x-message-ttl": "soon"}}, {"vhost": "/", "name": "fleeting", "type": "quorum", "durable": false}],
		"exchanges": [{"vhost": "/", "name": "later", "type": "x-delayed-message"}],
		"bindings": [{"vhost": "/", "source": "amq.direct", "destination": "typo", "destination_type": "queue"},
			{"vhost": "/", "source": "amq.direct", "destination": "fine", "routing_key": "`+strings.Repeat("k", 256)+`"}]
	}`, 400, "")
	for name := range strings.FieldsSeq(`capped bcrypted nowhere shovel spade federation-upstream-set stream
		x-message-ttl fleeting x-delayed-message typo routing_key`) {
		if !strings.Contains(got.body, name) {
			t.Errorf("%s is not named in %s", name, got.body)
		}
	}
	if after := a.must("GET /definitions"); after != before {
		t.Errorf("the broker now has %s", after)
	}
}

func TestAnImportKeepsTheAdministratorAndExistingMessages(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{User: "root", Password: "pw"})
	a.must(`PUT /queues/%2F/q {"durable":true}`)
	a.publish("q", "kept")
	a.must(`POST /definitions {
		"users": [{"name": "guest", "password": "guest", "tags": "administrator"}, {"name": "root", "password": "old", "tags": ""}],
		"permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}],
		"queues": [{"vhost": "/", "name": "q", "durable": false}]}`)
	a.expect("GET /users", 200, `[{"name":"root","tags":["administrator"]}]`)
	a.expect("GET /queues", 200, `[{"durable":true,"messages":1}]`)
}

func TestAVHostKeepsWhatAnUpdateLeavesOut(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("POST /definitions "+shop(t), `POST /definitions {"vhosts":[{"name":"shop"}]}`, "PUT /vhosts/shop")
	useShop(a)
	a.must(`PUT /vhosts/shop {"description":"","tags":[]}`)
	a.expect("GET /vhosts/shop", 200, `{"description":"","tags":[],"default_queue_type":"quorum"}`)
}

func TestAnImportReplacesAPolicyThatDiffers(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("POST /definitions "+shop(t), "POST /definitions "+strings.Replace(shop(t), `"max-length": 50`, `"max-length": 51`, 1))
	a.expect("GET /queues/shop/orders", 200, `{"effective_policy_definition":{"max-length":51,"expires":3600000}}`)
}

// Both defaults are RabbitMQ's.
func TestDurableIsTheDefaultInAFileAndNotInAPut(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("PUT /queues/%2F/put", "PUT /exchanges/%2F/put", `POST /definitions/%2F {
		"queues": [{"name": "unsaid"}, {"name": "transient", "durable": false}],
		"exchanges": [{"name": "unsaid"}, {"name": "transient", "durable": false}]}`)
	for _, kind := range []string{"queues", "exchanges"} {
		for name, durable := range map[string]string{"put": "false", "unsaid": "true", "transient": "false"} {
			a.expect("GET /"+kind+"/%2F/"+name, 200, `{"durable":`+durable+`}`)
		}
	}
}

// manyQueues returns definitions with n durable queues.
func manyQueues(n int) string {
	queues := make([]string, n)
	for i := range queues {
		queues[i] = fmt.Sprintf(`{"vhost":"/","name":"q%05d","durable":true}`, i)
	}
	return `{"queues":[` + strings.Join(queues, ",") + `]}`
}
