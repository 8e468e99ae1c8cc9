package durability

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

const anyPort = "127.0.0.1:0"

var newFolder = flag.String("folder", "", "write a sample data folder of today's format to this new path")

func start(t *testing.T, dir string) (*broker.Broker, rabbitmq.Endpoint) {
	t.Helper()
	const century = 100 * 365 * 24 * time.Hour
	b, err := broker.Start(broker.Config{DataDir: dir, AMQPAddr: anyPort, HTTPAddr: anyPort, MetricsAddr: anyPort, DedupWindow: century})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b, rabbitmq.Guest(b.AMQPAddr(), b.HTTPAddr())
}

// asClerk is the endpoint of the sample's own user and virtual host.
func asClerk(e rabbitmq.Endpoint) rabbitmq.Endpoint {
	e.User, e.Password, e.VHost = "clerk", "sample password", "shop"
	return e
}

// order publishes through the sample's exchange, and waits for the confirm.
func order(t *testing.T, ch *amqp091.Channel, key, text string, priority uint8) {
	t.Helper()
	must(t, ch.Confirm(false))
	confirm, err := ch.PublishWithDeferredConfirm("events", key, true, false, amqp091.Publishing{
		Body: []byte(text), ContentType: "text/plain", Priority: priority, Headers: amqp091.Table{"x-deduplication-header": text},
	})
	if must(t, err); !confirm.Wait() {
		t.Fatalf("%q was not confirmed", text)
	}
}

func expect(t *testing.T, ch *amqp091.Channel, queue string, texts ...string) (last amqp091.Delivery) {
	t.Helper()
	for _, text := range texts {
		var err error
		last, _, err = ch.Get(queue, false)
		if must(t, err); string(last.Body) != text || last.ContentType != "text/plain" {
			t.Fatalf("%s gave %q of type %q, want %q", queue, last.Body, last.ContentType, text)
		}
	}
	return last
}

// writeSample leaves a folder as a crash would: part of it in segments, and part only in the log.
func writeSample(t *testing.T, path string) {
	dir := t.TempDir()
	b, e := start(t, dir)
	api, clerk := e.Management(t), asClerk(e)
	answered := func(response *http.Response, err error) {
		must(t, err)
		must(t, response.Body.Close())
	}
	answered(api.PutVhost(clerk.VHost, rabbithole.VhostSettings{}))
	answered(api.PutUser(clerk.User, rabbithole.UserSettings{Password: clerk.Password, Tags: rabbithole.UserTags{"policymaker"}}))
	answered(api.UpdatePermissionsIn(clerk.VHost, clerk.User, rabbithole.Permissions{Configure: ".*", Write: ".*", Read: ".*"}))
	answered(api.PutPolicy(clerk.VHost, "bury", rabbithole.Policy{
		Pattern: "^orders$", ApplyTo: "queues",
		Definition: rabbithole.PolicyDefinition{"dead-letter-exchange": "", "dead-letter-routing-key": "dead"},
	}))
	ch := clerk.Channel(t)
	must(t, ch.ExchangeDeclare("events", "topic", true, false, false, false, nil))
	declare(t, ch, "orders")
	must(t, ch.QueueBind("orders", "order.*", "events", false, nil))
	for _, text := range []string{"held", "acked", "rejected", "saved"} {
		order(t, ch, "order.new", text, 4)
	}
	must(t, expect(t, ch, "orders", "held", "acked").Ack(false))
	must(t, ch.Close())
	must(t, b.Close())

	_, e = start(t, dir)
	ch = asClerk(e).Channel(t)
	_, err := ch.QueueDeclare("dead", true, false, false, false, nil)
	must(t, err)
	must(t, ch.QueueBind("dead", "complaint.#", "events", false, nil))
	must(t, expect(t, ch, "orders", "held", "rejected").Reject(false))
	order(t, ch, "order.new", "urgent", 9)
	order(t, ch, "order.new", "logged", 4)
	must(t, os.CopyFS(path, os.DirFS(dir)))
	must(t, errors.Join(os.Remove(filepath.Join(path, "reserve")), os.Remove(filepath.Join(path, "lock"))))
}

func checkSample(t *testing.T, dir string) {
	_, e := start(t, dir)
	ch := asClerk(e).Channel(t)
	for _, text := range []string{"saved", "logged", "new"} { // Two are duplicates.
		order(t, ch, "order.new", text, 4)
	}
	order(t, ch, "complaint", "late", 0)
	must(t, expect(t, ch, "orders", "urgent", "held", "saved", "logged", "new").Reject(false))
	if letter := expect(t, ch, "dead", "rejected"); letter.Headers["x-first-death-queue"] != "orders" {
		t.Errorf("the dead letter has the headers %v", letter.Headers)
	}
	expect(t, ch, "dead", "late", "new")
}

// The folders in testdata were written by released versions. Add to them, and never change one.
func TestFoldersOfEveryFormatOpen(t *testing.T) {
	t.Parallel()
	today := cmp.Or(*newFolder, filepath.Join(t.TempDir(), "today"))
	writeSample(t, today)
	folders, err := filepath.Glob("testdata/format-*")
	if must(t, err); len(folders) == 0 {
		t.Fatal("testdata has no folders")
	}
	for _, folder := range append(folders, today) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(folder)))
			checkSample(t, dir)
		})
	}
}

func TestSalvagedFolderKeepsItsUsersAndServes(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	var report strings.Builder
	mustContain(t, fmt.Sprint(broker.Salvage(dir, &report)), dir, "BROKER_DATA_DIR")
	must(t, os.CopyFS(dir, os.DirFS("testdata/format-1")))
	log := filepath.Join(dir, "log-0")
	content, err := os.ReadFile(log)
	must(t, err)
	must(t, os.WriteFile(log, bytes.Replace(content, []byte("urgent"), []byte("Urgent"), 1), 0o600))
	_, err = broker.Start(broker.Config{DataDir: dir, AMQPAddr: anyPort, HTTPAddr: anyPort, MetricsAddr: anyPort})
	mustContain(t, fmt.Sprint(err), log+" is damaged at offset", "harelane salvage")

	must(t, broker.Salvage(dir, &report))
	mustContain(t, report.String(), log+", offset", `queue "orders" in vhost "shop"`)
	t.Log(report.String())
	_, e := start(t, dir)
	expect(t, asClerk(e).Channel(t), "orders", "held", "saved", "logged")
	mustContain(t, fmt.Sprint(broker.Salvage(dir, &report)), "in use by another broker")
}
