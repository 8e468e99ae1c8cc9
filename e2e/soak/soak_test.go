//go:build soak && linux

// Package soak_test runs mixed work through every service while breaking them at random,
// and then accounts for each accepted job. docs/reliability.md has the commands.
package soak_test

import (
	"flag"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/e2e/internal/ledger"
	"github.com/harelane/harelane/e2e/internal/pair"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/proxy"
)

var (
	duration    = flag.Duration("duration", time.Minute, "how long to send work and cause faults")
	seed        = flag.Uint64("seed", 1, "chooses the work, and the order and length of the faults")
	requestRate = flag.Int("rate", 300, "requests per second; on average each carries about two jobs")
)

var mix = append(slices.Repeat([]ledger.Kind{ledger.Plain}, 10),
	ledger.Batched, ledger.Delayed, ledger.Delayed, ledger.Delayed, ledger.Keyed, ledger.Keyed,
	ledger.Flaky, ledger.Flaky, ledger.Doomed, ledger.Rejected)

// A rig is the system under test. Of each pair of replicas the first is never restarted,
// so that a leak has the whole run to show.
type rig struct {
	t          *testing.T
	random     *rand.Rand
	disk       volume
	broker     *testbed.BrokerProcess
	publishers [2]replica
	consumers  [2]replica
	load       *ledger.Load
}

type replica struct {
	pair.Service
	link *proxy.Proxy // between it and the broker
}

func TestSoak(t *testing.T) {
	var book ledger.Ledger
	r := newRig(t, &book)
	collectDeadLetters(t, r.broker.URL(), &book)
	r.load = book.Start(t, ledger.Plan{
		URLs:  []string{r.publishers[0].URL, r.publishers[1].URL},
		Rate:  *requestRate,
		Kinds: mix,
		Seed:  *seed,
	})

	r.load.Advance(1000) // by when every delay and retry step has its queue
	r.broker.MakeKillable()

	// The broker is not restarted in the second half, which gives its leaks time to show too.
	counts := map[string]int{}
	quarter := *duration / 4
	r.misbehave(2*quarter, append(r.faults(), r.brokerRestarts()...), counts)
	earlier := r.misbehave(quarter, r.faults(), counts)
	later := r.misbehave(quarter, r.faults(), counts)
	r.checkFlat(earlier, later)
	r.load.Stop()

	t.Logf("seed %d, %v, faults: %v", *seed, *duration, counts)
	t.Logf("requests: %+v", r.load.Take())
	if totals := book.Settle(t); totals.Spurned > 0 {
		t.Errorf("%d healthy jobs were dead-lettered", totals.Spurned)
	}
}

func newRig(t *testing.T, book *ledger.Ledger) *rig {
	r := &rig{t: t, random: rand.New(rand.NewPCG(*seed, 0)), disk: mountVolume(t)}
	r.broker = testbed.StartBrokerProcess(t, testbed.ProcessOptions{
		Dir:          r.disk.brokerDir(),
		RabbitConfig: rabbitConfig,
	})
	target := httptest.NewServer(handler(book))
	t.Cleanup(target.Close)
	for i := range 2 {
		link := proxy.Start(t, r.broker.AMQPAddr)
		r.publishers[i] = replica{pair.Publisher(t, r.broker.Via(link.Addr()).Env()), link}

		link = proxy.Start(t, r.broker.AMQPAddr)
		env := r.broker.Via(link.Addr()).Env("WEBHOOK_URL="+target.URL, "RETRY_DELAYS=1s,1s,2s")
		r.consumers[i] = replica{pair.Consumer(t, env, nil), link}
	}
	r.publishers[0].DeclareDelaySteps(t, r.broker.Endpoint)
	return r
}

// handler is the webhook target, which treats each job as its kind says.
func handler(book *ledger.Ledger) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		job, _ := ledger.Parse(string(body))
		switch {
		case job.Kind == ledger.Rejected:
			w.WriteHeader(http.StatusUnprocessableEntity)
		case job.Kind == ledger.Doomed, job.Kind == ledger.Flaky && r.Header.Get("Harelane-Attempt") == "1":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			book.Handled(r.Header.Get("webhook-id"), string(body))
		}
	}
}

// collectDeadLetters moves dead letters into the ledger until the test ends, across broker restarts.
func collectDeadLetters(t *testing.T, url string, book *ledger.Ledger) {
	collect := func() {
		conn, err := amqp.Dial(url)
		if err != nil {
			return
		}
		defer conn.Close()
		channel, err := conn.Channel()
		if err != nil || channel.Qos(100, 0, false) != nil {
			return
		}
		letters, err := channel.ConsumeWithContext(t.Context(), "tasks.dead", "", false, false, false, false, nil)
		if err != nil {
			return
		}
		for letter := range letters {
			book.Dead(letter.MessageId, string(letter.Body))
			_ = letter.Ack(false)
		}
	}
	var running sync.WaitGroup
	running.Go(func() {
		for t.Context().Err() == nil {
			collect()
			time.Sleep(200 * time.Millisecond)
		}
	})
	t.Cleanup(running.Wait)
}
