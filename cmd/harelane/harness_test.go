package main

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// outcome is how a command ended.
type outcome struct {
	t              *testing.T
	status         int
	stdout, stderr string
}

func harelane(t *testing.T, env []string, stdin string, args ...string) outcome {
	t.Helper()
	p := process.New(t, process.Binary(t), env, args...)
	p.Stdin = strings.NewReader(stdin)
	p.Start()
	status := p.Wait()
	return outcome{t, status, strings.Join(p.Stdout(), "\n"), strings.Join(p.Stderr(), "\n")}
}

// exits checks the status, and that the command said each of the phrases.
func (o outcome) exits(status int, phrases ...string) outcome {
	o.t.Helper()
	said := o.stdout + "\n" + o.stderr
	if o.status != status {
		o.t.Fatalf("exit status %d, want %d:\n%s", o.status, status, said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			o.t.Fatalf("no %q in:\n%s", phrase, said)
		}
	}
	return o
}

func decoded[T any](o outcome) (value T) {
	o.t.Helper()
	check(o.t, json.Unmarshal([]byte(o.exits(0).stdout), &value))
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// client is a test's own way into a broker.
type client struct {
	*amqp.Channel
	t *testing.T
}

func connect(t *testing.T, broker rabbitmq.Endpoint) client {
	t.Helper()
	c := client{broker.Channel(t), t}
	check(t, c.Confirm(false))
	return c
}

func (c client) declare(queue string, arguments amqp.Table) {
	c.t.Helper()
	_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	check(c.t, err)
}

// send publishes count messages, and waits for their confirms.
func (c client) send(exchange, key string, count int, compose func(i int) amqp.Publishing) {
	c.t.Helper()
	confirms := make([]*amqp.DeferredConfirmation, count)
	for i := range confirms {
		m := compose(i)
		m.DeliveryMode = amqp.Persistent
		var err error
		confirms[i], err = c.PublishWithDeferredConfirm(exchange, key, false, false, m)
		check(c.t, err)
	}
	for i, confirm := range confirms {
		if !confirm.Wait() {
			c.t.Fatalf("message %d was not confirmed", i)
		}
	}
}

func (c client) depth(queue string) int {
	c.t.Helper()
	state, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	check(c.t, err)
	return state.Messages
}

func (c client) awaitDepth(queue string, want int) {
	c.t.Helper()
	wait.Until(c.t, "the expected depth of "+queue, func() bool { return c.depth(queue) == want })
}

// take waits until a queue holds count messages, and returns them.
func (c client) take(queue string, count int) []amqp.Delivery {
	c.t.Helper()
	c.awaitDepth(queue, count)
	return c.drain(queue)
}

// drain takes all that is ready in a queue.
func (c client) drain(queue string) []amqp.Delivery {
	c.t.Helper()
	ready := c.depth(queue)
	var messages []amqp.Delivery
	deliveries, err := c.Consume(queue, "drain", true, false, false, false, nil)
	check(c.t, err)
	for range ready {
		messages = append(messages, wait.Receive(c.t, "a message of "+queue, deliveries))
	}
	check(c.t, c.Cancel("drain", false))
	for late := range deliveries {
		messages = append(messages, late)
	}
	return messages
}

// choke relays connections to target, but only the first budget bytes that a
// client sends on each. spent is closed when one has used them up, which stops
// a transfer at a known point.
func choke(t *testing.T, target string, budget int64) (addr string, spent <-chan struct{}) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	done := make(chan struct{})
	announce := sync.OnceFunc(func() { close(done) })
	relay := func(down net.Conn) {
		defer down.Close()
		up, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer up.Close()
		go func() { _, _ = io.Copy(down, up) }()
		if _, err := io.CopyN(up, down, budget); err == nil {
			announce()
			_, _ = io.Copy(io.Discard, down)
		}
	}
	go func() {
		for down, err := listener.Accept(); err == nil; down, err = listener.Accept() {
			go relay(down)
		}
	}()
	return listener.Addr().String(), done
}
