package manage_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// api is one user's view of a broker, ours or RabbitMQ.
type api struct {
	rabbitmq.Endpoint
	t      testing.TB
	header http.Header
	broker *broker.Broker
}

func withDefaults(t testing.TB, cfg broker.Config) broker.Config {
	if cfg.DataDir == "" {
		cfg.DataDir = t.TempDir()
	}
	for _, addr := range []*string{&cfg.AMQPAddr, &cfg.HTTPAddr, &cfg.MetricsAddr} {
		if *addr == "" {
			*addr = "127.0.0.1:0"
		}
	}
	return cfg
}

func start(t testing.TB, cfg broker.Config) api {
	t.Helper()
	b, err := broker.Start(withDefaults(t, cfg))
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	a := api{Endpoint: rabbitmq.Guest(b.AMQPAddr(), b.HTTPAddr()), t: t, broker: b}
	if cfg.User != "" {
		return a.as(cfg.User, string(cfg.Password))
	}
	return a
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (a api) as(user, password string) api {
	a.User, a.Password = user, password
	return a
}

func (a api) with(name, value string) api {
	header := http.Header{name: {value}}
	for name, values := range a.header {
		header[name] = append(header[name], values...)
	}
	a.header = header
	return a
}

// client has its own transport, because closing an httptest server breaks
// requests that other tests have under way on the default one.
var client = &http.Client{Transport: &http.Transport{}}

type answer struct {
	status int
	header http.Header
	body   string
}

// do sends a request written as "METHOD /path BODY", with the path under /api.
func (a api) do(request string) answer {
	a.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	return a.send(method, a.ManagementURL()+"/api"+path, body)
}

func (a api) send(method, url, body string) answer {
	a.t.Helper()
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	check(a.t, err)
	r.Header.Set("Content-Type", "application/json")
	maps.Copy(r.Header, a.header)
	r.Host = r.Header.Get("Host")
	if a.User != "" {
		r.SetBasicAuth(a.User, a.Password)
	}
	response, err := client.Do(r)
	check(a.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	check(a.t, err)
	return answer{response.StatusCode, response.Header, string(data)}
}

// must sends requests that have to succeed, and returns the last one's body.
func (a api) must(requests ...string) (body string) {
	a.t.Helper()
	for _, request := range requests {
		got := a.do(request)
		if got.status >= 300 {
			a.t.Fatalf("%.200s: %d %s", request, got.status, got.body)
		}
		body = got.body
	}
	return body
}

// expect checks the status, and that the body has what want has.
func (a api) expect(request string, status int, want string) answer {
	a.t.Helper()
	got := a.do(request)
	if got.status != status || !hasJSON(a.t, got.body, want) {
		a.t.Errorf("%.200s\n got %d %.2000s\nwant %d %s", request, got.status, got.body, status, want)
	}
	return got
}

// await repeats a request until its body has what want has.
func (a api) await(request, want string) {
	a.t.Helper()
	var got answer
	defer func() {
		if a.t.Failed() {
			a.t.Logf("last answer: %.2000s", got.body)
		}
	}()
	wait.Until(a.t, request+" to give "+want, func() bool {
		got = a.do(request)
		return hasJSON(a.t, got.body, want)
	})
}

func (a api) decode(request string, into any) {
	a.t.Helper()
	check(a.t, json.Unmarshal([]byte(a.must(request)), into))
}

func (a api) publish(queue string, bodies ...string) {
	a.t.Helper()
	channel := a.Channel(a.t)
	check(a.t, channel.Confirm(false))
	var last *amqp.DeferredConfirmation
	for _, body := range bodies {
		var err error
		last, err = channel.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{Body: []byte(body)})
		check(a.t, err)
	}
	if !last.Wait() {
		a.t.Fatal("a publish was refused")
	}
}

// hasJSON ignores the fields of an object that want does not name.
func hasJSON(t testing.TB, got, want string) bool {
	t.Helper()
	if want == "" {
		return true
	}
	var g, w any
	check(t, json.Unmarshal([]byte(want), &w))
	return json.Unmarshal([]byte(got), &g) == nil && has(g, w)
}

func has(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		for key, value := range want {
			if field, present := got[key]; !present || !has(field, value) {
				return false
			}
		}
		return ok && (len(want) > 0 || len(got) == 0)
	case []any:
		got, ok := got.([]any)
		if !ok || len(got) != len(want) {
			return false
		}
		for i := range want {
			if !has(got[i], want[i]) {
				return false
			}
		}
		return true
	}
	return got == want
}
