// Package jobs_test follows jobs through real processes: failing targets, poison, long waits and the examples.
package jobs_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/e2e/internal/pair"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// patient keeps a busy machine from turning a 202 into a 503. With one connection, a publisher that
// is ready has finished declaring its queues.
var patient = []string{"PUBLISH_TIMEOUT=" + wait.Patience.String(), "POOL_SIZE=1"}

func startPublisher(t *testing.T, env []string) pair.Service {
	t.Helper()
	return pair.Publisher(t, slices.Concat(env, patient))
}

func post(t *testing.T, url, body string, headers http.Header) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(request.Header, headers)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// accepted posts a job, and returns the id in its 202.
func accepted(t *testing.T, url, body string, headers http.Header) string {
	t.Helper()
	status, text := post(t, url, body, headers)
	var answer struct{ ID string }
	if status != http.StatusAccepted || json.Unmarshal([]byte(text), &answer) != nil {
		t.Fatalf("POST %s: %d %s", url, status, text)
	}
	return answer.ID
}

func depth(t *testing.T, channel *amqp.Channel, queue string) int {
	t.Helper()
	state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	return state.Messages
}

// drain removes and returns the messages that are ready in a queue.
func drain(t *testing.T, channel *amqp.Channel, queue string) []amqp.Delivery {
	t.Helper()
	var all []amqp.Delivery
	for {
		delivery, found, err := channel.Get(queue, true)
		if err != nil {
			t.Fatal(err)
		}
		if !found {
			return all
		}
		all = append(all, delivery)
	}
}

// takeDead waits for at least count dead letters, and removes all.
func takeDead(t *testing.T, broker rabbitmq.Endpoint, count int) []amqp.Delivery {
	t.Helper()
	channel := broker.Channel(t)
	wait.Until(t, fmt.Sprint(count, " dead letters"), func() bool { return depth(t, channel, "tasks.dead") >= count })
	return drain(t, channel, "tasks.dead")
}

// lines returns a batch of the numbers from first, one a line.
func lines(first, count int) string {
	var batch strings.Builder
	for n := range count {
		fmt.Fprintln(&batch, first+n)
	}
	return batch.String()
}
