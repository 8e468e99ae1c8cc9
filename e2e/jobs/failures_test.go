package jobs_test

import (
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/harelane/harelane/e2e/internal/ledger"
	"github.com/harelane/harelane/e2e/internal/pair"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
)

const attemptsAllowed = 3

// A fickleTarget fails two attempts in five. Its verdict follows from the job and
// the attempt, so the test knows how each job must end, however often it is repeated.
type fickleTarget struct {
	t    *testing.T
	book *ledger.Ledger

	mu     sync.Mutex
	failed map[string]int // by id, the latest attempt that failed
}

func fails(body string, attempt int) bool {
	return crc32.ChecksumIEEE(fmt.Append(nil, attempt, body))%5 < 2
}

func (f *fickleTarget) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // Its consumer was killed.
	}
	id := r.Header.Get("Webhook-Id")
	attempt, _ := strconv.Atoi(r.Header.Get("Harelane-Attempt"))
	f.mu.Lock()
	defer f.mu.Unlock()
	if attempt < 1 || attempt > min(f.failed[id]+1, attemptsAllowed) {
		f.t.Errorf("%s came as attempt %d after %d failures", id, attempt, f.failed[id])
	}
	if fails(string(body), attempt) {
		f.failed[id] = max(f.failed[id], attempt)
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	f.book.Handled(id, string(body))
}

func TestEveryJobEndsWhileItsTargetFailsAndServicesAreKilled(t *testing.T) {
	t.Parallel()
	if testbed.OnRabbitMQ() && testing.Short() {
		t.Skip("after a kill, RabbitMQ can take minutes to move waiting messages on")
	}
	var book ledger.Ledger
	target := httptest.NewServer(&fickleTarget{t: t, book: &book, failed: map[string]int{}})
	t.Cleanup(target.Close)
	broker := testbed.NewBrokerProcess(t)
	publisher := startPublisher(t, broker.Env())
	env := broker.Env("WEBHOOK_URL="+target.URL, "RETRY_DELAYS=100ms,300ms")
	services := []pair.Service{publisher, pair.Consumer(t, env, nil), pair.Consumer(t, env, nil)}

	load := book.Start(t, ledger.Plan{URLs: []string{publisher.URL}, Rate: 500, Kinds: []ledger.Kind{ledger.Plain, ledger.Keyed}, Seed: 5})
	if testbed.OnRabbitMQ() {
		publisher.DeclareDelaySteps(t, broker.Endpoint)
		channel := broker.Channel(t)
		wait.Until(t, "a dead letter", func() bool { return depth(t, channel, "tasks.dead") > 0 })
		broker.MakeKillable()
	}
	random := rand.New(rand.NewPCG(5, 5))
	for _, victim := range slices.Concat(random.Perm(len(services)+1), random.Perm(len(services)+1)) {
		load.Advance(50 + random.IntN(200))
		if victim < len(services) {
			services[victim].Restart()
		} else {
			broker.Kill()
			broker.Start()
		}
	}
	load.Advance(100)
	load.Stop()

	channel := broker.Channel(t)
	wait.Poll(5*wait.Patience, func() bool { // RabbitMQ can take minutes to move messages on after a crash.
		for _, dead := range drain(t, channel, "tasks.dead") {
			m, body := message.Message{Headers: dead.Headers}, string(dead.Body)
			if death := m.Death(); death.Attempts != attemptsAllowed || !fails(body, 1) || !fails(body, 2) || !fails(body, 3) {
				t.Errorf("%s should not have died so: %+v", dead.MessageId, death)
			}
			book.Dead(dead.MessageId, body)
		}
		return book.Totals().Missing == 0
	})
	if totals := book.Check(t); totals.Dead == 0 || totals.Handled == 0 {
		t.Error("the run should have had both successes and dead letters")
	}
}

func TestOnlyTheMessagesThatKillTheirConsumerBecomeDeadLetters(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	publisher := startPublisher(t, broker.Env())
	accepted(t, publisher.URL+"/batch", lines(0, 200), nil)
	const job = `n=$(cat); case $n in 20|130) kill -9 $PPID; exit 1;; esac; echo "$n"`
	consumer := process.Harelane(t, broker.Env("PREFETCH=30", "RETRY_DELAYS=none"), "consumer", "--", "sh", "-c", job)

	channel, deaths := broker.Channel(t), 0
	dead := map[string]bool{} // A consumer that dies just after it buried a message buries it again.
	collect := func() {
		for _, letter := range drain(t, channel, "tasks.dead") {
			dead[fmt.Sprintf("%s %s", letter.Body, letter.Headers[message.HeaderDeadReason])] = true
		}
	}
	wait.Within(t, 3*wait.Patience, "every job to be done or dead", func() bool {
		if consumer.Exited() {
			deaths++
			consumer.Start()
		}
		done := slices.Compact(slices.Sorted(slices.Values(consumer.Stdout())))
		if len(done) > 198 {
			t.Fatalf("a command ran on part of its body; the first lines are %q", done[:3])
		}
		collect()
		return len(done) == 198 && len(dead) == 2 || len(dead) > 2
	})
	consumer.Stop()
	collect()
	t.Logf("the consumer died %d times", deaths)
	if want := map[string]bool{"20 poison": true, "130 poison": true}; !maps.Equal(dead, want) {
		t.Errorf("the dead letters are %v", dead)
	}
}

func TestAJobThatKillsTheBrokerWithItsWorkerBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	if testbed.OnRabbitMQ() {
		t.Skip("only the bundled broker shares a process with the consumer")
	}
	broker := rabbitmq.Endpoint{AMQPAddr: loopback.Addr(), User: "guest", Password: "guest", VHost: "/"}
	addr := loopback.Addr()
	env := append([]string{
		"BROKER_DATA_DIR=" + t.TempDir(), "BROKER_AMQP_ADDR=" + broker.AMQPAddr, "PUBLISHER_ADDR=" + addr,
		"BROKER_HTTP_ADDR=127.0.0.1:0", "BROKER_METRICS_ADDR=127.0.0.1:0",
	}, patient...)
	armed := filepath.Join(t.TempDir(), "armed") // The job must not strike before its 202.
	up := process.Harelane(t, env, "up", "--", "sh", "-c", `until [ -e "$0" ]; do sleep 0.01; done; kill -9 $PPID`, armed)
	up.WaitReady("http://" + addr + "/readyz")
	accepted(t, "http://"+addr+"/publish", "fatal", nil)
	if err := os.WriteFile(armed, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	wait.Within(t, 3*wait.Patience, "the job to be given up", func() bool {
		if up.Exited() {
			up.Start()
		}
		return strings.Contains(up.Output(), "now a dead letter")
	})
	up.Kill()
	process.Harelane(t, env, "up").WaitReady("http://" + addr + "/readyz")
	letters := drain(t, broker.Channel(t), "tasks.dead")
	if len(letters) == 0 || letters[0].Headers[message.HeaderDeadReason] != "poison" {
		t.Errorf("the dead letters are %v", letters)
	}
}
