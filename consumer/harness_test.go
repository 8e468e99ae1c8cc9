package consumer

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap/zaptest"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/proxy"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

const (
	tasks = "tasks"
	soon  = 100 * time.Millisecond
)

// A rig is a broker with the queue "tasks", and the means to fill and inspect it.
type rig struct {
	*testbed.Broker
	t        testing.TB
	pool     *rabbit.Pool
	receiver *rabbit.Receiver
}

func newRig(t testing.TB) *rig {
	t.Helper()
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return rigOn(t, testbed.NewBroker(t))
}

func rigOn(t testing.TB, broker *testbed.Broker) *rig {
	t.Helper()
	r := &rig{Broker: broker, t: t}
	var err error
	r.pool, err = rabbit.NewPool(r.config().Rabbit, rabbit.PoolOptions{Name: "test", Queues: []string{tasks}})
	must(t, err)
	t.Cleanup(func() { _ = r.pool.Close() })
	must(t, r.pool.Connect(t.Context()))
	r.receiver, err = rabbit.DialReceiver(t.Context(), r.config().Rabbit, "test")
	must(t, err)
	t.Cleanup(r.receiver.Close)
	return r
}

func (r *rig) config() Config {
	return Config{Rabbit: rabbit.Config{URL: service.Secret(r.URL()), Heartbeat: wait.Patience}}
}

// proxied returns a Config whose connections the test can break.
func (r *rig) proxied() (Config, *proxy.Proxy) {
	cfg, p := r.config(), proxy.Start(r.t, r.AMQPAddr)
	cfg.Rabbit.URL = service.Secret(r.Via(p.Addr()).URL())
	return cfg, p
}

func (r *rig) publish(messages ...message.Message) { r.publishTo(tasks, messages...) }

func (r *rig) publishTo(queue string, messages ...message.Message) {
	r.t.Helper()
	batch := make([]rabbit.Publishing, len(messages))
	for i, m := range messages {
		batch[i] = rabbit.Publishing{Message: m, RoutingKey: queue}
	}
	for _, err := range r.pool.PublishAll(r.t.Context(), batch) {
		must(r.t, err)
	}
}

// numbered returns messages whose ids and bodies count from 0.
func numbered(n int) []message.Message {
	messages := make([]message.Message, n)
	for i := range messages {
		messages[i] = message.Message{ID: strconv.Itoa(i), Body: []byte(strconv.Itoa(i))}
	}
	return messages
}

func idsOf(messages []message.Message) []string {
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
	}
	return ids
}

func (r *rig) depth(queue string) int {
	r.t.Helper()
	depth, err := r.receiver.Depth(r.t.Context(), queue)
	must(r.t, err)
	return depth
}

func (r *rig) awaitDepth(queue string, want int) {
	r.t.Helper()
	wait.Until(r.t, queue+" to have "+strconv.Itoa(want)+" ready", func() bool { return r.depth(queue) == want })
}

// take waits until queue has n messages, and removes them.
func (r *rig) take(queue string, n int) []message.Message {
	r.t.Helper()
	r.awaitDepth(queue, n)
	reader, err := r.receiver.Open(r.t.Context(), queue)
	must(r.t, err)
	messages := make([]message.Message, n)
	for i := range messages {
		d, err := reader.Get(r.t.Context())
		must(r.t, err)
		messages[i] = d.Message
		must(r.t, d.Ack())
	}
	must(r.t, reader.Close())
	return messages
}

func (r *rig) deadLetter() message.Message { return r.take(message.DeadQueue(tasks), 1)[0] }

// ask publishes m as a request, and returns its reply.
func (r *rig) ask(m message.Message) message.Message {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), wait.Patience)
	defer cancel()
	call, err := r.pool.Request(ctx, &rabbit.Publishing{Message: m, RoutingKey: tasks})
	must(r.t, err)
	reply, ok := call.Wait(ctx)
	if !ok {
		r.t.Fatalf("no reply to %s", m.ID)
	}
	return reply
}

