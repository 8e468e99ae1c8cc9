package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/service"
)

// noting returns a handler that succeeds, and notes each id.
func noting(ids *journal[string]) Handler {
	return func(_ context.Context, m *Message) error {
		ids.add(m.ID)
		return nil
	}
}

// blocking returns a handler that notes each id, and succeeds once release is closed.
func blocking(ids *journal[string], release <-chan struct{}) Handler {
	return func(ctx context.Context, m *Message) error {
		ids.add(m.ID)
		select {
		case <-release:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestWorkersBoundTheHandlersOverAllQueues(t *testing.T) {
	r := newRig(t)
	must(t, r.pool.EnsureQueue(t.Context(), "mail"))
	r.publish(numbered(20)...)
	r.publishTo("mail", numbered(20)...)
	cfg := r.config()
	cfg.Queues, cfg.Workers = []string{tasks, "mail", tasks}, 3
	var seen journal[string]
	var running atomic.Int64
	release := make(chan struct{})
	c := r.run(cfg, func(_ context.Context, m *Message) error {
		defer running.Add(-1)
		if running.Add(1) > 3 {
			t.Error("more than 3 handlers run")
		}
		seen.add(m.Queue + m.ID)
		<-release
		return nil
	})
	seen.await(t, 3)
	c.awaitReady(true)
	close(release)
	equal(t, "different jobs", len(slices.Compact(slices.Sorted(slices.Values(seen.await(t, 40))))), 40)
	c.stop()
	equal(t, "messages left", r.depth(tasks)+r.depth("mail"), 0)
}

func TestAnyProducersMessageIsHandledAndKeepsItsNewID(t *testing.T) {
	r := newRig(t)
	r.publishRaw(tasks, amqp.Publishing{
		UserId: r.User, Expiration: "600000",
		Headers: amqp.Table{"n": int8(7), "nested": amqp.Table{"list": []any{true, "x"}}, "harelane-attempt": "many", "CC": []any{"nowhere"}},
	})
	cfg := r.config()
	cfg.RetryDelays = Delays{soon}
	var seen journal[*Message]
	r.run(cfg, func(_ context.Context, m *Message) error {
		seen.add(m)
		return errors.New("no")
	})
	dead, attempts := r.deadLetter(), seen.all()
	equal(t, "attempts", len(attempts), 2)
	for i, m := range attempts {
		equal(t, "the id", m.ID, dead.ID)
		equal(t, "the attempt", m.Attempt, i+1)
		equal(t, "the headers", fmt.Sprintf("%d %s %s", len(m.Headers), m.Header("N"), m.Header("nested")), `2 7 {"list":[true,"x"]}`)
	}
	if dead.ID == "" || dead.Transient || dead.Expiration != "" {
		t.Errorf("the dead letter %+v must have an id, be persistent and never expire", dead)
	}
}

func TestStopFinishesRunningJobsAndGivesBackTheRestUncharged(t *testing.T) {
	r := newRig(t)
	const rounds, workers = 25, 4 // more rounds than RabbitMQ's default delivery limit
	jobs := numbered(rounds*workers + 54)
	r.publish(jobs...)
	cfg := r.config()
	cfg.Workers, cfg.Prefetch = workers, 54
	var done journal[string]
	for range rounds {
		release := make(chan struct{})
		var started journal[string]
		c := r.run(cfg, func(ctx context.Context, m *Message) error {
			equal(t, "the attempt", m.Attempt, 1)
			defer done.add(m.ID)
			return blocking(&started, release)(ctx, m)
		})
		started.await(t, 1) // Messages that were often returned run alone.
		c.awaitReady(true)
		c.cancel()
		c.awaitReady(false)
		close(release)
		must(t, c.wait())
	}
	c := r.run(cfg, noting(&done))
	done.await(t, len(jobs))
	c.stop()
	equalLists(t, "jobs done", slices.Sorted(slices.Values(done.all())), slices.Sorted(slices.Values(idsOf(jobs))))
	equal(t, "messages left", r.depth(tasks)+r.depth("tasks.dead")+r.depth("tasks.suspect"), 0)
}

func TestJobsThatOutlastTheStopGoBackInOrder(t *testing.T) {
	r := newRig(t)
	jobs := numbered(30)
	r.publish(jobs...)
	cfg := r.config()
	cfg.Workers, cfg.Prefetch, cfg.ShutdownTimeout = 3, 10, 2*unsubscribeDelay
	var started journal[string]
	c := r.run(cfg, blocking(&started, nil))
	started.await(t, 3)
	c.stop()
	left := r.take(tasks, len(jobs))
	equalLists(t, "ids", idsOf(left), idsOf(jobs))
	equal(t, "the next attempt", left[0].Attempt(), 1)
}

func TestStopLeavesAHandlerThatIgnoresItsContext(t *testing.T) {
	r := newRig(t)
	r.publish(numbered(1)...)
	cfg := r.config()
	cfg.ShutdownTimeout = time.Millisecond
	var started journal[string]
	c := r.run(cfg, func(_ context.Context, m *Message) error {
		started.add(m.ID)
		<-t.Context().Done()
		return t.Context().Err()
	})
	started.await(t, 1)
	c.stop()
	r.awaitDepth(tasks, 1)
}

func TestOneWorkerKeepsOrderThroughRestartsAndPrefetchChanges(t *testing.T) {
	r := newRig(t)
	jobs := numbered(6000)
	r.publish(jobs...)
	cfg := r.config()
	cfg.Workers = 1
	var seen journal[string]
	// RabbitMQ puts what goes back behind what went back before, so each run gets past all of that.
	for _, more := range []int{500, 2 * maxSpare, len(jobs)} {
		until := min(len(seen.all())+more, len(jobs))
		c := r.run(cfg, noting(&seen))
		seen.await(t, until)
		c.stop()
	}
	equalLists(t, "ids", seen.all(), idsOf(jobs))
}

func TestLostConnectionCancelsHandlersAndTheirLateAcksAreVoid(t *testing.T) {
	r := newRig(t)
	r.publish(numbered(1)...)
	cfg, network := r.proxied()
	var attempts journal[int]
	cancelled, again, acked := make(chan struct{}), make(chan struct{}), make(chan struct{})
	c := r.run(cfg, func(ctx context.Context, m *Message) error {
		switch attempts.add(m.Attempt) {
		case 1:
			<-ctx.Done()
			close(cancelled)
			<-again
			return nil // with a tag that the new channel has given out too
		case 2:
			close(again)
			<-acked
			return Permanent(errors.New("still mine"))
		}
		return nil
	})
	attempts.await(t, 1)
	network.Refuse()
	wait.Receive(t, "the handler's cancellation", cancelled)
	c.awaitReady(false)
	equal(t, "alive", process.Ready(c.url+"/healthz"), true)
	network.Resume()
	c.awaitOutcome("handled", 1)
	close(acked)
	equal(t, "the dead letter", r.deadLetter().ID, "0")
	equalLists(t, "attempts", attempts.all(), []int{1, 1})
	equal(t, "connections", c.metric(`connections_total{queue="tasks"}`), 2)
}

func TestResubscribesWhenItsQueueIsDeleted(t *testing.T) {
	r := newRig(t)
	var seen journal[string]
	c := r.run(r.config(), noting(&seen))
	c.awaitReady(true)
	_, err := r.Channel(t).QueueDelete(tasks, false, false, false)
	must(t, err)
	wait.Until(t, "a new connection", func() bool { return c.metric(`connections_total{queue="tasks"}`) >= 2 })
	c.awaitReady(true)
	r.publish(numbered(1)...)
	seen.await(t, 1)
}

func TestIsUnreadyWhileTheBrokerClosesItsChannel(t *testing.T) {
	r := newRig(t)
	owner := r.Channel(t)
	_, err := owner.QueueDeclare("taken", true, false, false, false, amqp.Table{"x-queue-type": "classic"})
	must(t, err)
	_, err = owner.Consume("taken", "owner", false, true, false, false, nil)
	must(t, err)
	cfg := r.config()
	cfg.Queues = []string{"taken"}
	var seen journal[string]
	c := r.run(cfg, noting(&seen))
	wait.Until(t, "several tries", func() bool { return c.metric(`connections_total{queue="taken"}`) >= 3 })
	equal(t, "ready", process.Ready(c.url+"/readyz"), false)
	must(t, owner.Cancel("owner", false))
	c.awaitReady(true)
	r.publishTo("taken", numbered(1)...)
	seen.await(t, 1)
}

func TestWaitsForTheBrokerAndStopsWithoutIt(t *testing.T) {
	r := newRig(t)
	cfg, network := r.proxied()
	network.Refuse()
	c := r.run(cfg, noting(new(journal[string])))
	wait.Until(t, "liveness", func() bool { return process.Ready(c.url + "/healthz") })
	equal(t, "ready", process.Ready(c.url+"/readyz"), false)
	network.Resume()
	c.awaitReady(true)
	network.Swallow()
	c.stop()
}

func TestWrongPasswordIsFatal(t *testing.T) {
	r := newRig(t)
	cfg, wrong := r.config(), r.Endpoint
	wrong.Password = "not it"
	cfg.Rabbit.URL = service.Secret(wrong.URL())
	contains(t, "the error", fmt.Sprint(r.run(cfg, noting(new(journal[string]))).wait()), "refused the login")
}

func TestRateLimitSpacesCalls(t *testing.T) {
	r := newRig(t)
	r.publish(numbered(11)...)
	cfg := r.config()
	cfg.RateLimit = 20
	var seen journal[string]
	began := time.Now()
	r.run(cfg, noting(&seen))
	seen.await(t, 11)
	if took := time.Since(began); took < 500*time.Millisecond {
		t.Errorf("11 calls at 20 a second took %s", took)
	}
}

func TestStopDoesNotWaitForTheRateLimit(t *testing.T) {
	r := newRig(t)
	r.publish(numbered(5)...)
	cfg := r.config()
	cfg.RateLimit, cfg.ShutdownTimeout = 0.001, time.Hour
	var seen journal[string]
	c := r.run(cfg, noting(&seen))
	seen.await(t, 1)
	c.stop()
	r.awaitDepth(tasks, 4)
}

func TestOutputAndDeathReachWhoeverWaits(t *testing.T) {
	r := newRig(t)
	cfg := r.config()
	cfg.RetryDelays = Delays{soon}
	r.run(cfg, func(_ context.Context, m *Message) error {
		m.Reply("text/plain", fmt.Appendf(nil, "attempt %d", m.Attempt))
		if m.ID == "bad" || m.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	})
	reply := r.ask(message.Message{ID: "good", CorrelationID: "c1"})
	equal(t, "the reply", fmt.Sprintf("%s, %s, %s", reply.Body, reply.ContentType, reply.CorrelationID), "attempt 2, text/plain, c1")
	reply = r.ask(message.Message{ID: "bad"})
	equal(t, "the reason", reply.Death().Reason, message.ReasonExhausted)
}
