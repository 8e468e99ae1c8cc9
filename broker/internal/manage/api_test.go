package manage_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// followTranscript runs testdata/api.txt. Only RabbitMQ gets time for its
// figures to catch up: ours must be right at once.
func followTranscript(a api) {
	text, err := os.ReadFile("testdata/api.txt")
	check(a.t, err)
	var request string
	for line := range strings.Lines(string(text)) {
		answer, isAnswer := strings.CutPrefix(strings.TrimRight(line, "\r\n"), "  ")
		if !isAnswer {
			request = answer
			continue
		}
		code, want, _ := strings.Cut(answer, " ")
		status, err := strconv.Atoi(code)
		check(a.t, err)
		if a.broker == nil && strings.HasPrefix(request, "GET") {
			a.await(request, want)
		}
		a.expect(request, status, want)
	}
}

func TestAnswersAsRabbitMQDoes(t *testing.T) {
	t.Parallel()
	followTranscript(start(t, broker.Config{}))
}

// askAsMonitors makes the requests of KEDA, Flower and OpenTelemetry while a
// worker is busy with the only job.
func askAsMonitors(a api) {
	a.must(`PUT /queues/%2F/jobs {"durable":true}`, `PUT /queues/%2F/jobs.dead {"durable":true}`)
	a.publish("jobs", "a long job")
	deliveries, err := a.Channel(a.t).Consume("jobs", "", false, false, false, false, nil)
	check(a.t, err)
	wait.Receive(a.t, "the job", deliveries)

	const busy = `{"name":"jobs","messages":1,"messages_ready":0,"messages_unacknowledged":1,"consumers":1}`
	a.await("GET /queues/%2F/jobs", busy)
	a.await("GET /queues/%2F?page=1&use_regex=true&pagination=false&name=%5Ejobs%24&page_size=100", `{"page_count":1,"items":[`+busy+`]}`)
	a.await("GET /queues/%2F", `[`+busy+`,{"name":"jobs.dead","messages":0}]`)

	wait.Until(a.t, "rates and sizes", func() bool {
		var q struct {
			ReadyBytes   *int `json:"message_bytes_ready"`
			UnackedBytes int  `json:"message_bytes_unacknowledged"`
			Stats        struct {
				Publish struct{ Rate *float64 } `json:"publish_details"`
				Deliver struct{ Rate *float64 } `json:"deliver_get_details"`
			} `json:"message_stats"`
		}
		a.decode("GET /queues/%2F/jobs", &q)
		return q.ReadyBytes != nil && *q.ReadyBytes == 0 && q.UnackedBytes == len("a long job") &&
			q.Stats.Publish.Rate != nil && q.Stats.Deliver.Rate != nil
	})
}

func TestABusyWorkerKeepsTheScalingSignalAboveZero(t *testing.T) {
	t.Parallel()
	askAsMonitors(start(t, broker.Config{}))
}

func TestABindingIsFoundAtItsLocation(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("PUT /queues/%2F/q")
	const path = "/bindings/%2F/e/amq.headers/q/"
	var locations []string
	for n := range 2 {
		created := a.expect(fmt.Sprintf(`POST %sq {"routing_key":"a b","arguments":{"n":%d}}`, path, n), 201, "")
		locations = append(locations, created.header.Get("Location"))
	}
	a.expect("DELETE "+path+locations[0], 204, "")
	a.expect("GET "+path+locations[0], 404, "")
	a.expect("GET "+path+locations[1], 200, `{"routing_key":"a b","arguments":{"n":1}}`)
}

