package publisher_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"uuid"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/publisher"
)

// A gateway is a running publisher.
type gateway struct {
	t      *testing.T
	addr   string
	url    string
	client *http.Client
	stop   func() error

	poolSize int
}

// launch starts a publisher, and waits only until it listens.
func launch(t *testing.T, broker rabbitmq.Endpoint, cfg publisher.Config) *gateway {
	t.Helper()
	cfg.Addr, cfg.Rabbit.URL = loopback.Addr(), service.Secret(broker.URL())
	cfg.PublishTimeout = cmp.Or(cfg.PublishTimeout, wait.Patience)
	cfg.Rabbit.Heartbeat = cmp.Or(cfg.Rabbit.Heartbeat, wait.Patience)
	cfg.ShutdownTimeout = wait.Patience
	check(t, service.Defaults(&cfg))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- publisher.Run(ctx, cfg) }()
	g := &gateway{
		t: t, addr: cfg.Addr, url: "http://" + cfg.Addr, poolSize: cfg.PoolSize,
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}},
	}
	g.stop = sync.OnceValue(func() error {
		g.client.CloseIdleConnections()
		cancel()
		return <-done
	})
	t.Cleanup(func() {
		if err := g.stop(); err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	if !cfg.TLS.Enabled() {
		wait.Until(t, "the publisher listens", func() bool { return process.Ready(g.url + "/healthz") })
	}
	return g
}

// start is launch, and waits until the publisher can publish.
func start(t *testing.T, broker rabbitmq.Endpoint, cfg publisher.Config) *gateway {
	t.Helper()
	g := launch(t, broker, cfg)
	g.awaitPool()
	return g
}

// awaitPool waits for every connection, so that none is still declaring queues while the test uses them.
func (g *gateway) awaitPool() {
	g.t.Helper()
	g.awaitMetric("broker_connections", float64(g.poolSize))
	g.awaitReadiness(http.StatusOK)
}

// startPair starts a broker and a publisher, and opens a channel to look at the queues.
func startPair(t *testing.T, cfg publisher.Config) (*gateway, *amqp.Channel) {
	t.Helper()
	broker := testbed.NewBroker(t)
	return start(t, broker.Endpoint, cfg), broker.Channel(t)
}

func (g *gateway) awaitReadiness(status int) {
	g.t.Helper()
	wait.Until(g.t, "/readyz answers "+strconv.Itoa(status), func() bool { return g.get("/readyz").status == status })
}

// An answer is a response with the members of all the JSON that the publisher sends.
type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string

	ID, Queue, Exchange, Detail string
	Accepted                    int
	MaybeStored                 *bool `json:"maybe_stored"`
	Failed                      []struct {
		N, Status int
		ID        string
	}
}

// expect checks the status, and that the body holds each of the phrases.
func (a answer) expect(status int, phrases ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Errorf("status %d, want %d: %.500s", a.status, status, a.body)
	}
	for _, phrase := range phrases {
		if !strings.Contains(a.body, phrase) {
			a.t.Errorf("the answer lacks %q: %.500s", phrase, a.body)
		}
	}
	return a
}

func (g *gateway) get(path string) answer { return g.do(http.MethodGet, path, nil) }

// post takes headers as name, value, name, value…
func (g *gateway) post(path, body string, headers ...string) answer {
	g.t.Helper()
	return g.do(http.MethodPost, path, strings.NewReader(body), headers...)
}

// do sends a request, and checks every answer against openapi.json.
func (g *gateway) do(method, path string, body io.Reader, headers ...string) answer {
	g.t.Helper()
	request, err := http.NewRequest(method, g.url+path, body)
	if err != nil {
		g.t.Errorf("%s %s: %v", method, path, err)
		return answer{t: g.t}
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := g.client.Do(request)
	if err != nil {
		g.t.Errorf("%s %.100s: %v", method, path, err)
		return answer{t: g.t}
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	a := answer{t: g.t, status: response.StatusCode, header: response.Header, body: string(content)}
	if a.status != http.StatusOK {
		_ = json.Unmarshal(content, &a)
	}

	if route, parameters, err := specification().FindRoute(request); err == nil {
		err = openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route},
			Status:                 a.status,
			Header:                 a.header,
			Body:                   io.NopCloser(bytes.NewReader(content)),
			Options:                &openapi3filter.Options{IncludeResponseStatus: true},
		})
		if err != nil {
			g.t.Errorf("the answer %d to %s %.100s breaks openapi.json: %v", a.status, method, path, err)
		}
	}
	return a
}

var specification = sync.OnceValue(func() routers.Router {
	document, err := openapi3.NewLoader().LoadFromFile("openapi.json")
	if err != nil {
		panic(err)
	}
	router, err := gorillamux.NewRouter(document)
	if err != nil {
		panic(err)
	}
	return router
})

// metric returns the value of a series such as `messages_total`.
func (g *gateway) metric(series string) float64 {
	g.t.Helper()
	for line := range strings.Lines(g.get("/metrics").body) {
		if text, ok := strings.CutPrefix(line, "harelane_publisher_"+series+" "); ok {
			value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value
		}
	}
	g.t.Errorf("/metrics has no %s", series)
	return 0
}

func (g *gateway) awaitMetric(series string, want float64) {
	g.t.Helper()
	wait.Until(g.t, fmt.Sprint(series, " is ", want), func() bool { return g.metric(series) == want })
}

func (g *gateway) awaitUnready(reason string) {
	g.t.Helper()
	wait.Until(g.t, "/readyz says "+reason, func() bool {
		a := g.get("/readyz")
		return a.status == http.StatusServiceUnavailable && strings.Contains(a.body, reason)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func declare(t *testing.T, channel *amqp.Channel, queue string, arguments amqp.Table) {
	t.Helper()
	_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	check(t, err)
}

func consume(t *testing.T, channel *amqp.Channel, queue string) <-chan amqp.Delivery {
	t.Helper()
	deliveries, err := channel.Consume(queue, "", true, false, false, false, nil)
	check(t, err)
	return deliveries
}

// drain takes all that the queue holds: everything ahead of a marker that it adds.
func drain(t *testing.T, channel *amqp.Channel, queue string) []amqp.Delivery {
	t.Helper()
	marker := "end of the queue " + uuid.New().String()
	check(t, channel.Publish("", queue, false, false, amqp.Publishing{Type: marker, Priority: 1}))
	deliveries, err := channel.Consume(queue, marker, true, false, false, false, nil)
	check(t, err)
	var all []amqp.Delivery
	for {
		delivery := wait.Receive(t, "a message of "+queue, deliveries)
		if delivery.Type == marker {
			check(t, channel.Cancel(marker, false))
			return all
		}
		if delivery.Acknowledger == nil {
			t.Fatalf("the subscription to %s ended", queue)
		}
		all = append(all, delivery)
	}
}

func bodies(deliveries []amqp.Delivery) []string {
	texts := []string{}
	for _, delivery := range deliveries {
		texts = append(texts, string(delivery.Body))
	}
	return texts
}

// inParallel runs work(0) to work(count-1) on the given number of goroutines.
func inParallel(workers, count int, work func(n int)) {
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for n := worker; n < count; n += workers {
				work(n)
			}
		})
	}
	group.Wait()
}

// short is a time-out that a test expects to run out.
const short = 300 * time.Millisecond
