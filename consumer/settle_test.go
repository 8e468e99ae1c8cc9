package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/pkg/message"
)

func TestAttemptsAreCountedAcrossARestart(t *testing.T) {
	r := newRig(t)
	r.publish(message.Message{ID: "job", Body: []byte("body"), Headers: map[string]any{"tenant": "acme", message.HeaderDeduplication: "job"}})
	cfg := r.config()
	cfg.RetryDelays = Delays{500 * time.Millisecond, soon}
	var attempts journal[int]
	var times journal[time.Time]
	failing := func(_ context.Context, m *Message) error {
		times.add(time.Now())
		attempts.add(m.Attempt)
		return fmt.Errorf("failure %d", m.Attempt)
	}
	first := r.run(cfg, failing)
	attempts.await(t, 1)
	first.stop()
	r.run(cfg, failing)

	dead := r.deadLetter()
	equalLists(t, "attempts", attempts.all(), []int{1, 2, 3})
	for i, delay := range cfg.RetryDelays {
		if waited := times.all()[i+1].Sub(times.all()[i]); waited < delay-5*time.Millisecond {
			t.Errorf("retry %d came after %s, want %s", i+1, waited, delay)
		}
	}
	death := dead.Death()
	equal(t, "the death", death, message.Death{Reason: message.ReasonExhausted, Error: "failure 3", Attempts: 3, Queue: tasks, At: death.At})
	equal(t, "the message", fmt.Sprintf("%s %s %s", dead.ID, dead.Body, dead.Text("tenant")), "job body acme")
	equal(t, "the live attempt", dead.Attempt(), 1)
	equal(t, "the de-duplication key", dead.Text(message.HeaderDeduplication), "")
}

func TestFailuresOfEveryKindEndAsDeadLetters(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		handler  Handler
		attempts int
		reason   message.Reason
		text     string
	}{
		"permanent": {
			func(context.Context, *Message) error {
				return fmt.Errorf("order 7: %w", Permanent(errors.New("no such user")))
			},
			1, message.ReasonPermanent, "order 7: no such user",
		},
		"panic": {func(context.Context, *Message) error { panic("boom") }, 2, message.ReasonExhausted, "panic: boom"},
		"time-out": {
			func(ctx context.Context, _ *Message) error { <-ctx.Done(); return ctx.Err() },
			2, message.ReasonExhausted, "HANDLER_TIMEOUT of 100ms",
		},
		"huge error": {
			func(context.Context, *Message) error { return errors.New(strings.Repeat("€", 1<<20)) },
			2, message.ReasonExhausted, "€…",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.publish(numbered(1)...)
			cfg := r.config()
			cfg.RetryDelays, cfg.HandlerTimeout = Delays{0}, soon
			r.run(cfg, c.handler)
			dead := r.deadLetter()
			equal(t, "attempts", dead.Death().Attempts, c.attempts)
			equal(t, "the reason", dead.Death().Reason, c.reason)
			contains(t, "the error", dead.Death().Error, c.text)
		})
	}
}

func TestNoAttemptStartsAfterTheTTL(t *testing.T) {
	r := newRig(t)
	late, failing := message.Message{ID: "late"}, message.Message{ID: "failing"}
	late.SetTime(message.HeaderExpiresAt, time.Now().Add(-time.Second))
	failing.SetTime(message.HeaderExpiresAt, time.Now().Add(time.Hour))
	r.publish(late, failing)
	cfg := r.config()
	cfg.Workers, cfg.RetryDelays = 1, Delays{0, 2 * time.Hour}
	var seen journal[string]
	r.run(cfg, func(_ context.Context, m *Message) error {
		seen.add(m.ID)
		return errors.New("no")
	})
	for _, dead := range r.take("tasks.dead", 2) {
		equal(t, "the reason", dead.Death().Reason, message.ReasonExpired)
		equal(t, "attempts", dead.Death().Attempts, map[string]int{"late": 0, "failing": 2}[dead.ID])
	}
	equalLists(t, "calls", seen.all(), []string{"failing", "failing"})
}

func TestAMessageStaysUntilItsCopyIsConfirmed(t *testing.T) {
	r := newRig(t)
	channel := r.Channel(t)
	_, err := channel.QueueDelete("tasks.dead", false, false, false)
	must(t, err)
	full := amqp.Table{"x-queue-type": "classic", "x-max-length": int64(1), "x-overflow": "reject-publish"}
	_, err = channel.QueueDeclare("tasks.dead", true, false, false, false, full)
	must(t, err)
	r.publishTo("tasks.dead", message.Message{ID: "filler"})
	r.publish(numbered(1)...)
	var calls journal[string]
	refusing := func(_ context.Context, m *Message) error {
		calls.add(m.ID)
		return Permanent(errors.New("no"))
	}
	c := r.run(r.config(), refusing)
	calls.await(t, 1)
	c.awaitMetric(prefetchSeries, 8)
	c.awaitReady(false)
	c.stop()
	r.awaitDepth(tasks, 1)

	c = r.run(r.config(), refusing)
	calls.await(t, 2)
	_, err = channel.QueuePurge("tasks.dead", false)
	must(t, err)
	c.awaitOutcome("dead", 1)
	equal(t, "the dead letter", r.deadLetter().ID, "0")
}

func TestHeadersThatFillAFrameCannotWedgeTheQueue(t *testing.T) {
	r := newRig(t)
	nearLimit := 122_500
	if testbed.OnRabbitMQ() {
		nearLimit = 130_000
	}
	r.publishRaw(tasks, amqp.Publishing{MessageId: "wide", Headers: amqp.Table{"wide": strings.Repeat("x", nearLimit), "small": "kept"}})
	r.run(r.config(), func(context.Context, *Message) error { return errors.New(strings.Repeat("e", maxReason)) })
	dead := r.deadLetter()
	equal(t, "the small header", dead.Text("small"), "kept")
	contains(t, "the error", dead.Death().Error, `the header "wide" was left out`)
}

func TestOftenInterruptedJobIsNeverPoison(t *testing.T) {
	r := newRig(t)
	r.publish(numbered(1)...)
	cfg, network := r.proxied()
	cfg.ShutdownTimeout = time.Millisecond
	var started journal[string]
	const stops = suspectAfter + poisonAfter + 1
	for round := range stops {
		c := r.run(cfg, blocking(&started, nil))
		started.await(t, round+1)
		c.stop()
	}
	release := make(chan struct{})
	c := r.run(cfg, blocking(&started, release))
	for cut := range poisonAfter + 1 {
		started.await(t, stops+cut+1)
		network.Cut()
	}
	started.await(t, stops+poisonAfter+2)
	close(release)
	c.awaitOutcome("handled", 1)
	equal(t, "dead letters", r.depth("tasks.dead"), 0)
}
