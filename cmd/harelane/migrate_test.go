package main

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

func migrateTo(target rabbitmq.Endpoint, more ...string) []string {
	return append([]string{"migrate", "--to", target.URL(), "--to-management", target.ManagementURL()}, more...)
}

// job has every property, and headers of every kind.
func job(kind string, i int) message.Message {
	return message.Message{
		ID: fmt.Sprint(kind, "-", i), Body: fmt.Appendf([]byte{0, 0xff}, "%0254d", i), Priority: uint8(i % 10),
		ContentType: "application/x-job", ContentEncoding: "identity", CorrelationID: fmt.Sprint(i), ReplyTo: "answers",
		Timestamp: time.Unix(int64(1_700_000_000+i), 0), Type: kind, AppID: "shop",
		Headers: map[string]any{
			"text": "é", "small": int8(i % 100), "large": int64(i) << 40, "bytes": []byte{1, 2}, "ratio": 0.5,
			"nested": amqp.Table{"list": []any{true, nil, "x"}}, message.HeaderAttempt: int64(i%3 + 1),
		},
	}
}

func jobOf(d amqp.Delivery) message.Message {
	maps.DeleteFunc(d.Headers, func(name string, _ any) bool { return message.IsReserved(name) && name != message.HeaderAttempt })
	return message.Message{
		ID: d.MessageId, Body: d.Body, Priority: d.Priority, Headers: d.Headers,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo,
		Timestamp: d.Timestamp, Type: d.Type, AppID: d.AppId, UserID: d.UserId, Expiration: d.Expiration,
		Transient: d.DeliveryMode != amqp.Persistent,
	}
}

// migrateWithAKill fills source with jobs that are ready, dead and delayed,
// kills a migration halfway, runs another, and checks every job at target.
func migrateWithAKill(t *testing.T, source, target rabbitmq.Endpoint, total int, delay time.Duration) {
	pool, err := rabbit.NewPool(rabbit.Config{URL: service.Secret(source.URL())}, rabbit.PoolOptions{Queues: []string{"tasks", "later"}})
	check(t, err)
	defer pool.Close()
	jobs, homes := map[string]message.Message{}, map[string]string{}
	due := time.Now().Add(delay)
	var publishings []rabbit.Publishing
	for i := range total {
		p := rabbit.Publishing{RoutingKey: "tasks"}
		switch i / 10 % 10 {
		case 0:
			p.RoutingKey = "tasks.dead"
		case 1:
			p.RoutingKey, p.Due = "later", due
		}
		p.Message = job(p.RoutingKey, i)
		if !p.Due.IsZero() {
			p.Priority = []uint8{0, 9}[i%2] // Each priority has a ladder of its own to declare.
		}
		jobs[p.ID], homes[p.ID], publishings = p.Message, p.RoutingKey, append(publishings, p)
	}
	check(t, errors.Join(pool.PublishAll(t.Context(), publishings)...))

	addr, halfway := choke(t, target.AMQPAddr, int64(total)*300)
	killed := process.Harelane(t, source.Env(), migrateTo(target.Via(addr))...)
	wait.Receive(t, "half of the messages", halfway)
	killed.Kill()
	from, to := connect(t, source), connect(t, target)
	left := from.depth("tasks") + from.depth("tasks.dead")
	if left == 0 || to.depth("tasks") == 0 {
		t.Fatalf("the kill was not halfway: %d are left, and %d have arrived", left, to.depth("tasks"))
	}
	// Until the source has taken back what the killed run held, a run reports that as left behind.
	wait.Within(t, delay+wait.Patience, "a run that empties the source", func() bool {
		result := harelane(t, source.Env(), "", migrateTo(target)...)
		if result.status != 0 {
			result.exits(1, "stop ")
		}
		return result.status == 0
	})
	harelane(t, source.Env(), "", migrateTo(target)...).exits(0, "to copy: nothing", "Moved 0 messages")

	repeats := 0
	arrived := map[string]bool{}
	wait.Within(t, delay+wait.Patience, "every job", func() bool {
		for _, queue := range []string{"later", "tasks", "tasks.dead"} {
			for _, d := range to.drain(queue) {
				if queue == "later" && time.Now().Before(due) {
					t.Fatalf("%s came %v early", d.MessageId, time.Until(due))
				}
				if got := jobOf(d); homes[got.ID] != queue || !reflect.DeepEqual(got, jobs[got.ID]) {
					t.Fatalf("%s holds\n%+v, want\n%+v in %s", queue, got, jobs[got.ID], homes[got.ID])
				}
				if arrived[d.MessageId] {
					repeats++
				}
				arrived[d.MessageId] = true
			}
		}
		return len(arrived) == total
	})
	t.Logf("%d jobs arrived unaltered, %d of them twice; the kill left %d ready at the source; the last came %v after it was due",
		total, repeats, left, time.Since(due).Round(time.Millisecond))
}

func TestMigrationKilledHalfwayLosesAndAltersNothing(t *testing.T) {
	t.Parallel()
	migrateWithAKill(t, testbed.NewBroker(t).Endpoint, testbed.NewBroker(t).Endpoint, 1000, 3*time.Second)
}

