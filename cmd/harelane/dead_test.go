package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/cmd/harelane/internal/transfer"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
)

func deadLetter(i int) amqp.Publishing {
	m := message.Message{Headers: map[string]any{"tenant": "acme"}}
	dead := m.Dead(message.Death{Reason: message.ReasonExhausted, Error: "500", Attempts: 7, Queue: "tasks", At: time.Unix(int64(i+1), 0)})
	return amqp.Publishing{MessageId: fmt.Sprint("job-", i), Headers: dead.Headers, Body: fmt.Appendf(nil, "%01000d", i)}
}

// withDeadLetters gives the queue tasks, declared as Harelane does, count dead letters.
func withDeadLetters(t *testing.T, broker rabbitmq.Endpoint, count int) client {
	t.Helper()
	harelane(t, broker.Env(), "", "publish", "--lines", os.DevNull).exits(0)
	c := connect(t, broker)
	c.send("", "tasks.dead", count, deadLetter)
	c.awaitDepth("tasks.dead", count)
	return c
}

func TestFailedJobIsListedWithItsErrorAndReplayedAtAttemptOne(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	id := decoded[map[string]string](harelane(t, broker.Env(), "", "publish", "--json", "\x1b[2Jorder\n1"))["id"]
	failing := process.Harelane(t, broker.Env("RETRY_DELAYS=0s"), "consumer", "--", "sh", "-c", "echo no stock >&2; exit 1")
	connect(t, broker.Endpoint).awaitDepth("tasks.dead", 1)
	failing.Stop()

	letters := decoded[[]transfer.Letter](harelane(t, broker.Env(), "", "dead", "list", "tasks", "--json"))
	if len(letters) != 1 || letters[0].ID != id || letters[0].Attempts != 2 || !strings.Contains(letters[0].Error, "no stock") {
		t.Fatalf("the list is %+v", letters)
	}
	harelane(t, broker.Env(), "", "dead", "list", "tasks.dead").exits(0, id, "exhausted", `\x1b[2Jorder\n1`)

	harelane(t, broker.Env(), "", "dead", "replay", "tasks").exits(0, "Replayed 1 dead letter")
	process.Harelane(t, broker.Env(), "consumer", "--", "sh", "-c", `echo "did $MESSAGE_ID at $MESSAGE_ATTEMPT"`).WaitOutput("did " + id + " at 1")
}

func TestListingDeadLettersOverAndOverLosesNone(t *testing.T) {
	t.Parallel()
	quorum := amqp.Table{"x-queue-type": "quorum"}
	limit := rabbithole.Policy{Pattern: ".*", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"delivery-limit": 2}}
	for name, c := range map[string]struct {
		arguments amqp.Table // of a dead-letter queue that somebody else declared
		policy    *rabbithole.Policy
		env       []string
		listings  int
	}{
		"Harelane's own queue":           {listings: 23},
		"default limit, AMQP alone":      {arguments: quorum, env: []string{"RABBIT_MANAGEMENT_URL=" + nowhere().ManagementURL()}, listings: 23},
		"a low limit of the queue's own": {arguments: amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1}, listings: 4},
		"a low limit by policy":          {policy: &limit, listings: 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := testbed.NewBroker(t)
			if c.arguments != nil {
				connect(t, broker.Endpoint).declare("tasks.dead", c.arguments)
			}
			if c.policy != nil {
				res, err := broker.Management(t).PutPolicy(broker.VHost, "limit", *c.policy)
				check(t, err)
				check(t, res.Body.Close())
			}
			client := withDeadLetters(t, broker.Endpoint, 6)
			for range c.listings {
				var ids []string
				for _, letter := range decoded[[]transfer.Letter](harelane(t, broker.Env(c.env...), "", "dead", "list", "tasks", "--json")) {
					ids = append(ids, letter.ID)
				}
				if !slices.Equal(ids, []string{"job-0", "job-1", "job-2", "job-3", "job-4", "job-5"}) {
					t.Fatalf("the list has %v", ids)
				}
				client.awaitDepth("tasks.dead", 6)
			}
		})
	}
}

