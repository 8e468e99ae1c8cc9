package publisher_test

import (
	"io"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/getkin/kin-openapi/openapi3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/publisher"
)

func TestBodyArrivesByteForByte(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{MaxBody: 1 << 20})
	sent := []string{"hello", "", "a=b&c=d%20", "\ufeff\x00\xff\r\n", strings.Repeat("x", 16<<10), strings.Repeat("y", 1<<20)}
	var ids []string
	for _, body := range sent {
		known := g.post("/publish", body, "Content-Type", "application/x-www-form-urlencoded").expect(202, `"queue":"tasks"`)
		chunked := g.do(http.MethodPost, "/publish", io.MultiReader(strings.NewReader(body))).expect(202)
		ids = append(ids, known.ID, chunked.ID)
	}
	got := drain(t, channel, "tasks")
	if len(got) != len(ids) {
		t.Fatalf("%d messages, want %d", len(got), len(ids))
	}
	for i, d := range got {
		if string(d.Body) != sent[i/2] || d.MessageId != ids[i] || d.DeliveryMode != amqp.Persistent {
			t.Errorf("message %d: id %s, mode %d, body %.20q", i, d.MessageId, d.DeliveryMode, d.Body)
		}
		if uuid.MustParse(d.MessageId)[6]>>4 != 7 || time.Since(d.Timestamp) > time.Hour {
			t.Errorf("message %d: id %s, received at %s", i, d.MessageId, d.Timestamp)
		}
	}
	g.awaitMetric(`requests_total{code="202",route="/publish"}`, 12)
	g.awaitMetric("messages_total", 12)
	g.awaitMetric("reserved_bytes", 0)
}

func TestPathSegmentIsTheMessage(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	for _, segment := range []string{"hello", "a%2Fb%20c", "100%25", "%2541", "caf%C3%A9+1"} {
		g.post("/publish/"+segment, "").expect(202)
	}
	g.post("/publish/orders", "a body").expect(400, "?queue=")
	g.post("/publish/a/b", "").expect(404, "%2F")
	want := []string{"hello", "a/b c", "100%", "%41", "café+1"}
	if got := bodies(drain(t, channel, "tasks")); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyListedHeadersAreKept(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	g.post("/publish?priority=3", "x",
		"Content-Type", "text/csv", "Content-Encoding", "br", "X-Correlation-Id", "order 7",
		"X-Meta-Tenant", "a", "X-Meta-Tenant", "b", "traceparent", "00-1-2-01", "CE-Type", "paid",
		"X-GitHub-Event", "push", "stripe-signature", "t=1",
		"Authorization", "Bearer s", "Cookie", "c", "CC", "other", "X-Other", "o", "Harelane-Attempt", "9",
	).expect(202)
	d := drain(t, channel, "tasks")[0]
	delete(d.Headers, "x-delivery-count")
	want := amqp.Table{"tenant": "a, b", "traceparent": "00-1-2-01", "ce-type": "paid", "X-Github-Event": "push", "Stripe-Signature": "t=1"}
	if !reflect.DeepEqual(d.Headers, want) {
		t.Errorf("headers %v, want %v", d.Headers, want)
	}
	if d.ContentType != "text/csv" || d.ContentEncoding != "br" || d.CorrelationId != "order 7" || d.Priority != 3 {
		t.Errorf("properties %+v", d)
	}
}

func TestForwardingEverythingStillKeepsCredentialsOut(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{ForwardHeaders: []string{"*"}})
	g.post("/publish", "x", "X-Other", "o", "Authorization", "secret", "Cookie", "secret", "BCC", "secret", "Harelane-Attempt", "secret").expect(202)
	headers := drain(t, channel, "tasks")[0].Headers
	for name, value := range headers {
		if value == "secret" {
			t.Errorf("%s was kept", name)
		}
	}
	if headers["X-Other"] != "o" {
		t.Errorf("X-Other is missing from %v", headers)
	}
}