func TestPeekingDisturbsNothing(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must(`PUT /queues/%2F/q {"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
	a.publish("q", "one", "tвo", "\xffthree")
	a.expect("GET /harelane/queues/%2F/q/messages?offset=1&truncate=2", 200, `{"total":3,"items":[
		{"payload":"t","payload_bytes":4,"redelivered":false,"delivery_count":0},
		{"payload":"/3Q=","payload_encoding":"base64"}]}`)
	a.expect(`POST /queues/%2F/q/get {"count":2,"ackmode":"ack_requeue_false"}`, 200,
		`[{"payload":"one","redelivered":false},{"payload":"tвo","redelivered":false}]`)
}

func TestLargePublishesTakeTurnsAndHoldUpNoSmallOne(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("PUT /queues/%2F/q")
	const path = "/exchanges/%2F/amq.default/publish"
	large := `{"routing_key":"q","payload":"` + strings.Repeat("x", 3<<20) + `"}`

	// The server says "100 Continue" when it begins to read a body.
	announce := func() (net.Conn, *bufio.Reader) {
		conn, err := net.Dial("tcp", a.HTTPAddr)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "POST /api%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic %s\r\n"+
			"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", path, base64.StdEncoding.EncodeToString([]byte("guest:guest")), len(large))
		check(t, err)
		return conn, bufio.NewReader(conn)
	}
	expect := func(answers *bufio.Reader, status int) {
		t.Helper()
		response, err := http.ReadResponse(answers, nil)
		check(t, err)
		if check(t, response.Body.Close()); response.StatusCode != status {
			t.Fatalf("got %s, want %d", response.Status, status)
		}
	}
	first, firstAnswers := announce()
	expect(firstAnswers, http.StatusContinue)
	next, nextAnswers := announce()
	a.must("POST " + path + ` {"routing_key":"q","payload":"small"}`)
	check(t, next.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if _, err := nextAnswers.Peek(1); err == nil {
		t.Fatal("two large bodies are read at once")
	}

	check(t, next.SetReadDeadline(time.Time{}))
	check(t, second(io.WriteString(first, large)))
	expect(firstAnswers, http.StatusOK)
	expect(nextAnswers, http.StatusContinue)
	check(t, second(io.WriteString(next, large)))
	expect(nextAnswers, http.StatusOK)
	a.expect("GET /queues/%2F/q", http.StatusOK, `{"messages":3}`)
}

func TestEveryHeaderValueCanBeShown(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("PUT /queues/%2F/q")
	check(t, a.Channel(t).Publish("", "q", false, false, amqp.Publishing{Headers: amqp.Table{
		"nan": math.NaN(), "bytes": []byte{0xff}, "time": time.Unix(7, 0), "price": amqp.Decimal{Scale: 2, Value: 150}, "none": nil,
	}}))
	a.await("GET /harelane/queues/%2F/q/messages", `{"items":[{"properties":{"headers":
		{"nan":"NaN","bytes":"Not UTF-8, base64 is: /w==","time":7,"price":1.5,"none":null}}}]}`)
}

func TestMovesTheChosenMessages(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must(`PUT /queues/%2F/from {"durable":true}`,
		`PUT /queues/%2F/to {"durable":true,"arguments":{"x-max-length":3,"x-overflow":"reject-publish"}}`)
	for n := range 5 {
		a.must(fmt.Sprintf(`POST /exchanges/%%2F/amq.default/publish {"routing_key":"from","payload":"%d",`+
			`"properties":{"headers":{"error":"boom"}}}`, n))
	}
	var peeked struct{ Items []struct{ ID string } }
	a.decode("GET /harelane/queues/%2F/from/messages", &peeked)

	const move = "POST /harelane/queues/%2F/from/move "
	a.expect(move+`{"destination":"to","ids":[]}`, 400, "")
	a.expect(move+`{"destination":"to","count":0}`, 400, "")
	a.expect(move+`{"destination":"from"}`, 400, "")
	a.expect(move+`{"destination":"missing"}`, 404, "")
	a.expect(move+`{"destination":"to","ids":["`+peeked.Items[3].ID+`"],"remove_headers":["error"]}`, 200, `{"moved":1}`)
	a.expect(move+`{"destination":"to","count":1}`, 200, `{"moved":1}`)
	a.expect(move+`{"destination":"to"}`, 409, `{"moved":1}`)
	a.expect("GET /harelane/queues/%2F/to/messages", 200, `{"items":[{"payload":"3","properties":{"headers":{}}},
		{"payload":"0","properties":{"headers":{"error":"boom"}}},{"payload":"1"}]}`)
	a.expect("GET /harelane/queues/%2F/from/messages", 200, `{"items":[{"payload":"2"},{"payload":"4"}]}`)
}

func TestHistoryAndRatesFollowTraffic(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("PUT /queues/%2F/busy", "PUT /queues/%2F/idle", "PUT /queues/%2F/hidden.1")
	a.publish("busy", "1", "2", "3")
	a.await("GET /harelane/history?seconds=1", `{"messages_ready":[3]}`)
	a.expect("GET /queues?page=1&exclude_prefix=hidden&history=1&sort=messages&columns=name,history.messages_ready", 200,
		`{"items":[{"name":"idle","history":{"messages_ready":[0]}},{"name":"busy","history":{"messages_ready":[3]}}]}`)

	wait.Until(t, "a publish rate", func() bool {
		a.must(`POST /exchanges/%2F/amq.default/publish {"routing_key":"busy","payload":""}`)
		var q struct {
			Depth struct{ Rate float64 } `json:"messages_details"`
			Age   float64                `json:"oldest_message_age"`
		}
		a.decode("GET /queues/%2F/busy", &q)
		return q.Depth.Rate > 0 && q.Age > 0
	})
}

func TestClosesAConnectionWithTheReason(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	closed := a.Dial(t).NotifyClose(make(chan *amqp.Error, 1))
	var connections []struct{ Name string }
	a.decode("GET /connections", &connections)
	a.with("X-Reason", "maintenance").must("DELETE /connections/" + url.PathEscape(connections[0].Name))
	if err := wait.Receive(t, "the close", closed); err.Code != amqp.ConnectionForced || !strings.Contains(err.Reason, "maintenance") {
		t.Errorf("closed with %v", err)
	}
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must("PUT /queues/%2F/q")
	const publish = "POST /exchanges/%2F/amq.default/publish "
	long := strings.Repeat("x", 256)
	for request, cause := range map[string]string{
		"PUT /queues/%2F/" + long:                                           "limit is 255",
		"PUT /queues/%2F/a%0Ab":                                             "line break",
		"PUT /queues/%2F/%FF":                                               "UTF-8",
		"PUT /queues/%2F/r []":                                              "JSON object",
		"PUT /queues/%2F/r {\n\n\"durable\":}":                              "line 3",
		`PUT /queues/%2F/r {"durable":"maybe"}`:                             "neither true nor false",
		`PUT /queues/%2F/r {"arguments":{"` + long + `":1}}`:                "255",
		`PUT /queues/%2F/r {"arguments":{"a":` + nested(100) + `}}`:         "64",
		`PUT /queues/%2F/r ` + strings.Repeat(" ", 2<<20+1):                 "at most 2.0 MiB",
		`POST /definitions {"name":"package"}`:                              "no definitions file",
		"DELETE /queues/%2F/q?if-empty=yes":                                 "true or false",
		"GET /queues?page=1&use_regex=true&name=(":                          "RE2",
		`POST /queues/%2F/q/get {"count":1}`:                                "ackmode",
		publish + `{"payload":"!","payload_encoding":"base64"}`:             "base64",
		publish + `{"payload":"","routing_key":"` + long + `"}`:             "limit is 255",
		publish + `{"payload":"","properties":{"type":"` + long + `"}}`:     "limit is 255",
		publish + `{"payload":"","properties":{"priority":256}}`:            "0 to 255",
		publish + `{"payload":"","properties":{"contenttype":"text/html"}}`: "not an AMQP property",
		publish + `{"payload":"","properties":{"user_id":"ada"}}`:           "authenticated user",
		`PUT /users/u {"tags":[],"password_hash":"plain"}`:                  "plain password",
	} {
		if got := a.do(request); got.status/100 != 4 || !strings.Contains(got.body, cause) {
			t.Errorf("%.100s: %d %.200s; want a refusal with %q", request, got.status, got.body, cause)
		}
	}
	a.expect("GET /queues", http.StatusOK, `[{"name":"q","messages":0}]`)
	a.expect("GET /queues//q", http.StatusNotFound, "")
}

func nested(depth int) string {
	return strings.Repeat("[", depth) + strings.Repeat("]", depth)
}