func TestReplayKilledHalfwayLosesNoneAndKeepsIDs(t *testing.T) {
	t.Parallel()
	const count = 1000
	broker := testbed.NewBroker(t)
	c := withDeadLetters(t, broker.Endpoint, count)

	addr, halfway := choke(t, broker.AMQPAddr, count*1000/2)
	killed := process.Harelane(t, broker.Via(addr).Env(), "dead", "replay", "tasks")
	wait.Receive(t, "half of the letters", halfway)
	killed.Kill()

	// A run may start before the broker has taken back what the killed one held.
	replayed := map[string]amqp.Delivery{}
	wait.Until(t, "every letter to be replayed", func() bool {
		harelane(t, broker.Env(), "", "dead", "replay", "tasks").exits(0)
		for _, m := range c.drain("tasks") {
			replayed[m.MessageId] = m
		}
		return len(replayed) == count
	})
	c.awaitDepth("tasks.dead", 0)
	for i := range count {
		want := deadLetter(i)
		got := replayed[want.MessageId]
		delete(got.Headers, "x-delivery-count")
		if string(got.Body) != string(want.Body) || len(got.Headers) != 1 || got.Headers["tenant"] != "acme" {
			t.Fatalf("%s came back with headers %v and %d bytes", want.MessageId, got.Headers, len(got.Body))
		}
	}
}

func TestReplayTakesOnlyTheChosenLetters(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	c := withDeadLetters(t, broker.Endpoint, 30)
	harelane(t, broker.Env(), "", "dead", "list", "tasks", "--limit=2").exits(0, "These are 2 of 30", " "+strings.Repeat("0", 40)+"…")
	c.awaitDepth("tasks.dead", 30)
	harelane(t, broker.Env(), "", "dead", "replay", "tasks", "--limit=1").exits(0, "Replayed 1 ")
	c.awaitDepth("tasks.dead", 29)
	harelane(t, broker.Env(), "", "dead", "replay", "tasks", "--id=job-25", "--id=job-99").exits(1, "Replayed 1 ", `id "job-99"`)

	c.awaitDepth("tasks.dead", 28)
	if got := c.take("tasks", 2); len(got) != 2 || got[0].MessageId != "job-0" || got[1].MessageId != "job-25" {
		t.Errorf("replayed %+v", got)
	}
	harelane(t, broker.Env(), "", "dead", "replay", "tsaks").exits(1, `no queue "tsaks"`)
}

func TestPurgeDropsOnlyWhatTheUserAgreedTo(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	c := withDeadLetters(t, broker.Endpoint, 10)
	for _, answer := range []string{"", "n\n", "\n"} {
		harelane(t, broker.Env(), answer, "dead", "purge", "tasks").exits(1, "Drop 10 dead letters", "--yes")
	}
	c.awaitDepth("tasks.dead", 10)

	read, write, err := os.Pipe()
	check(t, err)
	defer read.Close()
	defer write.Close()
	// The shell ends the question's line, so that the test can see it.
	asking := process.New(t, "sh", broker.Env(), "-c", `"$0" dead purge tasks 2>&1 | { head -c 20; echo; cat; }`, process.Binary(t))
	asking.Stdin = read
	asking.Start()
	asking.WaitOutput("Drop 10 dead")
	c.send("", "tasks.dead", 1, func(int) amqp.Publishing { return deadLetter(10) })
	fmt.Fprint(write, " Y\r\n")
	asking.WaitOutput("Dropped 10 dead letters")
	c.awaitDepth("tasks.dead", 1)

	harelane(t, broker.Env(), "", "dead", "purge", "tasks", "--yes").exits(0, "Dropped 1 dead letter.")
	c.awaitDepth("tasks.dead", 0)
}