func TestBadRequestsAreExplainedAndDisturbNobody(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{MaxBody: 1024, PoolSize: 1})
	long := strings.Repeat("n", 256)
	var many []string
	for n := range message.MaxHeaders + 1 {
		many = append(many, "X-Meta-"+strconv.Itoa(n), "v")
	}
	bad := []struct {
		path, body string
		headers    []string
		status     int
		phrase     string
	}{
		{path: "?queue=taks", status: 404, phrase: `\"taks\" does not exist`},
		{path: "?queue=taks&delay=1", status: 404, phrase: "does not exist"},
		{path: "?queue=taks&wait=1", status: 404, phrase: "does not exist"},
		{path: "?exchange=nowhere", status: 404, phrase: `exchange \"nowhere\" does not exist`},
		{path: "?exchange=nowhere&delay=1", status: 404, phrase: "does not exist"},
		{path: "?exchange=amq.direct&routing_key=k", status: 404, phrase: "to no queue"},
		{path: "?queue=", status: 400, phrase: "1 to 255 bytes"},
		{path: "?queue=" + long, status: 400, phrase: "256 bytes"},
		{path: "?queue=a%0Ab", status: 400, phrase: "control characters"},
		{path: "?queue=tasks.dead", status: 400, phrase: "helper queue"},
		{path: "?queue=harelane.delay.1s", status: 400, phrase: "helper queue"},
		{path: "?queue=amq.rabbitmq.reply-to.x", status: 400, phrase: "helper queue"},
		{path: "?exchange=harelane.delay.start", status: 400, phrase: "harelane.delay"},
		{path: "?exchange=&routing_key=tasks.dead", status: 400, phrase: "exchange name"},
		{path: "?exchange=amq.topic&routing_key=" + long, status: 400, phrase: "255 bytes"},
		{path: "?queue=a&queue=b", status: 400, phrase: "more than once"},
		{path: "?queue=tasks&exchange=e", status: 400, phrase: "both"},
		{path: "?routing_key=k", status: 400, phrase: "no exchange"},
		{path: "?dealy=5", status: 400, phrase: "dealy"},
		{path: "?delay=31d", status: 400, phrase: "30d"},
		{path: "?delay=-1", status: 400, phrase: "duration"},
		{path: "?ttl=0", status: 400, phrase: "1ms"},
		{path: "?wait=1h", status: 400, phrase: "10m"},
		{path: "?priority=0", status: 400, phrase: "1 to 9"},
		{path: "?delay=%zz", status: 400, phrase: "Percent-encode"},
		{body: strings.Repeat("b", 1025), status: 413, phrase: "MAX_BODY"},
		{headers: []string{"X-Meta-CC", "other"}, status: 400, phrase: "steer"},
		{headers: []string{"X-Meta-X-Deduplication-Header", "k"}, status: 400, phrase: "steer"},
		{headers: []string{"X-Meta-Harelane-Attempt", "9"}, status: 400, phrase: "steer"},
		{headers: []string{"X-Meta-" + long, "v"}, status: 400, phrase: "255 bytes"},
		{headers: []string{"X-Meta-Big", strings.Repeat("v", 40<<10)}, status: 400, phrase: "too long"},
		{headers: many, status: 400, phrase: "too many"},
		{headers: []string{"X-Meta-Name", "caf\xe9"}, status: 400, phrase: "UTF-8"},
		{headers: []string{"X-Correlation-Id", long}, status: 400, phrase: "X-Correlation-Id"},
		{headers: []string{"Content-Type", long}, status: 400, phrase: "Content-Type"},
		{headers: []string{"Idempotency-Key", long}, status: 400, phrase: "Idempotency-Key"},
		{headers: []string{"Idempotency-Key", `""`}, status: 400, phrase: "empty"},
	}
	const goodPerBad = 4
	inParallel(16, len(bad)*(goodPerBad+1), func(n int) {
		if n%(goodPerBad+1) > 0 {
			g.post("/publish", "good").expect(202)
			return
		}
		c := bad[n/(goodPerBad+1)]
		g.post("/publish"+c.path, c.body, c.headers...).expect(c.status, c.phrase)
	})
	g.do(http.MethodPost, "/publish", io.MultiReader(strings.NewReader(strings.Repeat("b", 1025)))).expect(413)
	if allow := g.get("/publish").expect(405).header.Get("Allow"); allow != "POST" {
		t.Errorf("Allow is %q", allow)
	}

	if got := len(drain(t, channel, "tasks")); got != len(bad)*goodPerBad {
		t.Errorf("%d messages are stored, want %d", got, len(bad)*goodPerBad)
	}
	if lost := g.metric("broker_connections_lost_total"); lost != 0 {
		t.Errorf("%v connections were lost", lost)
	}
	if _, err := channel.QueueDeclarePassive("taks", true, false, false, false, nil); err == nil {
		t.Error("a typo created a queue")
	}
}

