package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/process"
)

func TestPublishSendsAnArgumentOrStandardInputByteForByte(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	const binary = "\ufeff\x00\xff two\r\nlines\n"
	receipt := decoded[map[string]string](harelane(t, broker.Env(), "ignored",
		"publish", "hello", "--json", "--priority=7", "-H", "tenant=a=b", "--content-type=text/plain"))
	harelane(t, broker.Env(), binary, "publish").exits(0, `to "tasks"`)

	got := connect(t, broker.Endpoint).take("tasks", 2)
	if len(got) != 2 || string(got[0].Body) != "hello" || string(got[1].Body) != binary {
		t.Fatalf("the queue holds %+v", got)
	}
	if m := got[0]; m.MessageId != receipt["id"] || m.Priority != 7 || m.Headers["tenant"] != "a=b" ||
		m.ContentType != "text/plain" || m.DeliveryMode != amqp.Persistent {
		t.Errorf("the receipt is %v, and the message %+v", receipt, m)
	}
}

func TestPublishKeepsTheOrderOfLinesFromWindows(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	const count = 5000
	var file strings.Builder
	file.WriteString("\ufeff")
	for i := range count {
		fmt.Fprintf(&file, "\r\nline %d\r\n", i+1)
	}
	result := harelane(t, broker.Env(), "", "publish", "--json", "--lines", writeFile(t, strings.TrimSpace(file.String())))
	receipt := decoded[map[string]any](result)
	if result.stderr != "" || receipt["accepted"] != float64(count) {
		t.Errorf("the receipt is %v; off a terminal it also wrote %q", receipt, result.stderr)
	}

	got := connect(t, broker.Endpoint).take("tasks", count)
	if len(got) != count {
		t.Fatalf("%d messages arrived", len(got))
	}
	for i, m := range got {
		if string(m.Body) != fmt.Sprint("line ", i+1) || m.MessageId != fmt.Sprint(receipt["id"], "-", i+1) {
			t.Fatalf("message %d is %q, with id %s", i+1, m.Body, m.MessageId)
		}
	}
}

func TestPublishSendsALineWhileItsPipeIsStillOpen(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	c := connect(t, broker.Endpoint)
	c.declare("events", nil)
	read, write, err := os.Pipe()
	check(t, err)
	defer read.Close()
	defer write.Close()
	p := process.New(t, process.Binary(t), broker.Env(), "publish", "--queue=events", "--lines=-")
	p.Stdin = read
	p.Start()

	for sent := 1; sent <= 2; sent++ {
		fmt.Fprintln(write, "event", sent)
		c.awaitDepth("events", sent)
	}
	if status := p.Stop(); status != 1 || !strings.Contains(p.Output(), "Published before that: 2 messages") {
		t.Errorf("interrupted, it exited with %d and said %q", status, p.Output())
	}
}

func TestPublishHoldsADelayedMessageBack(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	began := time.Now()
	harelane(t, broker.Env(), "", "publish", "--delay=1", "later").exits(0)
	connect(t, broker.Endpoint).awaitDepth("tasks", 1)
	if waited := time.Since(began); waited < time.Second {
		t.Errorf("it came after %v", waited)
	}
}

func TestPublishSaysWhereAndWhyItStopped(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	c := connect(t, broker.Endpoint)
	c.declare("small", amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"})

	harelane(t, broker.Env(), "", "publish", "--queue=tsaks", "x").exits(1, `no queue "tsaks"`)
	harelane(t, broker.Env("MAX_BODY=10"), "eleven byte", "publish").exits(1, "MAX_BODY")
	harelane(t, broker.Env(), "a\nb\nc\n", "publish", "--queue=small", "--lines=-").exits(1, "line 3", "before that: 2 messages")
	harelane(t, broker.Env(), "a\n\n\xff\nb\n", "publish", "--lines=-").exits(1, "line 3", "UTF-8", "before that: 1 message")
	c.awaitDepth("tasks", 1)
	if _, err := c.QueueDeclarePassive("tsaks", true, false, false, false, nil); err == nil {
		t.Error("a mistyped queue was created")
	}
}