func TestMigratedMessageWaitsOnlyForTheRestOfItsDelay(t *testing.T) {
	t.Parallel()
	source, target := testbed.NewBroker(t), testbed.NewBroker(t)
	harelane(t, source.Env(), "", "publish", "--delay=6000s", "later").exits(0)
	// Put it back in the same step, as if half of its time had passed.
	from := connect(t, source.Endpoint)
	waiting := from.take(message.DelayPrefix+"4096s", 1)[0]
	waiting.Headers[message.HeaderDueAt] = time.Now().Add(3000 * time.Second).UTC().Format(message.TimeLayout)
	from.send(waiting.Exchange, waiting.RoutingKey, 1, func(int) amqp.Publishing { return amqp.Publishing{Headers: waiting.Headers} })

	harelane(t, source.Env(), "", migrateTo(target.Endpoint)...).exits(0, "Moved 1 message")
	got := connect(t, target.Endpoint).take(message.DelayPrefix+"2048s", 1)
	if len(got) != 1 || got[0].Headers[message.HeaderDueAt] != waiting.Headers[message.HeaderDueAt] {
		t.Errorf("the target's next step holds %+v", got)
	}
}

func TestMigrationKeepsRoutingKeysAndRoutesNothingTwice(t *testing.T) {
	t.Parallel()
	source, target := testbed.NewBroker(t), testbed.NewBroker(t)
	from := connect(t, source.Endpoint)
	from.declare("audit", nil)
	_, err := from.QueueDeclare("fleeting", true, true, false, false, nil)
	check(t, err)
	check(t, from.ExchangeDeclare("orders", "topic", true, false, false, false, nil))
	for _, queue := range []string{"audit", "fleeting"} {
		check(t, from.QueueBind(queue, "order.#", "orders", false, nil))
	}
	from.send("orders", "order.paid", 30, deadLetter)
	from.send("", "audit", 1, func(int) amqp.Publishing { return amqp.Publishing{Headers: amqp.Table{"CC": []any{"fleeting"}}} })

	harelane(t, source.Env(), "", migrateTo(target.Endpoint, "--dry-run")...).exits(0, "exchanges: 1, queues: 2, bindings: 2", "62 messages")
	if queues := decoded[[]any](harelane(t, target.Env(), "", "queues", "--json")); len(queues) != 0 || from.depth("audit") != 31 {
		t.Fatalf("a dry run made %v", queues)
	}
	harelane(t, source.Env("MIGRATE_TO="+target.URL()), "", "migrate", "--to-management", target.ManagementURL()).exits(0, "Moved 62 messages")

	to := connect(t, target.Endpoint)
	to.send("orders", "order.new", 1, deadLetter)
	for _, queue := range []string{"audit", "fleeting"} {
		got := to.take(queue, 32)
		if len(got) != 32 || got[29].MessageId != "job-29" || got[29].RoutingKey != "order.paid" || got[31].RoutingKey != "order.new" {
			t.Errorf("%s holds %d messages: %+v", queue, len(got), got)
		}
	}
	if export := harelane(t, target.Env(), "", "definitions", "export", "--vhost", target.VHost).stdout; strings.Contains(export, "harelane.migrate") {
		t.Errorf("a funnel is left in:\n%s", export)
	}
}

func TestMigrationReportsWhatStaysBehind(t *testing.T) {
	t.Parallel()
	source, target := testbed.NewBroker(t), testbed.NewBroker(t)
	from, to := withDeadLetters(t, source.Endpoint, 5), connect(t, target.Endpoint)
	from.declare("small", nil)
	to.declare("small", amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"})
	from.send("", "small", 10, deadLetter)
	_, err := from.Consume("tasks", "", false, false, false, false, nil)
	check(t, err)

	harelane(t, source.Env(), "", migrateTo(target.Endpoint)...).exits(1, "Moved 7", `queue "small"`, "full", `"tasks" has consumers`)
	from.awaitDepth("small", 8)
	to.awaitDepth("tasks.dead", 5)

	alias := source.Via(strings.Replace(source.AMQPAddr, "127.0.0.1", "localhost", 1))
	harelane(t, source.Env(), "", migrateTo(alias)...).exits(1, "same broker")
}

func TestMigrationReportsADelayedMessageThatHasNowhereToGo(t *testing.T) {
	t.Parallel()
	source, target := testbed.NewBroker(t), testbed.NewBroker(t)
	from, exit := connect(t, source.Endpoint), message.DelayPrefix+"to.gone"
	from.declare(exit, amqp.Table{
		"x-queue-type": "quorum", "x-overflow": "reject-publish", "x-message-ttl": 0,
		"x-dead-letter-strategy": "at-least-once", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "gone",
	})
	from.send("", exit, 1, deadLetter)
	api := source.Management(t)
	wait.Until(t, "the broker's figures show it", func() bool {
		queue, err := api.GetQueue(source.VHost, exit)
		return err == nil && queue.Messages == 1 && queue.MessagesReady == 0
	})
	harelane(t, source.Env(), "", migrateTo(target.Endpoint)...).exits(1, exit, "holds 1 that cannot be taken")
}