func TestExactlyThePublishesToADeletedQueueFail(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	declare(t, channel, "gone", nil)
	g.post("/publish?queue=gone", "x").expect(202, `"queue":"gone"`)
	must(channel.QueueDelete("gone", false, false, false))
	const count = 10_000
	inParallel(64, count, func(n int) {
		if n%3 == 0 {
			g.post("/publish?queue=gone", "x").expect(404)
		} else {
			g.post("/publish", "x").expect(202)
		}
	})
	if got := len(drain(t, channel, "tasks")); got != count*2/3 {
		t.Errorf("%d messages are stored, want %d", got, count*2/3)
	}
}

func TestConfiguredQueueIsDeclaredAgainWhenItVanishes(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{Queues: []string{"first", "second"}})
	must(channel.QueueDelete("second", false, false, false))
	g.post("/publish?queue=second", "kept").expect(202)
	g.post("/publish", "default").expect(202, `"queue":"first"`)

	delivery := wait.Receive(t, "the message", must(channel.Consume("second", "", false, false, false, false, nil)))
	check(t, delivery.Reject(false))
	if dead := wait.Receive(t, "its dead letter", consume(t, channel, "second.dead")); string(dead.Body) != "kept" {
		t.Errorf("the dead letter is %q", dead.Body)
	}
}

func TestFullQueueAnswers429(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	channel := broker.Channel(t)
	declare(t, channel, "tasks", amqp.Table{"x-max-length": int64(1), "x-overflow": "reject-publish"})
	g := start(t, broker.Endpoint, publisher.Config{})
	g.post("/publish", "first").expect(202)
	g.post("/publish", "second", "Idempotency-Key", "k").expect(429, "full")
	must(channel.QueuePurge("tasks", false))
	g.post("/publish", "second", "Idempotency-Key", "k").expect(202)
	if d := wait.Receive(t, "the message that was refused at first", consume(t, channel, "tasks")); string(d.Body) != "second" {
		t.Errorf("got %q", d.Body)
	}
}

func TestExchangeRoutesTheMessage(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	check(t, channel.ExchangeDeclare("events", "topic", true, false, false, false, nil))
	check(t, channel.QueueBind("tasks", "order.*", "events", false, nil))
	for range 2 {
		g.post("/publish?exchange=events&routing_key=order.paid", "x").expect(202, `"exchange":"events","routing_key":"order.paid"`)
	}
	check(t, channel.ExchangeDelete("events", false, false))
	g.post("/publish?exchange=events&routing_key=order.paid", "x").expect(404, "does not exist")
	g.post("/publish", "x").expect(202)
	if got := drain(t, channel, "tasks"); len(got) != 3 || got[0].RoutingKey != "order.paid" {
		t.Errorf("got %+v", got)
	}
}