// publishRaw publishes as a producer that knows nothing of Harelane.
func (r *rig) publishRaw(queue string, p amqp.Publishing) {
	r.t.Helper()
	channel := r.Channel(r.t)
	must(r.t, channel.Confirm(false))
	confirm, err := channel.PublishWithDeferredConfirm("", queue, false, false, p)
	must(r.t, err)
	if !confirm.Wait() {
		r.t.Fatal("the broker refused the message")
	}
}

// A replica is a consumer that runs until it is stopped or its test ends.
type replica struct {
	t      testing.TB
	url    string
	cancel func()
	done   chan struct{}
	err    error
}

func (r *rig) run(cfg Config, handler Handler) *replica {
	return r.launch(cfg, func(ctx context.Context, cfg Config) error { return Run(ctx, cfg, handler) })
}

func (r *rig) runBuiltin(cfg Config, command ...string) *replica {
	return r.launch(cfg, func(ctx context.Context, cfg Config) error { return RunBuiltin(ctx, cfg, command) })
}

func (r *rig) launch(cfg Config, run func(context.Context, Config) error) *replica {
	cfg.Addr = loopback.Addr()
	if _, isTest := r.t.(*testing.T); isTest && cfg.Logger == nil {
		cfg.Logger = zaptest.NewLogger(r.t)
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &replica{t: r.t, url: "http://" + cfg.Addr, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.err = run(ctx, cfg)
	}()
	r.t.Cleanup(func() {
		cancel()
		<-c.done
	})
	return c
}

func (c *replica) stop() {
	c.t.Helper()
	c.cancel()
	must(c.t, c.wait())
}

func (c *replica) wait() error {
	c.t.Helper()
	wait.Receive(c.t, "the consumer to end", c.done)
	return c.err
}

func (c *replica) awaitReady(want bool) {
	c.t.Helper()
	wait.Until(c.t, "readiness to be "+strconv.FormatBool(want), func() bool { return process.Ready(c.url+"/readyz") == want })
}

// metric returns the value of harelane_consumer_SERIES, or -1.
func (c *replica) metric(series string) float64 {
	response, err := http.Get(c.url + "/metrics")
	if err != nil {
		return -1
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	for line := range strings.Lines(string(page)) {
		if text, found := strings.CutPrefix(line, "harelane_consumer_"+series+" "); found {
			value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value
		}
	}
	return -1
}

func (c *replica) awaitMetric(series string, want float64) {
	c.t.Helper()
	wait.Until(c.t, series+" to be "+strconv.FormatFloat(want, 'f', -1, 64), func() bool { return c.metric(series) == want })
}

// awaitOutcome waits for at least n, since a count that a repeat has raised never comes down again.
func (c *replica) awaitOutcome(name string, n int) {
	c.t.Helper()
	series := `messages_total{outcome="` + name + `",queue="tasks"}`
	wait.Until(c.t, strconv.Itoa(n)+" "+name+" messages", func() bool { return c.metric(series) >= float64(n) })
}

const prefetchSeries = `prefetch{queue="tasks"}`

// A journal collects values from many goroutines.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(entry T) (count int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
	return len(j.entries)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

func (j *journal[T]) await(t testing.TB, n int) []T {
	t.Helper()
	wait.Until(t, strconv.Itoa(n)+" entries", func() bool { return len(j.all()) >= n })
	return j.all()
}

// A screen is a Config.Stdout that remembers each write.
type screen struct{ writes journal[[]byte] }

func (s *screen) Write(p []byte) (int, error) {
	s.writes.add(bytes.Clone(p))
	return len(p), nil
}

func (s *screen) lines() []string {
	return slices.Collect(strings.Lines(string(slices.Concat(s.writes.all()...))))
}

func (s *screen) await(t testing.TB, n int) []string {
	t.Helper()
	wait.Until(t, strconv.Itoa(n)+" lines", func() bool { return len(s.lines()) >= n })
	return s.lines()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func equalLists[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s differ from position %d: got %v, want %v", what, i, got[i:min(i+20, len(got))], want[i:min(i+20, len(want))])
		}
	}
	equal(t, "the number of "+what, len(got), len(want))
}

func contains(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s is %q, want it to contain %q", what, got, want)
	}
}