func TestIdempotencyKeyFixesTheID(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	first := g.post("/publish", "a", "Idempotency-Key", "k").expect(202)
	repeat := g.post("/publish", "a", "Idempotency-Key", `"k"`).expect(202)
	other := g.post("/publish", "b", "Idempotency-Key", "k").expect(202)
	if first.ID != repeat.ID || first.ID == other.ID {
		t.Errorf("ids %s, %s, %s", first.ID, repeat.ID, other.ID)
	}
	for range 2 {
		g.post("/batch", "c\nc", "Idempotency-Key", "k").expect(202, `"accepted":2`)
	}
	want := []string{"a", "b", "c", "c"}
	if testbed.OnRabbitMQ() {
		want = []string{"a", "a", "b", "c", "c", "c", "c"}
	}
	if got := bodies(drain(t, channel, "tasks")); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOneKeySentToTwoQueuesGetsEachQueuesAnswer(t *testing.T) {
	t.Parallel()
	queues := []string{"charge", "receipt"}
	g, channel := startPair(t, publisher.Config{Queues: queues})
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		inParallel(len(queues), len(queues), func(n int) {
			g.post("/publish?wait=1m&queue="+queues[n], "order", "Idempotency-Key", "k").expect(200, queues[n])
		})
	}()
	var waiting []amqp.Delivery
	for _, queue := range queues {
		waiting = append(waiting, wait.Receive(t, "the job in "+queue, consume(t, channel, queue)))
	}
	for _, d := range waiting {
		job := message.Message{ID: d.MessageId, Headers: d.Headers}
		retry := job.Retry("the first attempt failed")
		reply := retry.Reply([]byte(d.RoutingKey), "")
		check(t, channel.Publish("", d.ReplyTo, false, false, amqp.Publishing{Headers: reply.Headers, Body: reply.Body}))
	}
	<-answered
}

func TestWaitReturnsWhatTheHandlerSaid(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	deliveries := consume(t, channel, "tasks")
	go func() {
		for d := range deliveries {
			request := message.Message{ID: d.MessageId, CorrelationID: d.CorrelationId}
			reply := request.Reply([]byte("re: "+string(d.Body)), "text/html")
			switch string(d.Body) {
			case "ignore":
				continue
			case "fail":
				reply = request.DeadReply(message.Death{Reason: message.ReasonPermanent, Error: "no such order", Attempts: 1, Queue: "tasks"})
			case "foreign":
				reply.Headers = nil
			}
			_ = channel.Publish("", d.ReplyTo, false, false, amqp.Publishing{
				Body: reply.Body, Headers: reply.Headers, ContentType: reply.ContentType, CorrelationId: reply.CorrelationID,
			})
		}
	}()

	inParallel(8, 32, func(n int) {
		body := strings.Repeat(strconv.Itoa(n), 1+n*n*20) // Some are large enough for a channel of their own.
		a := g.post("/publish?wait=1m", body, "X-Correlation-Id", "shared").expect(200)
		if a.body != "re: "+body || a.header.Get("Content-Type") != "text/html" || a.header.Get("Content-Security-Policy") != "sandbox" {
			t.Errorf("request %d got %.20q with %v", n, a.body, a.header)
		}
	})
	g.post("/publish?wait=1m", "foreign").expect(200, "re: foreign")
	g.post("/publish?wait=1m&delay=100ms", "late").expect(200, "re: late")
	g.post("/publish?wait=1m", "fail").expect(502, "no such order", "tasks.dead")
	g.post("/publish?wait=50ms", "ignore").expect(202)
}

func TestOpenAPIDocumentIsValidAndServed(t *testing.T) {
	t.Parallel()
	g, _ := startPair(t, publisher.Config{})
	document := must(openapi3.NewLoader().LoadFromData([]byte(g.get("/openapi.json").expect(200).body)))
	check(t, document.Validate(t.Context()))
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			if a := g.do(method, path, nil); a.status == 404 || a.status == 405 {
				t.Errorf("%s %s is described, but answers %d", method, path, a.status)
			}
		}
	}
}
